// SPDX-License-Identifier: BSD-2-Clause
/* What the device says of itself: its features and its statistics. */
#include "softdev/pci/efa/device.h"

enum {
	FEATURES = 1 << EFA_FEATURE_DEVICE | 1 << EFA_FEATURE_EVENT_GROUPS |
		   1 << EFA_FEATURE_NETWORK | 1 << EFA_FEATURE_QUEUES | 1 << EFA_FEATURE_HINTS |
		   1 << EFA_FEATURE_HOST | 1 << EFA_FEATURE_EQS | 1 << EFA_FEATURE_MORE_QUEUES,
	CAPABILITIES = EFA_CAN_READ | EFA_CAN_RETRY_RNR | EFA_CAN_WRITE |
		       EFA_CAN_WRITE_UNSOLICITED | EFA_CAN_COUNT | EFA_CAN_LONG_IDS,
	/* A server on a busy machine is slower than silicon. */
	REGISTER_TIMEOUT_MS = 10000,
};

static struct efa_device_feature describe_device(const struct pci_function *pci)
{
	return (struct efa_device_feature){
		.features = htole64(FEATURES),
		.page_sizes = htole64(EFA_PAGE_SIZES),
		.admin_version = htole32(1),
		.doorbell_bar = htole16(EFA_DOORBELL_BAR),
		.physical_bits = pci->guest.address_bits,
		.virtual_bits = 64,
		.capabilities = htole32(CAPABILITIES),
		.max_rdma_size = htole32(EFA_MAX_RDMA_SIZE),
		.guid = htobe64(pci->adapter->port.guid),
		.gigabits = htole16(PORT_GIGABITS),
	};
}

static struct efa_queues_feature describe_queues(void)
{
	return (struct efa_queues_feature){
		/* Providers size a table of QP numbers by it, and those are the whole fabric's. */
		.max_qp = htole32(FAB_MAX_QP),
		.max_sq_depth = htole32(EFA_MAX_SQ_DEPTH),
		.max_inline = htole32(EFA_INLINE_SMALL),
		.max_rq_depth = htole32(EFA_MAX_RQ_DEPTH),
		.max_cq = htole32(efa_limit(EFA_CQ)),
		.max_cq_depth = htole32(EFA_MAX_CQ_DEPTH),
		.sub_cqs = htole16(1),
		.min_sq_depth = htole16(EFA_MIN_SQ_DEPTH),
		.max_send_sges = htole16(EFA_SEND_SGES),
		.max_receive_sges = htole16(EFA_RECEIVE_SGES),
		.max_mr = htole32(efa_limit(EFA_MR)),
		.max_mr_pages = htole32(EFA_PCI_MR_PAGES),
		.max_pd = htole32(efa_limit(EFA_PD)),
		.max_ah = htole32(EFA_MAX_AH),
		.max_sq_size = htole32(EFA_MAX_SQ_BYTES),
		.max_rdma_sges = htole16(EFA_RDMA_SGES),
		.max_batch = htole16(EFA_MAX_BATCH),
	};
}

int efa_admin_get_feature(struct efa_command *command)
{
	const struct efa_function *efa = command->efa;
	struct efa_admin_answer *answer = &command->answer;

	switch (command->request.feature.feature) {
	case EFA_FEATURE_DEVICE:
		answer->device = describe_device(efa->pci);
		return 0;
	case EFA_FEATURE_EVENT_GROUPS:
		answer->groups = (struct efa_event_groups){ htole32(EFA_ALL_GROUPS),
							    htole32(efa->enabled_groups) };
		return 0;
	case EFA_FEATURE_NETWORK:
		memcpy(answer->network.gid, fab_port_gid(&efa->pci->adapter->port, 0)->gid.raw,
		       sizeof(answer->network.gid));
		answer->network.mtu = htole32(EFA_MTU);
		return 0;
	case EFA_FEATURE_QUEUES:
		answer->queues = describe_queues();
		return 0;
	case EFA_FEATURE_HINTS:
		answer->hints.register_timeout = htole16(REGISTER_TIMEOUT_MS);
		return 0;
	case EFA_FEATURE_EQS:
		answer->eqs = (struct efa_eqs_feature){ htole32(efa_limit(EFA_EQ)),
							htole32(EFA_PCI_EQ_DEPTH),
							htole32(EFA_EQ_COMPLETIONS) };
		return 0;
	case EFA_FEATURE_MORE_QUEUES:
		answer->more_queues = (struct efa_more_queues_feature){
			.max_inline = htole16(EFA_INLINE_LARGE),
			.counter_events = htole32((1 << EFA_COUNTER_EVENTS) - 1),
			.max_counters = htole32(efa_limit(EFA_COUNTER)),
			.max_count = htole64(EFA_MAX_COUNT),
		};
		return 0;
	default:
		return efa_refuse(command, EOPNOTSUPP, RULE_EFA_ADMIN_UNSUPPORTED,
				  "feature %u cannot be read", command->request.feature.feature);
	}
}

int efa_admin_set_feature(struct efa_command *command)
{
	const struct efa_feature_request *request = &command->request.feature;
	const uint32_t groups = le32toh(request->groups.enabled);
	struct efa_function *efa = command->efa;

	/* The guest's account of itself is for the cloud's operator, and has no reader here. */
	if (request->feature == EFA_FEATURE_HOST)
		return efa_check_memory(command, "the host's information",
					le64toh(request->buffer.address),
					le32toh(request->buffer.length), 1);
	if (request->feature != EFA_FEATURE_EVENT_GROUPS)
		return efa_refuse(command, EOPNOTSUPP, RULE_EFA_ADMIN_UNSUPPORTED,
				  "feature %u cannot be set", request->feature);
	if (groups & ~EFA_ALL_GROUPS)
		return efa_refuse(command, EINVAL, RULE_EFA_ADMIN_FIELD,
				  "the groups of events are %#x; the device has %#x", groups,
				  EFA_ALL_GROUPS);
	model_lock(&efa->adapter.model);
	efa->enabled_groups = groups;
	model_unlock(&efa->adapter.model);
	return 0;
}

static void give_counts(struct efa_command *command, const uint64_t counts[static 6])
{
	for (int i = 0; i < 6; i++)
		command->answer.counts[i] = htole64(counts[i]);
}

static void give_traffic(struct efa_command *command)
{
	struct fab_subnet *subnet = command->efa->pci->adapter->subnet;
	const uint64_t *of = command->efa->counts.of;
	uint64_t drops = 0;

	fab_counts_gather(subnet, true);
	fab_counts_take(subnet, &command->efa->counts);
	for (int kind = 0; kind < FAB_DROP_KINDS; kind++)
		drops += of[FAB_COUNT_DROPS + kind];
	give_counts(command, (uint64_t[6]){ of[FAB_COUNT_SENT_BYTES], of[FAB_COUNT_SENT],
					    of[FAB_COUNT_RECEIVED_BYTES], of[FAB_COUNT_RECEIVED],
					    drops, of[FAB_COUNT_DROPS + FAB_DROP_BAD_QKEY] });
}

/* The model does not count what it does as the target of a read or a write, nor its retries. */
int efa_admin_get_stats(struct efa_command *command)
{
	const struct efa_get_stats *request = &command->request.get_stats;
	struct efa_adapter *adapter = &command->efa->adapter;
	struct efa_tally sent, received;
	enum efa_op op = request->kind == EFA_STATS_READS    ? EFA_OP_READ
			 : request->kind == EFA_STATS_WRITES ? EFA_OP_WRITE
							     : EFA_OP_SEND;

	if (request->scope || request->kind > EFA_STATS_NETWORK)
		return efa_refuse(
			command, EOPNOTSUPP, RULE_EFA_ADMIN_UNSUPPORTED,
			"it asks for type %u in scope %u; the device has 0 to %u, in scope 0",
			request->kind, request->scope, EFA_STATS_NETWORK);
	model_lock(&adapter->model);
	sent = adapter->sent[op];
	received = adapter->received;
	model_unlock(&adapter->model);
	if (request->kind == EFA_STATS_BASIC)
		give_traffic(command);
	else if (request->kind == EFA_STATS_MESSAGES)
		give_counts(command, (uint64_t[6]){ sent.bytes, sent.requests, received.bytes,
						    received.requests });
	else if (op != EFA_OP_SEND)
		give_counts(command, (uint64_t[6]){ sent.requests, sent.bytes, sent.errors });
	return 0;
}
