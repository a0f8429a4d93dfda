/* SPDX-License-Identifier: BSD-2-Clause */
/* The ports that each host's processes hold. Call with the service locked. */
#ifndef UCMA_PORTS_H
#define UCMA_PORTS_H

#include "softdev/adapter/adapter.h"
#include "softdev/cm/wire.h"

enum ucma_port_flag {
	UCMA_PORT_REUSE = 1 << 0,
	UCMA_PORT_ONE_FAMILY = 1 << 1,
	UCMA_PORT_LISTENING = 1 << 2,
};

struct ucma_binding {
	union ucma_address address;
	uint32_t id; /* the holder's handle in its own process */
	uint16_t space;
	fab_host_id host;
};

/* One process's way to the table. Zero it and set adapter. */
struct ucma_ports {
	struct fab_adapter *adapter;
	struct ucma_port_index *index; /* from the first use */
	unsigned long ephemeral[2];
};

/* 0 stands for none. */
typedef uint32_t ucma_port;

/* Takes the address's port, or a free one, which it writes there. Explains a failure. */
int ucma_port_take(struct ucma_ports *ports, const char *call, struct ucma_binding *binding,
		   unsigned int flags, ucma_port *port);
void ucma_port_release(struct ucma_ports *ports, ucma_port port);
void ucma_port_set_flags(struct ucma_ports *ports, ucma_port port, unsigned int flags);

/* As ucma_port_set_flags(), unless another holder conflicts with the new flags. */
int ucma_port_tighten(struct ucma_ports *ports, const char *call, ucma_port port,
		      unsigned int flags);

/* Finds the process on a host that is to have the request, and notes its listener there; or says
 * why not. */
enum ucma_cause ucma_port_find_listener(struct ucma_ports *ports, fab_host_id host,
					struct ucma_message *request, fab_process_id *process);

/* Whether an id of this family keeps to it when AFONLY has not been set. */
bool ucma_ports_one_family_by_default(sa_family_t family);

#endif
