"""What a private study found, beside its signature."""

from collections.abc import Mapping
from dataclasses import dataclass

from fedsurv_common.arrays import Floats
from fedsurv_common.differential.accounting import Loss
from fedsurv_common.statistics.estimate import Estimate
from fedsurv_server.results.private.forecast import Forecast


@dataclass(frozen=True)
class Pairs:
    """A cohort's noisy numbers of comparable pairs, each divided by its number of patients."""

    concordant: float
    discordant: float
    deviation: float  # Of the noise on each.


@dataclass(frozen=True)
class PrivateTests:
    pairs: Mapping[str, Mapping[str, Pairs]]  # By method, and then by cohort.
    life_tables: Floats  # Risk groups × periods × (censored, events), over all tested cohorts.
    life_table_deviation: float  # Of the noise on each cell.
    log_hazard_ratios: Mapping[str, Estimate]  # By term of the combined model. Empty without covariates.


@dataclass(frozen=True)
class PrivateFindings:
    loss: Loss  # Of the patients who lose the most.
    count_deviation: float  # Of the noise on a cohort's number of events.
    held_out_in_turn: frozenset[str]
    forecast: Forecast | None  # None if nothing was trained.
    tests: PrivateTests | None
