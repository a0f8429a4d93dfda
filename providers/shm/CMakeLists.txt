anyverbs_add_provider(shm DRIVER_ID 0 MODALIAS anyverbs:shm SOURCES
  builder.c cq.c memory.c qp.c receive.c request.c send.c shm.c)
target_link_libraries(shm-provider PRIVATE fabric)
