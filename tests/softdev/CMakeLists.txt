add_library(test_raw_uverbs STATIC raw.c)
target_link_libraries(test_raw_uverbs PUBLIC test_support)

foreach(name commands descriptors view)
  add_executable(softdev-${name} ${name}.c)
  target_link_libraries(softdev-${name} PRIVATE test_raw_uverbs ibverbs)
  add_test(NAME softdev-${name}
           COMMAND anyverbs run --fabric test-softdev-${name} -- $<TARGET_FILE:softdev-${name}>)
  set_tests_properties(softdev-${name} PROPERTIES TIMEOUT 120 ENVIRONMENT ANYVERBS_LOG=off)
endforeach()
