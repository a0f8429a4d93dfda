target_sources(softdev PRIVATE
  area.c capabilities.c channel.c command.c cq.c dct.c events.c methods.c mkey.c numbers.c object.c
  port.c qp.c qp_state.c rmp.c steward.c umem.c var.c)
