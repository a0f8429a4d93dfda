/* SPDX-License-Identifier: BSD-2-Clause */
/* From the adapter's timestamps to the time of day. */
#ifndef INFINIBAND_MLX5DV_CLOCK_H
#define INFINIBAND_MLX5DV_CLOCK_H

#include <infiniband/mlx5dv/base.h>

__VERBS_BEGIN_DECLS

/* At last_cycles the time was nsec + (frac >> shift). A cycle lasts mult >> shift nanoseconds. */
struct mlx5dv_clock_info {
	uint64_t nsec, last_cycles, frac;
	uint32_t mult, shift;
	uint64_t mask; /* the bits of the counter */
};

/* Ask again within max_clock_info_update_nsec. EBUSY if the kernel was updating it throughout. */
int mlx5dv_get_clock_info(struct ibv_context *context, struct mlx5dv_clock_info *clock);

static inline uint64_t mlx5dv_ts_to_ns(struct mlx5dv_clock_info *clock, uint64_t timestamp)
{
	uint64_t ahead = (timestamp - clock->last_cycles) & clock->mask;
	uint64_t behind = -ahead & clock->mask;

	/* The counter wraps, so the nearer reading is the likely one. */
	if (ahead <= clock->mask >> 1)
		return clock->nsec + ((ahead * clock->mult + clock->frac) >> clock->shift);
	return clock->nsec - ((behind * clock->mult - clock->frac) >> clock->shift);
}

__VERBS_END_DECLS

#endif
