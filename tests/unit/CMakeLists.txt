# The plugins are built as one outside this tree would be: a library, and a manifest beside it.
set(plugins ${CMAKE_CURRENT_BINARY_DIR}/plugins)
foreach(name mock old)
  add_library(unit-${name}-provider MODULE ${name}_provider.c)
  set_target_properties(unit-${name}-provider PROPERTIES
    PREFIX "" OUTPUT_NAME ${name} LIBRARY_OUTPUT_DIRECTORY ${plugins})
  target_link_libraries(unit-${name}-provider PRIVATE ibverbs)
endforeach()
file(CONFIGURE OUTPUT ${plugins}/mock.provider CONTENT "driver-id 77\nmodalias test:mock*\n")
file(CONFIGURE OUTPUT ${plugins}/old.provider CONTENT "# A comment\nlater-key 1\nname old*\n")
file(CONFIGURE OUTPUT ${plugins}/broken.provider CONTENT "name broken*\n")

add_executable(unit main.c mock.c buffers.c commands.c explanations.c flows.c fork.c
                    loading.c netlink.c ${PROJECT_SOURCE_DIR}/common/netlink.c)
set_target_properties(unit PROPERTIES ENABLE_EXPORTS ON) # the mock stands in for libc's calls
target_compile_definitions(unit PRIVATE PLUGIN_DIR="${plugins}")
target_link_libraries(unit PRIVATE test_kernel ibverbs diagnostics)
add_dependencies(unit unit-mock-provider unit-old-provider)
add_test(NAME unit COMMAND unit)
set_tests_properties(unit PROPERTIES TIMEOUT 60)

add_executable(unit-checks checks.c ${ANYVERBS_CHECK_SOURCES})
target_link_libraries(unit-checks PRIVATE test_support)
add_test(NAME unit-checks COMMAND unit-checks)

if(NOT ANYVERBS_HAS_SOFTDEV)
  return()
endif()

add_executable(unit-rxe-posts rxe_posts.c ${PROJECT_SOURCE_DIR}/providers/rxe/send.c)
target_link_libraries(unit-rxe-posts PRIVATE test_verbs diagnostics)
add_test(NAME unit-rxe-posts COMMAND unit-rxe-posts)

add_executable(unit-both-sides both_sides.c)
set_target_properties(unit-both-sides PROPERTIES ENABLE_EXPORTS ON)
target_link_libraries(unit-both-sides PRIVATE test_verbs diagnostics)
foreach(link infiniband ethernet)
  add_test(NAME unit-both-sides-${link} COMMAND anyverbs run --fabric both-sides --link ${link} --
                                                $<TARGET_FILE:unit-both-sides>)
  set_tests_properties(unit-both-sides-${link} PROPERTIES TIMEOUT 60)
endforeach()

# A sanitizer on an emulated processor is too slow to be of use.
if(ANYVERBS_SANITIZE)
  return()
endif()

add_executable(unit-neighbours neighbours.c)
target_link_libraries(unit-neighbours PRIVATE test_support ibverbs)
add_dependencies(unit-neighbours rxe-provider)
add_test(NAME kernel/6.12/unit COMMAND ${PROJECT_SOURCE_DIR}/scripts/vm/run --bare --timeout 150
  ${CMAKE_CURRENT_SOURCE_DIR}/in-guest $<TARGET_FILE:unit> $<TARGET_FILE:unit-neighbours>)
set_tests_properties(kernel/6.12/unit PROPERTIES LABELS kernel SKIP_RETURN_CODE 77 TIMEOUT 900)
