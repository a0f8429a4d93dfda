// SPDX-License-Identifier: BSD-2-Clause
/* What a request is for, and how one is turned down. */
#include "softdev/cm/wire.h"

static union ucma_address read_host(const uint8_t field[16], sa_family_t family, uint16_t port)
{
	union ucma_address address = { .ib.sib_family = family };
	union ibv_gid host;

	memcpy(host.raw, field, sizeof(host));
	ucma_address_set_host(&address, &host);
	ucma_address_set_port(&address, port);
	return address;
}

bool ucma_request_read_header(const struct ucma_message *request, union ucma_address *source,
			      union ucma_address *destination)
{
	struct ucma_ip_header header;
	sa_family_t family;

	memcpy(&header, request->data, sizeof(header));
	if (header.version || (header.ip_version >> 4 != 4 && header.ip_version >> 4 != 6))
		return false;
	family = header.ip_version >> 4 == 4 ? AF_INET : AF_INET6;
	*source = read_host(header.source, family, be16toh(header.source_port));
	*destination =
		read_host(header.destination, family, (uint16_t)be64toh(request->path.service_id));
	return true;
}

struct ucma_message ucma_refusal(bool datagram, enum ucma_cause cause)
{
	struct ucma_message refusal = { .type = datagram ? UCMA_SIDR_REP : UCMA_REJ,
					.cause = cause };

	if (cause == UCMA_NO_LISTENER)
		refusal.status = datagram ? UCMA_SIDR_UNSUPPORTED : UCMA_REJ_INVALID_SERVICE_ID;
	else
		refusal.status = datagram ? UCMA_SIDR_REJECT : UCMA_REJ_CONSUMER;
	return refusal;
}
