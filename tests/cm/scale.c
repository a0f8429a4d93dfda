/* SPDX-License-Identifier: BSD-2-Clause */
/* Many connections on one channel, at no cost in descriptors. */
#include "fixture.h"
#include "tests/support/resources.h"

#define CONNECTIONS 300
#define IN_FLIGHT 20

struct crowd {
	struct rdma_event_channel *channel;
	struct ibv_cq *cq;
	union address address;
	struct rdma_cm_id *ids[2 * CONNECTIONS];
	int id_count, started, established;
};

static void start_client(struct crowd *crowd)
{
	struct rdma_cm_id *id = id_open(crowd->channel, RDMA_PS_TCP);

	crowd->ids[crowd->id_count++] = id;
	crowd->started++;
	must(rdma_resolve_addr(id, NULL, &crowd->address.any, RESOLVE_MS));
}

static struct rdma_cm_id *with_qp(struct crowd *crowd, struct rdma_cm_id *id)
{
	struct ibv_qp_init_attr attr = { .send_cq = crowd->cq,
					 .recv_cq = crowd->cq,
					 .cap = { 1, 1, 1, 1 },
					 .qp_type = IBV_QPT_RC };

	must(rdma_create_qp(id, NULL, &attr));
	return id;
}

static void advance(struct crowd *crowd)
{
	struct rdma_cm_event *event = next_event(crowd->channel), seen = *event;

	rdma_ack_cm_event(event);
	if (seen.event == RDMA_CM_EVENT_ADDR_RESOLVED) {
		must(rdma_resolve_route(seen.id, RESOLVE_MS));
	} else if (seen.event == RDMA_CM_EVENT_ROUTE_RESOLVED) {
		must(rdma_connect(with_qp(crowd, seen.id), NULL));
	} else if (seen.event == RDMA_CM_EVENT_CONNECT_REQUEST) {
		assert_true(crowd->id_count < 2 * CONNECTIONS);
		crowd->ids[crowd->id_count++] = id_own(seen.id);
		must(rdma_accept(with_qp(crowd, seen.id), NULL));
	} else {
		assert_string_equal(rdma_event_str(seen.event), "RDMA_CM_EVENT_ESTABLISHED");
		crowd->established++;
	}
}

static void connections_cost_no_descriptors_and_have_distinct_ports(void **state)
{
	struct rdma_cm_id *listener = id_listening(RDMA_PS_TCP, subject.ipv4);
	struct crowd crowd = { listener->channel,
			       own(ibv_create_cq(listener->verbs, 16, NULL, NULL, 0)),
			       local_address(listener) };
	uint8_t *uses = test_memory(UINT16_MAX + 1);
	int before = count_descriptors();

	while (crowd.established < 2 * CONNECTIONS) {
		if (crowd.started < CONNECTIONS &&
		    crowd.started - crowd.established / 2 < IN_FLIGHT)
			start_client(&crowd);
		else
			advance(&crowd);
	}
	assert_in_range(count_descriptors(), before, before + 8);

	/* Each client has a port of its own, which exactly one accepted id names as its peer's. */
	for (int i = 0; i < crowd.id_count; i++) {
		bool accepted = rdma_get_src_port(crowd.ids[i]) == rdma_get_src_port(listener);

		uses[(accepted ? rdma_get_dst_port : rdma_get_src_port)(crowd.ids[i])]++;
	}
	for (int port = 0; port <= UINT16_MAX; port++)
		check(uses[port] == 0 || uses[port] == 2, "a port has %d ends", uses[port]);
}

static void synchronous_ids_return_their_descriptors(void **state)
{
	int before = 0;

	for (int round = 0; round < 20; round++) {
		struct rdma_cm_id *id = id_open(NULL, RDMA_PS_TCP);

		must(rdma_resolve_addr(id, NULL, &subject.ipv4.any, RESOLVE_MS));
		end_open(id);
		cleanup_all(state);
		if (!round)
			before = count_descriptors();
	}
	assert_in_range(count_descriptors(), 0, before);
}

TOPIC(scale, TEST(connections_cost_no_descriptors_and_have_distinct_ports),
      TEST(synchronous_ids_return_their_descriptors));
