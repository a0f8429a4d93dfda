add_library(shm_runtime OBJECT runtime.c)
target_link_libraries(shm_runtime PUBLIC test_verbs)

foreach(name system_calls fabrics containers hardship long_copies stress kills successors
             obstacles limits scale walk backlog lanes stopped closing yields)
  add_executable(shm_${name} ${name}.c)
  target_link_libraries(shm_${name} PRIVATE shm_runtime)
  add_test(NAME shm/${name} COMMAND anyverbs run --fabric test-${name} -- $<TARGET_FILE:shm_${name}>)
  set_tests_properties(shm/${name} PROPERTIES TIMEOUT 600 SKIP_RETURN_CODE 77)
endforeach()
set_tests_properties(shm/system_calls PROPERTIES RUN_SERIAL ON)

target_sources(shm_kills PRIVATE scenarios.c stepper.c)
target_sources(shm_successors PRIVATE stepper.c)
foreach(name kills obstacles limits)
  target_link_libraries(shm_${name} PRIVATE cm_fixture)
endforeach()
