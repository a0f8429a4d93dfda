# The programs behind ./dev bench. No test asserts a speed, so ctest runs none of them.

add_library(bench-pair STATIC pair.c)

function(add_benchmark name)
  add_executable(bench-${name} ${name}.c)
  set_target_properties(bench-${name} PROPERTIES OUTPUT_NAME ${name})
  target_link_libraries(bench-${name} PRIVATE bench-pair ${ARGN})
endfunction()

add_benchmark(floor)
add_benchmark(writes interop-link)
add_benchmark(connections rdmacm ibverbs)
add_benchmark(multicast rdmacm ibverbs)
