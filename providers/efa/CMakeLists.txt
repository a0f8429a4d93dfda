anyverbs_add_library(efa SOVERSION 1 MAP libefa.map SOURCES unsupported.c)
target_link_libraries(efa PRIVATE diagnostics)
