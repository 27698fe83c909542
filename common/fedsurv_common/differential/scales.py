"""The grids and scales of the private statistics. None depends on any patient."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from fedsurv_common.arrays import Floats
from fedsurv_common.plan import Plan

# The periods of a life table, in years. A longer time counts as censored at the end of the last.
YEARS = np.array([0, 0.5, 1, 2, 3, 5, 8, 12, 20])
PERIODS = len(YEARS) - 1

# The edges of a histogram of scores, for weights of length 1. Its two outer cells are open.
SCORE_EDGES = 0.5 * np.sinh(np.linspace(-3, 3, 49))

PAIRS_SCALE = 7 / 8  # One patient moves the pairs per patient by at most √1.25, and this brings that under 1.

# How a patient's part in her cohort's offset is divided. Their squares add up to 1.
DIRECTION_SCALE = math.sqrt(0.8)
DISTANCE_SCALE = math.sqrt(0.2)

# How a patient's part in the likelihood is divided. Their squares add up to 1.
SCORE_SCALE = 0.8
INFORMATION_SCALE = 0.6
BASELINE_TERMS = 2  # A constant, and the difference between late and early follow-up.
CONSTANT_TERM = 0.5  # The size of both.


def longest_profile(genes: int) -> float:
    """About the length of a profile of percentile ranks less one half."""
    return math.sqrt(genes / 12)


def pair_factors(scores: int) -> Floats:
    """For the upper triangle of a symmetric matrix, the factors that give it the whole matrix's length."""
    rows, columns = np.triu_indices(scores)
    return np.where(rows == columns, 1, math.sqrt(2))


def longest_terms(terms: int) -> float:
    """A patient whose standardised terms are longer than this counts for less."""
    return math.sqrt(1.5 * (terms + 1))


def risk_groups_scale(groups: int) -> float:
    """Just under 1 over the distance by which one patient moves a table of risk groups."""
    return 0.999 / math.sqrt(3 if groups == 2 else 2 * groups + 1)


@dataclass(frozen=True)
class Term:
    """A number within its range, or one level of a category against the first. Either is coded −1 to 1."""

    covariate: str
    low: float = 0.0
    high: float = 1.0
    level: str = ""
    levels: tuple[str, ...] = ()

    @property
    def name(self) -> str:
        return f"{self.covariate}: {self.level}" if self.levels else self.covariate

    def code(self, value: str) -> float:
        """NaN for a gap, and for a value that the plan does not foresee."""
        if self.levels:
            text = value.casefold()
            if text not in map(str.casefold, self.levels):
                return math.nan
            return 1.0 if text == self.level.casefold() else -1.0
        try:
            number = float(value)
        except ValueError:
            return math.nan
        if not self.low <= number <= self.high:
            return math.nan
        return 2 * (number - self.low) / (self.high - self.low) - 1


def terms_of(plan: Plan) -> tuple[Term, ...]:
    return tuple(_terms(plan))


def _terms(plan: Plan) -> Iterator[Term]:
    for name in dict.fromkeys(plan.covariates):
        values = (plan.covariate_values or {})[name]
        levels = tuple(value for value in values if isinstance(value, str))
        if levels:
            yield from (Term(name, level=level, levels=levels) for level in levels[1:])
        else:
            yield Term(name, low=float(values[0]), high=float(values[1]))
