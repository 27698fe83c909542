"""Masks that hide each cohort's part of a sum, and cancel in the whole.

Every two cohorts share a secret through X25519. One adds, and the other subtracts, an AES-CTR stream
keyed by that secret and the question. So a sum takes one round trip, and needs all of its members.
"""

import json
from collections.abc import Iterable, Mapping

import numpy as np
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey, X25519PublicKey
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

from fedsurv_common.identity import derive_key
from fedsurv_common.wire.codec import FixedPoint

_ZEROS = memoryview(bytes(1 << 18))  # A stretch of stream that stays in the processor's cache.


class Masks:
    def __init__(self, cohort: str, own_key: X25519PrivateKey, public_keys: Mapping[str, bytes]) -> None:
        """`public_keys` holds the key of each cohort's site."""
        self._cohort = cohort
        self._secrets = {
            peer: own_key.exchange(X25519PublicKey.from_public_bytes(key))
            for peer, key in public_keys.items()
            if peer != cohort
        }

    def apply(self, words: FixedPoint, members: Iterable[str], question: bytes) -> None:
        """Mask in place. `question` must differ whenever the value might, as a stream may cover only one."""
        stream = bytearray(len(_ZEROS) + 16)
        mask = np.frombuffer(stream, dtype="<u8", count=len(_ZEROS) // 8)
        for peer in set(members) - {self._cohort}:
            pair = json.dumps(sorted([self._cohort, peer])).encode()
            key = derive_key(self._secrets[peer], b"mask " + pair + question)
            cipher = Cipher(algorithms.AES(key), modes.CTR(bytes(16))).encryptor()
            combine = np.add if self._cohort < peer else np.subtract
            for start in range(0, len(words), len(mask)):
                part = words[start : start + len(mask)]
                cipher.update_into(_ZEROS[: part.nbytes], stream)
                combine(part, mask[: len(part)], out=part)
