/* SPDX-License-Identifier: BSD-2-Clause */
/* For old programs. New ones use struct ib_user_path_rec from <rdma/ib_user_sa.h>. */
#ifndef INFINIBAND_SA_KERN_ABI_H
#define INFINIBAND_SA_KERN_ABI_H

#include <rdma/ib_user_sa.h>

#define ib_kern_path_rec ib_user_path_rec
#define ibv_kern_path_rec ib_user_path_rec

#endif
