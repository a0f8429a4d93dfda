add_library(cm_fixture OBJECT fixture.c)
target_link_libraries(cm_fixture PUBLIC test_verbs rdmacm)

add_executable(cm main.c addresses.c connections.c datagrams.c endpoints.c events.c failures.c
                  fanout.c hotplug.c multicast.c processes.c queues.c scale.c)
target_link_libraries(cm PRIVATE cm_fixture diagnostics)

# The drop counters belong to a fabric, so each run has its own. shm0 sends no packet anywhere.
string(MD5 tree ${PROJECT_BINARY_DIR})
foreach(link infiniband ethernet)
  add_test(NAME cm-shm0-${link}
           COMMAND anyverbs run --link ${link} --fabric cm-${link}-${tree} --
                   $<TARGET_FILE:cm> --address 127.0.0.1 --unreachable 203.0.113.1)
  # A cancelled thread leaves ASan's red zones on its stack, unless frames are kept off the stack.
  set_tests_properties(cm-shm0-${link} PROPERTIES TIMEOUT 180
                       ENVIRONMENT ASAN_OPTIONS=detect_stack_use_after_return=1)
endforeach()

add_test(NAME cm-mlx5_0
         COMMAND anyverbs run --device mlx5 --fabric cm-mlx5-${tree} --
                 $<TARGET_FILE:cm> --address 127.0.0.1 connections events queues)
set_tests_properties(cm-mlx5_0 PROPERTIES TIMEOUT 180
                     ENVIRONMENT ASAN_OPTIONS=detect_stack_use_after_return=1)

add_executable(cm_odd_devices odd_answers.c odd_devices.c odd_verbs.c)
target_link_libraries(cm_odd_devices PRIVATE cm_fixture test_kernel)
add_test(NAME cm-odd-devices COMMAND cm_odd_devices)
set_tests_properties(cm-odd-devices PROPERTIES TIMEOUT 60)
