"""The plan's `include`: which of a cohort's patients a study is about."""

import hashlib
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from fedsurv_client.data.cohort import Cohort, covariate
from fedsurv_common.conditions import Condition
from fedsurv_common.errors import FedsurvError


def eligible(cohort: Cohort, include: Sequence[str], smallest_count: int = 1) -> Cohort:
    """The patients who are known to meet every condition. Another counts under the first that she fails.

    Each condition leaves out a multiple of `smallest_count`, and a few eligible patients to that end.
    Otherwise the sizes of two studies, with and without it, would differ by a small count.
    """
    if not include:
        return cohort
    kept = np.ones(len(cohort.time), dtype=bool)
    left_out = dict(cohort.left_out)
    for text in dict.fromkeys(include):
        condition = Condition.parse(text)
        column = covariate(cohort.covariates, condition.column)
        fault = f'{cohort.name} cannot apply "{text}" of `include`'
        if cohort.is_outcome(condition.column):
            raise FedsurvError(
                f"{fault}: '{condition.column}' is an outcome. Select by what was known before."
            )
        if column.empty:
            others = ", ".join(map(str, cohort.covariates.columns)) or "none"
            raise FedsurvError(f"{fault}: it has no such column. It has: {others}.")
        try:
            meets = condition.holds(column)
        except ValueError as error:
            raise FedsurvError(f"{fault}: {error}.") from error
        if shortfall := -int(np.sum(kept & ~meets)) % smallest_count:
            meets = meets.copy()
            meets[sorted(np.flatnonzero(kept & meets), key=partial(_random_key, cohort))[:shortfall]] = False
        if failing := int(np.sum(kept & ~meets)):
            left_out[f"not known to meet {text}"] = failing
        kept &= meets
        if not kept.any():
            raise FedsurvError(f"{fault}: no patient is left. Change it, or leave the cohort out.")
    return replace(cohort.of(kept), left_out=left_out)


def _random_key(cohort: Cohort, patient: int) -> bytes:
    """Drawn by her profile, so that it owes nothing to her outcome, and nobody without it can tell."""
    return hashlib.sha256(cohort.expression.values[patient].tobytes()).digest()
