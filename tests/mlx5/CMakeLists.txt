add_library(mlx5_fixture STATIC fixture.c pair.c steering.c)
target_link_libraries(mlx5_fixture PUBLIC test_verbs mlx5)

add_executable(mlx5-tests main.c blobs.c buffers.c device.c devx.c flows.c frames.c refusals.c
  completions.c features.c layouts.c newer.c offloads.c pacing.c played.c posting.c queues.c
  root_flows.c signatures.c tables.c traffic.c work_queues.c)
target_link_libraries(mlx5-tests PRIVATE mlx5_fixture test_kernel)

add_executable(mlx5-sharer sharer.c)
target_link_libraries(mlx5-sharer PRIVATE mlx5_fixture)

add_executable(mlx5-workload played.c workload.c workload_firmware.c workload_raw.c
  workload_rss.c workload_keys.c workload_steering.c workload_tags.c workload_traffic.c)
target_link_libraries(mlx5-workload PRIVATE mlx5_fixture test_kernel)

find_package(Python3 3.10 REQUIRED COMPONENTS Interpreter)

# add_mlx5_test(NAME [DEVICE device] [LABELS label]
#              [OPTIONS option...] COMMAND command...)
function(add_mlx5_test name)
  cmake_parse_arguments(arg "" "DEVICE;LABELS" "OPTIONS;COMMAND" ${ARGN})
  string(REPLACE / - fabric ${name})
  if(NOT arg_DEVICE)
    set(arg_DEVICE mlx5)
  endif()
  add_test(NAME ${name} COMMAND anyverbs run --device ${arg_DEVICE} --fabric ${fabric}
                                ${arg_OPTIONS} -- ${arg_COMMAND})
  set_tests_properties(${name} PROPERTIES
    TIMEOUT 240 LABELS "${arg_LABELS}" ENVIRONMENT ANYVERBS_LOG=off)
endfunction()

function(add_sharing_test owner importer label)
  set(name mlx5-sharing/${owner}-to-${importer})
  set(environment ANYVERBS=$<TARGET_FILE:anyverbs> SHARER=$<TARGET_FILE:mlx5-sharer>
      REFERENCE=${ANYVERBS_REFERENCE})
  add_test(NAME ${name} COMMAND ${Python3_EXECUTABLE} -B
                                ${CMAKE_CURRENT_SOURCE_DIR}/test_sharing.py ${owner} ${importer} -v)
  set_tests_properties(${name} PROPERTIES TIMEOUT 240 LABELS "${label}" ENVIRONMENT "${environment}")
endfunction()

set(tests $<TARGET_FILE:mlx5-tests>)
add_mlx5_test(mlx5-another-vendor DEVICE shm COMMAND ${tests} another_vendor)
add_mlx5_test(mlx5-on-efa_0 DEVICE efa COMMAND ${tests} another_vendor)
add_mlx5_test(mlx5 COMMAND ${tests})
add_mlx5_test(mlx5-ethernet OPTIONS --link ethernet COMMAND ${WITH_SILENT_KERNEL} ${tests})
add_sharing_test(anyverbs anyverbs "")

add_mlx5_test(conformance/mlx5_0 COMMAND $<TARGET_FILE:conformance>)
# The cases that deviate above, because of scatter to CQE or of InfiniBand's address handles.
add_mlx5_test(conformance/mlx5_0-ethernet-no-scatter OPTIONS --link ethernet
              COMMAND env MLX5_SCATTER_TO_CQE=0 $<TARGET_FILE:conformance>
                      lifetimes/ protection/ random_walk/ datagrams/ flows/ raw_packets/)
# Only under a trace does the model see every arming.
add_mlx5_test(conformance/mlx5_0-traced OPTIONS --trace conformance.trace
              COMMAND $<TARGET_FILE:conformance> events/)

if(ANYVERBS_REFERENCE)
  add_mlx5_test(mlx5-on-reference LABELS reference OPTIONS --system-libs --link ethernet
                COMMAND env LD_LIBRARY_PATH=${ANYVERBS_REFERENCE}/lib ${tests})
  add_sharing_test(anyverbs rdma-core reference)
  add_sharing_test(rdma-core anyverbs reference)
  add_provider_checks(mlx5)
endif()
