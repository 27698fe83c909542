"""All of a study's rank agreement, from what the sites released."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from fedsurv_common.agreement.between_cohorts import CohortAgreement, compare_cohorts
from fedsurv_common.agreement.between_methods import MethodPair, compare_methods
from fedsurv_common.agreement.within_cohort import Curve
from fedsurv_common.arrays import Floats

_COLUMNS = ["end", "depth", "sra", "band_lower", "band_upper", "band", "random_lower", "random_upper"]


@dataclass(frozen=True)
class StudyAgreement:
    universe_size: int
    cohorts: CohortAgreement | None  # None unless two cohorts have z-scores for enough of the same genes.
    methods: tuple[MethodPair, ...]
    stability: Mapping[str, Curve]  # By cohort: between its gene rankings in bootstrap samples.
    models: Mapping[str, Curve]  # By cohort: between the compared models' rankings of its patients.

    def table(self) -> pd.DataFrame:
        """The rows of agreement.csv. `band` names the null that `band_lower` and `band_upper` come from."""
        if self.cohorts is None:
            return pd.DataFrame(columns=_COLUMNS)
        parts = []
        for end in self.cohorts.ends:
            columns = {
                "end": end.end,
                "depth": np.arange(1, len(end.sra) + 1),
                "sra": end.sra,
                "band_lower": end.band.lower,
                "band_upper": end.band.upper,
                "band": self.cohorts.null,
                "random_lower": end.random_band.lower,
                "random_upper": end.random_band.upper,
            }
            parts.append(pd.DataFrame(columns))
        return pd.concat(parts, ignore_index=True)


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
    scores = np.array(list(z.values()))
    return StudyAgreement(
        universe_size=scores.shape[1],
        cohorts=compare_cohorts(list(z), scores, seed, null_z),
        methods=compare_methods(methods or {}, weights, seed),
        stability=_with_points(stability or {}),
        models=_with_points(models or {}),
    )


def _with_points(curves: Mapping[str, Curve]) -> dict[str, Curve]:
    return {cohort: curve for cohort, curve in curves.items() if curve.depths}
