find_package(Python3 3.10 REQUIRED COMPONENTS Interpreter)

# Only its soname exists, as in a runtime package.
add_library(tools-foreign SHARED foreign.c)
set_target_properties(tools-foreign PROPERTIES
  OUTPUT_NAME ibverbs SUFFIX .so.1 LIBRARY_OUTPUT_DIRECTORY foreign)

add_executable(tools-which-library which_library.c)
target_link_libraries(tools-which-library PRIVATE tools-foreign ${CMAKE_DL_LIBS})
target_link_options(tools-which-library PRIVATE LINKER:--disable-new-dtags) # RPATH, not RUNPATH

add_library(tools-faulty-device MODULE faulty_device.c)
target_link_libraries(tools-faulty-device PRIVATE ${CMAKE_DL_LIBS})

add_executable(tools-connect-only connect_only.c)
target_link_libraries(tools-connect-only PRIVATE cm_fixture)

set(environment
  COMMAND=$<TARGET_FILE:anyverbs>
  LIB_DIR=${ANYVERBS_LIB_DIR}
  VERSION=${PROJECT_VERSION}
  MANUAL=${PROJECT_SOURCE_DIR}/docs/man/anyverbs.1.md
  MULTICAST_EXAMPLE=$<TARGET_FILE:example-multicast>
  CONNECT_ONLY=$<TARGET_FILE:tools-connect-only>
  WHICH_LIBRARY=$<TARGET_FILE:tools-which-library>
  FAULTY_DEVICE=$<TARGET_FILE:tools-faulty-device>)
foreach(subject options run devices doctor mcast status sysfs)
  add_test(NAME tools-${subject}
           COMMAND ${Python3_EXECUTABLE} -B ${CMAKE_CURRENT_SOURCE_DIR}/test_${subject}.py -v)
  set_tests_properties(tools-${subject} PROPERTIES TIMEOUT 180 ENVIRONMENT "${environment}")
endforeach()
