/* SPDX-License-Identifier: BSD-2-Clause */
/* `anyverbs status`: shows a running fabric, as text or as JSON. */
#include <arpa/inet.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "common/address.h"
#include "common/util.h"
#include "tools/discovery.h"
#include "tools/json.h"
#include "tools/live.h"

/* One process's part in one group. */
struct membership {
	char mgid[INET6_ADDRSTRLEN];
	pid_t pid;
	fab_port_id port;
	uint32_t mlid, joins, qps;
};

static const char *const transports[] = {
	[FAB_RC] = "RC",
	[FAB_UC] = "UC",
	[FAB_UD] = "UD",
	[FAB_XRC_SEND] = "XRC_SEND",
	[FAB_XRC_RECV] = "XRC_RECV",
	[FAB_SRD] = "SRD",
	[FAB_DC_INITIATOR] = "DCI",
	[FAB_DC_TARGET] = "DCT",
	[FAB_RAW_PACKET] = "RAW",
};

static const char *const states[] = { "RESET", "INIT", "RTR", "RTS", "SQD", "SQE", "ERR" };

static const char *const drops[FAB_DROP_KINDS] = {
	[FAB_DROP_NO_RECEIVE] = "no_receive", [FAB_DROP_BACKLOG] = "target_stalled",
	[FAB_DROP_BAD_QKEY] = "bad_qkey",     [FAB_DROP_INJECTED] = "injected",
	[FAB_DROP_OTHER] = "other",
};

static bool as_json;
static pid_t pids[FAB_MAX_PROCESSES];

static void start_list(const char *key, const char *heading, bool empty)
{
	if (as_json)
		printf(",\n \"%s\": [", key);
	else if (!empty)
		printf("\n%s\n", heading);
}

static void start_item(unsigned int position)
{
	printf("%s\n  {", position ? "," : "");
}

static void end_list(void)
{
	if (as_json)
		putchar(']');
}

static const char *port_state(struct fab_fault_settings faults, bool is_blocked)
{
	return faults.removed ? "removed" : faults.port_down || is_blocked ? "down" : "active";
}

static double percent_of(uint32_t ppm)
{
	return 100.0 * ppm / FAB_ALL_PPM;
}

static void show_fabric(struct fab_subnet *subnet)
{
	struct fab_fault_settings now = fab_get_faults(subnet, (struct fab_place){ 0 });
	struct fab_port_view first = { 0 };

	if (!as_json) {
		printf("fabric %s, link %s\n", live_fabric(), live_link());
		return;
	}
	fab_next_port(subnet, &(uint32_t){ 0 }, &first);
	printf("{\"fabric\": \"%s\", \"device\": ", live_fabric());
	json_string(live_device());
	printf(", \"link\": \"%s\", \"lid\": %u, \"port\": \"%s\",\n \"loss_percent\": %g, "
	       "\"loss_seed\": %u, \"delay_us\": %u",
	       live_link(), first.lid, port_state(now, false), percent_of(now.loss_ppm),
	       now.loss_seed, now.delay_us);
}

/* ---- Hosts ---- */

/* All but localhost, which every host has. */
static void show_addresses(const struct fab_port_view *port)
{
	const char *separator = as_json ? "" : "  ";

	for (uint32_t i = 0; i < port->ip_count; i++) {
		const union ibv_gid *ip = &port->ips[i];
		char text[INET6_ADDRSTRLEN];

		if (gid_is_localhost(ip))
			continue;
		if (gid_is_ipv4(ip))
			inet_ntop(AF_INET, &ip->raw[sizeof(*ip) - sizeof(struct in_addr)], text,
				  sizeof(text));
		else
			inet_ntop(AF_INET6, ip, text, sizeof(text));
		printf(as_json ? "%s\"%s\"" : "%s%s", separator, text);
		separator = ", ";
	}
}

static void show_adapter(struct fab_subnet *subnet, const struct fab_host_view *host,
			 const struct fab_port_view *port, unsigned int position)
{
	const char *state =
		port_state(fab_get_faults(subnet, (struct fab_place){ host->id, port->id }),
			   fab_path_obstacle(subnet, port->id, 0));

	if (!as_json) {
		printf("%-15s %-7s %-8s %-7s %#6x", host->name, host->is_up ? "yes" : "no",
		       port->name, state, port->lid);
		show_addresses(port);
		putchar('\n');
		return;
	}
	printf("%s\n   {\"name\": ", position ? "," : "");
	json_string(port->name);
	printf(", \"guid\": \"%s\", \"lid\": %u, \"port\": \"%s\", \"addresses\": [",
	       discovery_format_guid(port->guid).text, port->lid, state);
	show_addresses(port);
	printf("]}");
}

static void show_hosts(struct fab_subnet *subnet)
{
	struct fab_host_view host;
	uint32_t cursor = 0;

	start_list("hosts", "HOST            RUNNING ADAPTER  PORT       LID  ADDRESSES", false);
	for (unsigned int i = 0; fab_next_host(subnet, &cursor, &host); i++) {
		struct fab_port_view port;
		unsigned int adapters = 0;

		if (as_json) {
			start_item(i);
			printf("\"name\": ");
			json_string(host.name);
			printf(", \"kind\": \"%s\", \"running\": %s, \"adapters\": [",
			       host.is_named ? "named" : "namespace",
			       host.is_up ? "true" : "false");
		}
		for (uint32_t next = host.id * FAB_HOST_PORTS - 1;
		     fab_next_port(subnet, &next, &port) && port.host == host.id;)
			show_adapter(subnet, &host, &port, adapters++);
		if (as_json)
			printf("]}");
		else if (!adapters)
			printf("%-15s no\n", host.name);
	}
	end_list();
}

/* ---- Standing faults. As text, each is the arguments of the `anyverbs fault` that sets it. ----
 */

static unsigned int faults_shown;

static void start_fault(const char *name)
{
	if (as_json)
		start_item(faults_shown);
	else if (!faults_shown)
		puts("\nFAULTS");
	faults_shown++;
	printf(as_json ? "\"fault\": \"%s\"" : "%s", name);
}

static void end_fault(struct fab_subnet *subnet, struct fab_place place)
{
	if (!as_json) {
		printf("%s%s\n", place.host ? " --at " : "", live_name(subnet, place).text);
		return;
	}
	printf(", \"at\": ");
	if (place.host)
		json_string(live_name(subnet, place).text);
	printf(place.host ? "}" : "null}");
}

/* Only where a place differs from the one around it. */
static void show_faults_at(struct fab_subnet *subnet, struct fab_place place)
{
	struct fab_fault_settings here = fab_get_faults(subnet, place), around = { 0 };

	if (place.host)
		around = fab_get_faults(subnet, (struct fab_place){ place.port ? place.host : 0 });
	if (here.port_down != around.port_down) {
		start_fault(here.port_down ? "port-down" : "port-up");
		end_fault(subnet, place);
	}
	if (here.removed != around.removed) {
		start_fault(here.removed ? "device-remove" : "device-add");
		end_fault(subnet, place);
	}
	if (here.loss_ppm != around.loss_ppm ||
	    (here.loss_ppm && here.loss_seed != around.loss_seed)) {
		start_fault("loss");
		printf(as_json ? ", \"percent\": %g, \"seed\": %u" : " %g%% --seed %u",
		       percent_of(here.loss_ppm), here.loss_seed);
		end_fault(subnet, place);
	}
	if (here.delay_us != around.delay_us) {
		start_fault("delay");
		printf(as_json ? ", \"delay_us\": %u" : " %uus", here.delay_us);
		end_fault(subnet, place);
	}
}

static void show_cut(const struct fab_host_view *a, const struct fab_host_view *b)
{
	start_fault("partition");
	if (!as_json) {
		printf(" %s %s\n", a->name, b->name);
		return;
	}
	printf(", \"hosts\": [");
	json_string(a->name);
	printf(", ");
	json_string(b->name);
	printf("]}");
}

static void show_faults(struct fab_subnet *subnet)
{
	struct fab_place place = { 0 };
	struct fab_host_view a, b;

	start_list("faults", NULL, true);
	do
		show_faults_at(subnet, place);
	while (fab_next_place(subnet, &place));
	for (uint32_t first = 0; fab_next_host(subnet, &first, &a);)
		for (uint32_t second = first; fab_next_host(subnet, &second, &b);)
			if (fab_is_cut(subnet, a.id, b.id))
				show_cut(&a, &b);
	end_list();
}

/* ---- Processes and their objects ---- */

/* It ends the item. */
static void show_place(struct fab_subnet *subnet, fab_port_id port)
{
	struct live_name name = live_name(subnet, (struct fab_place){ fab_port_host(port), port });

	if (!as_json) {
		printf("  %s\n", name.text);
		return;
	}
	printf(", \"at\": ");
	json_string(name.text);
	putchar('}');
}

static void show_processes(struct fab_subnet *subnet)
{
	struct fab_process_view p;
	uint32_t cursor = 0;

	start_list("processes",
		   "    PID  NAME                MRs       SENT          BYTES   RECEIVED          "
		   "BYTES  AT",
		   false);
	for (unsigned int i = 0; fab_next_process(subnet, &cursor, &p);) {
		if (!p.port) /* a command that only watches, as this one does */
			continue;
		pids[p.id % FAB_MAX_PROCESSES] = p.pid;
		if (!as_json) {
			printf("%7d  %-15s %7u %10" PRIu64 " %14" PRIu64 " %10" PRIu64
			       " %14" PRIu64,
			       p.pid, p.name, fab_count_regions(subnet, p.id), p.sent.messages,
			       p.sent.bytes, p.received.messages, p.received.bytes);
			show_place(subnet, p.port);
			continue;
		}
		start_item(i++);
		printf("\"pid\": %d, \"name\": ", p.pid);
		json_string(p.name);
		printf(", \"mrs\": %u, \"sent_messages\": %" PRIu64 ", \"sent_bytes\": %" PRIu64
		       ", \"received_messages\": %" PRIu64 ", \"received_bytes\": %" PRIu64,
		       fab_count_regions(subnet, p.id), p.sent.messages, p.sent.bytes,
		       p.received.messages, p.received.bytes);
		show_place(subnet, p.port);
	}
	end_list();
}

static void show_qps(struct fab_subnet *subnet)
{
	struct fab_qp_view qp;
	uint32_t cursor = 0;

	start_list("qps", "     QP      PID  TYPE      STATE   PEER  AT",
		   !fab_next_qp(subnet, &(uint32_t){ 0 }, &qp));
	for (unsigned int i = 0; fab_next_qp(subnet, &cursor, &qp); i++) {
		pid_t pid = qp.owner ? pids[qp.owner % FAB_MAX_PROCESSES] : 0;

		if (!as_json) {
			printf(qp.peer ? "%#7x  %7d  %-9s %-5s %#6x" : "%#7x  %7d  %-9s %-12s",
			       qp.number, pid, transports[qp.transport], states[qp.state], qp.peer);
			show_place(subnet, qp.port);
			continue;
		}
		start_item(i);
		printf("\"number\": %u, \"pid\": %d, \"type\": \"%s\", \"state\": \"%s\", "
		       "\"peer\": %u",
		       qp.number, pid, transports[qp.transport], states[qp.state], qp.peer);
		show_place(subnet, qp.port);
	}
	end_list();
}

static int compare_memberships(const void *left, const void *right)
{
	const struct membership *a = left, *b = right;

	return strcmp(a->mgid, b->mgid) ?: a->port - b->port ?: a->pid - b->pid;
}

static size_t gather_memberships(struct fab_subnet *subnet, struct membership rows[FAB_MAX_CLAIMS])
{
	struct fab_member_view member;
	size_t count = 0, merged = 0;

	for (uint32_t cursor = 0; fab_next_member(subnet, &cursor, &member); count++) {
		rows[count] = (struct membership){ .pid = pids[member.owner % FAB_MAX_PROCESSES],
						   .port = fab_process_port(subnet, member.owner),
						   .mlid = member.mlid,
						   .joins = member.mlid != 0,
						   .qps = member.mlid == 0 };
		inet_ntop(AF_INET6, &member.mgid, rows[count].mgid, sizeof(rows[count].mgid));
	}
	qsort(rows, count, sizeof(*rows), compare_memberships);
	for (size_t i = 0; i < count; i++) {
		if (!merged || compare_memberships(&rows[merged - 1], &rows[i])) {
			rows[merged++] = rows[i];
			continue;
		}
		rows[merged - 1].mlid |= rows[i].mlid;
		rows[merged - 1].joins += rows[i].joins;
		rows[merged - 1].qps += rows[i].qps;
	}
	return merged;
}

static void show_groups(struct fab_subnet *subnet)
{
	static struct membership rows[FAB_MAX_CLAIMS];
	size_t count = gather_memberships(subnet, rows);

	start_list("groups",
		   "GROUP                                     MLID      PID  JOINS  QPs  AT",
		   !count);
	for (const struct membership *row = rows; row < rows + count; row++) {
		if (!as_json) {
			printf("%-39s %#6x  %7d  %5u  %3u", row->mgid, row->mlid, row->pid,
			       row->joins, row->qps);
			show_place(subnet, row->port);
			continue;
		}
		start_item(row - rows);
		printf("\"mgid\": \"%s\", \"mlid\": %u, \"pid\": %d, \"joins\": %u, \"qps\": %u",
		       row->mgid, row->mlid, row->pid, row->joins, row->qps);
		show_place(subnet, row->port);
	}
	end_list();
}

static void show_drops(struct fab_subnet *subnet)
{
	printf(as_json ? ",\n \"drops\": {" : "\ndrops: ");
	for (unsigned int kind = 0; kind < FAB_DROP_KINDS; kind++)
		printf(as_json ? "%s\"%s\": %" PRIu64 : "%s%s %" PRIu64, kind ? ", " : "",
		       drops[kind], fab_dropped(subnet, kind));
	puts(as_json ? "}}" : "");
}

static int status_main(int argc, char **argv)
{
	static const struct option options[] = { { "json", no_argument, NULL, 'j' },
						 LIVE_OPTIONS,
						 OPTIONS_END };
	int option;
	struct fab_adapter *adapter;

	while ((option = next_option(argc, argv, options)) != -1) {
		if (option == 'j')
			as_json = true;
		else
			live_take_option(option);
	}
	refuse_operands(argc, argv);
	adapter = live_join(false);
	show_fabric(adapter->subnet);
	show_hosts(adapter->subnet);
	show_faults(adapter->subnet);
	show_processes(adapter->subnet);
	show_qps(adapter->subnet);
	show_groups(adapter->subnet);
	show_drops(adapter->subnet);
	return EXIT_SUCCESS;
}

const struct command command_status = {
	.name = "status",
	.summary = "show a running fabric's hosts, faults, processes, QPs and traffic",
	.help = "Usage: anyverbs status [OPTION]...\n"
		"Shows a running fabric's hosts, adapters and standing faults, and its processes,\n"
		"QPs, multicast groups, traffic and drops.\n"
		"\n"
		"  --json           print one object\n" LIVE_HELP,
	.main = status_main,
};
