// SPDX-License-Identifier: BSD-2-Clause
/* Making links. Each is a file of its own, so the kernel frees it when both ends are gone. */
#include "softdev/fabric/link.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/statfs.h>

#include "softdev/fabric/folder.h"

enum {
	MIN_SIZE = 8 << 10, /* still holds a datagram of FAB_MTU */
	MAX_SIZE = 512 << 10,
	TOTAL_BUDGET = 256 << 20,
	BYTES_PER_SLOT = 256,
	MAX_SLOTS = 256,
};

/* A share of half the filesystem, as if every process were to talk to every other. */
static size_t choose_size(void)
{
	uint64_t nodes = fab.shared->node_count, budget, size = MAX_SIZE;
	struct statfs space;

	if (statfs(fab_folder(), &space) || space.f_bavail < space.f_blocks / 8)
		return MIN_SIZE;
	budget = MIN((uint64_t)space.f_bavail * space.f_bsize / 2, TOTAL_BUDGET);
	while (size > MIN_SIZE && size * nodes * nodes > budget)
		size /= 2;
	return size;
}

/* The size decides the layout, so a link needs no setting up that a kill could interrupt. */
static int map_link(struct fab_link *link, const char *name)
{
	size_t size = 0;
	uint32_t slots;
	void *memory;
	int err = fab_file_map(name, 0, &size, &memory);

	if (err)
		return err;
	slots = MIN(size / BYTES_PER_SLOT, MAX_SLOTS);
	*link = (struct fab_link){ .header = memory, .mask = slots - 1, .file_size = size };
	link->packets = (void *)(link->header + 1);
	link->notes = (void *)(link->packets + slots);
	link->data = (void *)(link->notes + slots);
	link->data_size = (char *)memory + size - link->data;
	link->max_fragment = MIN(align_down(link->data_size / 4, FAB_LINE), FAB_MAX_FRAGMENT);
	return 0;
}

int fab_link_create(struct fab_link *link, fab_node_id consumer)
{
	char draft[32], name[32];
	int err;

	/* The consumer unlinks what it accepts, so we map the file before it can see it. */
	snprintf(draft, sizeof(draft), "draft.%u", fab_slot(fab.id));
	snprintf(name, sizeof(name), "link.%u.%u", consumer, fab.id);
	fab_file_remove(draft);
	err = fab_file_reserve(draft, 0, choose_size());
	if (!err)
		err = map_link(link, draft);
	if (!err)
		err = fab_file_rename(draft, name);
	if (err) {
		fab_link_close(link);
		fab_file_remove(draft);
		return fab_file_explain(err, "linking to a peer process");
	}
	fab_node_of(consumer)->new_links = true;
	return 0;
}

static bool parse_name(const char *name, fab_node_id *consumer, fab_node_id *producer)
{
	char *end;

	if (strncmp(name, "link.", strlen("link.")) != 0)
		return false;
	*consumer = strtoul(name + strlen("link."), &end, 10);
	if (*end != '.')
		return false;
	*producer = strtoul(end + 1, NULL, 10);
	return true;
}

bool fab_link_is_for_us(const char *name, fab_node_id *producer)
{
	fab_node_id consumer;

	return parse_name(name, &consumer, producer) && consumer == fab.id;
}

int fab_link_accept(struct fab_link *link, const char *name)
{
	int err = map_link(link, name);

	if (!err)
		fab_file_remove(name);
	return err;
}

void fab_link_close(struct fab_link *link)
{
	if (link->header)
		munmap(link->header, link->file_size);
	link->header = NULL;
}

static void remove_if_unwanted(const char *name)
{
	fab_node_id consumer, producer;

	if (parse_name(name, &consumer, &producer) && !fab_node_is_alive(consumer))
		fab_file_remove(name);
}

void fab_links_sweep(void)
{
	fab_folder_list(remove_if_unwanted);
}
