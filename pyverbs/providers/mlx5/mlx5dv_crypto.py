# SPDX-License-Identifier: BSD-2-Clause
"""Logins and keys for AES-XTS."""

import os
from typing import Any, Callable, Iterator

from pyverbs import _c as c
from pyverbs.base import Attributes, Member, Resource, expect
from pyverbs.device import Context
from pyverbs.pd import PD
from pyverbs.providers.mlx5 import mlx5_enums as dve
from pyverbs.pyverbs_error import PyverbsUserError


def _octets(struct: type[c.Struct], name: str, shown: Callable[[bytes], object] = bytes) -> Any:
    """An array of char that is no text. It reads as shown() of its bytes, up to a zero."""
    member = vars(struct)[name]
    return property(lambda instance: shown(os.fsencode(member.__get__(instance))), member.__set__)


class _Secret(Attributes):
    """Keeps keys out of logs and tracebacks."""

    def _properties(self) -> Iterator[tuple[str, object]]:
        return (entry for entry in super()._properties() if entry[0] not in ("credential", "key"))


class Mlx5CryptoLoginAttr(c.mlx5dv_crypto_login_attr, _Secret):
    """The credential for Mlx5Context.crypto_login(), wrapped by the key import_kek_id."""

    credential = _octets(c.mlx5dv_crypto_login_attr, "credential")

    def __init__(self, credential: bytes, credential_id: int = 0, import_kek_id: int = 0) -> None:
        self._set(credential=credential, credential_id=credential_id, import_kek_id=import_kek_id)


class Mlx5CryptoExtLoginAttr(c.mlx5dv_crypto_login_attr_ex, _Secret):
    """The credential for an Mlx5CryptoLogin."""

    credential = Member[bytes]("_credential", writable=False)

    def __init__(self, credential: bytes, credential_len: int, credential_id: int = 0,
                 import_kek_id: int = 0) -> None:
        self._set(_credential=bytes(memoryview(credential)), credential_len=credential_len,
                  credential_id=credential_id, import_kek_id=import_kek_id)


class Mlx5CryptoLogin(Resource[c.mlx5dv_crypto_login_obj]):
    """A session in which wrapped keys can be made."""

    def __init__(self, context: Context, crypto_attr: Mlx5CryptoExtLoginAttr) -> None:
        attr = expect(crypto_attr, Mlx5CryptoExtLoginAttr, "crypto_attr")
        if attr.credential_len > len(attr._credential or b""):
            raise PyverbsUserError(f"credential_len is {attr.credential_len}; that is too long")
        self._open(c.mlx5dv_crypto_login_create(context, attr), c.mlx5dv_crypto_login_destroy,
                   context)

    def query(self) -> int:
        """One of the MLX5DV_CRYPTO_LOGIN_STATE_ values."""
        attr = c.mlx5dv_crypto_login_query_attr()
        c.mlx5dv_crypto_login_query(self, attr)
        return attr.state


class Mlx5DEKInitAttr(c.mlx5dv_dek_init_attr, _Secret):
    """A data encryption key's bytes and purpose."""

    key = _octets(c.mlx5dv_dek_init_attr, "key", bytes.hex)

    def __init__(self, pd: PD, key_size: int, has_keytag: bool = False,
                 key_purpose: int = dve.MLX5DV_CRYPTO_KEY_PURPOSE_AES_XTS, opaque: bytes = b"",
                 key: bytes = b"", comp_mask: int = 0,
                 crypto_login: Mlx5CryptoLogin | None = None) -> None:
        self._set(_pd=pd, key_size=key_size, has_keytag=bool(has_keytag), key_purpose=key_purpose,
                  opaque=opaque, key=key, comp_mask=comp_mask, _crypto_login=crypto_login)


class Mlx5DEKAttr(c.mlx5dv_dek_attr, Attributes):
    """A key's state."""

    opaque = _octets(c.mlx5dv_dek_attr, "opaque")


class Mlx5DEK(Resource[c.mlx5dv_dek]):
    """A data encryption key in the adapter."""

    def __init__(self, ctx: Context, dek_init_attr: Mlx5DEKInitAttr) -> None:
        self._open(c.mlx5dv_dek_create(ctx, dek_init_attr), c.mlx5dv_dek_destroy, ctx,
                   dek_init_attr._pd)

    def query(self) -> Mlx5DEKAttr:
        attr = Mlx5DEKAttr()
        c.mlx5dv_dek_query(self, attr)
        return attr


class Mlx5CryptoAttr(c.mlx5dv_crypto_attr, Attributes):
    """How a key encrypts, for Mlx5QP.wr_set_mkey_crypto()."""

    initial_tweak = _octets(c.mlx5dv_crypto_attr, "initial_tweak", bytes.hex)
    keytag = _octets(c.mlx5dv_crypto_attr, "keytag", bytes.hex)

    def __init__(self, crypto_standard: int = dve.MLX5DV_CRYPTO_STANDARD_AES_XTS,
                 encrypt_on_tx: bool = False, signature_crypto_order: int = 0,
                 data_unit_size: int = dve.MLX5DV_BLOCK_SIZE_512, initial_tweak: bytes = b"",
                 dek: Mlx5DEK | None = None, keytag: bytes = b"", comp_mask: int = 0) -> None:
        self._set(crypto_standard=crypto_standard, encrypt_on_tx=bool(encrypt_on_tx),
                  signature_crypto_order=signature_crypto_order, data_unit_size=data_unit_size,
                  initial_tweak=initial_tweak, _dek=dek, keytag=keytag, comp_mask=comp_mask)
