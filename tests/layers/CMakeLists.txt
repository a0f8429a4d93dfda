# Unit tests of softdev's lower layers. They link its objects, to reach what it does not export.
add_executable(softdev-layers main.c keys.c links.c races.c retries.c tables.c timers.c
                              $<TARGET_OBJECTS:fabric>)
target_link_libraries(softdev-layers PRIVATE test_support diagnostics Threads::Threads)
add_test(NAME softdev-layers COMMAND softdev-layers)
set_tests_properties(softdev-layers PROPERTIES TIMEOUT 120 ENVIRONMENT ANYVERBS_LOG=off)
