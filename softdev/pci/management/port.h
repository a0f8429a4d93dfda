/* SPDX-License-Identifier: BSD-2-Clause */
/* What this folder's files offer each other. Unless it says otherwise, a call needs `turn`. */
#ifndef PCI_MANAGEMENT_PORT_H
#define PCI_MANAGEMENT_PORT_H

#include "common/rules/rules.h"
#include "softdev/cm/datagrams.h"
#include "softdev/cm/ports.h"
#include "softdev/pci/management/management.h"
#include "softdev/subnet/counters.h"
#include "softdev/transport/management.h"

enum {
	MAD_OUTBOX = 256,
	SWITCH_PORTS = 64,
	SWITCH_LID = PORT_SM_LID,
	RESPONSE_TIME = 18, /* 4.096 us times two to this power */
};

/* A datagram on its way. Between two guests it travels as a connection manager's message. */
struct mad_packet {
	uint32_t zero; /* where a preloaded process's message has its connection */
	fab_port_id from, to;
	uint16_t source_lid;
	uint8_t qp; /* enum mad_qp, at both ends */
	struct fab_address address;
	uint8_t mad[MAD_SIZE];
};

/* What a subnet manager has told a port. */
struct mad_settings {
	uint16_t sm_lid;
	uint8_t sm_sl, subnet_timeout;
	uint32_t capabilities;
};

struct mad_port {
	struct pci_function *function;
	struct fab_subnet *subnet;
	const struct fab_port *own;
	struct fab_events events;
	struct fab_watcher watcher;
	pthread_t thread;

	/* The thread holds it while it works. It comes before a lane's lock. */
	pthread_mutex_t turn;
	struct fab_qp *qps[MAD_GSI + 1];
	struct list memberships;
	uint32_t membership_count;
	struct {
		struct mad_settings settings;
		uint16_t highest_lid;
		uint64_t links_seen; /* when PortStateChange was last cleared */
	} fabric_switch;
	struct {
		struct list connections;
		uint32_t count, last_id;
		struct ucma_ports listeners;
	} gateway;
	struct arp *arp; /* once the guest has IPoIB */

	/* For the rest. No other lock is taken under it. */
	pthread_mutex_t lock;
	struct mad_settings settings;
	struct fab_counts counts;
	bool is_closing, has_gone_down, has_come_up, must_reregister;
	uint32_t queued, taken;
	struct mad_packet outbox[MAD_OUTBOX];
};

/* Gives the status, having said why. */
#define mad_refuse(port, status, rule, ...) (vb_explain(port, rule, __VA_ARGS__), (status))

/* ---- routes.c ---- */

/* Takes what the guest has sent to wherever it is addressed. */
void mad_route(struct mad_port *port, struct mad_packet *packet);

/* Takes what has come from another guest. */
void mad_arrive(struct mad_port *port, struct mad_packet *packet);

void mad_deliver(struct mad_port *port, const struct mad_packet *packet);

/* ---- agent.c ---- */

/* A node, as one request finds it. */
struct mad_node {
	fab_port_id id; /* 0 for the switch */
	uint8_t entry;	/* the port by which the request came in */
	struct mad_settings *settings;
};

#define MAD_FIRST_SETTINGS                                                                         \
	((struct mad_settings){ .sm_lid = PORT_SM_LID, .subnet_timeout = RESPONSE_TIME })

/* Each makes the request its response. For our own port they need `lock` and not `turn`. */
void agent_answer(struct mad_port *port, const struct mad_node *node, uint8_t *mad);
void agent_answer_performance(struct mad_port *port, uint8_t *mad);

struct mad_port_state agent_port_state(struct mad_port *port, fab_port_id id,
				       const struct mad_settings *settings);

/* ---- switch.c ---- */

/* The adapter at one of the switch's ports, and the other way round. Each gives 0 for none. */
fab_port_id switch_neighbour(struct mad_port *port, unsigned int number);
unsigned int switch_port_of(struct mad_port *port, fab_port_id id);

/* Whether the port's host has a process. */
bool switch_is_powered(struct mad_port *port, fab_port_id id);

/* The attributes that only a switch has. `set` is NULL for a Get. */
enum mad_status switch_answer(struct mad_port *port, enum smp_attribute attribute,
			      uint32_t modifier, const uint8_t *set, uint8_t *data);

/* ---- administrator.c ---- */

/* Makes the request its response. False if it calls for none. */
bool administrator_answer(struct mad_port *port, uint8_t *mad);
void administrator_forget(struct mad_port *port);

/* ---- gateway.c: between the guest's connection manager and those of preloaded processes ---- */

void gateway_take_from_guest(struct mad_port *port, const struct mad_packet *packet);
void gateway_take_from_process(struct mad_port *port, fab_process_id process,
			       const struct ucma_message *message);

/* The second tells the guest what the first found. It gives false if no connection is left. */
void gateway_find_dead(struct mad_port *port);
bool gateway_report_dead(struct mad_port *port);
void gateway_close(struct mad_port *port);

/* ---- arp.c ---- */

/* Harmless if it has started. A failure is explained, and costs only what arp.c does. */
void arp_start(struct mad_port *port);
void arp_serve(struct mad_port *port);
void arp_stop(struct mad_port *port);

#endif
