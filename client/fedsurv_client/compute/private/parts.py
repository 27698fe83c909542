"""One patient's part in each sum. It depends on her and on the question alone.

Each is scaled to a length of about 1 at most. The guarantee does not rest on that: `bounded` enforces it.
"""

from collections.abc import Callable

import numpy as np

from fedsurv_client.compute.private.patients import Patient
from fedsurv_common.arrays import Floats
from fedsurv_common.differential import scales
from fedsurv_common.differential.schedule import Statistic
from fedsurv_common.wire import fedsurv_pb2 as pb

# Most residuals lie well within ±1. Stretched, they use more of their bound, at the same noise.
_RESIDUAL_GAIN = 1.5
_WEIGHTED_RESIDUAL_GAIN = 2.2
_LARGEST_LOG_HAZARD = 2.0
_LARGEST_TERM = 3.0  # In standard deviations.


class Asked:
    """A question's arrays, decoded once."""

    def __init__(self, message: pb.PrivateSum, member: pb.PrivateMember) -> None:
        self.member = member
        self.late_from = message.late_from
        self.centre = np.array(message.centre) + np.array(member.offset or 0.0)
        self.gene_scales = np.array(message.gene_scales or 1.0)
        self.weights = np.array(message.weights)
        self.score_weights = np.array(member.weights)
        self.baseline = np.array(message.baseline) * member.hazard_scale
        self.term_means = np.array(message.term_means)
        self.term_deviations = np.array(message.term_deviations)
        self.coefficients = np.array(message.coefficients)

    def hazard_by(self, years: float) -> float:
        """The cumulative hazard of an average patient of this cohort."""
        return float(np.interp(years, scales.YEARS, self.baseline))


def ordering_score(patient: Patient, asked: Asked) -> float:
    """Her score under the question's model if it has one, and else her gene score."""
    if len(asked.coefficients):
        return _dot(_standardised_terms(patient, asked), asked.coefficients[scales.BASELINE_TERMS :])
    return _dot(patient.profile, asked.score_weights)


def _counts(patient: Patient, asked: Asked) -> Floats:
    return _one_hot(int(patient.event), 2)


def _life_table(patient: Patient, asked: Asked) -> Floats:
    return _one_hot(patient.cell, 2 * scales.PERIODS)


def _residual(patient: Patient, asked: Asked) -> Floats:
    """Her martingale residual: her event, less the events that the baseline foretells."""
    residual = patient.cell % 2 - asked.hazard_by(patient.years)
    return np.array([_within(_RESIDUAL_GAIN * residual, 1.0)])


def _centre(patient: Patient, asked: Asked) -> Floats:
    return patient.profile / scales.longest_profile(len(patient.ranks))


def _offset(patient: Patient, asked: Asked) -> Floats:
    """Her direction from the centre, and then her distance from it, as a share of a profile's length."""
    deviation = patient.profile - asked.centre
    distance = min(np.sqrt(_dot(deviation, deviation)) / scales.longest_profile(len(deviation)), 1)
    return np.append(scales.DIRECTION_SCALE * _of_length_one(deviation), scales.DISTANCE_SCALE * distance)


def _spread(patient: Patient, asked: Asked) -> Floats:
    return _of_length_one(np.square(patient.profile - asked.centre))


def _gradient(patient: Patient, asked: Asked) -> Floats:
    """Her direction, times her residual under the question's weights."""
    direction = _direction(patient, asked)
    return direction * _weighted_residual(patient, asked, _dot(direction, asked.weights))


def _covariance(patient: Patient, asked: Asked) -> Floats:
    """Her direction, times the sign of her score. Her outcome plays no part."""
    direction = _direction(patient, asked)
    return np.asarray(direction * np.sign(_dot(direction, asked.weights)))


def _score_products(patient: Patient, asked: Asked) -> Floats:
    """The product of each pair of her scores, which are first brought to a length of 1 together."""
    direction = _direction(patient, asked)
    scores = _of_length_one((asked.weights.reshape(-1, len(direction)) * direction).sum(axis=1))
    return np.outer(scores, scores)[np.triu_indices(len(scores))] * scales.pair_factors(len(scores))


def _scores(patient: Patient, asked: Asked) -> Floats:
    cell = np.searchsorted(scales.SCORE_EDGES, _dot(patient.profile, asked.score_weights))
    return _one_hot(int(cell), len(scales.SCORE_EDGES) + 1)


def _moments(patient: Patient, asked: Asked) -> Floats:
    known = np.isfinite(patient.terms)
    values = np.where(known, patient.terms, 0)
    return np.asarray(np.concatenate([known, values, values**2]) / np.sqrt(3 * len(known)))


def _likelihood(patient: Patient, asked: Asked) -> Floats:
    """Her score vector and information under proportional hazards, with early and late follow-up apart.

    Her follow-up ends where her expected number of events reaches 1, and long terms lower her weight.
    Neither depends on her outcome, so unlike clipping they bound her part without biasing the equations.
    """
    terms = _standardised_terms(patient, asked)
    longest = scales.longest_terms(len(terms))
    weight = longest**2 / max(_dot(terms, terms) + 0.5, longest**2)
    early = asked.hazard_by(min(patient.years, asked.late_from))
    hazards = {False: early, True: asked.hazard_by(patient.years) - early}

    score = np.zeros(len(asked.coefficients))
    information = np.zeros((len(score), len(score)))
    room = 1.0
    for is_late, hazard in hazards.items():
        row = np.append(scales.CONSTANT_TERM * np.array([1, 1 if is_late else -1]), terms)
        expected = hazard * float(np.exp(_dot(row, asked.coefficients)))
        has_event = patient.cell % 2 == 1 and is_late == (patient.years > asked.late_from) and expected < room
        expected = min(expected, room)
        room -= expected
        score += (has_event - expected) * row
        information += expected * np.outer(row, row)
    upper = information[np.triu_indices(len(score))]
    parts = [scales.SCORE_SCALE * score / longest, scales.INFORMATION_SCALE * upper / longest**2]
    return np.asarray(weight * np.concatenate(parts))


def _direction(patient: Patient, asked: Asked) -> Floats:
    """Her profile less her cohort's centre, with each gene scaled, and brought to a length of 1."""
    return _of_length_one((patient.profile - asked.centre) * asked.gene_scales)


def _of_length_one(vector: Floats) -> Floats:
    return np.asarray(vector / np.sqrt(_dot(vector, vector)))


def _weighted_residual(patient: Patient, asked: Asked, log_hazard: float) -> float:
    """Her martingale residual at this log hazard, with each moment weighted by the baseline's survival.

    These are Peto and Prentice's weights. Like the c-index, they count early events for more than late ones.
    """
    ratio = float(np.exp(_within(log_hazard, _LARGEST_LOG_HAZARD)))
    survival = float(np.exp(-asked.hazard_by(patient.years)))
    residual = patient.cell % 2 * survival - ratio * (1 - survival)
    return _within(_WEIGHTED_RESIDUAL_GAIN * residual, 1.0)


def _standardised_terms(patient: Patient, asked: Asked) -> Floats:
    """Her covariates and then her gene score. An unknown value is at the mean."""
    covariates = np.nan_to_num((patient.terms - asked.term_means) / asked.term_deviations)
    score = _dot(patient.profile, asked.score_weights)
    gene_term = _within((score - asked.member.score_mean) / asked.member.score_deviation, _LARGEST_TERM)
    return np.append(covariates, gene_term)


def _within(value: float, limit: float) -> float:
    return min(max(value, -limit), limit)


def _dot(left: Floats, right: Floats) -> float:
    """Not by BLAS, whose last digits may depend on its threads and on where the arrays lie."""
    return float((left * right).sum())


def _one_hot(cell: int, cells: int) -> Floats:
    part = np.zeros(cells)
    part[cell] = 1
    return part


PARTS: dict[Statistic, Callable[[Patient, Asked], Floats]] = {
    Statistic.COUNTS: _counts,
    Statistic.LIFE_TABLE: _life_table,
    Statistic.RESIDUAL: _residual,
    Statistic.CENTRE: _centre,
    Statistic.OFFSET: _offset,
    Statistic.SPREAD: _spread,
    Statistic.GRADIENT: _gradient,
    Statistic.COVARIANCE: _covariance,
    Statistic.SCORE_PRODUCTS: _score_products,
    Statistic.SCORES: _scores,
    Statistic.MOMENTS: _moments,
    Statistic.LIKELIHOOD: _likelihood,
}
