# The example must succeed, and print this line. Further arguments are options of `anyverbs run`.
function(add_example_test name line)
  string(REGEX REPLACE "-.*" "" program ${name})
  add_test(NAME examples/${name}
           COMMAND sh -c [[output=$("$@") && echo "$output" | grep -Fx "$0"]] "${line}"
                   $<TARGET_FILE:anyverbs> run --fabric example-${name} ${ARGN}
                   -- $<TARGET_FILE:example-${program}>)
  set_tests_properties(examples/${name} PROPERTIES TIMEOUT 60)
endfunction()

add_example_test(buffers "the inbox holds: hello from a provider's buffer")
add_example_test(counters "100 writes arrived, and their sum is 5050")
add_example_test(devx "the exporter's memory holds: hello through an imported UMEM" --device mlx5)
add_example_test(devx-counter "the imported counter has seen 3 packets" --device mlx5 --link ethernet)
add_example_test(sharing "the owner's memory holds: hello from the importer")

find_package(Python3 3.10 REQUIRED COMPONENTS Interpreter)
set(guides first-program)
# The distribution's programs are not built for a sanitizer's runtime.
if(NOT ANYVERBS_SANITIZE)
  list(APPEND guides ci-and-containers)
endif()
foreach(guide ${guides})
  add_test(NAME examples/guide-${guide}
           COMMAND ${Python3_EXECUTABLE} -B ${CMAKE_CURRENT_SOURCE_DIR}/guide.py
                   --bin=${ANYVERBS_BIN_DIR} --lib=${ANYVERBS_LIB_DIR} --cc=${CMAKE_C_COMPILER}
                   --sanitize=${ANYVERBS_SANITIZE} ${PROJECT_SOURCE_DIR}/docs/${guide}.md)
  set_tests_properties(examples/guide-${guide} PROPERTIES TIMEOUT 120)
endforeach()
