"""After validation: describe the patients, fit the clinical and combined models, and test them.

docs/risk.md describes each step.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
from scipy.special import ndtri

from fedsurv_common.arrays import Floats
from fedsurv_common.comparators import CLINICAL, COMBINED
from fedsurv_common.questions.clinical import fitting_cohorts, is_clinical
from fedsurv_common.questions.kind import Group
from fedsurv_common.risk.coding import Variable
from fedsurv_common.risk.model import RiskModel, can_tell_risk
from fedsurv_common.study import Study
from fedsurv_common.wire import fedsurv_pb2 as pb
from fedsurv_server.exchange.consortium import Consortium, sites_before
from fedsurv_server.exchange.rounds import Step, run
from fedsurv_server.results.clinical.clinical_findings import ClinicalFindings, SharedModels
from fedsurv_server.results.clinical.table_one import lacks
from fedsurv_server.study.clinical import cautions
from fedsurv_server.study.clinical.newton import Fits, fit_models
from fedsurv_server.study.clinical.variables import agree_on_coding

_FIRST_RELEASE = "0.2.0"  # That answers these questions.


def clinical_findings(
    consortium: Consortium, gene_scores: Mapping[str, pb.Scorer], locked: RiskModel | None
) -> tuple[ClinicalFindings | None, tuple[str, ...]]:
    """With what to warn of. `gene_scores` has, for each tested cohort, a signature that it did not train."""
    study = consortium.study
    if not is_clinical(study):
        return None, ()
    if older := sites_before(_FIRST_RELEASE, consortium, study.cohorts):
        wanted = "Table 1, the clinical and combined models and absolute risks"
        return None, (f"For {wanted}, {', '.join(older)} must upgrade fedsurv.",)
    return run(consortium, _describe_fit_and_test(study, gene_scores, locked))


def _describe_fit_and_test(
    study: Study, gene_scores: Mapping[str, pb.Scorer], locked: RiskModel | None
) -> Step[tuple[ClinicalFindings, tuple[str, ...]]]:
    described = yield from _describe(study)
    fitting = fitting_cohorts(study)
    competing = any(each.competing_known for each in described.values()) and bool(study.plan.horizon)
    competing = locked.competing_deaths if locked else competing
    timed = [
        cohort
        for cohort, each in described.items()
        if each.time_unit and can_tell_risk(study.plan.endpoint, competing, each.competing_known)
    ]

    warnings: list[str] = []
    models: SharedModels | None = None
    tested_on: dict[str, SharedModels] = {}
    if locked:
        given = {CLINICAL: locked.clinical, COMBINED: locked.combined}
        equations = {method: equation for method, equation in given.items() if equation}
        models = SharedModels(locked.variables, equations, locked.cut_offs, competing, given=locked)
        tested_on = dict.fromkeys(study.tested, models)
    elif fitting:
        variables = agree_on_coding(study.plan.covariates, (described[cohort] for cohort in fitting))
        others = {cohort: tuple(each for each in fitting if each != cohort) for cohort in study.tested}
        groups = list(dict.fromkeys([fitting, *filter(None, others.values())]))
        terms = {cohort: _terms(variables, gene_scores[cohort]) for cohort in fitting}
        fits = yield from fit_models(terms, groups, _units(variables), timed)
        shared = {group: _shared(study, variables, fits, group, competing) for group in groups}
        models = shared[fitting]
        tested_on = {cohort: shared[group] for cohort, group in others.items() if group}
        if study.task == "validate":
            tested_on |= {cohort: _with_genes_in(tested_on[cohort]) for cohort in fitting if others[cohort]}
        warnings += cautions.about_fits(fits)

    requests = {
        cohort: _assess(gene_scores[cohort], tested_on.get(cohort), with_risks=cohort in timed)
        for cohort in study.tested
    }
    answers = yield [pb.Question(cohorts=[cohort], assess=each) for cohort, each in requests.items()]
    assessments = {
        cohort: each.by_cohort[cohort].assessment for cohort, each in zip(requests, answers, strict=True)
    }
    variables = models.variables if models else ()
    lacking = {
        cohort: tuple(variable.name for variable in variables if lacks(each, variable))
        for cohort, each in described.items()
    }
    warnings += cautions.about_models(study, models, described)
    warnings += cautions.about_risks(study, models, described, timed, assessments)
    warnings += cautions.about_subgroups(study, assessments)
    return ClinicalFindings(described, assessments, models, lacking), tuple(warnings)


def _describe(study: Study) -> Step[dict[str, pb.Characteristics]]:
    answers = yield [pb.Question(cohorts=[cohort], describe=pb.Describe()) for cohort in study.cohorts]
    return {
        cohort: each.by_cohort[cohort].characteristics
        for cohort, each in zip(study.cohorts, answers, strict=True)
    }


def _terms(variables: Sequence[Variable], gene_score: pb.Scorer) -> pb.ModelTerms:
    coded = [
        pb.CodedVariable(name=each.name, levels=each.levels, means=each.means, reach=each.reach)
        for each in variables
    ]
    return pb.ModelTerms(variables=coded, gene_score=gene_score)


def _units(variables: Sequence[Variable]) -> Floats:
    """Each term's standard deviation. A level's counts as that of one which half the patients have."""
    return np.array([*(each.deviation or 0.5 for each in variables for _ in each.terms), 1.0])


def _shared(
    study: Study, variables: tuple[Variable, ...], fits: Fits, group: Group, competing: bool
) -> SharedModels:
    """The cut-offs would make groups of equal size of a normal predictor. No site sends a cut-off."""
    equations = {method: fitted.equation for method, fitted in fits.by_group[group].items()}
    models = SharedModels(variables, equations, (), competing, group)
    coefficients = np.array(models.in_use[COMBINED].coefficients)
    deviation = np.sqrt(max(coefficients @ fits.term_covariance @ coefficients, 0))
    shares = np.arange(1, study.plan.risk_groups) / study.plan.risk_groups
    variances = np.diag(fits.term_covariance)
    deviations = np.sqrt(np.where(variances > 0, variances, np.nan))
    correlations = np.clip(fits.term_covariance[-1] / deviations / deviations[-1], -1, 1)
    return replace(
        models,
        cut_offs=tuple((deviation * ndtri(shares)).tolist()),
        correlations=tuple(correlations.tolist()),
    )


def _with_genes_in(models: SharedModels) -> SharedModels:
    """The gene score's coefficient, raised to one standard error if it is less, and the others to match.

    A tested cohort helped to train the scores of the cohorts that fitted its models. Where the genes tell
    little, that coefficient is therefore positive just when the score happens to do well in the tested
    cohort. A test that left the genes out otherwise would count only their luck.
    """
    equation = models.equations[COMBINED]
    with_genes = np.array(equation.covariance[-1])
    shortfall = np.sqrt(with_genes[-1]) - equation.coefficients[-1]
    if shortfall <= 0 or not with_genes[-1]:
        return models
    change = shortfall * with_genes / with_genes[-1]
    baseline = equation.baseline and equation.baseline.model_copy(
        update={"log_hazard": equation.baseline.log_hazard + float(change @ equation.baseline.slope)}
    )
    coefficients = tuple((equation.coefficients + change).tolist())
    raised = equation.model_copy(update={"coefficients": coefficients, "baseline": baseline})
    return replace(models, equations={**models.equations, COMBINED: raised})


def _assess(gene_score: pb.Scorer, models: SharedModels | None, *, with_risks: bool) -> pb.Assess:
    request = pb.Assess(terms=_terms(models.variables if models else (), gene_score))
    for method, equation in models.in_use.items() if models else ():
        coefficients = getattr(request, method)
        coefficients.values.extend(equation.coefficients)
        if with_risks and equation.baseline:
            coefficients.log_baseline = equation.baseline.log_hazard
    return request
