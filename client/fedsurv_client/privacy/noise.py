"""A site's noise on gradients and losses. docs/privacy.md explains its parts and their sizes.

All of it is a function of a site secret, the cohort's ranked data and the gene. Asking for the same
gradient again gives the same noise, so it cannot be averaged away.
"""

import hashlib
import math
from collections.abc import Mapping, Sequence

import numpy as np
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from scipy.special import ndtri

from fedsurv_common.arrays import Floats
from fedsurv_common.identity import derive_key
from fedsurv_common.study import Study
from fedsurv_common.wire.codec import Models

# In sampling errors: standard deviations of the cohort's own gradient, had it drawn other patients.
_FIXED = 0.2  # The same for every weight vector, so that averaging over near ones leaves it whole.
# These three are multiplied by the exposure.
_COVER = 1.25  # The same for every gradient of one fold, so that the fold does not show whom it leaves out.
_FRESH = 0.15  # New for every weight vector, so that the changes between gradients show no patient.
_FRESH_IN_FOLDS = 0.5  # Cross-validation asks for far more gradients, and needs less precision.

_LEAST_EXPOSURE = 0.5
_USUAL_GENES = 1000  # The least that noise is sized for, when the screen decides how many there are.


class Noise:
    def __init__(
        self, key: bytes, level: float, study: Study, patients: int, universe: Sequence[str]
    ) -> None:
        # Two sizes of the same noise would cancel each other, so every size is part of its noise's key.
        self._key, self._level = derive_key(key, f"noise of {level!r}".encode()), level
        genes = study.plan.genes
        self._planned = (
            genes if isinstance(genes, int) else min(study.plan.short_list or _USUAL_GENES, _USUAL_GENES)
        )
        self._patients = patients * max(len(study.training), 1)  # In a sum, were all cohorts like this one.
        names = b"".join(hashlib.sha256(gene.encode()).digest()[:16] for gene in universe)
        self._genes = np.frombuffer(names, dtype="V16")

    def on_gradients(
        self, models: Models, left_out: Mapping[int, Sequence[str]], sampling_error: float, slopes: Floats
    ) -> tuple[Floats, Floats]:
        """Models × genes, per unit of a gene's spread; and models × 2, its fresh and its lasting variance.

        `left_out` names what each fold lacks, and `slopes` are the patients' parts in each gradient.
        """
        names, exposure = self._genes[models.genes], self._exposure(len(models.genes))
        unit, label = self._level * sampling_error, f"{models.loss} {exposure!r}"
        fixed = _FIXED * self._normals(b"%d fixed" % models.loss, names)
        lasting = {}
        for fold, gaps in left_out.items():
            cover = sum(self._normals(f"{label} cover {gap}".encode(), names) for gap in gaps)
            lasting[fold] = unit * (fixed + exposure * _COVER * cover / max(len(gaps), 1) ** 0.5)
        in_fold = models.folds > 0
        sizes = unit * exposure * np.where(in_fold, _FRESH_IN_FOLDS, _FRESH)
        # Never less than any one patient's part, which for Cox's loss has no bound.
        sizes = np.maximum(sizes, self._level * np.abs(slopes).max(axis=1, initial=0))
        noise = np.empty(models.weights.shape)
        for row, (fold, vector) in enumerate(zip(models.folds.tolist(), models.weights, strict=True)):
            fresh = self._normals(f"{label} fresh {fold > 0} ".encode() + _identity(names, vector), names)
            noise[row] = lasting[fold] + sizes[row] * fresh
        return noise, np.column_stack([sizes**2, unit**2 * (_FIXED**2 + (exposure * _COVER) ** 2 * in_fold)])

    def on_results(self, models: Models, held_out: Sequence[str]) -> Floats:
        """Models × 2, for the loss and the c-index on `held_out`, in units of one patient's influence."""
        names, two = self._genes[models.genes], np.frombuffer(bytes(range(32)), dtype="V16")
        label = f"{models.loss} result {held_out} ".encode()
        return self._level * np.array(
            [self._normals(label + _identity(names, w), two) for w in models.weights]
        )

    def _exposure(self, genes: int) -> float:
        """A patient stands out the more, the more genes a sum has for each patient in it.

        It rises in steps, so that models of about the same size share their noise.
        """
        usual = min(self._planned, len(self._genes))
        counted = usual * 2 ** max(round(math.log2(genes / usual)), 0)
        return max(math.sqrt(counted / self._patients), _LEAST_EXPOSURE)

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
