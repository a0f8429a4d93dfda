target_sources(softdev PRIVATE
  buffer.c clock.c context.c cq.c cq_commands.c cqe.c describe.c device.c flow.c layouts.c pacing.c
  pages.c qp.c qp_commands.c qp_state.c rq.c rss.c sq.c srq_commands.c uar.c wq.c wqe.c)
add_subdirectory(devx)
