"""The coding that all sites share: how clinical variables and the gene score become a model's terms."""

from collections.abc import Mapping, Sequence
from typing import Self

import numpy as np
import pandas as pd
from pydantic import Field, model_validator

from fedsurv_common.arrays import Floats
from fedsurv_common.settings import Settings
from fedsurv_common.statistics.normal import normal_quantiles

GENE_SCORE = "gene score"  # The name of every model's last term.


class Variable(Settings):
    """A number is one linear term. Text has one term for each level but the first, its reference."""

    name: str = Field(min_length=1)
    levels: tuple[str, ...] = ()
    means: tuple[float, ...]  # Of each term, in the cohorts that fitted the model.
    deviation: float = Field(default=0.0, ge=0)  # A number's standard deviation in those cohorts.
    reach: float | None = Field(default=None, gt=0)  # A number counts as at most this far from its mean.

    @model_validator(mode="after")
    def _has_a_mean_for_each_term(self) -> Self:
        if not 0 < len(self.means) == len(self.terms):
            raise ValueError(f"the variable {self.name} needs one mean for each of its terms")
        return self

    @property
    def terms(self) -> tuple[str, ...]:
        return tuple(f"{self.name}: {level}" for level in self.levels[1:]) if self.levels else (self.name,)

    @property
    def covariance(self) -> Floats:
        """Of its terms, between patients."""
        if not self.levels:
            return np.array([[self.deviation**2]])
        return np.asarray(np.diag(self.means) - np.outer(self.means, self.means))

    def encode(self, column: "pd.Series") -> Floats:
        """Patients × terms, less the means. NaN for a gap, an unknown level, or a value of the wrong kind."""
        if not self.levels:
            numbers = pd.to_numeric(column, errors="coerce").to_numpy(dtype=float, na_value=np.nan)
            return np.where(np.isfinite(numbers), numbers - self.means[0], np.nan)[:, None]
        places, values = pd.factorize(column)  # A gap's place is -1.
        labels = np.array([*(label(value).casefold() for value in values.tolist()), None], dtype=object)
        matches = labels[:, None] == np.array([level.casefold() for level in self.levels], dtype=object)
        terms = np.where(matches.any(axis=1, keepdims=True), matches[:, 1:] - np.array(self.means), np.nan)
        return np.asarray(terms[places])


def label(value: str | float) -> str:
    """A value as a table shows it."""
    return value if isinstance(value, str) else f"{value:g}"


def term_names(variables: Sequence[Variable]) -> tuple[str, ...]:
    return (*(term for variable in variables for term in variable.terms), GENE_SCORE)


def encode(variables: Sequence[Variable], columns: Mapping[str, "pd.Series"], gene_term: Floats) -> Floats:
    """Patients × terms, with NaN where a value is unknown. `columns` has each variable's, by its name."""
    terms = [
        np.clip(each.encode(columns[each.name]), -(each.reach or np.inf), each.reach or np.inf)
        for each in variables
    ]
    return np.column_stack([*terms, gene_term])


def known_means(terms: Floats) -> Floats:
    """What stands in for an unknown value: the mean of the known ones, or else zero, the consortium's."""
    return np.asarray(np.nansum(terms, axis=0) / np.maximum(np.isfinite(terms).sum(axis=0), 1))


def filled(terms: Floats, means: Floats) -> Floats:
    return np.where(np.isnan(terms), means, terms)


def percentiles(scores: Floats, reference: Floats) -> Floats:
    """The share of the sorted `reference` below each score, with equal scores counting half.

    A score outside the reference counts as its nearest end, so that no risk rests on extrapolation.
    """
    scores = np.clip(scores, reference[0], reference[-1])
    below = np.searchsorted(reference, scores, side="left")
    up_to = np.searchsorted(reference, scores, side="right")
    return np.where(np.isnan(scores), np.nan, (below + up_to) / (2 * len(reference)))


def normal_scores(scores: Floats, reference: Floats) -> Floats:
    """The gene score as a model's term: the standard normal quantile of its percentile in the reference.

    No shift or stretch of the scores between platforms changes it.
    """
    return normal_quantiles(percentiles(scores, reference))
