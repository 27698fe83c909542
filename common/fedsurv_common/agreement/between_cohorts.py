"""Agreement between the cohorts' gene rankings, by signed z, from each end.

Genes are correlated, so two cohorts of pure noise agree or disagree far more than random lists do. A claim of
agreement therefore rests on a null that keeps that correlation. Local cohorts give one by permuting their
outcomes. Sites cannot release such rankings, so there the cohorts' z-scores are mixed by random orthogonal
matrices (a rotation test; Langsrud, 2005). With no signal, each cohort's z-scores are close to an independent
normal vector with mean 0 and the genes' correlation, and so is each mixture. Flipping the signs of whole
cohorts is a special case, which could never reach p < 0.05 with fewer than six.
"""

from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

import numpy as np

from fedsurv_common.agreement.bands import Band, band, depth_under
from fedsurv_common.agreement.curves import curves, random_curves
from fedsurv_common.agreement.lists import Measure, RankedLists, draw_tie_breakers, rank_scores
from fedsurv_common.arrays import Floats, Integers
from fedsurv_common.parallel import in_blocks

End = Literal["harmful", "protective"]
ENDS: tuple[End, End] = ("harmful", "protective")
Null = Literal["permuted outcomes", "rotated cohorts"]

# Shallower, the curve rests on so few genes that chance alone would decide the depth of agreement.
FIRST_JUDGED_DEPTH = 10
TESTED_DEPTHS = 20
TOP_SHARE = 0.05  # The genes at either end that count as a ranking's top.
_LEVEL = 0.05
# As a share of the list. Cohorts of pure noise seldom leave such a gap, even with strongly correlated genes.
_PLACES_APART = 0.2
_RANDOM_CURVES = 399
_ROTATIONS = 99
_BLOCK_RANKS = 200_000


@dataclass(frozen=True)
class EndAgreement:
    """One end of the rankings. Arrays run from depth 1 to half the genes, where the two ends meet."""

    end: End
    sra: Floats
    band: Band  # Under the null that keeps the genes' correlation.
    random_band: Band  # Of random lists. It is too narrow, and judges nothing.
    depth: int  # How far the curve stays under `band`, or 0 if the test shows no agreement.


@dataclass(frozen=True)
class CohortAgreement:
    ends: tuple[EndAgreement, ...]
    null: Null
    null_curves: int
    p_value: float  # Of one one-sided test, over both ends.
    genes: int  # How many have a z-score in every cohort that is compared.
    correlation: float  # Spearman's, as the mean over all pairs of cohorts.
    overlap: float  # The share of one cohort's top genes that another has at the same end. Chance: TOP_SHARE.
    places: dict[str, float]  # By cohort: where it ranks the others' top genes. 0.5 means unrelated.

    @property
    def is_shown(self) -> bool:
        return self.p_value < _LEVEL

    @property
    def disagrees_most(self) -> str | None:
        """The cohort that stands apart from all the others, if one does. Some cohort is last by chance.

        None with fewer than three cohorts, since two disagree with each other equally. It does not wait for
        the test of agreement, which a faulty cohort itself often spoils.
        """
        if len(self.places) < 3:
            return None
        *_, next_to_last, last = sorted(self.places, key=self.places.__getitem__)
        return last if self.places[last] - self.places[next_to_last] > _PLACES_APART else None


@dataclass(frozen=True)
class _Comparable:
    """The cohorts that have z-scores, and the genes that have one in all of them."""

    cohorts: Integers
    genes: Integers
    tie_breakers: Integers

    @classmethod
    def of(cls, z: Floats, seed: int) -> "_Comparable | None":
        """None if there is too little to compare: one cohort, or hardly any genes."""
        defined = np.isfinite(z)
        cohorts = np.flatnonzero(defined.any(axis=1))
        # Wherever a gap were ranked, cohorts that share it would seem to agree.
        genes = np.flatnonzero(defined[cohorts].all(axis=0))
        if len(cohorts) < 2 or len(genes) < 2 * FIRST_JUDGED_DEPTH:
            return None
        return cls(cohorts, genes, draw_tie_breakers((len(cohorts), len(genes)), seed))

    def part_of(self, z: Floats) -> Floats:
        return np.nan_to_num(z.take(self.cohorts, axis=-2).take(self.genes, axis=-1))

    def curves(self, z: Floats) -> Floats:
        """Sets × ends × depths, from sets × these cohorts × these genes."""
        ranks = rank_scores(z, self.tie_breakers)
        genes = len(self.genes)
        from_each_end = [curves(each, Measure())[:, : genes // 2] for each in (ranks, genes - 1 - ranks)]
        return np.stack(from_each_end, axis=1)

    def permuted_curves(self, null_z: Floats) -> Floats:
        return np.concatenate(in_blocks(lambda part: self.curves(self.part_of(null_z[part])), len(null_z), 2))

    def rotated_curves(self, z: Floats, seed: int) -> Floats:
        normal = np.random.default_rng([seed, 2]).normal(size=(_ROTATIONS, len(z), len(z)))
        orthogonal, triangular = np.linalg.qr(normal)
        # With these signs, every orthogonal matrix is equally likely (Mezzadri, 2007).
        rotations = orthogonal * np.sign(np.diagonal(triangular, axis1=1, axis2=2))[:, None, :]
        blocks = in_blocks(lambda part: self.curves(rotations[part] @ z), _ROTATIONS, _BLOCK_RANKS // z.size)
        return np.concatenate(blocks)


def compare_cohorts(
    names: list[str], z: Floats, seed: int, null_z: Floats | None = None
) -> CohortAgreement | None:
    """`z` is cohorts × genes, and `null_z` permutations × cohorts × genes. None with too little to compare.

    The test's statistic is the mean logarithm of both ends' curves, at 20 depths that are evenly spaced on a
    log scale. Its p-value is (1 + the null sets that are as low) / (1 + all null sets).
    """
    if (comparable := _Comparable.of(z, seed)) is None:
        return None
    z = comparable.part_of(z)
    cohorts, genes = z.shape
    observed = comparable.curves(z[None])
    null = comparable.rotated_curves(z, seed) if null_z is None else comparable.permuted_curves(null_z)
    depths = np.geomspace(FIRST_JUDGED_DEPTH, genes // 2, TESTED_DEPTHS).round().astype(int)
    with np.errstate(divide="ignore"):  # Identical rankings have a curve of 0.
        statistics = np.log(np.concatenate([observed, null])[:, :, depths - 1]).mean(axis=(1, 2))
    p_value = float(np.mean(statistics <= statistics[0]))

    ends = []
    for place, end in enumerate(ENDS):
        sra = observed[0, place]
        limits = band(null[:, place])
        depth = depth_under(sra, limits.lower, FIRST_JUDGED_DEPTH) if p_value < _LEVEL else 0
        ends.append(EndAgreement(end, sra, limits, _random_band(cohorts, genes, seed), depth))
    ranks = rank_scores(z, comparable.tie_breakers)
    compared = [names[cohort] for cohort in comparable.cohorts]
    return CohortAgreement(
        ends=tuple(ends),
        null="rotated cohorts" if null_z is None else "permuted outcomes",
        null_curves=len(null),
        p_value=p_value,
        genes=genes,
        correlation=float((np.corrcoef(ranks).sum() - cohorts) / (cohorts * (cohorts - 1))),
        overlap=_top_overlap(ranks),
        places=dict(zip(compared, _places_of_consensus(ranks).tolist(), strict=True)),
    )


def genes_by_agreement(z: Floats, seed: int, null_z: Floats | None = None) -> int:
    """How many genes `genes = "agreement"` keeps, before the plan's floor; 0 for a single cohort.

    `z` is cohorts × genes, and `null_z` permutations × cohorts × genes. Each end gives the depth to which its
    curve stays under the band, cut where the curve has lost half of its greatest lead: the curve is a running
    mean, and a few strong genes hold it under the band long after the last of them. This claims nothing, so
    without `null_z` the band is that of random lists. A rotated band would move with the signal itself.
    """
    if (comparable := _Comparable.of(z, seed)) is None:
        return 0
    z = comparable.part_of(z)
    if null_z is None:
        bands = [_random_band(*z.shape, seed)] * len(ENDS)
    else:
        bands = [band(null) for null in comparable.permuted_curves(null_z).swapaxes(0, 1)]
    return sum(map(_depth_of_half_lead, comparable.curves(z[None])[0], bands))


def _top_overlap(ranks: Integers) -> float:
    """The share of one cohort's top genes that another has at that end, averaged over pairs and both ends."""
    cohorts, genes = ranks.shape
    top = round(TOP_SHARE * genes)
    holders = np.concatenate([(ranks < top).sum(axis=0), (ranks >= genes - top).sum(axis=0)])
    return float(holders @ (holders - 1) / (2 * top * cohorts * (cohorts - 1)))


def _places_of_consensus(ranks: Integers) -> Floats:
    """For each cohort, where it ranks the genes that the other cohorts put at either end.

    The mean place, counted from that same end, as a share of the list: 0.5 means unrelated.
    """
    genes = ranks.shape[1]
    centred = (ranks + 0.5) / genes - 0.5
    others = centred.sum(axis=0) - centred
    count = max(round(TOP_SHARE * genes), FIRST_JUDGED_DEPTH)
    consensus = np.argsort(-np.abs(others), axis=1, kind="stable")[:, :count]
    return np.asarray(0.5 - np.take_along_axis(np.sign(others) * centred, consensus, axis=1).mean(axis=1))


def _depth_of_half_lead(sra: Floats, limits: Band) -> int:
    """The depth at which the lead, 1 − curve / lower limit, has fallen to half its peak, or else ends."""
    if not (depth := depth_under(sra, limits.lower, FIRST_JUDGED_DEPTH)):
        return 0
    lead = 1 - sra[:depth] / limits.lower[:depth]
    peak = FIRST_JUDGED_DEPTH - 1 + int(lead[FIRST_JUDGED_DEPTH - 1 :].argmax())
    return peak + depth_under(-lead[peak:], -float(lead[peak]) / 2)


@lru_cache(maxsize=2)  # Folds mostly have the same number of cohorts and genes.
def _random_band(cohorts: int, genes: int, seed: int) -> Band:
    shape = RankedLists.from_orders([np.arange(genes)] * cohorts, genes)
    return band(random_curves(shape, Measure(), _RANDOM_CURVES, seed=seed)[:, : genes // 2])
