/* SPDX-License-Identifier: BSD-2-Clause */
/* A connected stream's data path: RDMA writes from our ring into the peer's, and their messages. */
#include "librdmacm/address.h"
#include "librdmacm/rsocket/stream.h"

enum {
	/* Places in the send queue that data leaves for other messages, and those for the last two.
	 */
	SENDS_KEPT = 8,
	SENDS_FOR_ENDING = 2,

	/* Receives beyond the credits, for other messages and for those not yet posted again. */
	RECEIVE_BATCH = 16,
	RECEIVES_KEPT = 2 * RS_RANGES + 2 * RECEIVE_BATCH,

	/* A long send goes in parts, so that the two sides copy at the same time. */
	WRITE_MAX = 64 << 10,
};

/* What a message writes into the peer's table. Each place in the send queue has one. */
union entry {
	struct rs_range range;
	struct rs_mapping mapping;
};

static void disconnect(struct rs_stream *stream)
{
	stream->connection.broken = true;
	rdma_disconnect(stream->id);
	rs_file_changed(&stream->socket.file);
}

/* Once either side has said goodbye, the other may go at any time, and that is no error. */
static cold_path void break_off(struct rs_stream *stream, int error, const char *rule,
				const char *what, const char *why)
{
	const struct rs_connection *connection = &stream->connection;

	if (connection->broken)
		return;
	if (!connection->flow.peer_disconnected && !connection->said_disconnect)
		rs_socket_fail(&stream->socket, error, rule, "the connection to %s %s: %s",
			       address_format(&stream->socket.peer.any).text, what, why);
	disconnect(stream);
}

static int post_receives(struct rs_connection *connection)
{
	struct ibv_recv_wr requests[RECEIVE_BATCH], *bad;
	int error = 0;

	while (!error && connection->receives_owed) {
		uint32_t count = MIN(connection->receives_owed, RECEIVE_BATCH);

		for (uint32_t i = 0; i < count; i++)
			requests[i] = (struct ibv_recv_wr){ .next = i + 1 < count ? &requests[i + 1]
										  : NULL };
		connection->receives_owed -= count;
		error = ibv_post_recv(connection->queues.id->qp, requests, &bad);
	}
	return error;
}

int rs_connection_open(struct rs_stream *stream, struct rs_greeting *greeting)
{
	struct rs_options *options = &stream->socket.options;
	struct rs_connection *connection = &stream->connection;
	struct rs_queues *queues = &connection->queues;
	struct rs_flow *flow = &connection->flow;
	size_t mappings_size = options->mappings * sizeof(struct rs_mapping);
	size_t table_size = align_up(sizeof(struct rs_table) + mappings_size, 4096);
	int error;

	queues->send_depth = options->send_queue + SENDS_KEPT;
	queues->receive_depth = options->receive_queue + RECEIVES_KEPT;
	queues->inline_size = options->inline_size;
	connection->ring_size = options->send_buffer;
	error = rs_queues_open(queues, stream->id)
			?: rs_queues_add_memory(queues, table_size + options->receive_buffer,
						IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE,
						connection->ring_size +
							queues->send_depth * sizeof(union entry));
	if (error)
		return error;
	if (mappings_size && !(flow->mappings = cm_allocate(mappings_size)))
		return ENOMEM;

	options->send_queue = (int)queues->send_depth - SENDS_KEPT;
	options->receive_queue = (int)queues->receive_depth - RECEIVES_KEPT;
	flow->table = (struct rs_table *)queues->incoming;
	flow->mapping_count = options->mappings;
	flow->window = options->receive_queue;
	flow->ring = (struct rs_range){ (uintptr_t)queues->incoming + table_size,
					queues->incoming_mr->rkey, options->receive_buffer };
	*greeting = (struct rs_greeting){
		.big_endian = __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__,
		.credits = flow->window,
		.mappings = flow->mapping_count,
		.table = { (uintptr_t)flow->table, flow->ring.key, RS_RANGES },
		.buffer = rs_flow_init(flow),
	};
	connection->receives_owed = queues->receive_depth;
	return post_receives(connection);
}

void rs_connection_close(struct rs_connection *connection)
{
	rs_queues_close(&connection->queues);
	for (uint32_t i = 0; i < connection->iomap_count; i++)
		if (connection->iomaps[i].mr)
			ibv_dereg_mr(connection->iomaps[i].mr);
	free(connection->iomaps);
	free(connection->flow.mappings);
	*connection = (struct rs_connection){ 0 };
}

/* ---- Posting ---- */

static bool can_post(const struct rs_connection *connection, uint32_t places_to_leave)
{
	return !connection->broken && !connection->flow.peer_disconnected &&
	       connection->posted - connection->completed + places_to_leave <
		       connection->queues.send_depth;
}

/* A completion is asked for now and then, and tells how far the queue and the ring are free. */
static void post(struct rs_stream *stream, enum ibv_wr_opcode opcode, uint32_t message,
		 const void *data, struct rs_range to, bool signal)
{
	struct rs_connection *connection = &stream->connection;
	const struct rs_queues *queues = &connection->queues;
	struct ibv_sge piece = { (uintptr_t)data, to.length, queues->outgoing_mr->lkey };
	struct ibv_send_wr *bad, request = {
		.wr_id = (uint64_t)++connection->posted << 32 | connection->bytes_posted,
		.sg_list = &piece,
		.num_sge = to.length != 0,
		.opcode = opcode,
		.send_flags = to.length && to.length <= queues->inline_size ? IBV_SEND_INLINE : 0,
		.imm_data = htobe32(message),
		.wr.rdma = { to.address, to.key },
	};
	int error;

	if (signal || connection->posted - connection->signaled >= queues->send_depth / 4 ||
	    connection->bytes_posted - connection->bytes_signaled >= connection->ring_size / 4) {
		request.send_flags |= IBV_SEND_SIGNALED;
		connection->signaled = connection->posted;
		connection->bytes_signaled = connection->bytes_posted;
	}
	error = ibv_post_send(queues->id->qp, &request, &bad);
	if (unlikely(error))
		break_off(stream, ECONNRESET, RULE_RSOCKET_RESET, "refused a send",
			  strerror(error));
}

/* Sends a message that writes size bytes of entry at an offset in the peer's table. */
static void post_message(struct rs_stream *stream, uint32_t message, union entry entry,
			 uint32_t size, uint64_t offset)
{
	struct rs_connection *connection = &stream->connection;
	const struct rs_range *table = &connection->flow.peer.table;
	union entry *copies = (union entry *)(connection->queues.outgoing + connection->ring_size);
	union entry *copy = &copies[connection->entry_place];

	connection->entry_place = (connection->entry_place + 1) % connection->queues.send_depth;
	*copy = entry;
	post(stream, IBV_WR_RDMA_WRITE_WITH_IMM, message, copy,
	     (struct rs_range){ table->address + offset, table->key, size }, true);
}

static void send_grants(struct rs_stream *stream)
{
	struct rs_connection *connection = &stream->connection;
	struct rs_flow *flow = &connection->flow;
	struct rs_grant grant;

	while (can_post(connection, SENDS_FOR_ENDING) && !connection->said_disconnect &&
	       rs_flow_grant(flow, &grant))
		post_message(stream, grant.message,
			     (union entry){ .range = rs_range_for(&flow->peer, grant.range) },
			     grant.range.length ? sizeof(grant.range) : 0,
			     (uint64_t)grant.index * sizeof(grant.range));
}

/* A free place is announced as an empty mapping. */
static void announce_mappings(struct rs_stream *stream)
{
	struct rs_connection *connection = &stream->connection;
	const struct rs_greeting *peer = &connection->flow.peer;

	for (uint32_t i = 0; connection->iomaps_unannounced && can_post(connection, SENDS_KEPT);
	     i++) {
		struct rs_iomap *iomap = &connection->iomaps[i];
		struct rs_mapping mapping = { 0 };

		if (!iomap->unannounced)
			continue;
		iomap->unannounced = false;
		connection->iomaps_unannounced--;
		if (iomap->mr)
			mapping = (struct rs_mapping){ iomap->offset,
						       { (uintptr_t)iomap->mr->addr,
							 iomap->mr->rkey, iomap->mr->length } };
		post_message(stream, rs_message(RS_MAPPED, i),
			     (union entry){ .mapping = rs_mapping_for(peer, mapping) },
			     sizeof(mapping),
			     (uint64_t)peer->table.length * sizeof(struct rs_range) +
				     i * sizeof(mapping));
	}
}

static void send_ending(struct rs_stream *stream)
{
	struct rs_connection *connection = &stream->connection;
	bool whole = stream->socket.receives_no_more;
	bool *said = whole ? &connection->said_disconnect : &connection->said_shutdown;

	if (*said || !can_post(connection, 0))
		return;
	*said = true;
	post_message(stream, rs_message(RS_CONTROL, whole ? RS_DISCONNECT : RS_SHUTDOWN),
		     (union entry){ 0 }, 0, 0);
}

/* An empty write fails if the peer's host has gone, which the connection manager cannot tell. */
static void keep_alive(struct rs_stream *stream)
{
	struct rs_connection *connection = &stream->connection;
	uint64_t *alarm = &stream->socket.file.alarm, now;

	if (likely(!stream->socket.options.keep_alive) || connection->said_disconnect) {
		*alarm = RS_NEVER;
		return;
	}
	now = monotonic_ns();
	if (now >= *alarm && can_post(connection, SENDS_KEPT))
		post(stream, IBV_WR_RDMA_WRITE, 0, NULL, (struct rs_range){ 0 }, true);
	*alarm = MIN(now >= *alarm ? RS_NEVER : *alarm,
		     now + stream->socket.options.keep_idle * NS_PER_SEC);
}

/* ---- Completions ---- */

static void take_completion(struct rs_stream *stream, const struct ibv_wc *completion)
{
	struct rs_connection *connection = &stream->connection;
	const char *fault = "it is not a write with immediate data";

	if (unlikely(completion->status)) {
		break_off(stream,
			  completion->status == IBV_WC_RETRY_EXC_ERR ? ETIMEDOUT : ECONNRESET,
			  RULE_RSOCKET_RESET, "failed", ibv_wc_status_str(completion->status));
		return;
	}
	if (!(completion->opcode & IBV_WC_RECV)) {
		connection->completed = completion->wr_id >> 32;
		connection->bytes_completed = (uint32_t)completion->wr_id;
		return;
	}
	connection->receives_owed++;
	if (likely(completion->opcode == IBV_WC_RECV_RDMA_WITH_IMM))
		fault = rs_flow_accept(&connection->flow, be32toh(completion->imm_data),
				       completion->byte_len);
	if (unlikely(fault))
		break_off(stream, EPROTO, RULE_RSOCKET_PROTOCOL, "carried a bad message", fault);
}

static void take_completions(struct rs_stream *stream)
{
	struct rs_connection *connection = &stream->connection;
	struct ibv_wc completions[RS_POLL_BATCH];
	int count = RS_POLL_BATCH;

	/* What a peer sends meanwhile is left for later, or a flood would keep us here. */
	for (uint32_t left = connection->queues.send_depth + connection->queues.receive_depth;
	     left && count == RS_POLL_BATCH && !connection->broken;
	     left -= MIN(left, RS_POLL_BATCH)) {
		count = ibv_poll_cq(connection->queues.cq, RS_POLL_BATCH, completions);
		for (int i = 0; i < count && !connection->broken; i++)
			take_completion(stream, &completions[i]);
		if (count > 0)
			rs_file_changed(&stream->socket.file);
	}
	if (unlikely(count < 0 || (connection->receives_owed >= RECEIVE_BATCH &&
				   !connection->broken && post_receives(connection))))
		break_off(stream, ECONNRESET, RULE_RSOCKET_RESET, "failed",
			  "the device refused a poll or a receive");
}

void rs_connection_advance(struct rs_stream *stream)
{
	take_completions(stream);
	send_grants(stream);
	if (unlikely(stream->socket.sends_no_more))
		send_ending(stream);
	else if (unlikely(stream->connection.iomaps_unannounced))
		announce_mappings(stream);
	keep_alive(stream);
}

void rs_connection_lost(struct rs_stream *stream, const struct rdma_cm_event *event)
{
	take_completions(stream);
	if (event->event == RDMA_CM_EVENT_DEVICE_REMOVAL)
		break_off(stream, ENODEV, RULE_DEVICE_GONE, "is lost", "the device was removed");
	else
		break_off(stream, ECONNRESET, RULE_RSOCKET_RESET, "was reset",
			  "the peer died, or went without closing the stream");
}

/* ---- The program's data ---- */

static bool is_over_for_sending(const struct rs_stream *stream)
{
	return stream->socket.sends_no_more || stream->connection.broken ||
	       stream->connection.flow.peer_disconnected;
}

static bool is_over_for_receiving(const struct rs_stream *stream)
{
	return stream->socket.receives_no_more || stream->connection.broken ||
	       stream->connection.flow.peer_sends_no_more;
}

/* Mappings go first, because the peer may use them once it has read later data. */
static uint32_t queue_room(const struct rs_connection *connection)
{
	if (!can_post(connection, SENDS_KEPT) || connection->iomaps_unannounced)
		return 0;
	return connection->ring_size - (connection->bytes_posted - connection->bytes_completed);
}

unsigned int rs_connection_poll(struct rs_stream *stream)
{
	const struct rs_connection *connection = &stream->connection;
	const struct rs_flow *flow = &connection->flow;
	const unsigned int readable = POLLIN | POLLRDNORM, writable = POLLOUT | POLLWRNORM;
	unsigned int events = 0;

	rs_connection_advance(stream);
	if (flow->received != flow->read)
		events |= readable;
	if (queue_room(connection))
		events |= RS_POLL_QUEUE | (rs_flow_room(flow).length ? writable : 0);
	if (is_over_for_receiving(stream))
		events |= readable | POLLRDHUP;
	if (is_over_for_sending(stream))
		events |= writable | RS_POLL_QUEUE;
	/* A peer's close is not a hang-up yet, as with TCP: its data is still to be read. */
	if (events & POLLRDHUP && (stream->socket.sends_no_more || stream->socket.failure.error))
		events |= POLLHUP;
	if (connection->broken || flow->peer_disconnected ||
	    connection->completed == connection->posted)
		events |= RS_POLL_DELIVERED;
	return events;
}

int rs_connection_check_sending(struct rs_stream *stream, const char *call,
				const struct rs_cursor *data)
{
	struct rs_socket *socket = &stream->socket;

	if (likely(!is_over_for_sending(stream)))
		return 0;
	if (data->done)
		return EPIPE; /* the call returns its count, and the next one the cause */
	return rs_socket_take_error(socket, call)
		       ?: vb_reject(socket, EPIPE, RULE_RSOCKET_CLOSED, "%s: the stream to %s %s",
				    call, address_format(&socket->peer.any).text,
				    socket->sends_no_more ? "has been shut down"
							  : "was closed at the other end");
}

uint32_t rs_connection_write(struct rs_stream *stream, struct rs_cursor *data, struct rs_range to,
			     bool announce)
{
	struct rs_connection *connection = &stream->connection;
	char *copy = connection->queues.outgoing + connection->ring_offset;
	uint32_t room =
		MIN(queue_room(connection), connection->ring_size - connection->ring_offset);

	to.length = MIN(MIN(to.length, data->left), MIN(room, WRITE_MAX));
	if (!to.length)
		return 0;
	rs_cursor_gather(data, copy, to.length);
	connection->bytes_posted += to.length;
	connection->ring_offset += to.length;
	if (connection->ring_offset == connection->ring_size)
		connection->ring_offset = 0;
	post(stream, announce ? IBV_WR_RDMA_WRITE_WITH_IMM : IBV_WR_RDMA_WRITE,
	     rs_message(RS_DATA, to.length), copy, to, false);
	return to.length;
}

/*
 * TCP learns that a peer has closed only from the reset that answers its next data. Programs rely
 * on that: a parting word succeeds whichever end finishes first.
 */
static cold_path bool drop_first_after_close(struct rs_stream *stream, struct rs_cursor *data)
{
	struct rs_connection *connection = &stream->connection;

	if (connection->sent_after_close || stream->socket.sends_no_more ||
	    stream->socket.failure.error || data->done)
		return false;
	data->done = MIN(data->left, connection->ring_size);
	data->left -= data->done;
	connection->sent_after_close = data->done;
	return true;
}

int rs_connection_send(struct rs_stream *stream, const char *call, struct rs_cursor *data)
{
	struct rs_flow *flow = &stream->connection.flow;

	/* Completions are taken after a write, where they delay no data. */
	for (bool stuck = false;;) {
		uint32_t size;
		int error;

		if (unlikely(flow->peer_disconnected) && drop_first_after_close(stream, data))
			return 0;
		error = rs_connection_check_sending(stream, call, data);
		if (error || !data->left)
			return error;
		size = rs_connection_write(stream, data, rs_flow_room(flow), true);
		if (size)
			rs_flow_sent(flow, size);
		else if (stuck)
			return EAGAIN;
		stuck = !size;
		rs_connection_advance(stream);
	}
}

int rs_connection_receive(struct rs_stream *stream, const char *call, struct rs_cursor *data,
			  bool peek)
{
	struct rs_flow *flow = &stream->connection.flow;
	const char *ring = u64_to_pointer(flow->ring.address);
	uint64_t position = flow->read;

	if (flow->received - position < data->left)
		rs_connection_advance(stream);
	if (position == flow->received && data->left) {
		if (!is_over_for_receiving(stream))
			return EAGAIN;
		/* A stream that the peer ended is whole, whatever happened afterwards. */
		return data->done || flow->peer_sends_no_more
			       ? 0
			       : rs_socket_take_error(&stream->socket, call);
	}
	while (position != flow->received && data->left) {
		uint32_t offset = position % flow->ring.length;
		uint32_t size = MIN(MIN(flow->received - position, data->left),
				    MIN(flow->ring.length - offset, WRITE_MAX));

		rs_cursor_scatter(data, ring + offset, size);
		position += size;
		if (!peek) {
			flow->read = position;
			send_grants(stream);
		}
	}
	return 0;
}
