target_sources(fabric PRIVATE capture.c tap.c)
