"""Random numbers that a site can draw again, and that nobody without its secret can."""

import hashlib
from collections.abc import Sequence

import numpy as np
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

from fedsurv_common.arrays import Floats


class KeyedNormals:
    """Standard normal values, one for each name. AES on single blocks is a keyed random function."""

    def __init__(self, secret: bytes) -> None:
        self._secret = secret

    def draw(self, purpose: bytes, names: np.ndarray) -> Floats:
        from scipy.special import ndtri  # Commands that only read the accounts must not wait for SciPy.

        key = hashlib.blake2b(purpose, key=self._secret, digest_size=32).digest()
        blocks = Cipher(algorithms.AES(key), modes.ECB()).encryptor().update(names.tobytes())
        uniform = ((np.frombuffer(blocks, dtype="<u8")[::2] >> 12).astype(float) + 0.5) * 2.0**-52
        return np.asarray(ndtri(uniform))

    def draw_many(self, purpose: bytes, shape: tuple[int, ...]) -> Floats:
        return self.draw(purpose, np.arange(2 * np.prod(shape), dtype="<u8")).reshape(shape)


def as_blocks(names: Sequence[str]) -> np.ndarray:
    """For `KeyedNormals.draw`, so that a name's value is the same in whatever company it is drawn."""
    return np.frombuffer(b"".join(hashlib.sha256(name.encode()).digest()[:16] for name in names), "V16")
