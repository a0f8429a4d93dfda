add_executable(faults injection.c fault.c)
target_link_libraries(faults PRIVATE cm_fixture)
add_executable(faults_outage outage.c fault.c)
target_link_libraries(faults_outage PRIVATE cm_fixture)
add_executable(faults_frames frames.c fault.c)
target_link_libraries(faults_frames PRIVATE cm_fixture)
add_executable(faults_limits limits.c)
target_link_libraries(faults_limits PRIVATE test_verbs)

# A fault strikes every adapter of its fabric, so no two tests share one.
string(MD5 tree ${PROJECT_BINARY_DIR})
foreach(device shm mlx5)
  add_test(NAME faults/${device}
           COMMAND anyverbs run --device ${device} --fabric faults-${device}-${tree} --
                   $<TARGET_FILE:faults> $<TARGET_FILE:anyverbs>)
  set_tests_properties(faults/${device} PROPERTIES TIMEOUT 180)
endforeach()

add_test(NAME faults/frames
         COMMAND anyverbs run --link ethernet --fabric frames-${tree} --
                 $<TARGET_FILE:faults_frames> $<TARGET_FILE:anyverbs>)
add_test(NAME faults/outage
         COMMAND anyverbs run --fabric outage-${tree} -- $<TARGET_FILE:faults_outage>
                 $<TARGET_FILE:anyverbs>)
add_test(NAME faults/outage-timeouts
         COMMAND anyverbs run --fabric timeouts-${tree} --limit cm_timeout_ms=100 --
                 $<TARGET_FILE:faults_outage> $<TARGET_FILE:anyverbs> timeouts)
set_tests_properties(faults/frames faults/outage faults/outage-timeouts PROPERTIES TIMEOUT 180)

foreach(name places partitions)
  add_executable(faults_${name} ${name}.c hosts.c fault.c)
  target_link_libraries(faults_${name} PRIVATE cm_fixture)
endforeach()

# Runs a program on host a. Further arguments are options of `anyverbs run`.
function(add_host_test name program mode)
  add_test(NAME faults/${name}
           COMMAND anyverbs run --fabric ${name}-${tree} --host a --address 127.0.0.2 ${ARGN} --
                   $<TARGET_FILE:faults_${program}> $<TARGET_FILE:anyverbs> ${mode})
  set_tests_properties(faults/${name} PROPERTIES TIMEOUT 180)
endfunction()

add_host_test(places-shm places "" --device shm,shm)
# Each of its many runs of `anyverbs fault` is slow under a sanitizer.
if(NOT ANYVERBS_SANITIZE)
  add_host_test(places-mlx5 places "" --device mlx5,mlx5)
endif()
add_host_test(partitions partitions "" --link ethernet)
add_host_test(cut-timeouts partitions timeouts --limit cm_timeout_ms=100)

add_test(NAME faults/limits
         COMMAND anyverbs run --fabric limits-${tree} --limit max_pd=2 --limit max_qp_wr=64
                 --limit max_inline_data=0 --limit max_cqe=1G --limit memlock=64K --
                 $<TARGET_FILE:faults_limits>)
set_tests_properties(faults/limits PROPERTIES TIMEOUT 60)

add_executable(faults_sizes sizes.c)
target_link_libraries(faults_sizes PRIVATE test_verbs)
foreach(device shm efa mlx5)
  foreach(size 1 100)
    add_test(NAME faults/sizes-${device}-${size}
             COMMAND anyverbs run --device ${device} --fabric sizes-${device}-${size}-${tree}
                     --limit max_qp=2 --limit max_qp_wr=${size} --limit max_cqe=${size}
                     --limit max_srq_wr=${size} --limit max_sge=3 --limit max_srq_sge=2 --
                     $<TARGET_FILE:faults_sizes>)
    set_tests_properties(faults/sizes-${device}-${size} PROPERTIES TIMEOUT 60)
  endforeach()
endforeach()
