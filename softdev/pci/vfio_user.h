/* SPDX-License-Identifier: BSD-2-Clause */
/* The server's side of vfio-user, by which QEMU reaches a PCI function in another process. */
#ifndef PCI_VFIO_USER_H
#define PCI_VFIO_USER_H

#include "softdev/pci/function.h"

/*
 * Answers a connected client until it leaves, which gives 0. A bad request gets an error, and the
 * next is served. If it cannot tell where that begins, it gives EPROTO, explained.
 */
int vfio_user_serve(struct pci_function *function, int socket);

#endif
