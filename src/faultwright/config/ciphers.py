"""Encryption with keys from the settings: of secrets in the database, and of payloads in Temporal."""

import hashlib
import os
from collections.abc import Sequence

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from faultwright.errors import FaultwrightError

_ID, _NONCE = 4, 12


class Cipher:
    """AES-256-GCM. The first key encrypts and any key decrypts, so that keys can be rotated."""

    def __init__(self, setting: str, keys: Sequence[str]) -> None:
        self._setting = setting
        derived = [hashlib.sha256(f"{setting}:{key}".encode()).digest() for key in keys]
        self._keys = {hashlib.sha256(key).digest()[:_ID]: AESGCM(key) for key in derived}

    @property
    def key_ids(self) -> list[str]:
        return [key_id.hex() for key_id in self._keys]

    def seal(self, data: bytes) -> bytes:
        key_id, key = next(iter(self._keys.items()))
        nonce = os.urandom(_NONCE)
        return key_id + nonce + key.encrypt(nonce, data, None)

    def open(self, sealed: bytes) -> bytes:
        try:
            return self._keys[sealed[:_ID]].decrypt(sealed[_ID : _ID + _NONCE], sealed[_ID + _NONCE :], None)
        except (KeyError, InvalidTag):
            raise FaultwrightError(f"{self._setting} lacks the key that this was encrypted with") from None
