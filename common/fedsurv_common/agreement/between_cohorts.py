"""Agreement between the cohorts' gene rankings, by signed z, from each end."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

import numpy as np

from fedsurv_common.agreement.curves import curves, random_curves
from fedsurv_common.agreement.lists import Measure, RankedLists, draw_lots, rank_scores
from fedsurv_common.agreement.reference import Band, band, depth_under, p_value
from fedsurv_common.arrays import Floats, Integers
from fedsurv_common.parallel import in_blocks

End = Literal["harmful", "protective"]
ENDS: tuple[End, End] = ("harmful", "protective")

# Shallower, the curve rests on so few genes that chance alone would decide the depth of agreement.
FIRST_JUDGED_DEPTH = 10
CONSENSUS_SHARE = 0.05
_RANDOM_CURVES = 399


@dataclass(frozen=True)
class EndAgreement:
    """One end of the rankings. Arrays run from depth 1 to half the genes, where the two ends meet."""

    end: End
    sra: Floats
    random_band: Band
    permuted_band: Band | None
    depth: int  # This and all below are judged by the permuted band, if there is one.
    genes: int  # How many are within that depth in some cohort.
    p_value: float

    @property
    def band(self) -> Band:
        return self.permuted_band or self.random_band


@dataclass(frozen=True)
class Rankings:
    """The cohorts that have z-scores, ranked on the genes that have one in all of them."""

    cohorts: Integers
    ranks: Integers  # Cohorts × genes, the most harmful first.
    permuted: Integers | None  # Permutations × cohorts × genes.


def rank_genes(z: Floats, seed: int, null_z: Floats | None = None) -> Rankings | None:
    """None if there is too little to compare: one cohort, or hardly any genes."""
    defined = np.isfinite(z)
    cohorts = np.flatnonzero(defined.any(axis=1))
    # Wherever a gap were ranked, cohorts that share it would seem to agree.
    genes = np.flatnonzero(defined[cohorts].all(axis=0))
    if len(cohorts) < 2 or len(genes) < 2 * FIRST_JUDGED_DEPTH:
        return None
    lots = draw_lots((len(cohorts), len(genes)), seed)

    def rank(scores: Floats) -> Integers:
        return rank_scores(np.nan_to_num(scores.take(cohorts, axis=-2).take(genes, axis=-1)), lots)

    if null_z is None:
        return Rankings(cohorts, rank(z), None)
    permuted = np.concatenate(in_blocks(lambda part: rank(null_z[part]), len(null_z), 2))
    return Rankings(cohorts, rank(z), permuted)


def judge_ends(rankings: Rankings, seed: int) -> tuple[EndAgreement, ...]:
    random_null, random_band = _random_reference(*rankings.ranks.shape, seed)

    def judge(end: End) -> EndAgreement:
        ranks = _from_end(rankings.ranks, end)
        sra = _to_the_middle(curves(ranks[None], Measure()))[0]
        null, permuted_band = random_null, None
        if rankings.permuted is not None:
            null = _to_the_middle(curves(_from_end(rankings.permuted, end), Measure()))
            permuted_band = band(null)
        depth = depth_under(sra, (permuted_band or random_band).lower, FIRST_JUDGED_DEPTH)
        genes = int((ranks.min(axis=0) < depth).sum())
        judged = slice(FIRST_JUDGED_DEPTH - 1, None)
        p = p_value(sra[judged], null[:, judged])
        return EndAgreement(end, sra, random_band, permuted_band, depth, genes, p)

    return tuple(map(judge, ENDS))


def genes_by_agreement(z: Floats, seed: int, null_z: Floats | None = None) -> int:
    """How many genes `genes = "agreement"` keeps, before the plan's floor; 0 for a single cohort.

    `z` is cohorts × genes, and `null_z` permutations × cohorts × genes. Each end gives its depth of
    agreement, cut where the curve has lost half of its greatest lead over the band: the curve is a
    running mean, and a few strong genes hold it under the band long after the last of them.
    """
    rankings = rank_genes(z, seed, null_z)
    return 0 if rankings is None else sum(map(_depth_of_half_lead, judge_ends(rankings, seed)))


def places_of_consensus(ranks: Integers) -> Floats:
    """For each cohort, where it ranks the genes that the other cohorts put at either end.

    The mean place, counted from that same end, as a share of the list: 0.5 means unrelated.
    """
    genes = ranks.shape[1]
    centred = (ranks + 0.5) / genes - 0.5
    others = centred.sum(axis=0) - centred
    count = max(round(CONSENSUS_SHARE * genes), FIRST_JUDGED_DEPTH)
    consensus = np.argsort(-np.abs(others), axis=1, kind="stable")[:, :count]
    return np.asarray(0.5 - np.take_along_axis(np.sign(others) * centred, consensus, axis=1).mean(axis=1))


def _depth_of_half_lead(end: EndAgreement) -> int:
    if not end.depth:
        return 0
    lead = 1 - end.sra[: end.depth] / end.band.lower[: end.depth]
    peak = FIRST_JUDGED_DEPTH - 1 + int(lead[FIRST_JUDGED_DEPTH - 1 :].argmax())
    return peak + depth_under(-lead[peak:], -float(lead[peak]) / 2)


def _from_end(ranks: Integers, end: End) -> Integers:
    return ranks if end == "harmful" else ranks.shape[-1] - 1 - ranks


def _to_the_middle(sra: Floats) -> Floats:
    return sra[:, : sra.shape[1] // 2]


@lru_cache(maxsize=2)  # Folds mostly have the same number of cohorts and genes.
def _random_reference(cohorts: int, genes: int, seed: int) -> tuple[Floats, Band]:
    shape = RankedLists.from_orders([np.arange(genes)] * cohorts, genes)
    null = _to_the_middle(random_curves(shape, Measure(), _RANDOM_CURVES, seed=seed))
    return null, band(null)
