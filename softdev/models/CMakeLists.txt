target_sources(models PRIVATE
  cq.c model.c qp.c rq.c
  trace/doorbell.c trace/line.c trace/names.c trace/store.c
  efa/adapter.c efa/cq.c efa/describe.c efa/qp.c efa/rq.c efa/shapes.c efa/wqe.c
  mlx5/adapter.c mlx5/cq.c mlx5/cqe.c mlx5/describe.c mlx5/qp.c mlx5/rq.c mlx5/segments.c mlx5/sq.c mlx5/uar.c
  mlx5/ethernet.c mlx5/tir.c
  mlx5/copy.c mlx5/mkey.c mlx5/signature.c mlx5/umr.c mlx5/wqe.c
  mlx5/firmware/capabilities.c mlx5/firmware/command.c mlx5/firmware/cq.c mlx5/firmware/dct.c
  mlx5/firmware/events.c
  mlx5/firmware/mkey.c mlx5/firmware/numbers.c mlx5/firmware/object.c mlx5/firmware/port.c
  mlx5/firmware/qp.c mlx5/firmware/qp_state.c mlx5/firmware/rmp.c
  mlx5/firmware/flow_capabilities.c mlx5/firmware/flow_counters.c mlx5/firmware/flow_entries.c
  mlx5/firmware/flow_objects.c
  mlx5/firmware/tir.c mlx5/firmware/work_queue.c)
