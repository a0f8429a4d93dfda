target_sources(fabric PRIVATE change.c frame.c key.c table.c walk.c)
