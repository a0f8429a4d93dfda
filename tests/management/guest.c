// SPDX-License-Identifier: BSD-2-Clause
#include "tests/management/guest.h"

#include "softdev/subnet/cm.h"
#include "softdev/transport/queues.h"

static int start_nothing(struct pci_function *function)
{
	return 0;
}

static const struct pci_device device = {
	.adapter_name = "hca0", .gid_table_length = 1, .device_id = 0x1234, .start = start_nothing
};

static void init_adapter(struct fab_adapter *adapter, struct fab_settings *settings,
			 struct fab_host *host, const char *fabric, const char *name)
{
	if (adapter->settings)
		return;
	*settings = *fab_run_settings();
	settings->fabric = fabric;
	settings->host = name;
	settings->device = "mlx5";
	settings->link = "infiniband";
	expect_ok(pci_adapter_init(adapter, host, &device, settings));
}

static void count_event(void *cookie, enum ibv_event_type event)
{
	((struct guest *)cookie)->events[event]++;
}

static void post_receive(struct guest *guest, enum mad_qp qp, unsigned int slot)
{
	struct fab_work_queue *queue = fab_rq_queue(fab_qp_rq(guest->qps[qp]));
	struct fab_receive *receive;

	fab_enter(queue->binding);
	receive = fab_ring_slot(&queue->ring, queue->posted++);
	receive->wr_id = qp * GUEST_RECEIVES + slot;
	receive->num_sge = 1;
	receive->sge[0] = (struct ibv_sge){ (uintptr_t)&guest->receives[qp][slot],
					    sizeof(guest->receives[qp][slot]), guest->key };
	fab_leave(queue->binding);
}

static void make_qp(struct guest *guest, enum mad_qp number)
{
	const struct fab_qp_attr init = { .transport = FAB_UD,
					  .pd = guest->pd,
					  .send_cq = guest->send_cq,
					  .recv_cq = guest->cq,
					  .cap = { 1, GUEST_RECEIVES, 1, 1, MAD_SIZE },
					  .signal_all = true,
					  .events = { count_event, guest } };

	expect_ok(fab_qp_create(guest->adapter.lanes, &init, &guest->qps[number]));
	for (enum ibv_qp_state state = IBV_QPS_INIT; state <= IBV_QPS_RTS; state++)
		expect_ok(fab_qp_modify(guest->qps[number],
					&(struct ibv_qp_attr){ .qp_state = state }, IBV_QP_STATE,
					NULL));
	for (unsigned int slot = 0; slot < GUEST_RECEIVES; slot++)
		post_receive(guest, number, slot);
	mad_port_set_qp(guest->port, number, guest->qps[number]);
}

void guest_start(struct guest *guest, const char *fabric, const char *host)
{
	const struct fab_events events = { count_event, guest };
	const struct fab_cq_attr cq = { .depth = 4 * GUEST_RECEIVES, .events = events };
	struct fab_region_attr region = { .access = IBV_ACCESS_LOCAL_WRITE,
					  .memory = guest->receives,
					  .length = sizeof(guest->receives),
					  .iova = (uintptr_t)guest->receives };

	init_adapter(&guest->adapter, &guest->settings, &guest->host, fabric, host);
	memset(guest->events, 0, sizeof(guest->events));
	expect_ok(pci_function_open(&guest->function, &device, &guest->adapter));
	expect_ok(mad_port_open(&guest->function, &events, &guest->port));
	guest->lid = guest->adapter.port.lid;
	guest->gid = guest->adapter.port.link_local.gid;
	guest->pd = region.pd = fab_unique_id(guest->adapter.subnet);
	expect_ok(fab_region_register(guest->adapter.memory, &region, &guest->key));
	expect_ok(fab_cq_create(guest->adapter.lanes, &cq, &guest->send_cq));
	expect_ok(fab_cq_create(guest->adapter.lanes, &cq, &guest->cq));
	make_qp(guest, MAD_SMI);
	make_qp(guest, MAD_GSI);
}

void guest_stop(struct guest *guest)
{
	for (enum mad_qp number = MAD_SMI; number <= MAD_GSI; number++) {
		mad_port_set_qp(guest->port, number, NULL);
		fab_qp_destroy(guest->qps[number]);
	}
	fab_cq_destroy(guest->cq);
	fab_cq_destroy(guest->send_cq);
	expect_ok(fab_region_deregister(guest->adapter.memory, guest->key));
	mad_port_close(guest->port);
	pci_function_close(&guest->function);
}

void guest_send(struct guest *guest, enum mad_qp qp, uint16_t lid, const struct mad *mad)
{
	struct fab_work_queue *queue = fab_qp_send_queue(guest->qps[qp]);
	struct fab_request *request;
	struct ibv_wc wc;

	fab_enter(queue->binding);
	request = fab_ring_slot(&queue->ring, queue->posted++);
	*request = (struct fab_request){ .opcode = IBV_WR_SEND,
					 .flags = IBV_SEND_INLINE | IBV_SEND_SIGNALED,
					 .length = MAD_SIZE,
					 .remote_number = qp,
					 .address.dlid = lid };
	memcpy(request->sge, mad, MAD_SIZE);
	fab_qp_submit(guest->qps[qp]);
	fab_leave(queue->binding);
	wait_until(fab_cq_poll(guest->send_cq, 1, &wc));
	assert_int_equal(wc.status, IBV_WC_SUCCESS);
}

bool guest_try_receive(struct guest *guest, struct mad *mad, struct ibv_wc *wc)
{
	if (!fab_cq_poll(guest->cq, 1, wc))
		return false;
	assert_int_equal(wc->status, IBV_WC_SUCCESS);
	assert_int_equal(wc->byte_len, sizeof(guest->receives[0][0]));
	assert_int_equal(wc->src_qp, wc->wr_id / GUEST_RECEIVES);
	*mad = guest->receives[wc->src_qp][wc->wr_id % GUEST_RECEIVES].mad;
	post_receive(guest, wc->src_qp, wc->wr_id % GUEST_RECEIVES);
	return true;
}

struct mad guest_receive(struct guest *guest, struct ibv_wc *wc)
{
	struct mad mad;

	wait_until(guest_try_receive(guest, &mad, wc));
	return mad;
}

struct mad guest_ask(struct guest *guest, uint16_t lid, struct mad request)
{
	struct mad response;
	struct ibv_wc wc;

	guest_send(guest, request.bytes[1] % 0x80 == 1 ? MAD_SMI : MAD_GSI, lid, &request);
	response = guest_receive(guest, &wc);
	assert_int_equal(wc.slid, lid);
	assert_int_equal(get(&response, 8, 8), get(&request, 8, 8));
	assert_true(response.bytes[3] & 0x80);
	return response;
}

uint64_t get(const struct mad *mad, size_t offset, size_t size)
{
	uint64_t value = 0;

	while (size--)
		value = value << 8 | mad->bytes[offset++];
	return value;
}

void put(struct mad *mad, size_t offset, size_t size, uint64_t value)
{
	for (; size--; value >>= 8)
		mad->bytes[offset + size] = value;
}

struct mad make_mad(uint8_t class, uint8_t method, uint16_t attribute, uint32_t modifier)
{
	static uint64_t transaction;
	struct mad mad = { { 1, class, class == 3 || class == 7 ? 2 : 1, method } };

	put(&mad, 8, 8, ++transaction);
	put(&mad, 16, 2, attribute);
	put(&mad, 20, 4, modifier);
	return mad;
}

struct mad make_directed(uint8_t method, uint16_t attribute, uint32_t modifier, uint8_t beyond)
{
	struct mad mad = make_mad(0x81, method, attribute, modifier);

	mad.bytes[6] = 1;
	mad.bytes[7] = beyond ? 2 : 1;
	put(&mad, 32, 4, UINT32_MAX);
	mad.bytes[129] = 1;
	mad.bytes[130] = beyond;
	return mad;
}

struct mad make_path_query(const struct guest *guest, const union ibv_gid *dgid)
{
	struct mad mad = make_mad(3, 0x01, 0x35, 0);

	put(&mad, 48, 8, 0xc);
	memcpy(mad.bytes + SA_DATA + 8, dgid, sizeof(*dgid));
	memcpy(mad.bytes + SA_DATA + 24, &guest->gid, sizeof(guest->gid));
	return mad;
}

struct mad make_membership(const struct guest *guest, uint8_t method, const union ibv_gid *mgid,
			   uint32_t qkey)
{
	struct mad mad = make_mad(3, method, 0x38, 0);

	put(&mad, 48, 8, 0x130c7);
	memcpy(mad.bytes + SA_DATA, mgid, sizeof(*mgid));
	memcpy(mad.bytes + SA_DATA + 16, &guest->gid, sizeof(guest->gid));
	put(&mad, SA_DATA + 32, 4, qkey);
	put(&mad, SA_DATA + 40, 2, 0xffff);
	mad.bytes[SA_DATA + 48] = 1;
	return mad;
}

struct mad make_request(uint32_t id, uint16_t port)
{
	struct mad mad = make_mad(7, 3, 0x10, 0);

	put(&mad, 24, 4, id);
	put(&mad, 24 + 8, 8, 0x01060000 + port);
	put(&mad, 24 + 32, 3, 0x123); /* the QP */
	mad.bytes[24 + 50] = IBV_MTU_2048 << 4;
	return mad;
}

void process_start(struct process *process, const char *fabric, const char *host, uint16_t port)
{
	struct ucma_binding binding = { .address.ib.sib_family = AF_IB, .id = 1, .space = 0x0106 };
	ucma_port held;

	init_adapter(&process->adapter, &process->settings, &process->host, fabric, host);
	expect_ok(fab_attach(&process->adapter));
	process->ports = (struct ucma_ports){ &process->adapter };
	process->taken = process->received;
	binding.host = fab_port_host(process->adapter.port.id);
	ucma_address_set_port(&binding.address, port);
	expect_ok(ucma_port_take(&process->ports, "test", &binding, UCMA_PORT_LISTENING, &held));
}

void process_stop(struct process *process)
{
	fab_detach(&process->adapter);
}

static void keep(void *cookie, fab_process_id sender, const void *message)
{
	struct process *process = cookie;

	memcpy(&process->inbox[process->received++ % ARRAY_SIZE(process->inbox)], message,
	       sizeof(process->inbox[0]));
}

bool process_try_receive(struct process *process, struct ucma_message *message)
{
	fab_cm_receive(process->adapter.subnet, keep, process);
	if (process->taken == process->received)
		return false;
	*message = process->inbox[process->taken++ % ARRAY_SIZE(process->inbox)];
	return true;
}

void process_answer(struct process *process, const struct ucma_message *message,
		    enum ucma_message_type type)
{
	struct fab_subnet *subnet = process->adapter.subnet;
	const struct ucma_message answer = {
		.connection = message->connection,
		.from = message->to,
		.to = message->from,
		.type = type,
		.from_requester =
			type == UCMA_REQ || type == UCMA_SIDR_REQ || !message->from_requester,
		.qp_number = 0x456,
	};

	expect_ok(
		fab_cm_send(subnet, fab_cm_port_agent(subnet, answer.to), &answer, sizeof(answer)));
}
