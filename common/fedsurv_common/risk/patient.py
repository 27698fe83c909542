"""One patient's risk at the horizon, with its 95% interval."""

from collections.abc import Sequence

import numpy as np

from fedsurv_common.arrays import Floats
from fedsurv_common.risk.baseline import Baseline, absolute_risk
from fedsurv_common.risk.coding import Variable, filled
from fedsurv_common.risk.model import RiskModel
from fedsurv_common.risk.reference import Reference
from fedsurv_common.statistics.normal import normal_probabilities

_Z_OF_95_PERCENT = 1.959963984540054


def predictor(terms: Floats, coefficients: Sequence[float]) -> Floats:
    """Row by row, not by BLAS, so that equal patients tie, and none's last digits depend on her batch."""
    return np.asarray(np.multiply(terms, coefficients, order="C").sum(axis=1))


def risk_with_interval(
    terms: Floats, model: RiskModel, reference: Reference, baseline: Baseline
) -> tuple[Floats, Floats, Floats]:
    """The risk, and the ends of its interval, for patients × terms with NaN where a value is unknown.

    The interval is for the risk among this hospital's patients with these values. It is made on the log
    cumulative hazard, from the errors of the coefficients, of the baseline and of the reference's
    percentile, and from the spread of the variables that are unknown.
    """
    coefficients = np.array(model.combined.coefficients)
    complete = filled(terms, np.array(reference.means))
    log_hazard = baseline.log_hazard + predictor(complete, model.combined.coefficients)

    derivatives = complete + np.array(baseline.slope)
    covariance = model.combined.covariance
    variance = (derivatives * np.column_stack([predictor(derivatives, row) for row in covariance])).sum(
        axis=1
    )
    variance += coefficients[-1] ** 2 * _quantile_variance(complete[:, -1], len(reference.scores))
    variance += _unknown_variance(terms, model.variables, coefficients)

    margin = np.hypot(_Z_OF_95_PERCENT * np.sqrt(variance), baseline.margin)
    return absolute_risk(log_hazard), absolute_risk(log_hazard - margin), absolute_risk(log_hazard + margin)


def _quantile_variance(normal_scores: Floats, patients: int) -> Floats:
    """Of a normal score that was read from a reference of so many patients."""
    share = normal_probabilities(normal_scores)
    density = np.exp(-(normal_scores**2) / 2) / np.sqrt(2 * np.pi)
    return np.asarray(share * (1 - share) / (patients * density**2))


def _unknown_variance(terms: Floats, variables: Sequence[Variable], coefficients: Floats) -> Floats:
    variance = np.zeros(len(terms))
    first = 0
    for variable in variables:
        own = coefficients[first : first + len(variable.terms)]
        variance += np.isnan(terms[:, first]) * (own @ variable.covariance @ own)
        first += len(own)
    return variance
