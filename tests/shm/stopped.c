// SPDX-License-Identifier: BSD-2-Clause
/* Where one process works in another's memory, either may be stopped without holding up the other.
 */
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/support/traffic.h"

enum {
	LONG = 4 << 20,
	BURST = 512,
	LENGTH = 20000,
};

static void stop(const struct peer *peer)
{
	expect_ok(kill(peer->pid, SIGSTOP));
	assert_int_equal(waitpid(peer->pid, NULL, WUNTRACED), peer->pid);
}

static void write_until_refused(struct peer *test, void *options)
{
	struct endpoint *e = endpoint_open(options);

	memset(e->memory, 1, e->size);
	peer_meet(test);
	endpoint_connect_peer(e, test);
	do
		post(e, IBV_WR_RDMA_WRITE, 1, 0, e->size);
	while (next_completion(e->send_cq).status == IBV_WC_SUCCESS);
}

/* The writer spends its time in copies, so most stops find it holding the key. */
static void stopped_writer_delays_no_deregistration_and_lands_nothing_after(void **state)
{
	struct endpoint_options options = { .size = LONG };

	for (int round = 0; round < 10; round++) {
		struct endpoint *e = NULL;
		struct peer writer;

		/* In turns, so that the writer also gets the id that its parent had before. */
		if (round % 2)
			e = endpoint_open(&options);
		peer_fork(&writer, write_until_refused, &options);
		peer_meet(&writer);
		e = e ?: endpoint_open(&options);
		endpoint_connect_peer(e, &writer);
		wait_until(((volatile uint8_t *)e->memory)[LONG - 1]);
		stop(&writer);
		cleanup_now(e->mr);
		memset(e->memory, 0, LONG);
		expect_ok(kill(writer.pid, SIGCONT));
		peer_join(&writer);
		expect_zeros(e->memory, LONG);
		cleanup_all(NULL);
	}
}

static void be_passive(struct peer *test, void *unused)
{
	endpoint_connect_peer(endpoint_open(NULL), test);
	peer_meet(test);
}

/* The target takes a part of each long copy, so many stops find it with blocks in hand. */
static void be_long_target(struct peer *test, void *options)
{
	endpoint_connect_peer(endpoint_open(options), test);
	peer_meet(test);
}

static void long_writes_reach_a_target_that_stops_while_it_helps(void **state)
{
	struct endpoint_options options = { .size = LONG };
	struct endpoint *e;
	struct peer target;

	peer_fork(&target, be_long_target, &options);
	e = endpoint_open(&options);
	endpoint_connect_peer(e, &target);
	for (int round = 0; round < 200; round++) {
		post(e, IBV_WR_RDMA_WRITE, 1, 0, LONG);
		usleep(round);
		stop(&target);
		expect_sent(e, 1);
		expect_ok(kill(target.pid, SIGCONT));
	}
	peer_meet(&target);
	peer_join(&target);
}

/* A stream of short requests moves to the link only if the target answers an invitation. */
static void burst_of_short_writes_reaches_a_stopped_target(void **state)
{
	struct endpoint *e;
	struct peer target;

	peer_fork(&target, be_passive, NULL);
	e = endpoint_open(&(struct endpoint_options){ .depth = BURST });
	endpoint_connect_peer(e, &target);
	stop(&target);
	for (int i = 0; i < BURST; i++)
		post(e, IBV_WR_RDMA_WRITE, i, (size_t)i * 8, 8);
	for (int i = 0; i < BURST; i++)
		expect_sent(e, i);
	expect_ok(kill(target.pid, SIGCONT));
	peer_meet(&target);
	peer_join(&target);
}

/* Some of these bursts end just as the target is invited, and some once it has answered. */
static void short_write_reaches_a_target_that_stopped_after_a_burst(void **state)
{
	struct endpoint *e;
	struct peer target;

	peer_fork(&target, be_passive, NULL);
	e = endpoint_open(&(struct endpoint_options){ .depth = BURST });
	endpoint_connect_peer(e, &target);
	for (int burst = 1; burst <= BURST; burst += 1 + burst / 8) {
		for (int i = 0; i < burst; i++)
			post(e, IBV_WR_RDMA_WRITE, i, (size_t)i * 8, 8);
		for (int i = 0; i < burst; i++)
			expect_sent(e, i);
		sleep_ms(2);
		stop(&target);
		post(e, IBV_WR_RDMA_WRITE, burst, 0, 8);
		expect_sent(e, burst);
		expect_ok(kill(target.pid, SIGCONT));
	}
	peer_meet(&target);
	peer_join(&target);
}

/* Each stop makes the link fall behind, so the stream changes its path with requests in flight. */
static void stream_keeps_its_order_while_the_target_stops_and_goes(void **state)
{
	enum {
		SIZE = 100003,
		PAIRS = 16,
		ROUNDS = 12,
		BURSTS = 4,
	};
	struct endpoint_options options = { .size = 2 * PAIRS * SIZE, .depth = 2 * PAIRS };
	struct request request;
	struct endpoint *e;
	struct peer target;

	peer_fork(&target, be_long_target, &options);
	e = endpoint_open(&options);
	endpoint_connect_peer(e, &target);
	for (int round = 0; round < ROUNDS * BURSTS; round++) {
		for (int i = 0; i < PAIRS; i++)
			fill_pattern(e->memory + i * SIZE, SIZE, round * PAIRS + i);
		/* All go through one place, so each read must come between two writes. */
		for (int i = 0; i < 2 * PAIRS; i++) {
			request_init(&request, e, i % 2 ? IBV_WR_RDMA_READ : IBV_WR_RDMA_WRITE, i,
				     0, SIZE);
			request.sge = endpoint_sge(e, (i / 2 + i % 2 * PAIRS) * SIZE, SIZE);
			request_post(&request, e);
		}
		if (round % BURSTS == BURSTS - 1) {
			stop(&target);
			sleep_ms(1);
			expect_ok(kill(target.pid, SIGCONT));
		}
		for (int i = 0; i < 2 * PAIRS; i++)
			expect_sent(e, i);
		for (int i = 0; i < PAIRS; i++)
			expect_pattern(e->memory + (PAIRS + i) * SIZE, SIZE, round * PAIRS + i);
	}
	peer_meet(&target);
	peer_join(&target);
}

struct loan {
	uint32_t pd, mr;
	uint64_t address;
};

/* The importer cannot reach an on-demand region by itself. */
static void lend_memory(struct peer *test, void *unused)
{
	struct endpoint *e =
		endpoint_open(&(struct endpoint_options){ .extra_access = IBV_ACCESS_ON_DEMAND });
	struct loan loan = { e->pd->handle, e->mr->handle, (uintptr_t)e->memory };

	fill_pattern(e->memory, LENGTH, 1);
	peer_send(test, &loan, sizeof(loan));
	peer_send_fd(test, e->context->cmd_fd);
	peer_meet(test);
	expect_pattern(e->memory + LENGTH, LENGTH, 1);
}

static void stopped_owner_of_an_imported_mr_holds_up_no_post(void **state)
{
	struct ibv_sge source, sink;
	struct endpoint *a, *b, *c, *d;
	struct request request;
	struct peer owner;
	struct loan loan;
	struct ibv_pd *pd;
	struct ibv_mr *mr;

	peer_fork(&owner, lend_memory, NULL);
	peer_receive(&owner, &loan, sizeof(loan));
	pd = ibv_import_pd(own(ibv_import_device(peer_receive_fd(&owner))), loan.pd);
	mr = ibv_import_mr(pd, loan.mr);
	source = (struct ibv_sge){ loan.address, LENGTH, mr->lkey };
	sink = (struct ibv_sge){ loan.address + LENGTH, LENGTH, mr->lkey };
	a = endpoint_open(&(struct endpoint_options){ .pd = pd });
	b = endpoint_open(&(struct endpoint_options){ .pd = pd });
	c = endpoint_open(&(struct endpoint_options){ .pd = pd, .recv_cq = a->recv_cq });
	d = endpoint_open(&(struct endpoint_options){ .pd = pd, .send_cq = b->send_cq });
	endpoint_connect(a, b);
	endpoint_connect(c, d);

	stop(&owner);
	expect_ok(try_post_receive(b, 1, &sink, 1));
	request_init(&request, a, IBV_WR_SEND, 2, 0, LENGTH);
	request.sge = source;
	request_post(&request, a);
	post_receive(d, 3, 0, 8);
	post(c, IBV_WR_SEND, 4, 0, 8);
	expect_sent(c, 4);
	expect_no_completion(a->send_cq);
	expect_ok(kill(owner.pid, SIGCONT));
	expect_sent(a, 2);
	expect_received(b, 1);

	for (struct endpoint **e = (struct endpoint *[]){ a, b, c, d, NULL }; *e; e++) {
		cleanup_now((*e)->qp);
		cleanup_now((*e)->mr);
	}
	ibv_unimport_mr(mr);
	ibv_unimport_pd(pd);
	peer_meet(&owner);
	peer_join(&owner);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_teardown(long_writes_reach_a_target_that_stops_while_it_helps,
					  cleanup_all),
		cmocka_unit_test_teardown(
			stopped_writer_delays_no_deregistration_and_lands_nothing_after,
			cleanup_all),
		cmocka_unit_test_teardown(burst_of_short_writes_reaches_a_stopped_target,
					  cleanup_all),
		cmocka_unit_test_teardown(short_write_reaches_a_target_that_stopped_after_a_burst,
					  cleanup_all),
		cmocka_unit_test_teardown(stream_keeps_its_order_while_the_target_stops_and_goes,
					  cleanup_all),
		cmocka_unit_test_teardown(stopped_owner_of_an_imported_mr_holds_up_no_post,
					  cleanup_all),
	};

	setenv("ANYVERBS_SHM_PATH", "auto", 1);
	setenv("ANYVERBS_LOG", "off", 1);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
