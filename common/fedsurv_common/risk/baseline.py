"""The baseline hazard at the horizon: one cohort's own, or pooled for a hospital that has none."""

from typing import Self

import numpy as np
from pydantic import Field

from fedsurv_common.arrays import Floats
from fedsurv_common.settings import Settings


def absolute_risk(log_cumulative_hazard: Floats) -> Floats:
    """1 − exp(−cumulative hazard)."""
    return np.asarray(-np.expm1(-np.exp(np.minimum(log_cumulative_hazard, 50))))


class Baseline(Settings):
    """The cumulative hazard at the horizon, for a patient whose terms are all at their means."""

    log_hazard: float
    # With 95% probability, the true value in the hospital that uses it lies this near, were the coefficients
    # known. For a pooled baseline, that is a new hospital.
    margin: float = Field(ge=0)
    slope: tuple[float, ...]  # The derivative of `log_hazard` by each coefficient.
    between_cohorts: float = Field(default=0.0, ge=0)  # The variance of hospitals' true `log_hazard`.
    cohorts: int = Field(default=1, ge=1)  # How many it was pooled from.

    @classmethod
    def pooled(
        cls, log_hazards: Floats, standard_errors: Floats, slopes: Floats, *, usual_margin: bool = False
    ) -> Self:
        """With random effects, from one value, error and row of slopes for each cohort.

        The `usual_margin` takes the variance between cohorts as known. It is too narrow for a patient's
        interval, but far quicker, for a model that is only tested.
        """
        # These load SciPy, which `score` need not wait for.
        from fedsurv_common.statistics.estimate import Estimate
        from fedsurv_common.statistics.pooling import prediction_interval, random_effects

        if len(log_hazards) == 1:
            margin = Estimate(0, standard_errors[0]).interval[1]
            return cls(log_hazard=log_hazards[0], margin=margin, slope=tuple(slopes[0]))
        pooled = random_effects(log_hazards, standard_errors)
        mean = pooled.mean
        # Two cohorts have only the usual interval, whose t on one degree of freedom makes it very wide.
        spread = np.sqrt(pooled.tau_squared + mean.standard_error**2)
        usual = Estimate(mean.value, spread, mean.degrees_of_freedom).interval
        ends = np.array(
            [*usual, *(() if usual_margin else prediction_interval(log_hazards, standard_errors))]
        )
        return cls(
            log_hazard=mean.value,
            margin=np.nanmax(np.abs(ends - mean.value)),
            slope=tuple(np.average(slopes, axis=0, weights=1 / (standard_errors**2 + pooled.tau_squared))),
            between_cohorts=pooled.tau_squared,
            cohorts=len(log_hazards),
        )
