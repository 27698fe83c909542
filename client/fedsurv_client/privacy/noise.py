"""The noise on all that a site releases of its patients' genes. docs/privacy.md explains its parts.

Noise is a keyed function, so the same release is always the same and costs nothing more. Its key holds the
question and the exact values themselves. Whatever changes them, a plan's key of a later release included,
therefore draws other noise.
"""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import ndtr

from fedsurv_client.compute.exact import (
    CoxScores,
    GeneSums,
    Gradients,
    HeldOutResults,
    MeanRanks,
    ZScores,
    to_four_bits,
)
from fedsurv_client.compute.levels import Levels
from fedsurv_client.privacy.accounts import Accounts, Roll
from fedsurv_client.privacy.exposure import BLUR, Cover
from fedsurv_client.privacy.keyed_normals import KeyedNormals
from fedsurv_common.arrays import Floats

# The least fresh noise, in multiples of the largest patient's part. It hides what the linear model omits.
_ON_GRADIENTS = 4.0
_ON_GRADIENTS_OF_FOLDS = 8.0  # Cross-validation asks for far more gradients, and needs less precision.
_ON_Z_SCORES = 1.0
# Times √genes. Votes end up in the signature, and this keeps even the means behind them from showing who took
# part: a member stands out by a third of a standard deviation at most.
_ON_LEVELS = 3.0
# Times the patients, which makes half a standard deviation between them. The size of many gradients shows the
# mean ranks that scale them, so these are protected as if they were sent.
_ON_MEAN_RANKS = 0.5
_SHARE_OF_ROOM = 1 / 3  # One release leaves the rest of an approval's allowance to those after it.
_LEAST_ROOM = 1e-12
_JITTER = 0.3
_GAP_SOURCES = 128


@dataclass(frozen=True)
class NoiseSettings:
    level: float  # The policy's or the plan's `gradient_noise`. It is above zero.
    limit: float  # The largest exposure that a patient may ever have.
    study: str
    cohort: str
    events: int  # As released.


@dataclass(frozen=True)
class _RowNoise:
    values: Floats  # For each gene, in units of its standard deviation.
    variance: float
    stated_variance: float  # All that the coordinator is told of its size.


@dataclass(frozen=True)
class GeneNoise:
    """The mechanism for one cohort in one run."""

    accounts: Accounts
    roll: Roll
    normals: KeyedNormals
    names: np.ndarray
    settings: NoiseSettings

    def release(self, sums: GeneSums) -> Floats:
        """The cohort's term of the sum. Each row that is new is charged to the accounts."""
        if isinstance(sums, CoxScores):
            # A gene's own information is a sum of squares over the patients, which no noise here covers.
            sums = replace(sums, information=np.full(len(sums.genes), float(self.settings.events)))
        names = self.names[sums.genes]
        part = float(np.abs(sums.baseline).max())
        # Rounded first, so that the order of the patients changes no digit and draws no other noise.
        rounded = sums.values.astype(np.float32)
        keys = [self._key(sums, row, names, values) for row, values in enumerate(rounded)]
        covers = [self._cover(key, sums, row) for row, key in enumerate(keys)]
        if isinstance(sums, ZScores) and not covers[0].variance and not self.roll.gap:
            return sums.exact_sum()

        values = rounded.astype(float)
        variances = np.empty((len(values), 2))  # Of the fresh and of the lasting noise, as they are stated.
        own_noise = self._patients_own_noise(covers, names)
        for row, (key, cover) in enumerate(zip(keys, covers, strict=True)):
            # Drawn anew for another size, as two sizes of the same noise would cancel each other.
            fresh = np.sqrt(cover.variance) * self.normals.draw(key + repr(cover.variance).encode(), names)
            lasting = self._lasting(sums, sums.parts[row], cover, own_noise[row], names, part)
            # A gene that hardly varies gets a typical gene's fresh noise, lest one odd value show in it.
            # Lasting noise must keep to the gene's own scale, or two kinds of release could cancel it.
            values[row] += fresh * sums.least_spread + lasting.values * sums.spread
            variances[row] = to_four_bits(np.array([cover.variance, lasting.stated_variance]))
            if not isinstance(sums, Gradients | MeanRanks):
                # Under the null, a z-score then has exactly the variance that the coordinator expects.
                values[row] *= np.sqrt((1 + variances[row].sum()) / (1 + cover.variance + lasting.variance))
        return sums.as_sum(values, variances)

    def release_results(self, question: bytes, results: HeldOutResults) -> Floats:
        """Held-out losses and c-indices, each blurred by several times a patient's influence on it."""
        noisy = []
        for fold in results.folds:
            rounded = fold.values.astype(np.float32)
            size = BLUR * self.settings.level
            key = b"results %r " % size + self.roll.records + question + rounded.tobytes()
            noise = size * fold.influence * self.normals.draw_many(key, rounded.shape)
            noisy.append(replace(fold, values=rounded + noise))
        return replace(results, folds=tuple(noisy)).exact_sum()

    def _key(self, sums: GeneSums, row: int, names: np.ndarray, values: Floats) -> bytes:
        key = hashlib.sha256(f"{type(sums).__name__} {self._least_noise(sums, row)!r} ".encode())
        asked = sums.asked[row]
        for part in (self.roll.records, self.roll.gap, names.tobytes(), asked.tobytes(), values.tobytes()):
            key.update(hashlib.sha256(part).digest())
        return key.digest()

    def _least_noise(self, sums: GeneSums, row: int) -> float:
        if isinstance(sums, Levels):
            return _ON_LEVELS * float(np.sqrt(len(sums.genes)))
        if isinstance(sums, MeanRanks):
            return _ON_MEAN_RANKS * len(sums.baseline)
        if isinstance(sums, Gradients):
            return self.settings.level * (_ON_GRADIENTS_OF_FOLDS if sums.folds[row] else _ON_GRADIENTS)
        return _ON_Z_SCORES

    def _cover(self, key: bytes, sums: GeneSums, row: int) -> Cover:
        accounts = self.accounts
        settings = self.settings
        if (earlier := accounts.cover_of(key)) is not None:
            return earlier
        room = accounts.room(settings.study, settings.cohort, self.roll, settings.limit)
        parts = np.zeros(len(room))
        parts[self.roll.patients] = sums.parts[row]
        is_first_screen = isinstance(sums, ZScores) and accounts.is_untouched(self.roll.patients)
        if is_first_screen and (accounts.exposure.gains(parts, 0) <= room).all():
            cover = Cover(0.0, np.zeros(len(parts)))
        else:
            part = np.abs(sums.baseline).max()
            # Under Cox's loss a patient's part has no bound, so the noise grows with it, in coarse steps.
            part *= 2.0 ** np.round(np.log2(max(np.abs(parts).max() / part, 1)))
            share = np.maximum(_SHARE_OF_ROOM * room, _LEAST_ROOM)
            cover = accounts.exposure.least_cover(
                parts, share, float(self._least_noise(sums, row) * part) ** 2
            )
        accounts.charge(key, parts, cover)
        return cover

    def _patients_own_noise(self, covers: Sequence[Cover], names: np.ndarray) -> Floats:
        noise = np.zeros((len(covers), len(names)))
        for patient in sorted({int(p) for cover in covers for p in np.flatnonzero(cover.blurred)}):
            own = BLUR * self.normals.draw(b"patient " + self.accounts.key_of(patient), names)
            noise += np.outer([cover.blurred[patient] for cover in covers], own)
        return noise

    def _lasting(
        self, sums: GeneSums, parts: Floats, cover: Cover, own: Floats, names: np.ndarray, part: float
    ) -> _RowNoise:
        """The patients' own noise, and that for changes which the accounts must not or cannot size."""
        one_patient = (BLUR * part) ** 2
        values = own
        variance = cover.lasting_variance
        stated = variance
        if self.roll.has_changed and cover.variance:
            # Noise of just the size that a changed patient needs would show how early or late her event is.
            stated = max(variance, one_patient)
            purpose = b"change " + self.roll.records
            padding = stated * self._jitter(purpose) - variance
            values = values + np.sqrt(padding) * self.normals.draw(purpose, names)
            variance += padding
        if self.roll.gap:
            # An earlier, exact screen may have differed from this cohort by a patient whom nobody knows.
            # This noise is linear in the parts. However the coordinator combines releases to match that
            # screen, under whatever endpoint or strata, the same noise comes with them.
            amounts = parts @ self._gap_signs * BLUR * part / np.linalg.norm(sums.baseline @ self._gap_signs)
            jitter = self._jitter(self._gap)
            values = values + np.sqrt(jitter) * amounts @ self._gap_normals[:, sums.genes]
            variance += jitter * float(amounts @ amounts)
            stated += float(amounts @ amounts)
        return _RowNoise(values, variance, one_patient * np.round(2 * stated / one_patient) / 2)

    @property
    def _gap(self) -> bytes:
        """Each cohort has its own noise, or an unchanged one would show it, and it could be subtracted."""
        return b"gap " + self.roll.gap + self.roll.origin

    @cached_property
    def _gap_signs(self) -> Floats:
        """Patients × sources, from each patient's key. A few sources stand in for one for every patient."""
        keys = b"".join(self.accounts.key_of(patient)[: _GAP_SOURCES // 8] for patient in self.roll.patients)
        bits = np.unpackbits(np.frombuffer(keys, dtype=np.uint8)).reshape(-1, _GAP_SOURCES)
        return np.asarray(2.0 * bits - 1)

    @cached_property
    def _gap_normals(self) -> Floats:
        return np.array(
            [self.normals.draw(self._gap + b"%d" % each, self.names) for each in range(_GAP_SOURCES)]
        )

    def _jitter(self, purpose: bytes) -> float:
        """A secret factor, so that the size of the difference between two releases tells nothing either."""
        return 1 + _JITTER * float(ndtr(self.normals.draw_many(b"jitter " + purpose, (1,))[0]))
