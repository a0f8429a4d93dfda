# The example must succeed, and print this line.
function(add_example_test name line)
  add_test(NAME examples/${name}
           COMMAND sh -c [[output=$("$@") && echo "$output" | grep -Fx "$0"]] "${line}"
                   $<TARGET_FILE:anyverbs> run --fabric example-${name} -- $<TARGET_FILE:example-${name}>)
  set_tests_properties(examples/${name} PROPERTIES TIMEOUT 60)
endfunction()

add_example_test(buffers "the inbox holds: hello from a provider's buffer")
add_example_test(counters "100 writes arrived, and their sum is 5050")
add_example_test(sharing "the owner's memory holds: hello from the importer")
