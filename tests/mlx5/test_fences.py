# SPDX-License-Identifier: BSD-2-Clause
"""test_fences.py TARGET: the mlx5 provider's fences. See tests/support/fences.py."""
import re

import fences

# RECORD writes a doorbell record. COPY, through BlueFlame, and DOORBELL are alternatives.
SUBMIT = ["dma_wmb", "RECORD", "wmb", "COPY", "DOORBELL", "wmb"]


class Mlx5(fences.Fences):
    folder = "providers/mlx5"
    in_this_order = {
        ("send.c", "mlx5_post_send"): SUBMIT,
        ("builder.c", "wr_complete"): SUBMIT,
        ("receive.c", "mlx5_post_recv"): ["dma_wmb", "RECORD"],
        ("srq.c", "mlx5_post_srq_recv"): ["dma_wmb", "RECORD"],
        ("poll.c", "mlx5_cq_arm"): ["RECORD", "wmb", "DOORBELL", "wmb"],
        ("poll.c", "end_poll"): ["dma_rmb", "RECORD"],
    }
    # One fence follows the test of ownership, and one comes before the record.
    in_any_order = {("poll.c", "mlx5_cq_poll"): ["dma_rmb", "dma_rmb", "RECORD"]}
    flush = (("builder.c", "wr_complete"), "send.h",
             rf"(if \(is_alone.*?)({re.escape(fences.FLUSH)})")


if __name__ == "__main__":
    fences.main()
