// SPDX-License-Identifier: BSD-2-Clause
/*
 * Processes: joining, leaving, and waiting for one another. A process is alive while one of its
 * threads holds a robust futex. A PID would mislead after exec(), and a file lock after fork().
 */
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/hash.h"
#include "softdev/subnet/member.h"

enum {
	/* The last would make the id of its last lane OWNER_SHARED. */
	GENERATIONS = (1 << LANE_SHIFT) / FAB_MAX_PROCESSES - 2
};

fab_process_id fab_self(const struct fab_subnet *subnet)
{
	return subnet->self;
}

bool fab_process_is_alive(struct fab_subnet *subnet, fab_process_id process)
{
	const struct process_record *record =
		process ? process_at(subnet, process % FAB_MAX_PROCESSES) : NULL;

	return record && process_lives(record, process);
}

_Atomic uint64_t *fab_process_account(struct fab_subnet *subnet, fab_process_id process)
{
	return &process_record_of(subnet, process)->account;
}

static bool is_being_helped(struct fab_subnet *subnet, fab_process_id id)
{
	const struct process_record *record;

	/* Pairs with the store of helping in share_help(): we see it, or it sees the death. */
	atomic_thread_fence(memory_order_seq_cst);
	for (uint32_t slot = 0; id && (record = process_at(subnet, slot)); slot++)
		for (uint32_t lane = 0; lane < record->lane_count; lane++)
			if (record->lanes[lane].helping == id &&
			    process_lives(record, process_id_in(record)))
				return true;
	return false;
}

/* The kernel walks this list when the calling thread ends, however it ends. */
static void watch_liveness(struct fab_subnet *subnet, struct process_record *record)
{
	struct robust_list_head *head = &subnet->robust_list;

	subnet->robust_entry.next = &head->list;
	head->list.next = &subnet->robust_entry;
	head->futex_offset = (char *)&record->liveness - (char *)&subnet->robust_entry;
	syscall(SYS_set_robust_list, head, sizeof(*head));
}

static void unwatch_liveness(struct fab_subnet *subnet)
{
	syscall(SYS_set_robust_list, NULL, sizeof(subnet->robust_list));
}

static bool take_record(struct fab_subnet *subnet, uint32_t slot)
{
	struct process_record *record = process_entry(subnet, slot);
	struct liveness last = record->liveness, ours = { .thread = gettid() };

	if (process_lives(record, last.id) || is_being_helped(subnet, last.id))
		return false;
	/* We are about to hide from the others that it may still be copying. */
	for (uint32_t lane = 0; lane < record->lane_count; lane++)
		if (record->lanes[lane].hold.what)
			process_await_last_thread(record->pid);
	ours.id = (last.id / FAB_MAX_PROCESSES % GENERATIONS + 1) * FAB_MAX_PROCESSES + slot;
	watch_liveness(subnet, record);
	/* Pairs with process_lives(). One word, or the last owner would seem to revive. */
	if (!atomic_compare_exchange_strong(&record->liveness, &last, ours)) {
		unwatch_liveness(
			subnet); /* in another PID namespace, the winner may have our TID */
		return false;
	}
	subnet->self = ours.id;
	subnet->record = record;
	return true;
}

static void fill_record(struct fab_subnet *subnet, struct process_record *record)
{
	const char *stats = subnet->settings->stats, *capture = subnet->settings->capture;

	counts_gather(subnet, record); /* its last owner's */
	record->port = 0;
	record->lane_count = 0;
	record->has_cm = false;
	for (int count = 0; count < FAB_TRAFFIC_COUNTS; count++)
		record->gathered[count] = 0;
	record->pid = getpid();
	snprintf(record->name, sizeof(record->name), "%s", program_invocation_short_name);
	record->cookie = subnet->cookie = monotonic_ns() ^ (uint64_t)subnet->self << 32;
	record->cookie_address = (uintptr_t)&subnet->cookie;
	record->sleeping = false;
	record->revoked_keys.top = (uint64_t)subnet->self << 32;
	record->cm_unread = 0;
	record->cm_messages.top = (uint64_t)subnet->self << 32;
	snprintf(record->stats_path, sizeof(record->stats_path), "%s", stats ? stats : "");
	record->capture = capture ? hash_bytes(HASH_START, capture, strlen(capture)) : 0;
	if (!subnet->stats)
		subnet->stats = stats_map(record);
}

int subnet_join(struct fab_subnet *subnet)
{
	for (uint32_t slot = 0;; slot++) {
		int err = process_at(subnet, slot) ? 0 : table_grow(subnet, TABLE_PROCESSES, slot);

		if (err || !process_at(subnet, slot))
			return err ?: ENOMEM;
		if (take_record(subnet, slot))
			break;
	}
	fill_record(subnet, subnet->record);
	return 0;
}

int subnet_explain_join(const struct fab_subnet *subnet, int error)
{
	if (error != ERANGE)
		return subnet_explain(subnet->settings, error, "joining the fabric");
	return vb_reject(NULL, EUSERS, RULE_FABRIC_PROCESS_LIMIT,
			 "joining the fabric: \"%s\" has %d processes, which is its limit",
			 subnet->settings->fabric, FAB_MAX_PROCESSES);
}

void subnet_leave(struct fab_subnet *subnet)
{
	subnet->record->liveness = (struct liveness){ .id = subnet->self };
	unwatch_liveness(subnet);
}

void process_wake(struct process_record *record)
{
	/* Pairs with the fence in its progress thread: it sees our work, or we see that it sleeps.
	 */
	atomic_thread_fence(memory_order_seq_cst);
	if (!atomic_load_explicit(&record->sleeping, memory_order_relaxed))
		return;
	/* One step: a kill between the store and the wake would leave it asleep for good. */
	if (syscall(SYS_futex, &record->sleeping, FUTEX_WAKE_OP, 1, NULL, &record->sleeping,
		    FUTEX_OP(FUTEX_OP_SET, 0, FUTEX_OP_CMP_EQ, 0)) < 0) {
		record->sleeping = false; /* a sandbox lacks the operation */
		fab_futex_wake(&record->sleeping);
	}
}

void process_wait_step(struct process_wait *wait, const struct process_record *record)
{
	uint64_t now = monotonic_ns();

	if (!wait->since)
		wait->since = now;
	if (now - wait->since < NS_PER_SEC) {
		fab_back_off(&wait->steps);
		return;
	}
	if (!wait->explained)
		vb_explain(record, RULE_PEER_STOPPED,
			   "still waiting for process %d to finish with registered memory; it may "
			   "be stopped, or in a debugger",
			   record->pid);
	wait->explained = true;
	fab_sleep(NS_PER_MS);
}

/*
 * A killed process loses its progress thread while another of its threads may still be copying in
 * the kernel. The wait has an end because the PID may by now, or in our namespace, be someone
 * else's.
 */
void process_await_last_thread(pid_t pid)
{
	struct pollfd ended = { .fd = (int)syscall(SYS_pidfd_open, pid, 0), .events = POLLIN };
	struct timespec left = { .tv_sec = 1 };

	if (ended.fd < 0) {
		if (errno != ESRCH)
			fab_sleep(20 * NS_PER_MS);
		return;
	}
	while (syscall(SYS_ppoll, &ended, 1, &left, NULL, 0) < 0 && errno == EINTR)
		;
	file_close(ended.fd);
}

void process_await_round(struct fab_subnet *subnet, fab_process_id id)
{
	struct process_record *record = process_record_of(subnet, id);
	struct process_wait wait = { 0 };
	uint32_t start = record->rounds;

	/* The first to end may have begun before the call. */
	while (record->rounds - start < 2 && process_lives(record, id)) {
		process_wake(record);
		process_wait_step(&wait, record);
	}
}

bool inbox_push(struct inbox *inbox, fab_process_id process, uint32_t index, _Atomic uint32_t *next)
{
	uint64_t top = inbox->top;

	do {
		if (top >> 32 != process)
			return false;
		*next = (uint32_t)top;
		/* Pairs with inbox_take(): the entry is complete. */
	} while (!atomic_compare_exchange_weak(&inbox->top, &top, (uint64_t)process << 32 | index));
	return true;
}

bool thread_is_stopped(pid_t pid, pid_t thread)
{
	char path[64], status[128] = "";
	const char *state;
	int fd;

	snprintf(path, sizeof(path), "/proc/%d/task/%d/stat", pid, thread);
	fd = file_open(AT_FDCWD, path, O_RDONLY);
	if (fd < 0)
		return false;
	syscall(SYS_read, fd, status, sizeof(status) - 1);
	file_close(fd);
	state = strrchr(status, ')');
	return state && (state[2] == 'T' || state[2] == 't');
}
