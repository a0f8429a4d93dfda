# SPDX-License-Identifier: BSD-2-Clause
"""Indirect keys, and the block signatures that they check and make."""

from pyverbs import _c as c
from pyverbs.base import Attributes, Member, Resource, expect
from pyverbs.pd import PD
from pyverbs.providers.mlx5 import mlx5_enums as dve


class Mlx5MkeyConfAttr(c.mlx5dv_mkey_conf_attr, Attributes):
    """Options of Mlx5QP.wr_mkey_configure()."""

    def __init__(self, conf_flags: int = 0, comp_mask: int = 0) -> None:
        self._set(conf_flags=conf_flags, comp_mask=comp_mask)


class Mlx5MrInterleaved(c.mlx5dv_mr_interleaved, Attributes):
    """Each round of a layout takes bytes_count bytes from here, then skips bytes_skip."""

    def __init__(self, addr: int, bytes_count: int, bytes_skip: int, lkey: int) -> None:
        self._set(addr=addr, bytes_count=bytes_count, bytes_skip=bytes_skip, lkey=lkey)


class Mlx5SigCrc(c.mlx5dv_sig_crc, Attributes):
    """A CRC after each block."""

    def __init__(self, crc_type: int = dve.MLX5DV_SIG_CRC_TYPE_CRC32, seed: int = 0) -> None:
        self._set(type=crc_type, seed=seed)


class Mlx5SigT10Dif(c.mlx5dv_sig_t10dif, Attributes):
    """T10 protection information after each block."""

    def __init__(self, bg_type: int = dve.MLX5DV_SIG_T10DIF_CRC, bg: int = 0, app_tag: int = 0,
                 ref_tag: int = 0, flags: int = 0) -> None:
        self._set(bg_type=bg_type, bg=bg, app_tag=app_tag, ref_tag=ref_tag, flags=flags)


class Mlx5SigBlockDomain(c.mlx5dv_sig_block_domain, Attributes):
    """The signature in memory, or on the wire. sig_type chooses between dif and crc."""

    def __init__(self, sig_type: int = dve.MLX5DV_SIG_TYPE_T10DIF, dif: Mlx5SigT10Dif | None = None,
                 crc: Mlx5SigCrc | None = None, block_size: int = dve.MLX5DV_BLOCK_SIZE_512,
                 comp_mask: int = 0) -> None:
        self._set(sig_type=sig_type, block_size=block_size, comp_mask=comp_mask)
        if sig_type == dve.MLX5DV_SIG_TYPE_T10DIF:
            self._sig_dif = dif or Mlx5SigT10Dif()
        else:
            self._sig_crc = crc or Mlx5SigCrc()


class Mlx5SigBlockAttr(c.mlx5dv_sig_block_attr, Attributes):
    """The signatures on both sides of a key, and which of their bytes to check and to copy."""

    def __init__(self, mem: Mlx5SigBlockDomain | None = None,
                 wire: Mlx5SigBlockDomain | None = None, flags: int = 0, check_mask: int = 0,
                 copy_mask: int = 0, comp_mask: int = 0) -> None:
        self._set(_mem=mem, _wire=wire, flags=flags, check_mask=check_mask, copy_mask=copy_mask,
                  comp_mask=comp_mask)


class Mlx5SigErr(c.mlx5dv_sig_err, Attributes):
    """A signature that did not match."""

    def __init__(self, actual_value: int = 0, expected_value: int = 0, offset: int = 0) -> None:
        self._set(actual_value=actual_value, expected_value=expected_value, offset=offset)


class Mlx5MkeyErr(c.mlx5dv_mkey_err, Attributes):
    """The first fault since a key was last checked."""

    sig_err = Member[Mlx5SigErr]("err_sig", writable=False)

    def __init__(self, sig_err: Mlx5SigErr | None = None,
                 err_type: int = dve.MLX5DV_MKEY_NO_ERR) -> None:
        self._set(err_sig=sig_err or Mlx5SigErr(), err_type=err_type)


class Mlx5Mkey(Resource[c.mlx5dv_mkey]):
    """A key whose layout, of up to max_entries pieces, is set by work requests."""

    lkey = Member[int]("_c.lkey", writable=False)
    rkey = Member[int]("_c.rkey", writable=False)
    max_entries = Member[int]("_max_entries", writable=False)

    def __init__(self, pd: PD, create_flags: int, max_entries: int) -> None:
        attr = c.mlx5dv_mkey_init_attr()
        attr._pd = expect(pd, PD, "pd")
        attr.create_flags, attr.max_entries = create_flags, max_entries
        self._open(c.mlx5dv_create_mkey(attr), c.mlx5dv_destroy_mkey, pd)
        self._max_entries = attr.max_entries

    def mkey_check(self) -> Mlx5MkeyErr:
        error = Mlx5MkeyErr()
        c.mlx5dv_mkey_check(self, error)
        return error
