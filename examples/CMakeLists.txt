add_executable(example-multicast multicast.c)
target_link_libraries(example-multicast PRIVATE rdmacm ibverbs)
set_target_properties(example-multicast PROPERTIES OUTPUT_NAME multicast)
