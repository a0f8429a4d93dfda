# SPDX-License-Identifier: BSD-2-Clause
"""One process makes a flow counter and a UMEM on mlx5_0. Another imports both, and uses them."""
import struct
import subprocess
import sys

from pyverbs.device import Context
from pyverbs.providers.mlx5.mlx5_enums import MLX5DV_CONTEXT_FLAGS_DEVX
from pyverbs.providers.mlx5.mlx5dv import Mlx5Context, Mlx5DevxObj, Mlx5DVContextAttr, Mlx5UMEM

ALLOC_FLOW_COUNTER, QUERY_FLOW_COUNTER = 0x939, 0x93b


def owner() -> None:
    with Mlx5Context(Mlx5DVContextAttr(MLX5DV_CONTEXT_FLAGS_DEVX), "mlx5_0") as context:
        umem = Mlx5UMEM(context, 4096)
        counter = Mlx5DevxObj(context, struct.pack(">H14x", ALLOC_FLOW_COUNTER), 16)
        number, = struct.unpack(">8xI4x", counter.out_view or b"")
        handover = [str(context.cmd_fd), umem.export().hex(), counter.export().hex(), str(number)]
        subprocess.run([sys.executable, __file__, *handover], pass_fds=[context.cmd_fd], check=True)
    # Closing the context destroyed both.


def importer(cmd_fd: str, umem_blob: str, counter_blob: str, number: str) -> None:
    with Context(cmd_fd=int(cmd_fd)) as context:
        umem = Mlx5UMEM.import_umem(context, bytes.fromhex(umem_blob))
        counter = Mlx5DevxObj.import_obj(context, bytes.fromhex(counter_blob))
        answer = counter.query(struct.pack(">H26xI", QUERY_FLOW_COUNTER, int(number)), 32)
        packets, = struct.unpack(">16xQ8x", answer)
        print(f"the importer can build on UMEM {umem.umem_id:#x}")
        print(f"the owner's counter has seen {packets} packets")
    # Closing this context only unimported them.


if len(sys.argv) > 1:
    importer(*sys.argv[1:])
else:
    owner()
