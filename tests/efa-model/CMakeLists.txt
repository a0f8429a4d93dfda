# The EFA model, under rdma-core's providers and under ours.
find_package(Python3 3.10 REQUIRED COMPONENTS Interpreter)

add_library(efa-model-station STATIC station.c)
target_link_libraries(efa-model-station PUBLIC test_support efa ibverbs)

# With no RPATH, each program takes whichever libraries its run provides.
foreach(program traffic features malformed arrivals)
  add_executable(efa-model-${program} ${program}.c)
  target_link_libraries(efa-model-${program} PRIVATE efa-model-station)
  target_link_options(efa-model-${program} PRIVATE LINKER:--as-needed
                      LINKER:-rpath-link,${ANYVERBS_LIB_DIR})
  set_target_properties(efa-model-${program} PROPERTIES SKIP_BUILD_RPATH ON)
endforeach()

function(add_model_test provider program)
  cmake_parse_arguments(test "" "LABEL" "OPTIONS;ENVIRONMENT" ${ARGN})
  set(name efa-model-${program}-${provider})
  add_test(NAME ${name} COMMAND anyverbs run --device efa --fabric ${name} ${test_OPTIONS}
                                -- $<TARGET_FILE:efa-model-${program}>)
  set_tests_properties(${name} PROPERTIES
    TIMEOUT 120 LABELS "${test_LABEL}" ENVIRONMENT "${test_ENVIRONMENT}")
endfunction()

add_model_test(system traffic OPTIONS --system-libs)
foreach(program traffic features malformed)
  add_model_test(ours ${program})
  if(ANYVERBS_REFERENCE)
    add_model_test(reference ${program} OPTIONS --system-libs LABEL reference
                   ENVIRONMENT LD_LIBRARY_PATH=${ANYVERBS_REFERENCE}/lib)
  endif()
endforeach()
add_model_test(short-ids malformed ENVIRONMENT ANYVERBS_EFA_ID_BITS=16)

set(environment
  PYTHONPATH=${PROJECT_SOURCE_DIR}/tests/tools
  COMMAND=$<TARGET_FILE:anyverbs>
  LIB_DIR=${ANYVERBS_LIB_DIR}
  ARRIVALS=$<TARGET_FILE:efa-model-arrivals>
  TRAFFIC=$<TARGET_FILE:efa-model-traffic>)
add_test(NAME efa-model-options
         COMMAND ${Python3_EXECUTABLE} -B ${CMAKE_CURRENT_SOURCE_DIR}/test_options.py -v)
set_tests_properties(efa-model-options PROPERTIES TIMEOUT 180 ENVIRONMENT "${environment}")
