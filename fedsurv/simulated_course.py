"""Simulated patients with clinical variables, two causes of death, and a known absolute risk."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.random import Generator

from fedsurv_common.arrays import Floats

_SHAPE = 1.2  # Of the Weibull hazard of death from the cancer.
_TYPICAL_MONTHS = 130.0  # Its scale, for a patient of 62 in stage 2 with average genes.
_FOLLOW_UP_MONTHS = (24, 168)
_UNKNOWN_STAGES = 0.05
_INTEGRATION_STEPS = 400


@dataclass(frozen=True)
class Course:
    """The true hazards of one hospital's patients."""

    cancer: "pd.Series[float]"  # By sample: the cumulative hazard at t months is this times t^1.2.
    other_causes: "pd.Series[float]"  # The hazard per month.

    def risk(self, months: float, endpoint: str = "OS") -> "pd.Series[float]":
        """Each patient's true chance of death by then: from any cause, or for "DSS" from the cancer."""
        if endpoint == "OS":
            return pd.Series(-np.expm1(-self.cancer * months**_SHAPE - self.other_causes * months))
        times = np.linspace(0, months, _INTEGRATION_STEPS + 1)
        would_die = -np.diff(np.exp(-np.outer(self.cancer, times**_SHAPE)), axis=1)
        is_alive = np.exp(-np.outer(self.other_causes, (times[1:] + times[:-1]) / 2))
        return pd.Series((would_die * is_alive).sum(axis=1), self.cancer.index)


def clinical_course(
    genetic_risk: "pd.Series[float]", other_deaths: float, baseline_spread: float, rng: Generator
) -> tuple[pd.DataFrame, Course]:
    """One hospital's clinical table, and the truth behind it. Sex has no effect."""
    count, samples = len(genetic_risk), genetic_risk.index
    age = rng.normal(rng.normal(62, 2), 10, count).round().clip(18, 89)
    stage = rng.choice([1, 2, 3, 4], count, p=rng.dirichlet([30, 35, 25, 10]))
    log_hazards: Floats = genetic_risk.to_numpy() + 0.02 * (age - 62) + 0.6 * (stage - 2)
    cancer = np.exp(log_hazards + rng.normal(0, baseline_spread)) / _TYPICAL_MONTHS**_SHAPE
    other_causes = other_deaths / 12 * np.exp(0.07 * (age - 62))

    of_cancer = (rng.exponential(size=count) / cancer) ** (1 / _SHAPE)
    of_other_causes = rng.exponential(size=count) / np.maximum(other_causes, 1e-12)
    months = np.minimum.reduce([of_cancer, of_other_causes, rng.uniform(*_FOLLOW_UP_MONTHS, count)])
    columns = {
        "os_months": months.round(2),
        "os_event": (months == np.minimum(of_cancer, of_other_causes)).astype(int),
        "dss_months": months.round(2),
        "dss_event": (months == of_cancer).astype(int),
        "age": age,
        "sex": rng.choice(["female", "male"], count),
        "stage": pd.array(np.where(rng.random(count) < _UNKNOWN_STAGES, np.nan, stage), dtype="Int64"),
    }
    course = Course(pd.Series(cancer, samples), pd.Series(other_causes, samples))
    return pd.DataFrame(columns, index=samples), course
