// SPDX-License-Identifier: BSD-2-Clause
/* Setting up the pool of request ids. */
#include "providers/efa/requests.h"

#include <errno.h>
#include <stdlib.h>

int efa_requests_init(struct efa_requests *requests, uint32_t depth)
{
	requests->depth = depth;
	requests->mask = round_up_to_power_of_two(depth) - 1;
	requests->slots = calloc(requests->mask + 1, sizeof(*requests->slots));
	return requests->slots ? 0 : ENOMEM;
}

void efa_requests_restart(struct efa_requests *requests, uint32_t generation)
{
	uint32_t count = requests->mask + 1;

	for (uint32_t i = 0; i < count; i++)
		requests->slots[i] = (struct efa_slot){ .free = i };
	requests->generation = generation * count;
	requests->posted = 0;
	requests->completed = 0;
}

void efa_requests_free(struct efa_requests *requests)
{
	free(requests->slots);
}
