/* SPDX-License-Identifier: BSD-2-Clause */
/* As much of a guest's EFA driver as the tests and the fuzzer need. It takes a little-endian CPU.
 */
#ifndef TESTS_PCI_EFA_DRIVER_H
#define TESTS_PCI_EFA_DRIVER_H

#include "softdev/models/efa/formats.h"
#include "softdev/pci/efa/admin.h"
#include "tests/support/check.h"

/* The guest's addresses, from RAM_START on. */
enum {
	RAM_START = 0x10000000,
	RAM_SIZE = 8 << 20,
	GUEST_PAGE = 4096,

	COMMANDS_AT = RAM_START,
	ANSWERS_AT = COMMANDS_AT + GUEST_PAGE,
	EVENTS_AT = ANSWERS_AT + GUEST_PAGE,
	WORDS_AT = EVENTS_AT + GUEST_PAGE, /* for registers' values and for counters */
	EQ_AT = WORDS_AT + GUEST_PAGE,
	CQ_AT = EQ_AT + GUEST_PAGE,
	RQ_AT = CQ_AT + GUEST_PAGE,
	LISTS_AT = RQ_AT + GUEST_PAGE,
	DATA_AT = RAM_START + RAM_SIZE / 2,
	DATA_PAGES = RAM_SIZE / 2 / GUEST_PAGE,

	RING_DEPTH = 32, /* of every ring */
	DRIVER_QKEY = 0x11223344,
	ADMIN_VECTOR = 0,
	EQ_VECTOR = 1,
};

enum {
	REGISTERS = 0,
	DOORBELLS = 4,

	REG_COMMAND_SHAPE = 0x18,
	REG_COMMAND_DOORBELL = 0x2c,
	REG_CONTROL = 0x54,
	REG_STATUS = 0x58,
	REG_EQ_DOORBELL = 0x68,
};

/* Its user fills in the first part. The function has done a write when that returns. */
struct driver {
	void (*write)(void *bus, unsigned int bar, uint64_t offset, uint32_t value);
	void *bus;
	char *ram, *send_rings;

	uint16_t commands, reads;
	uint32_t uar, pd, eq;
	struct efa_cq_created cq;
	struct efa_qp_created qp;
	uint16_t sent, received, completed;
	uint8_t gid[16];
};

static inline void *ram_at(const struct driver *driver, uint64_t address)
{
	return driver->ram + (address - RAM_START);
}

/* Resets the device, and sets up its admin queue. */
void driver_probe(struct driver *driver);
uint32_t driver_read(struct driver *driver, uint16_t offset);

/* It adds the id, and flips the phase bit on the laps that need 1. */
struct efa_admin_answer driver_try(struct driver *driver, struct efa_admin_request request);
struct efa_admin_answer driver_do_at(struct place place, struct driver *driver,
				     struct efa_admin_request request);
#define driver_do(...) driver_do_at(HERE, __VA_ARGS__)
#define COMMAND(code, ...) ((struct efa_admin_request){ .opcode = (code), __VA_ARGS__ })

/* Good commands, on the driver's objects. */
struct efa_admin_request driver_eq_request(void);
struct efa_admin_request driver_cq_request(const struct driver *driver);
struct efa_admin_request driver_qp_request(const struct driver *driver);
struct efa_admin_request driver_state_request(const struct driver *driver, uint32_t state);

enum list_form {
	LIST_INLINE,
	LIST_DIRECT,
	LIST_CHAINED
};

/* It writes the list from LISTS_AT on. */
struct efa_admin_request driver_mr_request(struct driver *driver, const uint64_t *pages,
					   size_t count, enum list_form form, uint64_t iova,
					   uint64_t length);

/* A probe, and then a UAR, a PD, an EQ, a CQ and an SRD QP in RTS. */
void driver_open(struct driver *driver);

/* A signaled send of one buffer. */
struct efa_wqe driver_send_wqe(uint16_t ah, uint16_t qp, struct efa_buffer buffer);
void driver_post_send(struct driver *driver, struct efa_wqe wqe); /* it adds the id and the phase */
void driver_post_receive(struct driver *driver, struct efa_buffer buffer);
struct efa_cqe driver_wait(struct driver *driver);

#endif
