# `anyverbs pci`, with this folder's programs in the place of QEMU and of the guest's driver.
add_library(pci-client STATIC client.c efa_driver.c)
target_link_libraries(pci-client PUBLIC test_support)

add_executable(pci-tests protocol.c efa.c)
target_link_libraries(pci-tests PRIVATE pci-client efa_fixture)
add_test(NAME pci COMMAND anyverbs run --device efa --fabric test-pci -- $<TARGET_FILE:pci-tests>)
set_tests_properties(pci PROPERTIES TIMEOUT 120
                     ENVIRONMENT "ANYVERBS_LOG=off;COMMAND=$<TARGET_FILE:anyverbs>")
