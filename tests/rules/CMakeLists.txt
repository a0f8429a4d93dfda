find_package(Python3 3.10 REQUIRED COMPONENTS Interpreter)
set(python ${Python3_EXECUTABLE} -B)
set(here ${CMAKE_CURRENT_SOURCE_DIR})

add_test(NAME rule-table COMMAND ${python} ${here}/rule_table.py ${PROJECT_SOURCE_DIR})
add_test(NAME rule-table-can-fail COMMAND ${python} ${here}/test_rule_table.py -v)
set_tests_properties(rule-table rule-table-can-fail PROPERTIES TIMEOUT 120)
