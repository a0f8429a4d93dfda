// SPDX-License-Identifier: BSD-2-Clause
/*
 * What becomes of a REQ, a REP or a DREQ that has no answer. The kernel repeats these three, and no
 * others, until it gives up. We lose messages only while their path has an obstacle, so we
 * repeat them once, when it goes.
 */
#include "softdev/kernel/ucma/cm.h"

/* As in the kernel's cma.c. */
enum {
	TRIES = 16,
	RESPONSE_MS = 4096,
	SLOW_PEER_FACTOR = 16, /* a kernel that has a request asks for about so much more time */
};

static uint64_t patience_ns(const struct ucma_id *id)
{
	uint64_t try_ms = RESPONSE_MS;

	if (id->connection.requester && !ucma_id_is_datagram(id))
		try_ms += ucma_round_trip_ms(&id->path);
	return MIN(TRIES * try_ms, id->service->device->timeout_ms) * NS_PER_MS;
}

static void give_up(struct fab_timer *timer)
{
	struct ucma_id *id = container_of(timer, struct ucma_id, connection.timer);
	enum ucma_cause cause = id->connection.at_risk ? UCMA_LOST_IN_OUTAGE : UCMA_UNANSWERED;
	enum ucma_cause trouble = ucma_path_trouble(id->service, id->port->id, id->remote_port);

	if (id->connection.phase == UCMA_DREQ_SENT) {
		ucma_connection_enter(id, UCMA_TIMEWAIT);
		ucma_connection_report_end(id, -ETIMEDOUT, trouble ?: UCMA_DISCONNECT_UNANSWERED);
		return;
	}
	ucma_connection_enter(id, UCMA_CLOSED);
	ucma_raise(id, UCMA_EVENT_UNREACHABLE, -ETIMEDOUT, trouble ?: cause);
}

void ucma_await_answer(struct ucma_id *id)
{
	struct ucma_connection *connection = &id->connection;
	bool disconnecting = connection->phase == UCMA_DREQ_SENT;
	uint64_t now;

	if (!connection->at_risk && !disconnecting) {
		ucma_timer_start(id->service, &connection->timer, give_up,
				 SLOW_PEER_FACTOR * patience_ns(id));
		return;
	}
	/* The peer died unheard. Its kernel answers for a connection that it does not know. */
	if (disconnecting && !connection->peer && !ucma_id_is_cut_off(id)) {
		ucma_connection_assume(id, &(struct ucma_message){ .type = UCMA_DREP });
		return;
	}
	now = monotonic_ns();
	connection->deadline = connection->deadline ?: now + patience_ns(id);
	ucma_timer_start(id->service, &connection->timer, give_up,
			 MAX(connection->deadline, now) - now);
}

static void retry(struct fab_timer *timer)
{
	struct ucma_id *id = container_of(timer, struct ucma_id, connection.timer);

	if (id->removed)
		return;
	id->connection.question.repeated = true;
	if (id->connection.phase == UCMA_REQ_SENT) {
		ucma_request_repeat(id);
		return;
	}
	ucma_connection_send(id, &id->connection.question);
	ucma_await_answer(id);
}

void ucma_retry_soon(struct ucma_id *id)
{
	struct ucma_connection *connection = &id->connection;
	enum ucma_phase phase = connection->phase;

	connection->at_risk |= phase != UCMA_UNUSED;
	if (phase != UCMA_REQ_SENT && phase != UCMA_REP_SENT && phase != UCMA_DREQ_SENT)
		return;
	ucma_timer_start(id->service, &connection->timer, retry, 0);
}
