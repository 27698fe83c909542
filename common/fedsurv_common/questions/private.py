"""The one question that a differentially private study asks about patients."""

from collections.abc import Collection, Sequence

import numpy as np

from fedsurv_common.differential import scales
from fedsurv_common.differential.schedule import (
    SMOOTHING_STEPS,
    Statistic,
    Step,
    fits_covariates,
    schedule_of,
)
from fedsurv_common.questions.kind import Group, Kind, Mechanism, require_positions
from fedsurv_common.refusals import Refused, require
from fedsurv_common.study import Study
from fedsurv_common.wire import fedsurv_pb2 as pb

# Within these, no patient's arithmetic overflows. The guarantee does not rest on them.
_LARGEST_NUMBER = 1e6
_SMALLEST_DEVIATION = 1e-6

_MULTIPLIED_SCORES = SMOOTHING_STEPS + 1
# The statistics of a patient's deviation from the centre, and how many vectors of weights each takes.
VECTORS_OF_WEIGHTS = {
    Statistic.OFFSET: 0,
    Statistic.SPREAD: 0,
    Statistic.GRADIENT: 1,
    Statistic.COVARIANCE: 1,
    Statistic.SCORE_PRODUCTS: _MULTIPLIED_SCORES,
}


def step_of(question: pb.Question, study: Study) -> Step:
    asked = question.private_sum
    step = schedule_of(study).steps.get((asked.statistic, asked.label, tuple(question.cohorts)))
    if step is None:
        raise Refused(pb.OUTSIDE_PLAN, "the study's schedule has no such step")
    return step


def length_of(statistic: Statistic, study: Study, genes: int) -> int:
    """How many numbers the step's sum holds."""
    terms = len(scales.terms_of(study.plan))
    coefficients = scales.BASELINE_TERMS + terms + 1
    return {
        Statistic.COUNTS: 2,
        Statistic.LIFE_TABLE: 2 * scales.PERIODS,
        Statistic.RESIDUAL: 1,
        Statistic.CENTRE: genes,
        Statistic.OFFSET: genes + 1,
        Statistic.SPREAD: genes,
        Statistic.GRADIENT: genes,
        Statistic.COVARIANCE: genes,
        Statistic.SCORE_PRODUCTS: _MULTIPLIED_SCORES * (_MULTIPLIED_SCORES + 1) // 2,
        Statistic.CONCORDANCE: 2,
        Statistic.RISK_GROUPS: study.plan.risk_groups * 2 * scales.PERIODS,
        Statistic.SCORES: len(scales.SCORE_EDGES) + 1,
        Statistic.MOMENTS: 3 * terms,
        Statistic.LIKELIHOOD: coefficients + coefficients * (coefficients + 1) // 2,
    }[statistic]


def _groups(study: Study) -> Collection[Group]:
    return {step.group for step in schedule_of(study).steps.values()}


def _check(question: pb.Question, study: Study, universe_size: int) -> None:
    """Every shape is checked here, so that no fault in an answer can turn on a patient."""
    asked = question.private_sum
    statistic = step_of(question, study).statistic
    genes = _count_genes(asked.panel, study, universe_size)
    require(asked.length == length_of(statistic, study, genes), pb.MALFORMED, "a sum of another length")
    is_gradient = statistic is Statistic.GRADIENT
    is_likelihood = statistic is Statistic.LIKELIHOOD
    needs_baseline = is_gradient or is_likelihood or statistic is Statistic.RESIDUAL
    has_model = is_likelihood or (statistic is Statistic.CONCORDANCE and bool(asked.coefficients))
    require(fits_covariates(study) or not has_model, pb.OUTSIDE_PLAN, "the plan has no covariates")
    terms = len(scales.terms_of(study.plan))
    _check_numbers(asked.centre, genes if statistic in VECTORS_OF_WEIGHTS else 0)
    _check_numbers(asked.weights, genes * VECTORS_OF_WEIGHTS.get(statistic, 0))
    _check_numbers(asked.gene_scales, genes if asked.gene_scales else 0)
    _check_numbers(asked.baseline, len(scales.YEARS) if needs_baseline else 0)
    _check_numbers(asked.term_means, terms if has_model else 0)
    _check_numbers(asked.term_deviations, terms if has_model else 0, least=_SMALLEST_DEVIATION)
    _check_numbers(asked.coefficients, scales.BASELINE_TERMS + terms + 1 if has_model else 0)
    _check_numbers([asked.late_from], 1, least=0)

    require(len(asked.members) == len(question.cohorts), pb.MALFORMED, "not one member for each cohort")
    needs_score = is_likelihood or statistic in (
        Statistic.CONCORDANCE,
        Statistic.RISK_GROUPS,
        Statistic.SCORES,
    )
    for member in asked.members:
        _check_numbers(member.weights, _count_genes(member.panel, study, universe_size) if needs_score else 0)
        _check_numbers(member.offset, len(asked.centre) if member.offset else 0)
        _check_numbers([member.hazard_scale, member.score_mean], 2)
        _check_numbers([member.score_deviation], 1, least=_SMALLEST_DEVIATION if has_model else 0)


def _count_genes(panel: Sequence[int], study: Study, universe_size: int) -> int:
    if not panel:
        return universe_size
    require(len(panel) == min(study.plan.panel or 0, universe_size), pb.OUTSIDE_PLAN, "not the plan's panel")
    require_positions(np.array(panel, dtype=np.int64), universe_size)
    return len(panel)


def _check_numbers(values: Sequence[float], count: int, least: float = -_LARGEST_NUMBER) -> None:
    numbers = np.array(values)
    is_sound = len(numbers) == count and ((least <= numbers) & (numbers <= _LARGEST_NUMBER)).all()
    require(is_sound, pb.MALFORMED, "too many or too few numbers, or one that is out of bounds")


def _consent(study: Study) -> str:
    sums = ["its numbers of patients with and without the event"]
    if study.training or fits_covariates(study):
        sums.append("a life table, and the cohort's excess of events")
    if study.training:
        sums.append(
            "the cohort's mean profile, each gene's spread, gradients with one number per gene, and the "
            "covariances of scores with the genes and with each other"
        )
    if study.tested:
        sums.append(
            "numbers of pairs that a score orders rightly and wrongly, and life tables of risk groups"
        )
    if fits_covariates(study):
        sums.append(
            "a histogram of scores, the covariates' moments, and the sums that fit their coefficients"
        )
    return f"Noisy sums: {'; '.join(sums)}."


PRIVATE_SUM = Kind(
    name="private_sum",
    activity="taking noisy sums",
    release="Sums over patients, in a study with `epsilon`",
    consent=_consent,
    mechanism=Mechanism.DISCRETE_GAUSSIAN,
    studies="private",
    groups=_groups,
    check=_check,
    sum_length=lambda question, universe_size: question.private_sum.length,
)

KINDS = (PRIVATE_SUM,)
