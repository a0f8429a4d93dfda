anyverbs_add_library(mlx5 SOVERSION 1 MAP libmlx5.map SOURCES unsupported.c)
target_link_libraries(mlx5 PRIVATE diagnostics)
