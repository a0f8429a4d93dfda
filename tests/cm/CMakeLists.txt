add_library(cm_fixture OBJECT fixture.c)
target_link_libraries(cm_fixture PUBLIC test_verbs rdmacm)

add_executable(cm main.c addresses.c connections.c datagrams.c endpoints.c events.c failures.c
                  fanout.c hotplug.c multicast.c queues.c scale.c)
target_link_libraries(cm PRIVATE cm_fixture)

add_executable(cm_odd_devices odd_devices.c odd_kernel.c odd_verbs.c)
target_link_libraries(cm_odd_devices PRIVATE cm_fixture)
add_test(NAME cm.odd_devices COMMAND cm_odd_devices)
set_tests_properties(cm.odd_devices PROPERTIES TIMEOUT 60)
