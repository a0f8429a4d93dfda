# A guest's QP0 and QP1, with no guest and no device's formats.
add_library(management-guest STATIC guest.c)
target_link_libraries(management-guest PUBLIC pci test_support)

add_executable(management management.c)
target_link_libraries(management PRIVATE management-guest)
add_test(NAME pci/management COMMAND management)
set_tests_properties(pci/management PROPERTIES TIMEOUT 120)
