anyverbs_add_library(diagnostics NAME anyverbs SOVERSION 1 MAP libanyverbs.map
                     SOURCES diagnostics.c)
