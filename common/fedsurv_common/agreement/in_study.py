"""All of a study's rank agreement, from what the sites released."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from fedsurv_common.agreement.between_cohorts import EndAgreement, judge_ends, places_of_consensus, rank_genes
from fedsurv_common.agreement.between_methods import MethodPair, compare_methods
from fedsurv_common.agreement.coarse import Curve
from fedsurv_common.arrays import Floats

_COLUMNS = ["end", "depth", "sra", "band_lower", "band_upper", "band", "random_lower", "random_upper"]


@dataclass(frozen=True)
class StudyAgreement:
    universe_size: int
    cohorts: tuple[str, ...]  # Those compared. This, `ends` and `places` are empty with fewer than two.
    genes: int  # How many have a z-score in every one of them.
    ends: tuple[EndAgreement, ...]
    places: Mapping[str, float]  # Where each cohort ranks the others' top genes: 0.5 means unrelated.
    methods: tuple[MethodPair, ...]
    stability: Mapping[str, Curve]
    models: Mapping[str, Curve]

    @property
    def by_permuted_outcomes(self) -> bool:
        """If not, the band is from random lists, and too narrow, since genes are correlated."""
        return any(end.permuted_band is not None for end in self.ends)

    @property
    def disagrees_most(self) -> str | None:
        """None with fewer than three cohorts, since two disagree with each other equally."""
        return max(self.places, key=self.places.__getitem__) if len(self.places) >= 3 else None

    def table(self) -> pd.DataFrame:
        """The rows of agreement.csv. `band` names the kind that `band_lower` and `band_upper` hold."""
        kind = "permuted outcomes" if self.by_permuted_outcomes else "random lists"
        parts = []
        for end in self.ends:
            judged, random = end.band, end.random_band
            depths = np.arange(1, len(end.sra) + 1)
            values = (end.end, depths, end.sra, judged.lower, judged.upper, kind, random.lower, random.upper)
            parts.append(pd.DataFrame(dict(zip(_COLUMNS, values, strict=True))))
        return pd.concat(parts, ignore_index=True) if parts else pd.DataFrame(columns=_COLUMNS)


def study_agreement(
    z: Mapping[str, Floats],
    seed: int,
    *,
    null_z: Floats | None = None,
    methods: Mapping[str, Floats] | None = None,
    weights: Floats | None = None,
    stability: Mapping[str, Curve] | None = None,
    models: Mapping[str, Curve] | None = None,
) -> StudyAgreement:
    """`z` by cohort, `methods` by display name and `weights` (0 if unused) all run over the universe.

    `null_z` is permutations × cohorts × genes, in the order of `z`, with at least 39 permutations.
    `stability` and `models` are the sites' coarse curves, by cohort.
    """
    names, scores = list(z), np.array(list(z.values()))
    rankings = rank_genes(scores, seed, null_z)
    places: dict[str, float] = {}
    if rankings is not None:
        compared = [names[cohort] for cohort in rankings.cohorts]
        places = dict(zip(compared, places_of_consensus(rankings.ranks).tolist(), strict=True))
    return StudyAgreement(
        universe_size=scores.shape[1],
        cohorts=tuple(places),
        genes=0 if rankings is None else rankings.ranks.shape[1],
        ends=() if rankings is None else judge_ends(rankings, seed),
        places=places,
        methods=compare_methods(methods or {}, weights, seed),
        stability=_with_points(stability or {}),
        models=_with_points(models or {}),
    )


def _with_points(curves: Mapping[str, Curve]) -> dict[str, Curve]:
    return {cohort: curve for cohort, curve in curves.items() if curve.depths}
