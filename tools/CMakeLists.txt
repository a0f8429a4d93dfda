pkg_check_modules(LIBUDEV REQUIRED IMPORTED_TARGET libudev)
pkg_check_modules(LIBDW REQUIRED IMPORTED_TARGET libdw)

# The command loads this at --check's first finding, so that no other run waits for libdw to load.
anyverbs_add_library(symbols NAME anyverbs-symbols SUBDIR ${ANYVERBS_PRIVATE_DIR} SOURCES symbols.c)
target_link_libraries(symbols PRIVATE PkgConfig::LIBDW)

add_executable(anyverbs main.c command.c discovery.c devices.c ping.c ping_link.c ping_route.c
               mcast.c mcast_link.c fault.c live.c status.c doctor.c doctor_devices.c watch.c
               run.c run_counters.c run_environment.c run_limits.c run_process.c run_stats.c
               run_check.c run_sysfs.c pci.c
               capture/flows.c capture/frame.c capture/pcapng.c capture/writer.c)
target_link_libraries(anyverbs PRIVATE ibverbs rdmacm pci fabric diagnostics PkgConfig::LIBUDEV
                      Threads::Threads ${CMAKE_DL_LIBS})
target_compile_definitions(anyverbs PRIVATE
  ANYVERBS_VERSION="${PROJECT_VERSION}"
  ANYVERBS_BIN_TO_LIB="${ANYVERBS_BIN_TO_LIB}"
  ANYVERBS_PRIVATE_DIR="${ANYVERBS_PRIVATE_DIR}")
set(lib $ORIGIN/${ANYVERBS_BIN_TO_LIB})
set_target_properties(anyverbs PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${ANYVERBS_BIN_DIR}
  BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH "${lib};${lib}/${ANYVERBS_PRIVATE_DIR}")
# An RPATH, unlike a RUNPATH, comes before LD_LIBRARY_PATH, which may lead to an older rdma-core.
target_link_options(anyverbs PRIVATE LINKER:--disable-new-dtags)
add_dependencies(anyverbs mlx5 efa softdev check symbols shm-provider rxe-provider)
add_executable(anyverbs::anyverbs ALIAS anyverbs)
install(TARGETS anyverbs EXPORT anyverbs)

# `anyverbs run` puts this folder on the library path, so that a program that calls
# dlopen("libibverbs.so") gets the copy that is already loaded.
set(aliases ${ANYVERBS_LIB_DIR}/${ANYVERBS_PRIVATE_DIR}/aliases)
file(MAKE_DIRECTORY ${aliases})
foreach(name ibverbs rdmacm mlx5 efa)
  file(CREATE_LINK ../../lib${name}.so.1 ${aliases}/lib${name}.so SYMBOLIC)
endforeach()
install(DIRECTORY ${aliases} DESTINATION ${CMAKE_INSTALL_LIBDIR}/${ANYVERBS_PRIVATE_DIR})
