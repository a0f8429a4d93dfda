target_sources(softdev PRIVATE
  binding.c capture.c channel.c commands.c connection.c events.c handshake.c ids.c local.c mgid.c
  multicast.c options.c outage.c peers.c qp_attr.c query.c request.c retry.c route.c
  service.c)
