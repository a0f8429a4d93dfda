// SPDX-License-Identifier: BSD-2-Clause
/*
 * Sends a burst of numbered messages, and prints their numbers in the order of arrival. With "ud"
 * it uses UD, not SRD. With "fault" it writes to read-only memory on the way.
 */
#include <stdio.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include "station.h"

enum {
	MESSAGES = 16 /* they fit one doorbell, so no pause can change their order */
};

int main(int argc, char **argv)
{
	bool ud = argv[1] && !strcmp(argv[1], "ud");
	size_t skip = ud ? GRH_SIZE : 0;
	struct station a, b;

	abort_on_failure();
	station_start_pair(&a, &b, (struct station_options){ .ud = ud });
	for (size_t i = 0; i < MESSAGES; i++)
		station_receive(&b, i, i * 64, 64);
	if (argv[1] && !strcmp(argv[1], "fault")) {
		expect_ok(setrlimit(RLIMIT_CORE, &(struct rlimit){ 0 }));
		expect_ok(mprotect(a.memory, STATION_MEMORY, PROT_READ));
	}
	station_begin(&a, 0);
	for (int i = 0; i < MESSAGES; i++) {
		a.memory[i] = a.builder->wr_id = i;
		ibv_wr_send(a.builder);
		station_set_data(&a, i, 1);
		station_aim(&a);
	}
	expect_ok(ibv_wr_complete(a.builder));
	for (size_t i = 0; i < MESSAGES; i++) {
		station_expect(&b, i, IBV_WC_SUCCESS);
		printf("%u\n", b.memory[i * 64 + skip]);
		assert_int_equal(station_wait(&a).status, IBV_WC_SUCCESS);
	}
	return cleanup_all(NULL);
}
