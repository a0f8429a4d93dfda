# `anyverbs pci`, with this folder's programs in the place of QEMU and of the guest's driver.
add_library(pci-client STATIC client.c efa_driver.c)
target_link_libraries(pci-client PUBLIC test_support)

add_executable(pci-tests protocol.c efa.c)
target_link_libraries(pci-tests PRIVATE pci-client efa_fixture)
add_test(NAME pci COMMAND anyverbs run --device efa --fabric test-pci -- $<TARGET_FILE:pci-tests>)
set_tests_properties(pci PROPERTIES TIMEOUT 120
                     ENVIRONMENT "ANYVERBS_LOG=off;COMMAND=$<TARGET_FILE:anyverbs>")

add_executable(pci-partner partner.c)
target_link_libraries(pci-partner PRIVATE efa_fixture)

# The same function under QEMU and Linux's own driver, which a sanitizer makes too slow.
# add_efa_guest_test(NAME KERNEL LABEL CLASS...)
function(add_efa_guest_test name kernel label)
  find_package(Python3 3.10 REQUIRED COMPONENTS Interpreter)
  set(environment KERNEL=${kernel} BUILD=${PROJECT_BINARY_DIR} REFERENCE=${ANYVERBS_REFERENCE})
  add_test(NAME kernel/${kernel}/${name}
           COMMAND ${Python3_EXECUTABLE} -B ${CMAKE_CURRENT_SOURCE_DIR}/test_efa_guests.py -v ${ARGN})
  set_tests_properties(kernel/${kernel}/${name} PROPERTIES
                       LABELS ${label} SKIP_RETURN_CODE 77 TIMEOUT 1800 ENVIRONMENT "${environment}")
endfunction()

if(NOT ANYVERBS_SANITIZE)
  add_efa_guest_test(efa 7.3 kernel-pci OneGuest)
  add_efa_guest_test(efa 6.12 kernel-long OneGuest)
  add_efa_guest_test(efa-pair 7.3 kernel-long TwoGuests)
endif()
