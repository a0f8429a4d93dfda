// SPDX-License-Identifier: BSD-2-Clause
/* The header that a receive of a global datagram starts with. */
#include <netinet/in.h>
#include <netinet/ip.h>

#include "softdev/transport/datagram.h"

enum {
	TRANSPORT_BYTES = 12 + 8 + 4, /* BTH, DETH and ICRC */
	UDP_BYTES = 8,
	NEXT_HEADER_BTH = 0x1b,
	/* RoCE has no service levels, and adapters report the packet's type in their place. */
	ROCE_TYPE_IPV6 = 1,
	ROCE_TYPE_IPV4 = 2,
};

/* RoCE v2 over IPv4 puts the IP header in the last 20 bytes of the GRH's place. */
static void write_ipv4_header(uint8_t grh[GRH_BYTES], const struct fab_address *address,
			      uint16_t length)
{
	struct iphdr header = {
		.version = IPVERSION,
		.ihl = sizeof(header) / sizeof(uint32_t),
		.tos = address->traffic_class,
		.tot_len = htons(sizeof(header) + UDP_BYTES + length),
		.frag_off = htons(IP_DF),
		.ttl = address->hop_limit,
		.protocol = IPPROTO_UDP,
	};
	uint16_t words[sizeof(header) / sizeof(uint16_t)];
	uint32_t sum = 0;

	memcpy(&header.saddr, &address->sgid.raw[12], sizeof(header.saddr));
	memcpy(&header.daddr, &address->dgid.raw[12], sizeof(header.daddr));
	memcpy(words, &header, sizeof(header));
	for (size_t i = 0; i < ARRAY_SIZE(words); i++)
		sum += words[i];
	sum = (sum & 0xffff) + (sum >> 16);
	header.check = ~(sum + (sum >> 16));
	memset(grh, 0, GRH_BYTES - sizeof(header));
	memcpy(grh + GRH_BYTES - sizeof(header), &header, sizeof(header));
}

uint8_t grh_write(void *grh, const struct fab_request *request, bool ethernet)
{
	const struct fab_address *address = &request->address;
	uint16_t length = TRANSPORT_BYTES + align_up(request->length, sizeof(uint32_t)) +
			  (request->opcode == IBV_WR_SEND_WITH_IMM ? sizeof(request->imm_data) : 0);

	if (ethernet && IN6_IS_ADDR_V4MAPPED((const struct in6_addr *)&address->dgid)) {
		write_ipv4_header(grh, address, length);
		return ROCE_TYPE_IPV4;
	}
	*(struct ibv_grh *)grh = (struct ibv_grh){
		.version_tclass_flow = htonl(6U << 28 | address->traffic_class << 20 |
					     (address->flow_label & IB_GRH_FLOWLABEL_MASK)),
		.paylen = htons(length + (ethernet ? UDP_BYTES : 0)),
		.next_hdr = ethernet ? IPPROTO_UDP : NEXT_HEADER_BTH,
		.hop_limit = address->hop_limit,
		.sgid = address->sgid,
		.dgid = address->dgid,
	};
	return ethernet ? ROCE_TYPE_IPV6 : address->sl;
}

union ibv_gid grh_destination(const void *grh, uint8_t sl, bool ethernet)
{
	static const uint8_t ipv4_prefix[12] = { [10] = 0xff, 0xff };
	union ibv_gid gid = ((const struct ibv_grh *)grh)->dgid;

	/* An IPv4 header, too, ends with its destination. */
	if (ethernet && sl == ROCE_TYPE_IPV4)
		memcpy(gid.raw, ipv4_prefix, sizeof(ipv4_prefix));
	return gid;
}

struct fab_address grh_read(const void *grh, uint8_t sl, bool ethernet)
{
	struct fab_address address = { .dgid = grh_destination(grh, sl, ethernet), .global = true };
	const struct iphdr *ipv4 = (const void *)((const char *)grh + GRH_BYTES - sizeof(*ipv4));
	const struct ibv_grh *header = grh;

	if (ethernet && sl == ROCE_TYPE_IPV4) {
		address.sgid = address.dgid;
		memcpy(&address.sgid.raw[12], &ipv4->saddr, sizeof(ipv4->saddr));
		address.hop_limit = ipv4->ttl;
		address.traffic_class = ipv4->tos;
	} else {
		address.sgid = header->sgid;
		address.hop_limit = header->hop_limit;
		address.traffic_class = ntohl(header->version_tclass_flow) >> 20;
		address.flow_label = ntohl(header->version_tclass_flow) & IB_GRH_FLOWLABEL_MASK;
	}
	return address;
}
