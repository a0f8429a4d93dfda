// SPDX-License-Identifier: BSD-2-Clause
/* A link's ring, with both ends in one thread. */
#include "layers.h"
#include "softdev/link/link.h"

enum {
	PACKETS = 100000, /* the stamps wrap */
	UNSERVED_LANE = 7U << LANE_SHIFT,
};

static void make_link(struct fab_adapter *adapter, size_t size, struct link *out, struct link *in)
{
	struct link_plan plan = { adapter->self, adapter->self | UNSERVED_LANE, LINK_REQUESTS, size,
				  size };

	expect_ok(link_create(out, adapter->subnet, &plan));
	expect_ok(link_accept(in, adapter->subnet, out->index));
}

static bool produce(struct link *link, uint32_t size)
{
	struct link_room room;

	if (!link_find_room(link, 0, size, &room))
		return false;
	fill_pattern(room.payload, size, link->next);
	room.packet->size = size;
	link_push(link, &room, 0, (struct packet_head){ 0 }, true, NULL, 0);
	return true;
}

static void consume(struct link *link, uint64_t most)
{
	for (struct packet *packet; most-- && (packet = link_peek(link)); link_consume(link))
		expect_pattern(link_payload(link, packet), packet->size, link->next);
}

static void reap(struct link *link)
{
	link_read_count(link, &link->header->consumed);
	if (link->acknowledged != link->reaped)
		link_reap_until(link, link->acknowledged);
}

CASE(ring_keeps_every_payload_whole_and_in_order)
{
	struct fab_adapter *adapter = adapter_open();
	struct random random = { random_seed() };
	struct link out, in;

	make_link(adapter, link_size_for(0), &out, &in);
	out.data_head = out.data_tail = -1000U; /* so do the counts of bytes */
	while (in.next < PACKETS) {
		uint32_t size = random_below(&random, random_below(&random, 2) ? 32 : 600);

		if (!produce(&out, size) || !random_below(&random, 4))
			consume(&in, random_below(&random, 8));
		if (!random_below(&random, 3))
			reap(&out);
		assert_in_range(link_in_flight(&out), out.next - in.next, out.mask + 1);
	}
	link_close_producer(&out, adapter->subnet);
	link_close_consumer(&in, adapter->subnet);
}

CASE(link_of_the_size_for_a_payload_takes_it_at_any_position)
{
	struct fab_adapter *adapter = adapter_open();

	for (uint32_t size = 1; size <= FAB_JUMBO_MTU + 40; size += 331) {
		struct link out, in;

		make_link(adapter, link_size_for(size), &out, &in);
		for (int i = 0; i < 5; i++) {
			assert_true(produce(&out, i % 2 ? size / 3 : size));
			consume(&in, 1);
			reap(&out);
		}
		link_close_producer(&out, adapter->subnet);
		link_close_consumer(&in, adapter->subnet);
	}
}

CASE(packets_outlast_their_producer_and_storage_goes_with_the_second_end)
{
	struct fab_adapter *adapter = adapter_open();
	const struct link_entry *entry;
	struct link out, in;

	make_link(adapter, LINK_SPAN, &out, &in);
	entry = link_entry(adapter->subnet, out.index);
	assert_true(produce(&out, 1000));
	assert_false(link_is_abandoned(&in, adapter->subnet));
	link_close_producer(&out, adapter->subnet);
	links_sweep(adapter->subnet);
	assert_true(link_is_abandoned(&in, adapter->subnet));
	consume(&in, 2);
	assert_int_equal(in.next, 1);
	link_close_consumer(&in, adapter->subnet);
	assert_int_equal(entry->size, 0);
}

static void leave_a_link(struct fab_adapter *adapter)
{
	struct link out, in;

	make_link(adapter, LINK_SPAN, &out, &in);
	assert_true(produce(&out, 1000));
}

CASE(link_of_a_dead_process_is_swept_and_comes_back_empty)
{
	struct fab_adapter *adapter = adapter_open();

	run_and_die(adapter, leave_a_link);
	assert_int_equal(link_entry(adapter->subnet, 1)->size, LINK_SPAN);
	links_sweep(adapter->subnet);
	assert_int_equal(link_entry(adapter->subnet, 1)->size, 0);
	for (int i = 0; i < 100; i++) {
		struct link out, in;

		make_link(adapter, link_size_for(0), &out, &in);
		assert_null(link_peek(&in));
		assert_true(produce(&out, 8));
		link_close_consumer(&in, adapter->subnet);
		link_close_producer(&out, adapter->subnet);
	}
}
