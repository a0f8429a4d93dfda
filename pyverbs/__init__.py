# SPDX-License-Identifier: BSD-2-Clause
"""RDMA from Python, with the interface of rdma-core's pyverbs. Start at pyverbs.device.Context."""
