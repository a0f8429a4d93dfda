# The models as PCI functions, for `anyverbs pci`.
add_library(pci STATIC
  config.c function.c vfio_user.c
  management/administrator.c management/agent.c management/port.c management/routes.c
  management/switch.c management/arp.c management/gateway.c
  efa/admin.c efa/counter.c efa/features.c efa/memory.c efa/object.c efa/queues.c efa/registers.c
  mlx5/capabilities.c mlx5/commands.c mlx5/ethernet.c mlx5/events.c mlx5/function.c mlx5/mailbox.c
  mlx5/memory.c mlx5/objects.c mlx5/port.c
)
target_link_libraries(pci PUBLIC models cm-shared fabric diagnostics Threads::Threads)
