# The mlx5 model's DevX, under rdma-core's providers and under ours.
add_library(mlx5-devx-firmware STATIC firmware.c packets.c)
target_link_libraries(mlx5-devx-firmware PUBLIC test_verbs mlx5)

# With no RPATH, each program takes whichever libraries its run provides.
foreach(program commands traffic sharing frames)
  add_executable(mlx5-devx-${program} ${program}.c)
  target_link_libraries(mlx5-devx-${program} PRIVATE mlx5-devx-firmware)
  target_link_options(mlx5-devx-${program} PRIVATE LINKER:--as-needed
                      LINKER:-rpath-link,${ANYVERBS_LIB_DIR})
  set_target_properties(mlx5-devx-${program} PROPERTIES SKIP_BUILD_RPATH ON)
endforeach()

function(add_devx_test provider program link)
  set(name mlx5-devx-${program}-${link}-${provider})
  set(run anyverbs run --device mlx5 --link ${link} --fabric ${name} ${ARGN})
  add_test(NAME ${name} COMMAND ${run} -- $<TARGET_FILE:mlx5-devx-${program}>)
  set_tests_properties(${name} PROPERTIES TIMEOUT 120 ENVIRONMENT COMMAND=$<TARGET_FILE:anyverbs>)
  if(provider STREQUAL reference)
    set_property(TEST ${name} PROPERTY LABELS reference)
    set_property(TEST ${name} APPEND PROPERTY ENVIRONMENT LD_LIBRARY_PATH=${ANYVERBS_REFERENCE}/lib)
  endif()
endfunction()

foreach(case commands/infiniband commands/ethernet traffic/infiniband traffic/ethernet
             sharing/infiniband frames/ethernet)
  string(REPLACE / ";" case ${case})
  add_devx_test(ours ${case})
  if(ANYVERBS_REFERENCE)
    add_devx_test(reference ${case} --system-libs)
  endif()
endforeach()

# UCX's own mlx5 transports. The distribution's programs are not built for a sanitizer's runtime.
if(ANYVERBS_SANITIZE)
  return()
endif()
find_package(Python3 3.10 REQUIRED COMPONENTS Interpreter)
foreach(stack ours system)
  foreach(devx n y)
    add_test(NAME mlx5-ucx-${stack}-devx-${devx}
             COMMAND ${Python3_EXECUTABLE} -B ${PROJECT_SOURCE_DIR}/tests/interop/ucx_mlx5.py
                     --build ${PROJECT_BINARY_DIR} --stack ${stack} --devx ${devx}
                     --test tag_bw --test ucp_fadd)
    set_tests_properties(mlx5-ucx-${stack}-devx-${devx} PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 400)
  endforeach()
endforeach()
