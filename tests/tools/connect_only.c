// SPDX-License-Identifier: BSD-2-Clause
/* Makes one connection to itself, leaves a second request unanswered, and moves no data. */
#include "tests/cm/fixture.h"

int main(void)
{
	struct rdma_cm_id *listener;

	subject.ipv4 = address_parse("127.0.0.1");
	listener = connection_open_default().listener;
	must(rdma_connect(end_open(id_routed(RDMA_PS_TCP, local_address(listener))).id, NULL));
	expect(listener, CONNECT_REQUEST);
	return cleanup_all(NULL);
}
