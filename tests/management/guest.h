/* SPDX-License-Identifier: BSD-2-Clause */
/* What a guest's kernel does with QP0 and QP1, with no guest. Offsets are the specification's. */
#ifndef TESTS_MANAGEMENT_GUEST_H
#define TESTS_MANAGEMENT_GUEST_H

#include "softdev/cm/ports.h"
#include "softdev/pci/management/management.h"
#include "softdev/subnet/control.h"
#include "tests/support/check.h"

enum {
	GUEST_RECEIVES = 64,
	SMP_DATA = 64,
	SA_DATA = 56,
};

struct mad {
	uint8_t bytes[MAD_SIZE];
};

struct guest {
	struct fab_settings settings;
	struct fab_host host;
	struct fab_adapter adapter;
	struct pci_function function;
	struct mad_port *port;
	uint16_t lid;
	union ibv_gid gid;
	_Atomic uint32_t events[IBV_EVENT_WQ_FATAL]; /* how many of each it has had */

	struct fab_cq *send_cq, *cq;
	struct fab_qp *qps[MAD_GSI + 1];
	uint32_t key, pd;
	struct {
		struct ibv_grh grh;
		struct mad mad;
	} receives[MAD_GSI + 1][GUEST_RECEIVES];
};

/* The guest lasts as long as the process, as its adapter must. */
void guest_start(struct guest *guest, const char *fabric, const char *host);
void guest_stop(struct guest *guest);

void guest_send(struct guest *guest, enum mad_qp qp, uint16_t lid, const struct mad *mad);
bool guest_try_receive(struct guest *guest, struct mad *mad, struct ibv_wc *wc);
struct mad guest_receive(struct guest *guest, struct ibv_wc *wc);

/* Sends a request on the QP of its class, and gives the response. */
struct mad guest_ask(struct guest *guest, uint16_t lid, struct mad request);

uint64_t get(const struct mad *mad, size_t offset, size_t size);
void put(struct mad *mad, size_t offset, size_t size, uint64_t value);

struct mad make_mad(uint8_t class, uint8_t method, uint16_t attribute, uint32_t modifier);

/* To the switch if `beyond` is 0, or else to the adapter at that port of it. */
struct mad make_directed(uint8_t method, uint16_t attribute, uint32_t modifier, uint8_t beyond);
struct mad make_path_query(const struct guest *guest, const union ibv_gid *dgid);

/* A join or a leave, with all that it takes to make the group. */
struct mad make_membership(const struct guest *guest, uint8_t method, const union ibv_gid *mgid,
			   uint32_t qkey);

/* A REQ for an RC connection, to that port of RDMA_PS_TCP. */
struct mad make_request(uint32_t id, uint16_t port);

/* ---- A preloaded process that listens, as far as the fabric can tell ---- */

struct process {
	struct fab_settings settings;
	struct fab_host host;
	struct fab_adapter adapter;
	struct ucma_ports ports;
	unsigned int received, taken;
	struct ucma_message inbox[256];
};

void process_start(struct process *process, const char *fabric, const char *host, uint16_t port);
void process_stop(struct process *process);
bool process_try_receive(struct process *process, struct ucma_message *message);
void process_answer(struct process *process, const struct ucma_message *message,
		    enum ucma_message_type type);

#endif
