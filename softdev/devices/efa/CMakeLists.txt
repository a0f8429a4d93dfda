target_sources(softdev PRIVATE
  ah.c area.c counter.c cq.c cq_commands.c describe.c device.c qp.c qp_commands.c rq.c
  shuffle.c sq.c wqe.c)
