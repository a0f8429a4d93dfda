// SPDX-License-Identifier: BSD-2-Clause
/*
 * A link's fragments have any size, and a direct copy has none, so a route's PSN is not a wire's.
 * Each flow counts the wire's here, and uses the route's only to see that its QP has gone back.
 */
#include "tools/capture/flows.h"

#include <search.h>
#include <stdio.h>
#include <stdlib.h>

#include "softdev/transport/operations.h"

/* The low five bits of a BTH's opcode. Those of sends and writes go on as `enum place` does. */
enum {
	SEND_FIRST = 0x00,
	WRITE_FIRST = 0x06,
	READ_REQUEST = 0x0c,
	READ_RESPONSE_FIRST = 0x0d,
	READ_RESPONSE_MIDDLE = 0x0e,
	READ_RESPONSE_LAST = 0x0f,
	READ_RESPONSE_ONLY = 0x10,
	ACKNOWLEDGE = 0x11,
	ATOMIC_ACKNOWLEDGE = 0x12,
	COMPARE_SWAP = 0x13,
	FETCH_ADD = 0x14,
	SEND_LAST_INVALIDATE = 0x16,
	SEND_ONLY_INVALIDATE = 0x17,
	FLUSH = 0x1c,
	ATOMIC_WRITE = 0x1d,
};

/* The next after LAST or ONLY has immediate data. */
enum place {
	FIRST = 0,
	MIDDLE = 1,
	LAST = 2,
	ONLY = 4,
};

static const struct {
	uint8_t opcodes;      /* their high three bits */
	const char *disguise; /* the name of one whose own framing is not public */
} transports[] = {
	[FAB_RC] = { 0x00 },	   [FAB_UC] = { 0x20 },		[FAB_UD] = { 0x60 },
	[FAB_XRC_SEND] = { 0xa0 }, [FAB_SRD] = { 0x00, "SRD" }, [FAB_DC_INITIATOR] = { 0x00, "DC" },
};

/* An AETH's, by verdict. An ACK's gives no credit count, and an RNR NAK's takes the timer. */
static const uint8_t syndromes[] = {
	[VERDICT_ACCEPTED] = 0x1f,	  [VERDICT_NO_RECEIVE] = 0x20,
	[VERDICT_INVALID_REQUEST] = 0x61, [VERDICT_ACCESS_ERROR] = 0x62,
	[VERDICT_OPERATION_ERROR] = 0x63,
};

enum {
	PSN_MASK = 0xffffff,
	SERIALS = 1 << 16, /* how far one member of a group may be behind another */
};

struct flow {
	uint64_t guid;
	uint32_t qpn;
	uint64_t started_at;

	uint32_t sending_psn;	   /* the first of the message that is being sent */
	uint32_t oldest_psn;	   /* the first of the oldest that has no answer */
	uint32_t oldest_route_psn; /* of the oldest fragment that has no answer */
	uint32_t acknowledged;	   /* bytes of the oldest message, by a NAK for a later one */
	uint32_t completed;	   /* the MSN */
	uint32_t *serials;	   /* of the latest copies that have been written */
	uint8_t *parts[2];	   /* of a packet that spans fragments, by is_answer */
};

/* One record, on its way to the file. */
struct job {
	struct pcapng *file;
	struct flow *flow;
	const struct capture_record *record;
	const struct packet *packet;
	enum fab_transport transport;
	enum operation_kind kind;
	uint32_t mtu;
	struct frame frame;
};

/* ---- Packets ---- */

static bool is_reliable(const struct job *job)
{
	return job->transport != FAB_UC && job->transport != FAB_UD;
}

static uint32_t psns_of(const struct job *job)
{
	return job->kind <= OP_READ && job->packet->length
		       ? (job->packet->length - 1) / job->mtu + 1
		       : 1;
}

static void start(struct job *job, struct bth bth)
{
	const struct capture_record *record = job->record;

	bth.opcode |= transports[job->transport].opcodes;
	frame_start(&job->frame, &record->path, record->is_answer, bth);
	if (job->transport == FAB_XRC_SEND && !record->is_answer)
		frame_add(&job->frame, job->packet->head.service, 4);
	if (job->transport == FAB_UD) {
		frame_add(&job->frame, job->packet->qkey, 4);
		frame_add(&job->frame, record->path.requester.qpn, 4);
	}
}

static void finish(struct job *job)
{
	const char *disguise = transports[job->transport].disguise;
	char comment[64];

	if (disguise)
		snprintf(comment, sizeof(comment), "%s from QP %#x, shown as RC", disguise,
			 job->frame.source->qpn);
	frame_finish(&job->frame, job->file->snaplen);
	pcapng_add(job->file,
		   &(struct pcapng_packet){ job->frame.bytes, job->frame.size,
					    job->record->path.is_ethernet, job->record->time_ns,
					    disguise ? comment : NULL });
}

static void add_target(struct job *job)
{
	frame_add(&job->frame, job->packet->remote_addr, 8);
	frame_add(&job->frame, job->packet->rkey, 4);
}

static void add_reth(struct job *job, uint32_t length)
{
	add_target(job);
	frame_add(&job->frame, length, 4);
}

static void add_aeth(struct job *job, uint32_t msn)
{
	const struct packet_head *head = &job->packet->head;
	uint8_t timer = head->verdict == VERDICT_NO_RECEIVE ? head->detail % 32 : 0;

	frame_add(&job->frame, syndromes[head->verdict] | timer, 1);
	frame_add(&job->frame, msn, 3);
}

/* Each takes one MTU of a message, or its last bytes. */
typedef void packet_writer(struct job *job, uint32_t offset, const uint8_t *data, uint32_t size);

static enum place place_of(const struct job *job, uint32_t offset, uint32_t size)
{
	if (offset + size == job->packet->length)
		return offset ? LAST : ONLY;
	return offset ? MIDDLE : FIRST;
}

static void write_data(struct job *job, uint32_t offset, const uint8_t *data, uint32_t size)
{
	const struct packet *packet = job->packet;
	enum place place = place_of(job, offset, size);
	bool ends = place >= LAST,
	     has_immediate = ends && operations[packet->head.opcode].immediate;
	bool invalidates = ends && packet->head.opcode == IBV_WR_SEND_WITH_INV;
	struct bth bth = {
		.opcode = (job->kind == OP_SEND ? SEND_FIRST : WRITE_FIRST) + place + has_immediate,
		.solicited = ends && packet->head.flags & PACKET_SOLICITED &&
			     (job->kind == OP_SEND || has_immediate),
		.wants_ack = ends && is_reliable(job),
		.psn = job->flow->sending_psn + offset / job->mtu,
	};

	if (job->flow->sending_psn == job->flow->oldest_psn && offset < job->flow->acknowledged)
		return;
	if (invalidates)
		bth.opcode = offset ? SEND_LAST_INVALIDATE : SEND_ONLY_INVALIDATE;
	start(job, bth);
	if (job->kind == OP_WRITE && !offset)
		add_reth(job, packet->length);
	if (has_immediate)
		frame_add_bytes(&job->frame, &packet->immediate, sizeof(packet->immediate));
	if (invalidates)
		frame_add(&job->frame, packet->immediate, 4);
	frame_add_bytes(&job->frame, data, size);
	finish(job);
}

/* A request that is one packet, however long its answer. */
static void write_question(struct job *job)
{
	const struct packet *packet = job->packet;
	struct bth bth = { .wants_ack = true, .psn = job->flow->sending_psn };
	bool adds = packet->head.opcode == IBV_WR_ATOMIC_FETCH_AND_ADD;
	struct frame *frame = &job->frame;

	bth.opcode = job->kind == OP_READ	    ? READ_REQUEST
		     : job->kind == OP_FLUSH	    ? FLUSH
		     : job->kind == OP_ATOMIC_WRITE ? ATOMIC_WRITE
		     : adds			    ? FETCH_ADD
						    : COMPARE_SWAP;
	start(job, bth);
	if (job->kind == OP_READ) {
		add_reth(job, packet->length);
	} else if (job->kind == OP_FLUSH) {
		frame_add(frame,
			  packet->operands[1] << 4 | packet->immediate / IBV_ACCESS_FLUSH_GLOBAL,
			  4);
		add_reth(job, packet->operands[0]);
	} else if (job->kind == OP_ATOMIC_WRITE) {
		add_reth(job, sizeof(uint64_t));
		frame_add_bytes(frame, &packet->operands[1], sizeof(uint64_t));
	} else {
		add_target(job);
		frame_add(frame, packet->operands[!adds], 8);
		frame_add(frame, adds ? 0 : packet->operands[0], 8);
	}
	finish(job);
}

static void write_response(struct job *job, uint32_t offset, const uint8_t *data, uint32_t size)
{
	static const uint8_t opcodes[] = { [FIRST] = READ_RESPONSE_FIRST,
					   [MIDDLE] = READ_RESPONSE_MIDDLE,
					   [LAST] = READ_RESPONSE_LAST,
					   [ONLY] = READ_RESPONSE_ONLY };
	enum place place = place_of(job, offset, size);
	uint64_t original;

	start(job, (struct bth){ job->kind == OP_ATOMIC ? ATOMIC_ACKNOWLEDGE : opcodes[place],
				 .psn = job->flow->oldest_psn + offset / job->mtu });
	if (place != MIDDLE)
		add_aeth(job, job->flow->completed + 1);
	if (job->kind == OP_ATOMIC) {
		memcpy(&original, data, sizeof(original));
		frame_add(&job->frame, original, sizeof(original));
	} else {
		frame_add_bytes(&job->frame, data, size);
	}
	finish(job);
}

static void write_acknowledgement(struct job *job, uint8_t opcode, uint32_t index)
{
	start(job, (struct bth){ opcode, .psn = job->flow->oldest_psn + index });
	add_aeth(job, job->flow->completed + !job->packet->head.verdict);
	finish(job);
}

/* ---- Records ---- */

static bool cut(struct job *job, const uint8_t *data, packet_writer *write_packet)
{
	uint32_t at = job->record->offset, end = at + job->packet->size;
	uint8_t **part = &job->flow->parts[job->record->is_answer];

	do {
		uint32_t first = at - at % job->mtu,
			 last = MIN(first + job->mtu, job->packet->length);
		uint32_t size = MIN(last, end) - at;
		const uint8_t *whole = data;

		if (size != last - first) {
			whole = *part = *part ?: calloc(1, FAB_JUMBO_MTU);
			if (!whole)
				return false;
			memcpy(*part + (at - first), data, size);
		}
		if (at + size == last)
			write_packet(job, first, whole, last - first);
		at += size;
		data += size;
	} while (at < end);
	return true;
}

static bool take_request(struct job *job, const uint8_t *data)
{
	struct flow *flow = job->flow;
	bool is_whole = true;

	if (is_reliable(job) && route_psn(job->packet->route) == flow->oldest_route_psn)
		flow->sending_psn = flow->oldest_psn;
	if (job->kind <= OP_WRITE)
		is_whole = cut(job, data, write_data);
	else if (!job->record->offset)
		write_question(job);
	if (job->packet->head.flags & PACKET_LAST)
		flow->sending_psn += psns_of(job);
	return is_whole;
}

/* A write needs a receive only at its last packet. Other refusals are of a fragment's first. */
static void take_refusal(struct job *job)
{
	uint8_t verdict = job->packet->head.verdict;
	bool is_at_end = job->kind == OP_WRITE && verdict == VERDICT_NO_RECEIVE;
	uint32_t index = is_at_end ? psns_of(job) - 1 : job->record->offset / job->mtu;

	if (verdict == VERDICT_NO_ANSWER)
		return;
	write_acknowledgement(job, ACKNOWLEDGE, index);
	/* Another of SRD's requests may take this one's turn. */
	if (job->transport != FAB_SRD)
		job->flow->acknowledged = index * job->mtu;
}

static bool take_answer(struct job *job, const uint8_t *data)
{
	bool is_last = job->packet->head.flags & PACKET_LAST, is_whole = true;
	struct flow *flow = job->flow;

	if (job->packet->head.verdict) {
		take_refusal(job);
		return true;
	}
	if (kind_expects_response(job->kind))
		is_whole = cut(job, data, write_response);
	else if (is_last)
		write_acknowledgement(job, job->kind <= OP_WRITE ? ACKNOWLEDGE : READ_RESPONSE_ONLY,
				      psns_of(job) - 1);
	if (is_last) {
		flow->oldest_psn += psns_of(job);
		flow->acknowledged = 0;
		flow->completed++;
	}
	flow->oldest_route_psn =
		(route_psn(job->packet->route) + !job->record->is_direct) & PSN_MASK;
	return is_whole;
}

/* ---- Flows ---- */

static int compare(const void *first, const void *second)
{
	const struct flow *a = first, *b = second;

	if (a->guid != b->guid)
		return a->guid < b->guid ? -1 : 1;
	return (a->qpn > b->qpn) - (a->qpn < b->qpn);
}

static struct flow *find_flow(struct flows *flows, const struct capture_record *record)
{
	struct flow key = { record->path.requester.guid, record->path.requester.qpn };
	struct flow **found = tfind(&key, &flows->tree, compare), *flow = found ? *found : NULL;

	if (!flow) {
		flow = malloc(sizeof(*flow));
		if (flow)
			*flow = key;
		if (!flow || !tsearch(flow, &flows->tree, compare)) {
			free(flow);
			return NULL;
		}
	}
	if (!found || flow->started_at != record->started_at) {
		flow->started_at = record->started_at;
		flow->sending_psn = flow->oldest_psn = flow->oldest_route_psn =
			route_psn(record->packet.route);
		flow->acknowledged = flow->completed = 0;
		free(flow->serials);
		flow->serials = NULL;
	}
	return flow;
}

/* Each lane that gets a multicast or a raw frame from outside the capture records it. */
static bool is_another_copy(struct flow *flow, uint32_t serial)
{
	bool is_known;

	if (serial && !flow->serials)
		flow->serials = calloc(SERIALS, sizeof(*flow->serials));
	if (!serial || !flow->serials)
		return false;
	is_known = flow->serials[serial % SERIALS] == serial;
	flow->serials[serial % SERIALS] = serial;
	return is_known;
}

static uint32_t mtu_of(const struct packet *packet)
{
	enum ibv_mtu mtu = route_mtu(packet->route);

	if (route_transport(packet->route) == FAB_UD)
		return FAB_JUMBO_MTU;
	return mtu >= IBV_MTU_256 && mtu <= IBV_MTU_4096 ? 128U << mtu : FAB_MTU;
}

/* A program with a wild pointer can spoil any of it. */
static bool is_sound(const struct capture_record *record, size_t size)
{
	const struct packet *packet = &record->packet;
	enum operation_kind kind;
	bool has_data;

	if (route_transport(packet->route) == FAB_RAW_PACKET)
		return size <= FRAME_MAX_SIZE;
	if (packet->head.opcode >= ARRAY_SIZE(operations) ||
	    packet->head.verdict >= ARRAY_SIZE(syndromes) ||
	    route_transport(packet->route) >= ARRAY_SIZE(transports))
		return false;
	kind = operations[packet->head.opcode].kind;
	has_data = record->is_answer ? kind_expects_response(kind) && !packet->head.verdict
				     : kind <= OP_WRITE;
	return packet->length <= FAB_MAX_MESSAGE && (!has_data || size == packet->size) &&
	       range_within(record->offset, packet->size, 0, packet->length) &&
	       (kind != OP_ATOMIC || packet->length == sizeof(uint64_t));
}

bool flows_take(struct flows *flows, const struct capture_record *record, const uint8_t *data,
		size_t size)
{
	const struct packet *packet = &record->packet;
	struct job job; /* its frame is too long to clear for each */

	job.flow = is_sound(record, size) ? find_flow(flows, record) : NULL;
	if (!job.flow)
		return false;
	if (is_another_copy(job.flow, record->serial))
		return true;
	if (route_transport(packet->route) == FAB_RAW_PACKET) {
		pcapng_add(flows->file,
			   &(struct pcapng_packet){ data, size, true, record->time_ns });
		return true;
	}
	job.file = flows->file;
	job.record = record;
	job.packet = packet;
	job.transport = route_transport(packet->route);
	job.kind = operations[packet->head.opcode].kind;
	job.mtu = mtu_of(packet);
	return record->is_answer ? take_answer(&job, data) : take_request(&job, data);
}

static void free_flow(void *entry)
{
	struct flow *flow = entry;

	free(flow->serials);
	free(flow->parts[0]);
	free(flow->parts[1]);
	free(flow);
}

void flows_end(struct flows *flows)
{
	tdestroy(flows->tree, free_flow);
}
