# The models as PCI functions, for `anyverbs pci`.
add_library(pci STATIC
  config.c function.c vfio_user.c
  management/administrator.c management/agent.c management/port.c management/routes.c
  management/switch.c
  efa/admin.c efa/counter.c efa/features.c efa/memory.c efa/object.c efa/queues.c efa/registers.c
)
target_link_libraries(pci PUBLIC models fabric diagnostics Threads::Threads)
