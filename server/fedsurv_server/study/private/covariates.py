"""Fits the plan's covariates and the gene score together, by Newton's method on noisy sums."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import ndtr

from fedsurv_common.arrays import Flags, Floats
from fedsurv_common.differential import scales
from fedsurv_common.differential.schedule import NEWTON_STEPS, Statistic
from fedsurv_common.risk.coding import GENE_SCORE
from fedsurv_common.statistics.estimate import Estimate
from fedsurv_common.wire import fedsurv_pb2 as pb
from fedsurv_server.exchange.rounds import Step, together
from fedsurv_server.study.private.asking import Asker, Noisy
from fedsurv_server.study.private.description import Description

_LEAST_DEVIATION = 0.2  # Of a term that is coded from −1 to 1. It only conditions the equations.
_LARGEST_COEFFICIENT = 3.0  # Per standard deviation.
_LARGEST_VARIANCE = 1.0  # Of the log hazard, as far as the first step is believed.
_CLEAR_OF_NOISE = 3.0  # A term's information must be this many times its noise.


@dataclass(frozen=True)
class CovariateFit:
    members: Mapping[str, pb.PrivateMember]  # By cohort, with the mean and deviation of its scores.
    coding: Mapping[str, Any]  # The fields of a question that standardise the terms.
    combined: Floats
    clinical: Floats  # With 0 for the gene score.
    # By term: per unit of a number, for a level against the first, and per deviation of the gene score.
    log_hazard_ratios: Mapping[str, Estimate]


def fit_covariates(
    asker: Asker, described: Description, scorers: Mapping[str, pb.PrivateMember]
) -> Step[CovariateFit]:
    tested = asker.study.tested
    moments, *histograms = yield from together(
        [
            asker.ask(Statistic.MOMENTS, tested),
            *(asker.ask(Statistic.SCORES, (cohort,), members=[scorers[cohort]]) for cohort in tested),
        ]
    )
    members = {}
    for cohort, histogram in zip(tested, histograms, strict=True):
        mean, deviation = _nearest_normal(histogram.values, described.patients[cohort])
        members[cohort] = pb.PrivateMember(
            hazard_scale=described.hazard_scales[cohort], score_mean=mean, score_deviation=deviation
        )
        members[cohort].MergeFrom(scorers[cohort])
    means, deviations = _means_and_deviations(moments)
    coding = {"term_means": means, "term_deviations": deviations}

    coefficients: Floats = np.zeros(scales.BASELINE_TERMS + len(means) + 1)
    expansions: list[_Expansion] = []
    for number in range(NEWTON_STEPS):
        total = yield from asker.ask(
            Statistic.LIKELIHOOD,
            tested,
            f"{number}",
            list(members.values()),
            baseline=described.baseline,
            late_from=described.median_event_years,
            coefficients=coefficients,
            **coding,
        )
        expansions.append(_Expansion.of(total, coefficients))
        solution = _Solution.of(expansions)
        coefficients = solution.coefficients
        if number == 0:
            coefficients = _with_events_kept(solution)

    # Without the gene score, the other terms take over what they share with it.
    information = solution.information
    shift = np.linalg.solve(information[:-1, :-1], information[:-1, -1]) * coefficients[-1]
    clinical = np.append(coefficients[:-1] + shift, 0)

    terms = scales.terms_of(asker.study.plan)
    per_unit = np.append([2 / (term.high - term.low) for term in terms] / deviations, 1)
    names = [*(term.name for term in terms), GENE_SCORE]
    ratios = {
        name: Estimate(float(coefficients[place] * unit), float(solution.errors[place] * unit))
        if solution.is_clear[place]
        else Estimate()
        for place, (name, unit) in enumerate(zip(names, per_unit, strict=True), start=scales.BASELINE_TERMS)
    }
    return CovariateFit(members, coding, coefficients, clinical, ratios)


@dataclass(frozen=True)
class _Expansion:
    """The likelihood's score vector and information at one point, and the deviations of their noise."""

    point: Floats
    score: Floats
    information: Floats
    score_noise: float
    information_noise: float

    @classmethod
    def of(cls, total: Noisy, point: Floats) -> "_Expansion":
        size = len(point)
        longest = scales.longest_terms(size - scales.BASELINE_TERMS)
        score_unit = longest / scales.SCORE_SCALE
        information_unit = longest**2 / scales.INFORMATION_SCALE
        upper = np.zeros((size, size))
        upper[np.triu_indices(size)] = total.values[size:] * information_unit
        return cls(
            point,
            total.values[:size] * score_unit,
            upper + np.triu(upper, 1).T,
            total.deviation * score_unit,
            total.deviation * information_unit,
        )


@dataclass(frozen=True)
class _Solution:
    coefficients: Floats
    information: Floats
    errors: Floats  # From sampling and from the noise.
    is_clear: Flags  # Whether enough is known of each term to give its coefficient.

    @classmethod
    def of(cls, expansions: list[_Expansion]) -> "_Solution":
        """The mean over the rounds. The first starts too far off to count once there are others."""
        near = expansions[1:] or expansions
        noise = near[0].information_noise / len(near) ** 0.5
        measured = np.mean([each.information for each in near], axis=0)
        eigenvalues, vectors = np.linalg.eigh(measured)
        information = (vectors * np.maximum(eigenvalues, _CLEAR_OF_NOISE * noise)) @ vectors.T
        inverse = np.linalg.inv(information)
        coefficients = np.mean([each.point + inverse @ each.score for each in near], axis=0)
        covariance = inverse + inverse @ inverse * near[0].score_noise ** 2 / len(near)
        return cls(
            np.clip(coefficients, -_LARGEST_COEFFICIENT, _LARGEST_COEFFICIENT),
            information,
            np.sqrt(np.diag(covariance)),
            np.diag(measured) > _CLEAR_OF_NOISE * noise,
        )


def _with_events_kept(first: _Solution) -> Floats:
    """Lowers the constant by half the variance of the log hazard, so that as many events are expected.

    A step from zero cannot foresee that spreading the hazards raises their mean. Left alone, the next steps
    would spend themselves on the constant, and stop short in the other terms.
    """
    slopes = first.coefficients[scales.BASELINE_TERMS :]
    of_slopes = first.information[scales.BASELINE_TERMS :, scales.BASELINE_TERMS :]
    events = first.information[0, 0] / scales.CONSTANT_TERM**2
    variance = min(slopes @ of_slopes @ slopes / events, _LARGEST_VARIANCE)
    coefficients = first.coefficients.copy()
    coefficients[0] -= variance / 2 / scales.CONSTANT_TERM
    return coefficients


def _means_and_deviations(moments: Noisy) -> tuple[Floats, Floats]:
    known, sums, squares = moments.values.reshape(3, -1)
    known = np.maximum(known, 3 * moments.deviation)
    means = np.clip(sums / known, -1, 1)
    return means, np.sqrt(np.clip(squares / known - means**2, _LEAST_DEVIATION**2, 1))


def _nearest_normal(histogram: Floats, patients: int) -> tuple[float, float]:
    """The mean and deviation of the normal distribution that fits the noisy cells best, by least squares."""
    means = np.interp(np.linspace(0, 1, 400), np.linspace(0, 1, len(scales.SCORE_EDGES)), scales.SCORE_EDGES)
    deviations = np.geomspace(0.02, 3, 100)
    below = ndtr((scales.SCORE_EDGES - means[:, None, None]) / deviations[:, None])
    misfit = np.square(patients * np.diff(below, prepend=0, append=1) - histogram).sum(axis=2)
    best_mean, best_deviation = np.unravel_index(np.argmin(misfit), misfit.shape)
    return float(means[best_mean]), float(deviations[best_deviation])
