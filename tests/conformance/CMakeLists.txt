if(NOT TARGET test_verbs)
  return()
endif()

add_executable(conformance
  main.c deviations.c scene.c
  queries.c lifetimes.c qp_states.c transfers.c ordering.c atomics.c work_queues.c retries.c
  flushes.c protection.c completions.c events.c request_builder.c shared_receive.c unreliable.c
  datagrams.c forking.c threads.c random_walk.c explanations.c
  buffers.c counters.c sharing.c windows.c regions.c domains.c xrc.c)
target_link_libraries(conformance PRIVATE test_verbs)
