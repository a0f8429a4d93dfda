anyverbs_add_library(efa SOVERSION 1 MAP libefa.map
  SOURCES arguments.c builder.c counter.c cq.c device.c efa.c mapping.c poll.c qp.c qp_limits.c
          receive.c refusals.c requests.c send.c ${ANYVERBS_QP_STATE_SOURCES}
          ${PROJECT_SOURCE_DIR}/common/rules/memory.c)
# 17 is RDMA_DRIVER_EFA.
anyverbs_add_provider(efa DRIVER_ID 17 MODALIAS pci:v00001D0Fd0000EFA* LIBRARY efa)
