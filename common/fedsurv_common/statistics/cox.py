"""Cox's proportional hazards model, with Efron's ties and a baseline hazard for each stratum.

A coefficient that the data do not define is NaN: that of a constant, and one whose likelihood rises
for ever, as when a value orders all the events perfectly.
"""

from dataclasses import dataclass

import numpy as np

from fedsurv_common.arrays import Floats, Integers
from fedsurv_common.parallel import in_blocks
from fedsurv_common.statistics.estimate import Estimate
from fedsurv_common.statistics.kaplan_meier import survival_before
from fedsurv_common.statistics.outcomes import Outcomes
from fedsurv_common.statistics.risk_sets import RiskSets

_BLOCK_VALUES = 80_000  # A block's working arrays stay in a core's cache.
_MOST_STEPS = 50
_WIDEST_LOG_RISK = 600.0  # A smaller risk would be too near the smallest float to divide by.
# These three are for values scaled to a standard deviation of 1.
_STEP_TOLERANCE = 1e-7
_RUNAWAY_STEP = 1e-3
_LEAST_INFORMATION = 1e-8


@dataclass(frozen=True)
class CoxFit:
    coefficients: tuple[Estimate, ...]
    scores: Floats  # Each patient's log relative hazard. It orders them even if a coefficient is undefined.
    # For each coefficient, the score test that it is constant over Kaplan-Meier time: R's `cox.zph`.
    proportional_hazards_p: tuple[float, ...]


def cox_loss(scores: Floats, outcomes: Outcomes) -> tuple[Floats, Floats]:
    """Each model's negative log partial likelihood, and its derivative by each score.

    Scores are log relative hazards. They and the derivatives are models × patients.
    """
    risk_sets = RiskSets.of(outcomes)
    losses = np.empty(len(scores))
    derivatives = np.empty(scores.shape)

    def evaluate(part: slice) -> None:
        losses[part], expected, _, _ = _likelihood(risk_sets.arrange(scores[part]), risk_sets)
        derivatives[part, risk_sets.order] = expected.T - risk_sets.event

    in_blocks(evaluate, len(scores), _block(risk_sets))
    return losses, derivatives


def univariate_cox(values: Floats, outcomes: Outcomes) -> tuple[Floats, Floats]:
    """The coefficient and its standard error for each row of genes × patients, each in a model of its own."""
    risk_sets = RiskSets.of(outcomes)
    coefficients, standard_errors = np.empty((2, len(values)))

    def fit(part: slice) -> None:
        columns, scales = _standardised(risk_sets.arrange(values[part]))
        coefficients[part], standard_errors[part] = _fit_each(columns, risk_sets) / scales

    in_blocks(fit, len(values), _block(risk_sets))
    return coefficients, standard_errors


def fit_cox(values: Floats, outcomes: Outcomes) -> CoxFit:
    """One model of all the rows of terms × patients, as `coxph(ties = "efron")` in R's survival fits it.

    A coefficient is the log hazard ratio per unit of its row, with its standard error from the observed
    information. That of a row which the earlier rows determine is undefined.
    """
    risk_sets = RiskSets.of(outcomes)
    columns, scales = _standardised(risk_sets.arrange(values))
    kept = independent_terms(_derivatives(columns, np.zeros(len(values)), risk_sets).information)
    columns = np.ascontiguousarray(columns[:, kept])
    coefficients, derivatives = _maximise(columns, risk_sets)
    covariance = np.linalg.pinv(derivatives.information, rcond=0, hermitian=True)
    variances = np.diag(covariance)
    defined = (np.abs(covariance @ derivatives.gradient) < _RUNAWAY_STEP) & (variances > 0)
    defined &= variances < 1 / _LEAST_INFORMATION

    trends = _trend_p_values(columns, coefficients, covariance, risk_sets, outcomes)
    estimates = [Estimate()] * len(values)
    p_values = [np.nan] * len(values)
    for place in np.flatnonzero(defined):
        term = kept[place]
        estimates[term] = Estimate(coefficients[place] / scales[term], variances[place] ** 0.5 / scales[term])
        p_values[term] = trends[place]
    return CoxFit(tuple(estimates), (coefficients / scales[kept]) @ values[kept], tuple(p_values))


def _block(risk_sets: RiskSets) -> int:
    return max(_BLOCK_VALUES // len(risk_sets.order), 16)


def _standardised(columns: Floats) -> tuple[Floats, Floats]:
    centred = columns - columns[0]  # Makes a constant exactly 0, which subtracting its mean may not.
    centred -= centred.mean(axis=0)
    scales = np.sqrt(np.einsum("ij,ij->j", centred, centred) / len(centred))
    scales[scales == 0] = 1
    centred *= 1 / scales
    return centred, scales


def _likelihood(scores: Floats, risk_sets: RiskSets) -> tuple[Floats, Floats, Floats, Floats]:
    """The loss, each patient's expected events, their relative risks, and each event's total risk."""
    log_risks = np.maximum(scores - scores.max(axis=0), -_WIDEST_LOG_RISK)
    risks = np.exp(log_risks)
    totals = risk_sets.sums(risks)
    loss = (np.log(totals) - log_risks[risk_sets.event]).sum(axis=0)
    return loss, risks * risk_sets.exposures(1 / totals), risks, totals


@np.errstate(all="ignore")  # The risks of a coefficient that runs away underflow, which ends its search.
def _fit_each(columns: Floats, risk_sets: RiskSets) -> Floats:
    """Newton's method for all columns at once, each kept inside the bracket that its gradients have shown."""
    fits = np.full((2, columns.shape[1]), np.nan)
    active = np.arange(columns.shape[1])
    largest, smallest = columns.max(axis=0), columns.min(axis=0)
    observed = columns[risk_sets.event].sum(axis=0)
    beta = np.zeros(len(active))
    low, high = np.full(len(active), -np.inf), np.full(len(active), np.inf)
    for iteration in range(_MOST_STEPS):
        risks = columns * beta
        risks -= np.maximum(beta * largest[active], beta * smallest[active])
        risks = np.exp(risks, out=risks) if iteration else np.ones_like(risks)
        shares = 1 / risk_sets.sums(risks)
        means = risk_sets.sums(np.multiply(risks, columns, out=risks)) * shares
        squares = risk_sets.sums(np.multiply(risks, columns, out=risks))
        information = np.einsum("ij,ij->j", squares, shares) - np.einsum("ij,ij->j", means, means)
        step = (observed[active] - means.sum(axis=0)) / np.maximum(information, _LEAST_INFORMATION)

        settled = np.abs(step) < _STEP_TOLERANCE
        found = settled & (information > _LEAST_INFORMATION)
        fits[:, active[found]] = (beta + step)[found], information[found] ** -0.5
        low, high = np.where(step > 0, beta, low), np.where(step > 0, high, beta)
        beta = beta + np.clip(step, -1 - np.abs(beta), 1 + np.abs(beta))
        beta = np.where((low <= beta) & (beta <= high), beta, (low + high) / 2)
        going = ~settled & np.isfinite(step)
        if not going.any():
            break
        if not going.all():
            active, beta, low, high = active[going], beta[going], low[going], high[going]
            columns = np.compress(going, columns, axis=1)
    return fits


@dataclass(frozen=True)
class _Derivatives:
    loss: float
    residuals: Floats  # Schoenfeld's: events × terms.
    information: Floats

    @property
    def gradient(self) -> Floats:
        """Of the log likelihood."""
        return np.asarray(self.residuals.sum(axis=0))


def _derivatives(columns: Floats, coefficients: Floats, risk_sets: RiskSets) -> _Derivatives:
    loss, expected, risks, totals = _likelihood((columns @ coefficients)[:, None], risk_sets)
    means = risk_sets.sums(risks * columns) / totals
    information = (expected * columns).T @ columns - means.T @ means
    return _Derivatives(float(loss[0]), columns[risk_sets.event] - means, information)


def independent_terms(information: Floats) -> Integers:
    """By Gaussian elimination in the order given."""
    remaining = information.copy()
    kept = []
    for term in range(len(remaining)):
        if remaining[term, term] > _LEAST_INFORMATION * max(information[term, term], 1):
            kept.append(term)
            remaining -= np.outer(remaining[term], remaining[term]) / remaining[term, term]
    return np.array(kept, dtype=np.intp)


def _maximise(columns: Floats, risk_sets: RiskSets) -> tuple[Floats, _Derivatives]:
    """Newton's method with step halving, until the likelihood is level, as it also gets if it has no peak."""
    coefficients = np.zeros(columns.shape[1])
    derivatives = _derivatives(columns, coefficients, risk_sets)
    for _ in range(_MOST_STEPS):
        step = np.linalg.pinv(derivatives.information, hermitian=True) @ derivatives.gradient
        level = step @ derivatives.gradient < 1e-10
        for _ in range(_MOST_STEPS):
            trial = _derivatives(columns, coefficients + step, risk_sets)
            if level or trial.loss <= derivatives.loss * (1 + 1e-12):
                break
            step /= 2
        coefficients = coefficients + step
        derivatives = trial
        if level:
            break
    return coefficients, derivatives


def _trend_p_values(
    columns: Floats, coefficients: Floats, covariance: Floats, risk_sets: RiskSets, outcomes: Outcomes
) -> list[float]:
    """For each term x, the score test of adding x × g(t) to the fitted model, with g(t) = 1 − S(t−).

    S is the Kaplan-Meier curve of all patients (Grambsch and Therneau, 1994). The score's variance uses each
    event's own information, and allows for all the coefficients having been estimated.
    """
    event_times = outcomes.time[risk_sets.order][risk_sets.event]
    if len(np.unique(event_times)) < 2:
        return [np.nan] * len(coefficients)
    trend = 1 - survival_before(outcomes.time, outcomes.event, event_times)[:, None]
    trend -= trend.mean()
    _, _, risks, totals = _likelihood((columns @ coefficients)[:, None], risk_sets)
    means = risk_sets.sums(risks * columns) / totals

    def information(event_weights: Floats) -> Floats:
        expected = risks * risk_sets.exposures(event_weights / totals)
        return np.asarray((expected * columns).T @ columns - (event_weights * means).T @ means)

    scores = (trend * (columns[risk_sets.event] - means)).sum(axis=0)
    mixed = information(trend)
    variances = np.diag(information(trend**2) - mixed @ covariance @ mixed)
    errors = np.sqrt(np.where(variances > _LEAST_INFORMATION, variances, np.nan))
    return [Estimate(score, error).p_value for score, error in zip(scores, errors, strict=True)]
