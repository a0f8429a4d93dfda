# test_support: checks, clean-up, a second process, diagnostics and seeded random. It needs no verbs.
add_library(test_support STATIC cases.c check.c cleanup.c diagnostics.c dmabuf.c peer.c random.c)
target_link_libraries(test_support PUBLIC PkgConfig::CMOCKA Threads::Threads ${CMAKE_DL_LIBS})

# test_verbs: the same, with devices, connected queue pairs and requests.
add_library(test_verbs STATIC device.c endpoint.c owned.c traffic.c)
target_link_libraries(test_verbs PUBLIC test_support ibverbs)
