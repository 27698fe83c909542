"""A site's noise on gradients and losses. docs/privacy.md explains the three parts and their sizes.

All of it is a function of a site secret, the cohort's ranked data and the gene. Asking again, in this
study or another, gives the same noise, so it cannot be averaged away.
"""

import hashlib
from collections.abc import Sequence

import numpy as np
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from scipy.special import ndtri

from fedsurv_common.arrays import Floats, Integers
from fedsurv_common.identity import derive_key

# In sampling errors: standard deviations of the cohort's own gradient, had it drawn other patients.
_FIXED = 1.0  # The same for every weight vector, so that averaging over near ones leaves it whole.
_COVER = 2.0  # The same for every sum that leaves out a given cohort or fold, which it hides.
_FRESH = 0.35  # New for every weight vector, so that the difference of two gradients shows no patient.


class Noise:
    def __init__(self, key: bytes, level: float, universe: Sequence[str]) -> None:
        # Two sizes of the same noise would cancel each other, so the level is part of the key.
        self._key, self._level = derive_key(key, f"noise level {level!r}".encode()), level
        names = b"".join(hashlib.sha256(gene.encode()).digest()[:16] for gene in universe)
        self._genes = np.frombuffer(names, dtype="V16")

    def lasting(self, loss: int, genes: Integers, left_out: Sequence[tuple[str, ...]]) -> Floats:
        """Models × genes, in sampling errors. `left_out` names what each model's sum lacks."""
        names = self._genes[genes]
        covers = {gap: self._normals(f"{loss} cover {gap}".encode(), names) for gap in set().union(*left_out)}
        fixed = _FIXED * self._normals(b"%d fixed" % loss, names)
        rows = {
            gaps: self._level * (fixed + _COVER * sum(covers[gap] for gap in gaps)) for gaps in set(left_out)
        }
        return np.reshape([rows[gaps] for gaps in left_out], (len(left_out), len(genes)))

    def fresh(self, loss: int, genes: Integers, weights: Floats) -> Floats:
        """Models × genes, of standard deviation 1."""
        names = self._genes[genes]
        rows = [self._normals(b"%d fresh " % loss + _identity(names, vector), names) for vector in weights]
        return np.reshape(rows, weights.shape)

    def fresh_size(self, sampling_error: float, largest_slopes: Floats) -> Floats:
        """Never less than any one patient's part in the gradient, which for Cox's loss has no bound."""
        return self._level * np.maximum(_FRESH * sampling_error, largest_slopes)

    def on_results(self, loss: int, genes: Integers, weights: Floats) -> Floats:
        """Models × 2, for the held-out loss and c-index, in units of one patient's influence."""
        names, two = self._genes[genes], np.frombuffer(bytes(range(32)), dtype="V16")
        rows = [self._normals(b"%d result " % loss + _identity(names, vector), two) for vector in weights]
        return self._level * np.array(rows)

    def _normals(self, purpose: bytes, names: np.ndarray) -> Floats:
        """One standard normal value per 16-byte name. AES on single blocks is a keyed random function."""
        key = hashlib.blake2b(purpose, key=self._key, digest_size=32).digest()
        blocks = Cipher(algorithms.AES(key), modes.ECB()).encryptor().update(names.tobytes())
        uniform = ((np.frombuffer(blocks, dtype="<u8")[::2] >> 12).astype(float) + 0.5) * 2.0**-52
        return np.asarray(ndtri(uniform))


def _identity(names: np.ndarray, vector: Floats) -> bytes:
    """The same for the same score, whichever genes of weight zero come with it."""
    used = np.flatnonzero(vector)
    return hashlib.sha256(names[used].tobytes() + vector[used].tobytes()).digest()
