# 14 is RDMA_DRIVER_RXE. The name serves where only sysfs is there to ask.
anyverbs_add_provider(rxe DRIVER_ID 14 DEVICE_NAME rxe*
  SOURCES builder.c cq.c qp.c receive.c ring.c rxe.c send.c)
