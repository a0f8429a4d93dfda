# The models as PCI functions, for `anyverbs pci`.
add_library(pci STATIC
  config.c function.c vfio_user.c
  management/administrator.c management/agent.c management/port.c management/routes.c
  management/switch.c
)
target_link_libraries(pci PUBLIC models fabric diagnostics Threads::Threads)
