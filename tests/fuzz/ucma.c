// SPDX-License-Identifier: BSD-2-Clause
/*
 * Fuzzes the commands of /dev/infiniband/rdma_cm. A step is a well-formed command, spoiled. No
 * address leads to a network: connections are Unix sockets in the fabric's folder.
 */
#include <netinet/in.h> /* must come before the kernel's */

#include <fcntl.h>
#include <infiniband/ib.h>
#include <rdma/ib_user_sa.h>
#include <rdma/rdma_user_cm.h>
#include <unistd.h>

#include "arena.h"
#include "kernel-headers/ucma.h"

#define CMD(name) RDMA_USER_CM_CMD_##name

enum {
	IDS = 8,
	PORT = 7000,
	RESPONSE = ARENA + ARENA_MESSAGE_SIZE,
	EVENT_CONNECT_REQUEST = 4,
	EVENT_WAIT_MS = 10, /* for the thread that receives connection messages */
};

/* After the commands, and one that does not exist. */
enum {
	STEP_START_CONNECTION = VB_UCMA_CMD_WRITE_CM_EVENT + 2,
	STEP_AWAIT_EVENT,
	STEP_KINDS
};

struct option_request {
	struct rdma_ucm_set_option option;
	struct ib_path_rec_data value;
};

struct message {
	struct rdma_ucm_cmd_hdr header;
	uint8_t request[sizeof(struct vb_ucma_write_cm_event)];
};

static struct scene {
	int channels[2];
	struct id {
		uint32_t handle;
		int channel;
	} ids[IDS];
	unsigned int id_count;
	uint32_t group;
	bool message_sent; /* since the last wait for an event */
} scene;

#define REQUEST(type, ...)                                                                         \
	(memcpy(message->request, &(type){ __VA_ARGS__ }, sizeof(type)), sizeof(type))
#define UCM(type, ...) REQUEST(struct rdma_ucm_##type, __VA_ARGS__)

union address {
	struct sockaddr_in in;
	struct sockaddr_in6 in6;
	struct sockaddr_ib ib;
	struct __kernel_sockaddr_storage storage;
};

/* The loopback address or a group, in one of three families. Returns its size. */
static uint16_t make_address(union address *address, unsigned int variant, bool group)
{
	struct in6_addr host = in6addr_loopback;

	host.s6_addr16[0] = htons(group ? 0xff12 : 0);
	memset(address, 0, sizeof(*address));
	switch (variant % 3) {
	case 0:
		address->in = (struct sockaddr_in){
			AF_INET, htons(PORT), { htonl(group ? 0xe0010101 : INADDR_LOOPBACK) }
		};
		return sizeof(address->in);
	case 1:
		address->in6 = (struct sockaddr_in6){ AF_INET6, htons(PORT), .sin6_addr = host };
		return sizeof(address->in6);
	default:
		address->ib = (struct sockaddr_ib){ AF_IB, 0xffff,
						    .sib_sid = htobe64(RDMA_PS_TCP << 16 | PORT),
						    .sib_sid_mask = UINT64_MAX };
		memcpy(&address->ib.sib_addr, &host, sizeof(host));
		return sizeof(address->ib);
	}
}

static size_t make_addressed(struct message *message, uint32_t id, unsigned int variant)
{
	uint32_t command = message->header.cmd;
	union address to;
	uint16_t size = make_address(&to, variant,
				     command == CMD(JOIN_IP_MCAST) || command == CMD(JOIN_MCAST));

	switch (command) {
	case CMD(BIND_IP):
		return UCM(bind_ip, .id = id, .addr = to.in6, .response = RESPONSE);
	case CMD(BIND):
		return UCM(bind, .id = id, .addr = to.storage, .addr_size = size);
	case CMD(RESOLVE_IP):
		return UCM(resolve_ip, .id = id, .dst_addr = to.in6);
	case CMD(RESOLVE_ADDR):
		return UCM(resolve_addr, .id = id, .dst_addr = to.storage, .dst_size = size);
	case CMD(JOIN_IP_MCAST):
		return UCM(join_ip_mcast, .id = id, .addr = to.in6, .response = RESPONSE);
	case CMD(JOIN_MCAST):
		return UCM(join_mcast, .id = id, .addr = to.storage, .addr_size = size,
			   .response = RESPONSE);
	default:
		return UCM(disconnect, .id = id);
	}
}

static size_t make_option(struct message *message, uint32_t id, unsigned int variant)
{
	const struct {
		uint32_t level, name, size;
	} options[] = {
		{ RDMA_OPTION_ID, RDMA_OPTION_ID_TOS, 1 },
		{ RDMA_OPTION_ID, RDMA_OPTION_ID_REUSEADDR, sizeof(int) },
		{ RDMA_OPTION_ID, RDMA_OPTION_ID_AFONLY, sizeof(int) },
		{ RDMA_OPTION_ID, RDMA_OPTION_ID_ACK_TIMEOUT, 1 },
		{ RDMA_OPTION_IB, RDMA_OPTION_IB_PATH, sizeof(struct ib_path_rec_data) },
	}, *option = &options[variant % ARRAY_SIZE(options)];
	uint64_t value = ARENA + sizeof(message->header) + offsetof(struct option_request, value);

	return REQUEST(struct option_request,
		       { value, id, option->level, option->name, option->size },
		       { IB_PATH_GMP | IB_PATH_PRIMARY | IB_PATH_BIDIRECTIONAL });
}

/* Returns the request's size. */
static size_t make_request(struct message *message, struct id id, unsigned int variant)
{
	static const uint16_t spaces[] = { RDMA_PS_TCP, RDMA_PS_UDP, RDMA_PS_IB, RDMA_PS_IPOIB };
	struct rdma_ucm_conn_param terms = { .qp_num = 2, .private_data_len = variant, .valid = 1 };

	switch (message->header.cmd) {
	case CMD(CREATE_ID):
		return UCM(create_id, 1, RESPONSE, spaces[variant % 4], variant & 4 ? 4 : 2);
	case CMD(DESTROY_ID):
		return UCM(destroy_id, .id = id.handle, .response = RESPONSE);
	case CMD(LEAVE_MCAST):
		return UCM(destroy_id, .id = scene.group, .response = RESPONSE);
	case CMD(RESOLVE_ROUTE):
		return UCM(resolve_route, .id = id.handle, .timeout_ms = 1);
	case CMD(QUERY_ROUTE):
	case CMD(QUERY):
		return UCM(query, .id = id.handle, .option = variant, .response = RESPONSE);
	case CMD(CONNECT):
		return UCM(connect, .id = id.handle, .conn_param = terms);
	case CMD(LISTEN):
		return UCM(listen, .id = id.handle, .backlog = variant);
	case CMD(ACCEPT):
		terms.valid = variant % 2 == 0;
		return UCM(accept, .id = id.handle, .uid = 1, .conn_param = terms);
	case CMD(REJECT):
		return UCM(reject, .id = id.handle, .private_data_len = variant);
	case CMD(INIT_QP_ATTR):
		return UCM(init_qp_attr, .id = id.handle, .qp_state = variant,
			   .response = RESPONSE);
	case CMD(GET_EVENT):
		return UCM(get_event, .response = RESPONSE);
	case CMD(SET_OPTION):
		return make_option(message, id.handle, variant);
	case CMD(NOTIFY):
		return UCM(notify, .id = id.handle, .event = variant);
	case CMD(MIGRATE_ID):
		return UCM(migrate_id, RESPONSE, id.handle, scene.channels[id.channel]);
	case VB_UCMA_CMD_RESOLVE_IB_SERVICE:
		return REQUEST(struct vb_ucma_resolve_ib_service, .id = id.handle,
			       .flags = variant);
	case VB_UCMA_CMD_WRITE_CM_EVENT:
		return REQUEST(struct vb_ucma_write_cm_event, .id = id.handle,
			       .event = VB_UCMA_EVENT_USER + variant);
	default:
		return make_addressed(message, id.handle, variant);
	}
}

static struct id *add_id(uint32_t handle, int channel)
{
	struct id *id = &scene.ids[scene.id_count++ % IDS];

	*id = (struct id){ handle, channel };
	return id;
}

/* Gives the id that the command made, or else the one that it was for. */
static struct id *run_command(uint32_t command, struct id *id, unsigned int variant,
			      struct bytes changes)
{
	const struct rdma_ucm_event_resp *event = u64_to_pointer(RESPONSE);
	const struct rdma_ucm_create_id_resp *created = u64_to_pointer(RESPONSE);
	struct message message = { { command, .out = 1024 } };
	int channel = id->channel ^ (command == CMD(MIGRATE_ID));
	size_t size;

	message.header.in = make_request(&message, *id, variant);
	size = sizeof(message.header) + message.header.in;
	bytes_spoil(&message, size, changes);
	if (write(scene.channels[channel], arena_place((struct bytes){ (uint8_t *)&message, size }),
		  size) < 0)
		return id;
	scene.message_sent |= command == CMD(CONNECT) || command == CMD(ACCEPT) ||
			      command == CMD(REJECT) || command == CMD(DISCONNECT) ||
			      command == CMD(DESTROY_ID);
	if (command == CMD(CREATE_ID))
		return add_id(created->id, channel);
	if (command == CMD(GET_EVENT) && event->event == EVENT_CONNECT_REQUEST)
		return add_id(event->id, channel);
	if (command == CMD(JOIN_IP_MCAST) || command == CMD(JOIN_MCAST))
		scene.group = created->id;
	id->channel = channel;
	return id;
}

/* A listener on one channel, and on the other an id that is ready to connect to it. */
static void start_connection(unsigned int variant, struct bytes changes)
{
	const struct bytes none = { 0 };
	unsigned int family = bytes_take(&changes, 1);
	struct id *id = run_command(CMD(CREATE_ID), &(struct id){ .channel = 0 }, variant, none);

	run_command(CMD(BIND), id, family, none);
	run_command(CMD(LISTEN), id, 2, none);
	id = run_command(CMD(CREATE_ID), &(struct id){ .channel = 1 }, variant, none);
	run_command(CMD(RESOLVE_ADDR), id, family, changes);
	run_command(CMD(GET_EVENT), id, 0, none);
	run_command(CMD(RESOLVE_ROUTE), id, 0, none);
	run_command(CMD(GET_EVENT), id, 0, none);
}

/* Most inputs send nothing, and waiting for those would take nearly all the time. */
static bool await_event(const struct id *id)
{
	int wait_ms = scene.message_sent ? EVENT_WAIT_MS : 0;

	scene.message_sent = false;
	return is_readable(scene.channels[id->channel], wait_ms);
}

static int open_channel(void)
{
	int channel = open("/dev/infiniband/rdma_cm", O_RDWR | O_CLOEXEC | O_NONBLOCK);

	check(channel >= 0, "cannot open rdma_cm: %m");
	return channel;
}

void target_start(void)
{
	arena_open();
	/* It stays, so that the fabric is not made anew for each input. */
	scene.channels[0] = open_channel();
	run_command(CMD(CREATE_ID), &scene.ids[0], 0, (struct bytes){ 0 });
	check(scene.id_count == 1, "a well-formed command failed: %m");
}

/* choice has the id in its low three bits, and a variant of the command above them. */
void target_run(const struct step *steps, size_t count)
{
	scene = (struct scene){ .channels = { open_channel(), open_channel() } };
	for (const struct step *step = steps; step < steps + count; step++) {
		struct id *id = &scene.ids[step->choice % IDS % MAX(scene.id_count, 1)];
		unsigned int kind = step->kind % STEP_KINDS, variant = step->choice / IDS;

		if (kind == STEP_START_CONNECTION)
			start_connection(variant, step->body);
		else if (kind != STEP_AWAIT_EVENT)
			run_command(kind, id, variant, step->body);
		else if (await_event(id))
			run_command(CMD(GET_EVENT), id, 0, step->body);
	}
	close(scene.channels[0]);
	close(scene.channels[1]);
}
