"""Rank agreement that only a site can measure.

Gene rankings from resampled or permuted data, and rankings of patients, give the patients away.
So they stay there, and only a coarse curve leaves.
"""

from dataclasses import dataclass
from math import ceil

import numpy as np

from fedsurv_common.agreement.curves import curve, curves
from fedsurv_common.agreement.lists import Measure, RankedLists, count_entered, entry_depths
from fedsurv_common.arrays import Flags, Floats, Integers
from fedsurv_common.statistics.concordance import permutation_z
from fedsurv_common.statistics.outcomes import Outcomes

_RESAMPLES = 20
_VALUES_PER_RESAMPLE = 3_000_000
_FEWEST_GENES = 200
_SHALLOWEST_DEPTH = 10
_MOST_PERMUTED_PATIENTS = 300
_PATIENT_STEPS = 10


@dataclass(frozen=True)
class Curve:
    """Rank agreement at a few depths. Empty if there was too little to compare.

    A value is the curve divided by the length of the lists, to two decimals: 0 for identical
    lists, and about 0.29 for unrelated ones.
    """

    depths: tuple[int, ...] = ()
    values: tuple[float, ...] = ()


def gene_stability(ranks: Integers, measured: Flags, outcomes: Outcomes, seed: int) -> Curve:
    """Agreement between the cohort's gene rankings in bootstrap samples, both ends pooled.

    `ranks` is genes × patients, and `measured` marks the genes that the cohort has.
    `seed` must be the site's secret, and the same each time for the same data, or repeated
    requests would average the resampling away. A large cohort ranks a random subset of its genes,
    which estimates the same curve from a greater depth on.
    """
    rng = np.random.default_rng(seed)
    present = np.flatnonzero(measured)
    size = min(len(present), max(_VALUES_PER_RESAMPLE // len(outcomes), _FEWEST_GENES))
    genes_per_rank = len(present) / max(size, 1)
    depths = _round_numbers(_SHALLOWEST_DEPTH * genes_per_rank, len(present) / 2)
    if not len(depths):
        return Curve()

    values = ranks[np.sort(rng.choice(present, size, replace=False))]
    resamples = rng.integers(len(outcomes), size=(_RESAMPLES, len(outcomes)))
    z = np.array([permutation_z(values.take(drawn, axis=1), outcomes.of(drawn)) for drawn in resamples])
    places = RankedLists.from_scores(np.nan_to_num(z), int(rng.integers(2**63))).ranks
    ends = curves(np.array([places, size - 1 - places]), Measure())
    pooled = np.sqrt(np.mean(ends**2, axis=0))
    return _coarse(depths, pooled[np.rint(depths / genes_per_rank).astype(int) - 1] / size)


def model_agreement(scores: Floats, smallest_count: int, seed: int) -> Curve:
    """Agreement between models (models × patients) on who is at the highest risk.

    From one point to the next, the depth grows by at least `smallest_count` patients, and the set
    of patients averaged over grows by as many or not at all. The last depth is the whole cohort.
    Models that lack a score for someone, or give everyone the same, are left out.
    """
    patients = scores.shape[1]
    usable = scores[np.isfinite(scores).all(axis=1) & (scores != scores[:, :1]).any(axis=1)]
    if len(usable) < 2 or patients < smallest_count:
        return Curve()
    lists = RankedLists.from_scores(usable - np.median(usable, axis=1, keepdims=True), seed)
    entered = count_entered(entry_depths(lists, Measure()), patients)

    step = max(smallest_count, ceil(patients / _PATIENT_STEPS))
    depths = []
    covered = 0
    for depth in range(step, patients - smallest_count + 1, step):
        count = entered[depth - 1]
        if not any(0 < group < smallest_count for group in (count - covered, patients - count)):
            depths.append(depth)
            covered = count
    released = np.array([*depths, patients])
    return _coarse(released, curve(lists, Measure())[released - 1] / patients)


def permuted_z(
    ranks: Integers, measured: Flags, outcomes: Outcomes, permutations: int = 39, seed: int = 0
) -> Floats:
    """Permutations × genes: z-scores with the outcomes shuffled within strata. For local cohorts only.

    Give each cohort a seed of its own. What these add to random lists is the correlation between
    genes, which a few hundred patients show, so a larger cohort uses a sample.
    """
    rng = np.random.default_rng(seed)
    strata = np.zeros(len(outcomes), dtype=int) if outcomes.strata is None else outcomes.strata
    patients = _sample_with_events(outcomes, rng)
    patients = patients[np.argsort(strata[patients], kind="stable")]
    values = ranks.take(patients, axis=1)
    sample = outcomes.of(patients)
    shuffles = np.argsort(strata[patients] + rng.random((permutations, len(patients))), axis=1)
    z = np.empty((permutations, len(values)), dtype=np.float32)
    for row, shuffle in zip(z, shuffles, strict=True):
        row[:] = permutation_z(values, sample.of(shuffle))
    z[:, ~measured] = np.nan
    return z


def _sample_with_events(outcomes: Outcomes, rng: np.random.Generator) -> Integers:
    """Half events where there are enough, so that a rare outcome still leaves pairs to compare."""
    patients = rng.permutation(len(outcomes))
    events = patients[outcomes.event[patients]][: _MOST_PERMUTED_PATIENTS // 2]
    return np.concatenate([events, patients[~np.isin(patients, events)]])[:_MOST_PERMUTED_PATIENTS]


def _round_numbers(lowest: float, highest: float) -> Integers:
    numbers = np.outer(10 ** np.arange(7), [1, 2, 5]).ravel()
    return numbers[(numbers >= lowest) & (numbers <= highest)]


def _coarse(depths: Integers, shares: Floats) -> Curve:
    return Curve(tuple(depths.tolist()), tuple(shares.round(2).tolist()))
