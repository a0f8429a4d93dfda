/* SPDX-License-Identifier: BSD-2-Clause */
/* The mock host's answers. It has one id and one unread event at a time, and checks no state. */
#include "odd_host.h"

#include <errno.h>
#include <netinet/in.h>
#include <rdma/rdma_user_cm.h>
#include <sys/eventfd.h>

#include "common/util.h"

enum {
	ID_NUMBER = 7,
	ADDR_RESOLVED = 0,
	CONNECT_RESPONSE = 5,
	ADDRINFO_RESOLVED = 16,
	ADDRINFO_ERROR = 17,
};

/*
 * The newer commands are read by offset, and not with kernel-headers/ucma.h, so that a mistake in
 * that file cannot agree with itself.
 */
enum {
	RESOLVE_IB_SERVICE = 23,
	WRITE_CM_EVENT = 24,
	QUERY_IB_SERVICE = 3,
	SERVICE_RECORD_SIZE = 176
};

union request {
	struct rdma_ucm_create_id create;
	struct rdma_ucm_destroy_id destroy;
	struct rdma_ucm_query query;
	struct rdma_ucm_get_event get_event;
	struct rdma_ucm_connect connect;
	struct rdma_ucm_accept accept;
	uint32_t words[96];
	uint64_t quads[48];
	char text[384];
};

static int channel_fd;
static uint64_t owner;
static uint32_t reported;
static struct rdma_ucm_event_resp unread;

static int raise_event(uint32_t type, int status, uint64_t arg)
{
	unread = (struct rdma_ucm_event_resp){ owner, ID_NUMBER, type, status };
	unread.ece = (struct rdma_ucm_ece){ host.peer_ece.vendor_id, host.peer_ece.options };
	memcpy(&unread.param, &arg, sizeof(arg));
	return eventfd_write(channel_fd, 1) ? errno : 0;
}

static int get_event(void *reply)
{
	eventfd_t count;

	if (eventfd_read(channel_fd, &count))
		return errno;
	memcpy(reply, &unread, sizeof(unread));
	reported++;
	return 0;
}

/* Two servers offer the service, whose GIDs end in 1 and 2. */
static void list_services(uint8_t *reply)
{
	memcpy(reply, &(uint32_t){ 2 }, 4);
	for (uint8_t i = 0; i < 2; i++) {
		uint8_t *record = reply + 8 + i * SERVICE_RECORD_SIZE;

		memcpy(record, &(__be64){ htobe64(ODD_SERVICE_ID) }, 8);
		record[8 + 15] = i + 1;
		memcpy(record + 24, &(__be16){ htobe16(0x8001) }, 2);
	}
}

static int query(const struct rdma_ucm_query *request)
{
	struct rdma_ucm_query_addr_resp *reply = u64_to_pointer(request->response);

	if (request->option == QUERY_IB_SERVICE) {
		list_services((uint8_t *)reply);
	} else if (request->option != RDMA_USER_CM_QUERY_PATH) {
		reply->node_guid = host.routed->guid;
		reply->ibdev_index = host.routed->index;
		reply->port_num = 1;
	}
	return 0;
}

static int resolve_service(const union request *request)
{
	uint32_t flags = request->words[20];
	bool known = (flags == 1 && request->quads[1] == ODD_SERVICE_ID) ||
		     (flags == 2 && !strcmp(request->text + 16, ODD_SERVICE_NAME));

	return known ? raise_event(ADDRINFO_RESOLVED, 0, 0)
		     : raise_event(ADDRINFO_ERROR, -ENXIO, 0);
}

static void note_ece(const struct rdma_ucm_ece *ece)
{
	host.sent_ece = (struct ibv_ece){ ece->vendor_id, ece->attr_mod };
}

static int execute(uint32_t command, const union request *request)
{
	switch (command) {
	case RDMA_USER_CM_CMD_CREATE_ID:
		owner = request->create.uid;
		reported = 0;
		*(uint32_t *)u64_to_pointer(request->create.response) = ID_NUMBER;
		return 0;
	case RDMA_USER_CM_CMD_DESTROY_ID:
		*(uint32_t *)u64_to_pointer(request->destroy.response) = reported;
		return 0;
	case RDMA_USER_CM_CMD_RESOLVE_ADDR:
		return raise_event(ADDR_RESOLVED, 0, 0);
	case RDMA_USER_CM_CMD_QUERY:
		return query(&request->query);
	case RDMA_USER_CM_CMD_GET_EVENT:
		return get_event(u64_to_pointer(request->get_event.response));
	case RDMA_USER_CM_CMD_CONNECT:
		note_ece(&request->connect.ece);
		host.sent_private_data = request->connect.conn_param.private_data_len;
		return raise_event(CONNECT_RESPONSE, 0, 0);
	case RDMA_USER_CM_CMD_ACCEPT:
		note_ece(&request->accept.ece);
		return 0;
	case RESOLVE_IB_SERVICE:
		return resolve_service(request);
	case WRITE_CM_EVENT:
		if (request->words[0] != ID_NUMBER)
			return ENOENT;
		return raise_event(request->words[2], (int)request->words[3], request->quads[2]);
	default:
		return 0;
	}
}

int odd_host_answer(int fd, const struct rdma_ucm_cmd_hdr *header)
{
	union request request = { .text = { 0 } };

	channel_fd = fd;
	memcpy(&request, header + 1, MIN(header->in, sizeof(request)));
	return execute(header->cmd, &request);
}
