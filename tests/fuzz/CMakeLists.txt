# The fuzz targets. With clang's fuzzer-no-link among the sanitizers they are libFuzzer programs.
# Otherwise they replay the files that they are given.

if(ANYVERBS_SANITIZE MATCHES fuzzer-no-link)
  add_library(fuzz-driver OBJECT entry.c input.c mutator.c)
  target_link_options(fuzz-driver INTERFACE -fsanitize=fuzzer)
else()
  add_library(fuzz-driver OBJECT entry.c input.c replay.c)
endif()
target_link_libraries(fuzz-driver PUBLIC test_support)
add_custom_target(fuzzers)

# softdev is linked, since a preload would also reach the programs that libFuzzer starts.
function(add_fuzzer name)
  cmake_parse_arguments(arg "" "" "SOURCES;LIBRARIES" ${ARGN})
  add_executable(fuzz-${name} ${arg_SOURCES})
  target_link_libraries(fuzz-${name} PRIVATE softdev fuzz-driver ${arg_LIBRARIES})
  target_link_options(fuzz-${name} PRIVATE LINKER:--no-as-needed)
  set_target_properties(fuzz-${name} PROPERTIES ENABLE_EXPORTS ON) # some stand in for other calls
  add_dependencies(fuzz-${name} shm-provider efa mlx5)
  add_dependencies(fuzzers fuzz-${name})
endfunction()

add_fuzzer(uverbs SOURCES uverbs.c arena.c LIBRARIES test_verbs)
add_fuzzer(ucma SOURCES ucma.c arena.c)
add_fuzzer(efa-queues SOURCES efa_queues.c LIBRARIES efa-model-station)
add_fuzzer(mlx5-queues SOURCES mlx5_queues.c LIBRARIES test_verbs mlx5)
add_fuzzer(devx SOURCES devx.c LIBRARIES mlx5-devx-firmware)
add_fuzzer(frames SOURCES frames.c LIBRARIES mlx5-devx-firmware)
add_fuzzer(steering SOURCES steering.c LIBRARIES mlx5_fixture)
add_fuzzer(vfio-user SOURCES vfio_user.c LIBRARIES pci pci-client)
add_fuzzer(efa-admin SOURCES efa_admin.c LIBRARIES pci pci-client)
add_fuzzer(management SOURCES management.c LIBRARIES management-guest)
add_fuzzer(mlx5-function SOURCES mlx5_function.c LIBRARIES mlx5-pci-driver)
add_fuzzer(rsocket SOURCES rsocket.c ${PROJECT_SOURCE_DIR}/librdmacm/rsocket/flow.c
                           ${PROJECT_SOURCE_DIR}/librdmacm/rsocket/wire.c)
add_fuzzer(discovery SOURCES discovery.c ${PROJECT_SOURCE_DIR}/common/netlink.c LIBRARIES ibverbs)

add_library(fuzz-record MODULE EXCLUDE_FROM_ALL record.c input.c)

file(GLOB targets RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/corpus corpus/*)
foreach(target IN LISTS targets)
  add_test(NAME fuzz-${target}
           COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/run ${PROJECT_BINARY_DIR} replay ${target})
  set_tests_properties(fuzz-${target} PROPERTIES TIMEOUT 180)
endforeach()
