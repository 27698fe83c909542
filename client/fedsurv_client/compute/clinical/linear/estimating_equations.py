"""One cohort's part in a step of the shared fit, from its log-rank scores.

The fit finds the coefficients under which each term's sum with those scores is as expected. That is Cox's
score test at zero, turned into an estimator. Coefficients change only what is expected, so asking at other
coefficients tells nothing new of any outcome.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from fedsurv_client.compute.clinical.linear.outcome_scores import log_baselines
from fedsurv_client.compute.clinical.linear.parts_in_sums import balanced
from fedsurv_client.compute.clinical.modelled_patients import ModelledPatients
from fedsurv_client.compute.clinical.safeguards import Safeguards
from fedsurv_common.arrays import Floats
from fedsurv_common.risk.baseline import absolute_risk
from fedsurv_common.risk.patient import predictor
from fedsurv_common.statistics.prediction import observed_risk
from fedsurv_common.wire import fedsurv_pb2 as pb


def noisy_expansions(
    patients: ModelledPatients, models: Sequence[pb.Coefficients], safeguards: Safeguards
) -> Iterator[pb.Expansion]:
    scores = patients.log_rank_scores
    # A constant term becomes exactly zero, which subtracting its mean may not make it.
    terms = np.where(np.ptp(patients.terms, axis=0) > 0, patients.terms, 0.0)
    parts = balanced(terms, patients)
    known = np.column_stack([parts[:, :-1], np.zeros(len(parts))])
    sums = safeguards.sums([f"gradient of {name}" for name in patients.names], parts, known, scores.values)
    for place, model in enumerate(models):
        log_hazards = safeguards.predictor(predictor(patients.terms, model.values))
        means, slopes = scores.expected(log_hazards)
        expected, expected_noise = _expected_sums(patients, means[:, None] * parts, place, safeguards)
        information, information_noise = _information(patients, terms, slopes, place, safeguards)
        residual_variance = max(scores.values.var() - means.var(), scores.values.var() / 2)
        variances = residual_variance * (parts**2).sum(axis=0) + np.diag(sums.noise_covariance)
        variances += expected_noise**2
        expansion = pb.Expansion(
            gradient=(sums.values - expected).tolist(),
            gradient_error=map(safeguards.to_two_digits, np.sqrt(variances)),
            information=information.ravel().tolist(),
            information_noise=information_noise.ravel().tolist(),
        )
        if patients.horizon:
            expansion.MergeFrom(_baseline(patients, log_hazards, patients.horizon, place, safeguards))
        yield expansion


def _expected_sums(
    patients: ModelledPatients, parts: Floats, place: int, safeguards: Safeguards
) -> tuple[Floats, Floats]:
    """With noise, and its size. `place` is the model's in the question.

    The observed sums have the same noise under every model. Without noise here, two gradients would differ
    by an exact function of the patients' variables and gene scores.
    """
    large_parts = np.maximum(safeguards.large_part(parts), np.abs(parts).max(axis=0) / 2)
    noise, sizes = safeguards.noise([f"expected of {name}" for name in patients.names], large_parts, place)
    return parts.sum(axis=0) + noise, sizes


def _information(
    patients: ModelledPatients, terms: Floats, slopes: Floats, place: int, safeguards: Safeguards
) -> tuple[Floats, Floats]:
    """Minus the gradient's derivative, and the size of its noise, which hides the patients' variables."""
    weights = patients.weights * np.maximum(slopes, 1e-9)
    centred = terms - weights @ terms / weights.sum()
    sizes = np.abs(centred) * np.sqrt(weights)[:, None]
    large_parts = np.array([safeguards.large_part(sizes * term[:, None]) for term in sizes.T])
    extremes = sizes.max(axis=0)
    large_parts = np.maximum(large_parts, np.outer(extremes, extremes) / 2)

    names = patients.names
    rows, columns = np.triu_indices(len(names))
    pairs = [f"information of {sorted([names[a], names[b]])}" for a, b in zip(rows, columns, strict=True)]
    matrices = np.zeros((2, len(names), len(names)))
    matrices[:, rows, columns] = safeguards.noise(pairs, large_parts[rows, columns], place)
    matrices[:, columns, rows] = matrices[:, rows, columns]
    noise, noise_sizes = matrices
    return (centred.T * weights) @ centred + noise, noise_sizes


def _baseline(
    patients: ModelledPatients, log_hazards: Floats, horizon: float, place: int, safeguards: Safeguards
) -> pb.Expansion:
    """The baseline under which the patients' mean risk is the observed one."""
    observed = safeguards.measure("observed risk", observed_risk(patients.fates, horizon))
    least_risk = 1 / len(log_hazards)
    risk = np.clip(observed.value, least_risk, 1 - least_risk)
    log_baseline = log_baselines(log_hazards, np.array([risk]))[0]
    risks = absolute_risk(log_baseline + log_hazards)
    slopes = (1 - risks) * np.exp(log_baseline + log_hazards) + 1e-9
    # The part of the outcomes' variance that the model explains is no error of its baseline.
    unexplained = max(1 - risks.var() / (risk * (1 - risk)), 0.5)
    error = observed.standard_error * np.sqrt(unexplained) / slopes.mean()

    shares = slopes / slopes.sum()
    parts = shares[:, None] * (patients.terms - patients.terms.mean(axis=0))
    large_parts = np.maximum(safeguards.large_part(parts), np.abs(parts).max(axis=0))
    noise = safeguards.noise([f"baseline by {name}" for name in patients.names], large_parts, place)[0]
    return pb.Expansion(
        log_baseline=pb.Measure(
            value=safeguards.rounded(log_baseline), standard_error=safeguards.to_two_digits(error)
        ),
        baseline_slope=(noise - shares @ patients.terms).tolist(),
    )
