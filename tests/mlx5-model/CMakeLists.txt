# The ConnectX model, with no provider and under rdma-core's.

# add_mlx5_model_test(NAME PROGRAM [LABEL label] [OPTIONS ...] [ENVIRONMENT ...] [ARGUMENTS ...])
function(add_mlx5_model_test name program)
  cmake_parse_arguments(test "" "LABEL" "OPTIONS;ENVIRONMENT;ARGUMENTS" ${ARGN})
  add_test(NAME mlx5-model-${name}
           COMMAND anyverbs run --device mlx5 --fabric mlx5-model-${name} ${test_OPTIONS}
                   -- $<TARGET_FILE:${program}> ${test_ARGUMENTS})
  set_tests_properties(mlx5-model-${name} PROPERTIES
    TIMEOUT 300 LABELS "${test_LABEL}" ENVIRONMENT "${test_ENVIRONMENT}")
endfunction()

add_library(mlx5-model-bare STATIC bare.c)
target_link_libraries(mlx5-model-bare PUBLIC test_raw_uverbs)
foreach(name commands pages large_pages wqes traced)
  add_executable(mlx5-model-${name} ${name}.c)
  target_link_libraries(mlx5-model-${name} PRIVATE mlx5-model-bare)
endforeach()
add_mlx5_model_test(commands mlx5-model-commands)
add_mlx5_model_test(pages mlx5-model-pages)
set_target_properties(mlx5-model-large_pages PROPERTIES ENABLE_EXPORTS ON)
add_mlx5_model_test(large-pages mlx5-model-large_pages)
add_mlx5_model_test(wqes mlx5-model-wqes ENVIRONMENT ANYVERBS_LOG=all)
add_mlx5_model_test(traced mlx5-model-traced ENVIRONMENT ANYVERBS_LOG=all
                    OPTIONS --trace ${CMAKE_CURRENT_BINARY_DIR}/traced.trace)

add_executable(mlx5-model-decoder decoder.c ${PROJECT_SOURCE_DIR}/softdev/models/mlx5/wqe.c)
target_link_libraries(mlx5-model-decoder PRIVATE test_support diagnostics)
add_test(NAME mlx5-model-decoder COMMAND mlx5-model-decoder)
set_tests_properties(mlx5-model-decoder PROPERTIES TIMEOUT 120 ENVIRONMENT ANYVERBS_LOG=off)

# With no RPATH, it takes whichever libraries its run provides.
add_executable(mlx5-model-traffic traffic.c)
target_link_libraries(mlx5-model-traffic PRIVATE test_support mlx5 ibverbs)
target_link_options(mlx5-model-traffic PRIVATE LINKER:--as-needed
                    LINKER:-rpath-link,${ANYVERBS_LIB_DIR})
set_target_properties(mlx5-model-traffic PROPERTIES SKIP_BUILD_RPATH ON)

add_mlx5_model_test(traffic-ours mlx5-model-traffic OPTIONS --link ethernet)

# rdma-core is not built for a sanitizer.
if(ANYVERBS_SANITIZE)
  return()
endif()

add_mlx5_model_test(traffic-system mlx5-model-traffic OPTIONS --link ethernet --system-libs)
if(ANYVERBS_REFERENCE)
  set(on_reference LABEL reference OPTIONS --system-libs)
  set(libraries LD_LIBRARY_PATH=${ANYVERBS_REFERENCE}/lib)
  add_mlx5_model_test(traffic-reference mlx5-model-traffic ${on_reference} --link ethernet
                      ENVIRONMENT ${libraries})
  add_mlx5_model_test(conformance-reference conformance ${on_reference}
    ENVIRONMENT ${libraries} MLX5_SCATTER_TO_CQE=0 ARGUMENTS --device mlx5_0)
  add_mlx5_model_test(frames-reference conformance ${on_reference} --link ethernet
    ENVIRONMENT ${libraries} ARGUMENTS --device mlx5_0 raw_packets/)
  add_mlx5_model_test(events-reference conformance ${on_reference}
    --trace ${CMAKE_CURRENT_BINARY_DIR}/events.trace
    ENVIRONMENT ${libraries} ARGUMENTS --device mlx5_0 events/)
endif()
