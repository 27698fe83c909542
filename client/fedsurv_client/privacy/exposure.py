"""How far all of a site's releases together expose each patient, and the least noise for one more.

The model takes one gene's standardised values in the site's patients as independent normal variables x.
Each release shows uᵀx plus noise, where u holds the patients' parts. Someone who knows every u is left with
a covariance P of x, which each release shrinks as in a Kalman filter. Patient i's exposure is 1 − Pᵢᵢ, and
her profile can be read back at a correlation of at most its square root.

Each patient also has a lasting noise zᵢ of her own. The model gives away the blurred values xᵢ + BLUR × zᵢ
from the start. Any part of a release that carries this noise along is therefore free, however often it is
made, and noise can always keep a patient within her limit.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fedsurv_common.arrays import Floats

BLUR = 3.0
_UNKNOWN_AT_FIRST = BLUR**2 / (1 + BLUR**2)
EXPOSURE_AT_FIRST = 1 - _UNKNOWN_AT_FIRST

_VARIANCE_STEPS = 2.0 ** np.arange(8)  # Coarse, so that the choice among them tells next to nothing.
_MOST_SWEEPS = 60


@dataclass(frozen=True)
class Cover:
    """The noise on one release."""

    variance: float  # Of noise that is drawn for this release alone.
    blurred: Floats  # For each patient, how much of her part carries her lasting noise.

    @property
    def lasting_variance(self) -> float:
        return BLUR**2 * float(self.blurred @ self.blurred)

    @property
    def total_variance(self) -> float:
        return self.variance + self.lasting_variance


class Exposure:
    """P = a multiple of the identity − FᵀF, so that a large cohort costs only a row of F for each release."""

    def __init__(self, factor: Floats, written_off: Floats | None = None) -> None:
        """`written_off` is added to each exposure, for lost releases. The last is for later patients."""
        self.factor = factor
        self.written_off = np.zeros(1) if written_off is None else written_off
        patients = factor.shape[1]
        lost = np.pad(self.written_off, (0, patients), mode="edge")[:patients]
        self.of_patients: Floats = EXPOSURE_AT_FIRST + lost + np.einsum("rp,rp->p", factor, factor)

    @property
    def largest(self) -> float:
        return float(self.of_patients.max(initial=EXPOSURE_AT_FIRST + self.written_off[-1]))

    def raised_to(self, least: float) -> "Exposure":
        """With every patient, and every later one, at least this exposed."""
        recorded = Exposure(self.factor).of_patients
        return Exposure(self.factor, max(least, self.largest) - np.append(recorded, EXPOSURE_AT_FIRST))

    def with_patients(self, count: int) -> "Exposure":
        """With new patients at the end, of whom nothing was released."""
        return Exposure(np.pad(self.factor, ((0, 0), (0, count - self.factor.shape[1]))), self.written_off)

    def gains(self, parts: Floats, variance: float) -> Floats:
        """By how much a release of these parts, with fresh noise of this variance, raises each exposure."""
        return self._factor_row(parts, variance) ** 2

    def record(self, parts: Floats, cover: Cover) -> None:
        row = self._factor_row(parts - cover.blurred, cover.variance)
        self.factor = np.vstack([self.factor, row])
        self.of_patients = self.of_patients + row**2
        if not cover.variance:
            vars(self).pop("_known_exactly", None)

    def least_cover(self, parts: Floats, room: Floats, least_variance: float) -> Cover:
        """Noise under which no patient's exposure rises by more than her `room`.

        Fresh noise is the cheaper for what is new about many patients at once. Lasting noise is the cheaper
        for the few who stand out, as one does who has left the cohort since the last study.
        """
        covariances = self._covariances(parts)
        variances = least_variance * _VARIANCE_STEPS
        stand_out = covariances**2 > room * (parts @ covariances + variances[:, None])
        total_noise = variances + stand_out @ (BLUR * covariances / _UNKNOWN_AT_FIRST) ** 2
        variance = float(variances[np.argmin(total_noise)])

        # Each sweep moves what the release would tell of those who stand out into their lasting noise.
        blurred = np.zeros(len(parts))
        is_blurred = np.zeros(len(parts), dtype=bool)
        for _ in range(_MOST_SWEEPS):
            over = covariances**2 > room * ((parts - blurred) @ covariances + variance)
            if not over.any():
                return Cover(variance, blurred)
            is_blurred |= over
            blurred[is_blurred] += covariances[is_blurred] / _UNKNOWN_AT_FIRST
            covariances = self._covariances(parts - blurred)

        # With next to no room, either more fresh noise does the rest, or all that is not known is blurred.
        needed = float(np.max(covariances**2 / room) - (parts - blurred) @ covariances)
        more_noise = Cover(variance * 2.0 ** np.ceil(np.log2(max(needed / variance, 1))), blurred)
        all_blurred = Cover(least_variance, parts - (self._known_exactly @ parts) @ self._known_exactly)
        return min(more_noise, all_blurred, key=lambda cover: cover.total_variance)

    def compressed(self) -> "Exposure":
        """The same P, from no more rows than there are patients."""
        return Exposure(np.asarray(np.linalg.qr(self.factor, mode="r")), self.written_off)

    @cached_property
    def _known_exactly(self) -> Floats:
        """Orthonormal rows that span the releases without noise. To make those again tells nothing."""
        _, sizes, directions = np.linalg.svd(self.factor, full_matrices=False)
        return np.asarray(directions[sizes**2 > _UNKNOWN_AT_FIRST * (1 - 1e-12)])

    def _covariances(self, parts: Floats) -> Floats:
        """P u: of each patient's value with the release, given all earlier ones."""
        return np.asarray(_UNKNOWN_AT_FIRST * parts - (self.factor @ parts) @ self.factor)

    def _factor_row(self, parts: Floats, variance: float) -> Floats:
        covariances = self._covariances(parts)
        return np.asarray(covariances / np.sqrt(max(float(parts @ covariances), 0) + variance))
