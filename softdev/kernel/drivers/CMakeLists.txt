target_sources(softdev PRIVATE
  shm/shm.c shm/wq.c
  efa/area.c efa/counter.c efa/cq.c efa/device.c efa/qp.c
  mlx5/buffer.c mlx5/context.c mlx5/cq.c mlx5/device.c mlx5/flow.c mlx5/layouts.c mlx5/pacing.c
  mlx5/pages.c mlx5/qp.c mlx5/qp_state.c mlx5/srq.c mlx5/wq.c
  mlx5/devx/area.c mlx5/devx/channel.c mlx5/devx/command.c mlx5/devx/events.c mlx5/devx/host.c
  mlx5/devx/methods.c mlx5/devx/object.c mlx5/devx/steward.c mlx5/devx/umem.c mlx5/devx/var.c)
target_sources(softdev PRIVATE mlx5/flow_actions.c mlx5/devx/steering.c)
