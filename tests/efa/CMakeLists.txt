add_library(efa_fixture STATIC fixture.c)
target_link_libraries(efa_fixture PUBLIC test_verbs efa)

add_executable(efa-tests main.c completions.c counters.c direct.c older.c queries.c refusals.c
  transfers.c)
target_link_libraries(efa-tests PRIVATE test_kernel efa_fixture)

add_executable(efa-workload workload.c)
target_link_libraries(efa-workload PRIVATE efa_fixture)

# add_efa_test(NAME [DEVICE device] [LABELS label] [ENVIRONMENT setting...]
#              [OPTIONS option...] COMMAND command...)
function(add_efa_test name)
  cmake_parse_arguments(arg "" "DEVICE;LABELS" "ENVIRONMENT;OPTIONS;COMMAND" ${ARGN})
  string(REPLACE / - fabric ${name})
  if(NOT arg_DEVICE)
    set(arg_DEVICE efa)
  endif()
  add_test(NAME ${name} COMMAND anyverbs run --device ${arg_DEVICE} --fabric ${fabric}
                                ${arg_OPTIONS} -- ${arg_COMMAND})
  set_tests_properties(${name} PROPERTIES
    TIMEOUT 240 LABELS "${arg_LABELS}" ENVIRONMENT "ANYVERBS_LOG=off;${arg_ENVIRONMENT}")
endfunction()

set(tests $<TARGET_FILE:efa-tests>)
add_efa_test(efa COMMAND ${tests})
add_efa_test(efa-short-ids ENVIRONMENT ANYVERBS_EFA_ID_BITS=16 COMMAND ${WITH_SILENT_KERNEL} ${tests})
add_efa_test(efa-reordered ENVIRONMENT ANYVERBS_EFA_ID_BITS=16 OPTIONS --reorder 1
             COMMAND ${tests} in_any_order)
add_efa_test(efa-another-vendor DEVICE shm COMMAND ${tests} another_vendor)
add_efa_test(efa-on-mlx5_0 DEVICE mlx5 COMMAND ${tests} another_vendor)
add_efa_test(conformance/efa_0 COMMAND $<TARGET_FILE:conformance>)
# Only under a trace does the model see every doorbell, and so raise exactly the events asked for.
add_efa_test(conformance/efa_0-traced OPTIONS --trace conformance.trace
             COMMAND $<TARGET_FILE:conformance>)

# The tests of fences need the cross compiler, which `./dev test --all` installs with the reference.
if(ANYVERBS_REFERENCE)
  add_efa_test(efa-on-reference LABELS reference OPTIONS --system-libs
               COMMAND env LD_LIBRARY_PATH=${ANYVERBS_REFERENCE}/lib ${tests})

  add_provider_checks(efa)
endif()
