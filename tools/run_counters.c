/* SPDX-License-Identifier: BSD-2-Clause */
/* --stats on the kernel's devices. They count packets, not messages, and for the whole machine. */
#include <glob.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/util.h"
#include "tools/command.h"
#include "tools/run.h"

/* Files in a port's folder. The first pair that the port has is used. */
static const struct {
	const char *sent, *received;
} packet_counters[] = {
	{ "counters/port_xmit_packets", "counters/port_rcv_packets" }, /* InfiniBand's own */
	{ "hw_counters/sent_pkts", "hw_counters/rcvd_pkts" },	       /* Soft-RoCE */
	{ "hw_counters/tx_pkts", "hw_counters/rx_pkts" },	       /* EFA */
};

static glob_t devices;
static uint64_t *packets_before;

static bool read_counter(const char *port, const char *name, uint64_t *value)
{
	char *path = format_string("%s/%s", port, name);
	FILE *file = fopen(path, "re");
	bool found = file && fscanf(file, "%" SCNu64, value) == 1;

	if (file)
		fclose(file);
	free(path);
	return found;
}

/* Sums the device's ports. False if none of them has counters. */
static bool count_packets(const char *device, uint64_t *packets)
{
	char *pattern = format_string("%s/ports/*", device);
	glob_t ports = { 0 };
	bool found = false;

	*packets = 0;
	glob(pattern, 0, NULL, &ports);
	for (size_t port = 0; port < ports.gl_pathc; port++) {
		for (size_t i = 0; i < ARRAY_SIZE(packet_counters); i++) {
			uint64_t sent, received;

			if (read_counter(ports.gl_pathv[port], packet_counters[i].sent, &sent) &&
			    read_counter(ports.gl_pathv[port], packet_counters[i].received,
					 &received)) {
				*packets += sent + received;
				found = true;
				break;
			}
		}
	}
	globfree(&ports);
	free(pattern);
	return found;
}

void run_counters_start(void)
{
	bool found = false;

	if (getenv("ANYVERBS_DEVICE"))
		die(EXIT_RUN_FAILED, "--stats cannot read the kernel's counters inside another "
				     "`anyverbs run`, whose device hides them");
	glob("/sys/class/infiniband/*", 0, NULL, &devices);
	packets_before = calloc(devices.gl_pathc + 1, sizeof(*packets_before));
	if (!packets_before)
		die(EXIT_RUN_FAILED, "out of memory");
	for (size_t i = 0; i < devices.gl_pathc; i++)
		found |= count_packets(devices.gl_pathv[i], &packets_before[i]);
	if (!found)
		die(EXIT_RUN_FAILED, "--stats has nothing to read: the kernel has no RDMA device "
				     "with packet counters");
}

void run_counters_report(void)
{
	for (size_t i = 0; i < devices.gl_pathc; i++) {
		uint64_t packets;

		if (count_packets(devices.gl_pathv[i], &packets) && packets >= packets_before[i])
			fprintf(stderr, "anyverbs: %s: %" PRIu64 " packets, from all programs\n",
				strrchr(devices.gl_pathv[i], '/') + 1, packets - packets_before[i]);
	}
}
