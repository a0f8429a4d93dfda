/* SPDX-License-Identifier: BSD-2-Clause */
/* The parts of the workload that test_comparison.py runs. */
#ifndef TESTS_MLX5_WORKLOAD_H
#define TESTS_MLX5_WORKLOAD_H

#include "pair.h"

/* Makes devices that are opened later claim TSO and checksums, and want headers inline. */
void claim_offloads(void);
void run_raw_packets(struct ibv_pd *pd);
void run_firmware_features(void);
void run_key_configuration(void);
void run_tag_matching(void);
void run_traffic(struct ibv_pd *pd);
void add_flow(struct ibv_qp *qp);
void run_receive_scaling(struct ibv_pd *pd);
void run_steering(struct ibv_pd *pd);

#endif
