"""The questions behind Table 1, the clinical and combined models, absolute risk and subgroups."""

from collections.abc import Iterable, Sequence

import numpy as np

from fedsurv_common.conditions import column_of
from fedsurv_common.plan import TIME_UNITS, Plan
from fedsurv_common.questions.evaluation import check_scorers
from fedsurv_common.questions.kind import Group, Kind, Mechanism
from fedsurv_common.refusals import require
from fedsurv_common.risk.horizon import duration
from fedsurv_common.study import Study
from fedsurv_common.wire import fedsurv_pb2 as pb

LOCKED_MODEL = "model-"  # A study's `signature` starts so if it tests a model.json, and fits nothing.
MOST_TERMS = 60
MOST_STEPS = 8
MOST_NOISY_STEPS = 4
MOST_NOISY_MODELS = 2  # In one step: the clinical and the combined.
THRESHOLDS = np.arange(1, 100) / 100  # The risks at which decision curves are read.
_LARGEST_NUMBER = 1e12
_NOISE = "with noise that hides each patient's outcome over all studies, unless gradient_noise is 0."


def described_columns(plan: Plan) -> tuple[str, ...]:
    """The plan's covariates, and then the other columns of its subgroups."""
    first_spellings: dict[str, str] = {}
    for name in (*plan.covariates, *map(column_of, plan.subgroups)):
        first_spellings.setdefault(name.casefold(), name)
    return tuple(first_spellings.values())


def is_clinical(study: Study) -> bool:
    """Whether the study asks any of these questions."""
    plan = study.plan
    return study.task != "train" and bool(plan.covariates or plan.horizon or plan.subgroups)


def fitting_cohorts(study: Study) -> tuple[str, ...]:
    """Those that fit the models: the cohorts that train, and have a gene score which they did not train."""
    plan = study.plan
    if not (plan.covariates or plan.horizon) or study.signature.startswith(LOCKED_MODEL):
        return ()
    return tuple(cohort for cohort in study.tested if cohort not in plan.validation_only)


def _each_alone(cohorts: Iterable[str]) -> list[Group]:
    return [(cohort,) for cohort in cohorts]


def _describe_characteristics(study: Study) -> str:
    columns = ", ".join(described_columns(study.plan))
    figures = "counts by value and of gaps, and for a number its mean and standard deviation"
    values = f", and for {columns}: {figures}" if columns else ""
    return f"Its median follow-up, its number of deaths from other causes{values}."


def _describe_likelihood(study: Study) -> str:
    plan = study.plan
    baseline = f", and its baseline risk at {duration(plan.horizon, plan.time_unit)}" if plan.horizon else ""
    return (
        "The slope and curvature of the likelihood of a survival model of "
        f"{', '.join([*plan.covariates, 'the gene score'])}{baseline}, {_NOISE}"
    )


def _describe_assessment(study: Study) -> str:
    plan = study.plan
    parts = ["C-indices and hazard ratios of the models of clinical variables and the gene score"]
    if plan.horizon:
        parts.append(
            f"at {duration(plan.horizon, plan.time_unit)}, their AUCs, Brier scores and calibration slopes, "
            "and observed and predicted risks in the cohort and in up to ten groups"
        )
    if plan.subgroups:
        parts.append(f"the gene score's c-index and hazard ratio by {', '.join(plan.subgroups)}")
    return f"{'; '.join(parts)}. Each group's size is exact. What rests on outcomes leaves {_NOISE}"


def _check_models(
    terms: pb.ModelTerms, models: Sequence[pb.Coefficients], study: Study, universe_size: int
) -> None:
    check_scorers(pb.Evaluate(scorers=[terms.gene_score]), universe_size)
    names = [variable.name for variable in terms.variables]
    require(set(names) <= set(study.plan.covariates), pb.OUTSIDE_PLAN, "a variable that the plan lacks")
    require(len(set(names)) == len(names), pb.MALFORMED, "a repeated variable")
    for variable in terms.variables:
        wanted = len(variable.levels) - 1 if variable.levels else 1
        require(0 < len(variable.means) == wanted, pb.MALFORMED, "a variable without one mean for each term")
        require(0 <= variable.reach <= _LARGEST_NUMBER, pb.MALFORMED, "not a usable reach")
    means = [mean for variable in terms.variables for mean in variable.means]
    require(len(means) < MOST_TERMS, pb.MALFORMED, "too many terms")
    for model in models:
        require(len(model.values) == len(means) + 1, pb.MALFORMED, "not one coefficient for each term")
    numbers = [*means, *(value for model in models for value in (*model.values, model.log_baseline))]
    require(all(abs(each) <= _LARGEST_NUMBER for each in numbers), pb.MALFORMED, "not a usable number")


def _check_likelihood(question: pb.Question, study: Study, universe_size: int) -> None:
    request = question.likelihood
    _check_models(request.terms, request.points, study, universe_size)
    require(request.step < MOST_STEPS, pb.OUTSIDE_PLAN, "more steps than a fit may take")
    most_models = 2 * len(fitting_cohorts(study))  # Two for each group of cohorts that has this one.
    require(0 < len(request.points) <= most_models, pb.OUTSIDE_PLAN, "more models than the plan has")


def _assessed_models(request: pb.Assess) -> list[pb.Coefficients]:
    return [getattr(request, name) for name in ("clinical", "combined") if request.HasField(name)]


def _check_assess(question: pb.Question, study: Study, universe_size: int) -> None:
    _check_models(question.assess.terms, _assessed_models(question.assess), study, universe_size)


def _characteristics_fit(question: pb.Question, answer: pb.Answer) -> bool:
    described = answer.characteristics
    return (
        described.patients > 0
        and described.time_unit in ("", *TIME_UNITS)
        and all(
            np.isfinite(column.mean)
            and 0 <= column.deviation < np.inf
            and sum(column.levels.values()) + column.other + column.missing <= described.patients
            for column in described.columns
        )
    )


def _expansions_fit(question: pb.Question, answer: pb.Answer) -> bool:
    asked = question.likelihood.points
    terms = len(asked[0].values)

    def fits(each: pb.Expansion) -> bool:
        arrays = (each.gradient, each.gradient_error, each.information, each.information_noise)
        baseline = [each.log_baseline.value, each.log_baseline.standard_error, *each.baseline_slope]
        return (
            [len(array) for array in arrays] == [terms, terms, terms**2, terms**2]
            and len(each.baseline_slope) == terms * each.HasField("log_baseline")
            and bool(np.isfinite(np.concatenate([*arrays, baseline])).all())
        )

    return len(answer.expansions.models) == len(asked) and all(map(fits, answer.expansions.models))


def _assessment_fits(question: pb.Question, answer: pb.Answer) -> bool:
    assessment = answer.assessment
    return assessment.patients > 0 and all(
        len(model.groups) == len(model.transported.group_risks) == len(model.updated.group_risks)
        and len(model.net_benefit) in (0, len(THRESHOLDS))
        for model in (assessment.clinical, assessment.combined)
    )


DESCRIBE = Kind(
    name="describe",
    activity="describing the patients",
    release="Clinical characteristics",
    consent=_describe_characteristics,
    mechanism=Mechanism.STATISTICS,
    groups=lambda study: _each_alone(study.cohorts if is_clinical(study) else ()),
    message_fits=_characteristics_fit,
    most_message_bytes=1_000_000,
)

LIKELIHOOD = Kind(
    name="likelihood",
    activity="fitting the clinical and combined models",
    release="Slopes of the clinical models' likelihood",
    consent=_describe_likelihood,
    mechanism=Mechanism.STATISTICS,
    groups=lambda study: _each_alone(fitting_cohorts(study)),
    check=_check_likelihood,
    vectors=lambda question, cohort: len(question.likelihood.points),
    most_vectors=lambda study, cohort: MOST_NOISY_STEPS * MOST_NOISY_MODELS,
    once_per_run=True,
    step=lambda question: question.likelihood.step,
    message_fits=_expansions_fit,
    most_message_bytes=16_000_000,
)

ASSESS = Kind(
    name="assess",
    activity="testing the models on held-out cohorts",
    release="Calibration and subgroup statistics",
    consent=_describe_assessment,
    mechanism=Mechanism.STATISTICS,
    groups=lambda study: _each_alone(study.tested if is_clinical(study) else ()),
    check=_check_assess,
    vectors=lambda question, cohort: 1 + len(_assessed_models(question.assess)),
    most_vectors=lambda study, cohort: 3,
    once_per_run=True,
    message_fits=_assessment_fits,
    most_message_bytes=1_000_000,
)

KINDS = (DESCRIBE, LIKELIHOOD, ASSESS)
