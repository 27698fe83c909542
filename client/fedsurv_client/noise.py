"""A site's noise on gradients and losses. docs/privacy.md explains the three parts and their sizes.

All of it is a function of a site secret, the cohort's ranked data and the gene. Asking again, in this
study or another, gives the same noise, so it cannot be averaged away.
"""

import hashlib
from collections.abc import Mapping, Sequence

import numpy as np
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from scipy.special import ndtri

from fedsurv_common.arrays import Floats
from fedsurv_common.identity import derive_key
from fedsurv_common.wire.codec import Models

# In sampling errors: standard deviations of the cohort's own gradient, had it drawn other patients.
_FIXED = 0.3  # The same for every weight vector, so that averaging over near ones leaves it whole.
_COVER = 1.25  # The same for every gradient of one fold, so that the fold does not show whom it leaves out.
_FRESH = 0.15  # New for every weight vector, so that the changes between gradients show no patient.
_FRESH_IN_FOLDS = 0.5  # Cross-validation asks for far more gradients, and needs less precision.
_LEAST_EXPOSURE = 0.5


class Noise:
    def __init__(self, key: bytes, level: float, genes_per_patient: float, universe: Sequence[str]) -> None:
        """A patient stands out the more, the more genes a sum has for each patient in it."""
        exposure = max(genes_per_patient**0.5, _LEAST_EXPOSURE)
        self._level, self._fixed, self._cover = level, level * _FIXED, level * exposure * _COVER
        self._fresh = level * exposure * np.array([_FRESH, _FRESH_IN_FOLDS])
        # Two sizes of the same noise would cancel each other, so the size is part of the key.
        self._key = derive_key(key, f"noise of {level!r} {exposure!r}".encode())
        names = b"".join(hashlib.sha256(gene.encode()).digest()[:16] for gene in universe)
        self._genes = np.frombuffer(names, dtype="V16")

    def on_gradients(
        self, models: Models, left_out: Mapping[int, Sequence[str]], sampling_error: float, slopes: Floats
    ) -> tuple[Floats, Floats]:
        """Models × genes, per unit of a gene's spread; and models × 2, its fresh and its lasting variance.

        `left_out` names what each fold lacks, and `slopes` are the patients' parts in each gradient.
        """
        names, loss = self._genes[models.genes], models.loss
        fixed = self._fixed * self._normals(b"%d fixed" % loss, names)
        lasting = {}
        for fold, gaps in left_out.items():
            cover = sum(self._normals(f"{loss} cover {gap}".encode(), names) for gap in gaps)
            lasting[fold] = sampling_error * (fixed + self._cover * cover / max(len(gaps), 1) ** 0.5)
        in_fold = np.minimum(models.folds, 1)
        # Never less than any one patient's part, which for Cox's loss has no bound.
        sizes = np.maximum(
            self._fresh[in_fold] * sampling_error, self._level * np.abs(slopes).max(axis=1, initial=0)
        )
        noise = np.empty(models.weights.shape)
        for row, (fold, vector) in enumerate(zip(models.folds.tolist(), models.weights, strict=True)):
            fresh = self._normals(b"%d fresh %d " % (loss, fold > 0) + _identity(names, vector), names)
            noise[row] = lasting[fold] + sizes[row] * fresh
        return noise, np.column_stack(
            [sizes**2, sampling_error**2 * (self._fixed**2 + self._cover**2 * in_fold)]
        )

    def on_results(self, models: Models) -> Floats:
        """Models × 2, for the held-out loss and c-index, in units of one patient's influence."""
        names, two = self._genes[models.genes], np.frombuffer(bytes(range(32)), dtype="V16")
        purposes = (b"%d result " % models.loss + _identity(names, vector) for vector in models.weights)
        return self._level * np.array([self._normals(purpose, two) for purpose in purposes])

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
