/* SPDX-License-Identifier: BSD-2-Clause */
/* Raw packet QPs that send and take frames. */
#ifndef TESTS_SUPPORT_FRAMES_H
#define TESTS_SUPPORT_FRAMES_H

#include "frame_bytes.h"
#include "traffic.h"

/* Writes it to the endpoint's last FRAME_MAX bytes, sends it and awaits the completion. */
uint32_t frame_send(struct endpoint *endpoint, const struct frame *frame, unsigned int send_flags);

/* A rule that gives the QP one station's frames, with a flow tag unless that is 0. */
struct ibv_flow *flow_to_station(struct ibv_qp *qp, uint8_t station, uint32_t tag);

#endif
