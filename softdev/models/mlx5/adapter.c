// SPDX-License-Identifier: BSD-2-Clause
/* The adapter's life, and its free-running clock, which ticks whenever doorbells are looked at. */
#include "softdev/models/mlx5/engine.h"

uint64_t mlx5_clock_advance(const struct mlx5_adapter *adapter)
{
	_Atomic __be64 *word = adapter->clock;
	uint64_t now = monotonic_ns();
	__be64 shown;

	if (!word)
		return now;
	shown = *word;
	/* Other processes advance it too, and it must never run backwards. */
	while (be64toh(shown) < now && !atomic_compare_exchange_weak(word, &shown, htobe64(now)))
		;
	return now;
}

uint32_t mlx5_new_number(const struct mlx5_adapter *adapter)
{
	uint32_t number;

	do
		number = fab_unique_id(adapter->model.adapter->subnet) & MLX5_NUMBER_MASK;
	while (!number);
	return number;
}

static bool tick(struct model_watch *watch, uint64_t now)
{
	mlx5_clock_advance(container_of(watch, struct mlx5_adapter, ticking));
	return false;
}

int mlx5_adapter_open(struct mlx5_adapter *adapter, const struct fab_port *port, void *clock)
{
	int err;

	model_open(&adapter->model, port);
	list_init(&adapter->cqs);
	list_init(&adapter->tirs);
	list_init(&adapter->traps);
	adapter->clock = clock;
	adapter->hears_itself = true;
	mlx5_clock_advance(adapter);
	adapter->ticking.look = tick;
	err = clock ? model_watch(&adapter->model, &adapter->ticking) : 0;
	if (err)
		model_close(&adapter->model);
	return err;
}

void mlx5_adapter_close(struct mlx5_adapter *adapter)
{
	model_close(&adapter->model);
	mlx5_uars_forget(adapter);
}
