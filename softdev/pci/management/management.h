/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A port's management, for a guest that has its own kernel: the agent that answers for the port, a
 * subnet administrator, and the way from one host's QP1 to another's. It knows no device's formats.
 */
#ifndef PCI_MANAGEMENT_H
#define PCI_MANAGEMENT_H

#include "softdev/cm/mad.h"
#include "softdev/pci/function.h"

enum {
	MAD_PKEYS = 32, /* the table's length. Only the first, PORT_PKEY, is in use */
};

enum mad_qp {
	MAD_SMI,
	MAD_GSI,
};

/* The parts of PortInfo that change. */
struct mad_port_state {
	enum ibv_port_state state;
	uint8_t physical_state;
	uint16_t lid, sm_lid;
	uint8_t sm_sl, subnet_timeout;
	uint32_t capabilities; /* enum ibv_port_cap_flags */
};

struct mad_port;

/*
 * The port starts active. `events` hears IBV_EVENT_PORT_ACTIVE, _PORT_ERR (both for injected faults
 * too) and _CLIENT_REREGISTER, with no lock held. On Ethernet only QP1 works.
 */
int mad_port_open(struct pci_function *function, const struct fab_events *events,
		  struct mad_port **port);
void mad_port_close(struct mad_port *port);

/*
 * Makes an ordinary FAB_UD QP the port's QP0 or QP1; give NULL before destroying it. What it sends
 * to QP number 0 or 1 comes here, and what arrives completes on it with that number as src_qp.
 * Q_Keys are not compared. The caller holds no lane's lock.
 */
void mad_port_set_qp(struct mad_port *port, enum mad_qp number, struct fab_qp *qp);

/* These three may be called under any lock. */
struct mad_port_state mad_port_state(struct mad_port *port);
void mad_port_set_capabilities(struct mad_port *port, uint32_t capabilities);

/* Answers a request that the driver hands to its own port. An error is in the answer's status. */
void mad_port_answer(struct mad_port *port, const uint8_t request[MAD_SIZE],
		     uint8_t answer[MAD_SIZE]);

#endif
