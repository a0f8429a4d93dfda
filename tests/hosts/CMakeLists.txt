add_executable(hosts cluster.c connections.c frames.c limits.c namespaces.c traffic.c transports.c)
target_link_libraries(hosts PRIVATE cm_fixture efa mlx5)

foreach(link infiniband ethernet)
  set(run $<TARGET_FILE:anyverbs> run --link ${link} -- $<TARGET_FILE:hosts>)
  add_test(NAME hosts/named-${link} COMMAND ${run})
  add_test(NAME hosts/namespaces-${link}
           COMMAND unshare --map-current-user --keep-caps env TEST_HOSTS=namespaces ${run})
  set_tests_properties(hosts/named-${link} hosts/namespaces-${link} PROPERTIES TIMEOUT 180)
endforeach()
