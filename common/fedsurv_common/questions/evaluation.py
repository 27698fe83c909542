"""The question that tests scores on a cohort which did not train them."""

import numpy as np

from fedsurv_common.comparators import RANDOM
from fedsurv_common.plan import TIME_UNITS
from fedsurv_common.questions.kind import Draw, Kind, Mechanism
from fedsurv_common.refusals import require
from fedsurv_common.study import Study
from fedsurv_common.wire import fedsurv_pb2 as pb

_LARGEST_WEIGHT = 1e12
_LONGEST_METHOD_NAME = 200
_OF_RANKS = (pb.Scorer.RANKS, pb.Scorer.PANEL)


def _describe(study: Study) -> str:
    plan = study.plan
    covariates = f", also beside {', '.join(plan.covariates)}" if plan.covariates else ""
    agreement = "; and two coarse curves of rank agreement" if study.measures_agreement else ""
    return (
        f"C-indices and hazard ratios of the signature and its comparators{covariates}; rounded counts of "
        f"events and of patients at risk over time, in {plan.risk_groups} risk groups{agreement}."
    )


def _check(question: pb.Question, study: Study, universe_size: int) -> None:
    request = question.evaluate
    check_scorers(request, universe_size)
    has_random = RANDOM.name in study.comparators
    require(has_random or not request.random_signatures, pb.OUTSIDE_PLAN, "the plan has no random signatures")
    require(len(request.scorers) <= study.most_scorers, pb.OUTSIDE_PLAN, "more scores than the plan has")


def check_scorers(request: pb.Evaluate, universe_size: int) -> None:
    """Raise ValueError unless every scorer can be computed."""
    methods = [scorer.method for scorer in request.scorers]
    if not methods or len(set(methods)) < len(methods):
        raise ValueError("a request needs scorers, each with a name of its own")
    for scorer in request.scorers:
        genes = scorer.names or scorer.positions
        if not 0 < len(scorer.method) <= _LONGEST_METHOD_NAME or scorer.form not in pb.Scorer.Form.values():
            raise ValueError("a scorer needs a short name and a known form")
        if scorer.names and (scorer.positions or scorer.form in _OF_RANKS):
            raise ValueError("genes go by position or by name, and ranked genes by position")
        if not len(scorer.weights) == len(genes) == len(set(genes)):
            raise ValueError("a scorer needs distinct genes, and one weight for each")
        if scorer.form == pb.Scorer.PANEL and not genes:
            raise ValueError("a panel needs genes")
        if max(scorer.positions, default=0) >= universe_size:
            raise ValueError("a gene's position lies outside the universe")
    if len(request.random_weights) not in (0, universe_size):
        raise ValueError("random signatures need one weight for each gene of the universe")
    if request.random_signatures and request.scorers[0].form not in _OF_RANKS:
        raise ValueError("random signatures are compared with a signature of ranks")
    for weights in (request.random_weights, *(scorer.weights for scorer in request.scorers)):
        if not (np.abs(weights) <= _LARGEST_WEIGHT).all():
            raise ValueError("a weight is not a number, or too large")


def _fits(question: pb.Question, answer: pb.Answer) -> bool:
    request = question.evaluate
    evaluation = answer.evaluation
    return (
        [each.method for each in evaluation.performances] == [each.method for each in request.scorers]
        and 0 < evaluation.events <= evaluation.patients
        and evaluation.time_unit in ("", *TIME_UNITS)
        and len(evaluation.random.quantiles) == 5 * request.random_signatures
        and all(
            len(curve.depths) == len(curve.values) for curve in (answer.stability, answer.score_agreement)
        )
        and all(map(_group_fits, evaluation.risk_groups))
    )


def _group_fits(group: pb.RiskGroup) -> bool:
    table = group.life_table
    return (
        len(group.times) == len(group.survival)
        and len(table.times) == len(table.at_risk) == len(table.events)
        and bool(np.isfinite(table.times).all() and (np.diff(table.times) > 0).all())
        and bool((np.diff(table.at_risk) <= 0).all())
    )


EVALUATE = Kind(
    name="evaluate",
    activity="testing on held-out cohorts",
    release="Validation statistics",
    consent=_describe,
    mechanism=Mechanism.STATISTICS,
    groups=lambda study: [(cohort,) for cohort in study.tested],
    check=_check,
    vectors=lambda question, cohort: len(question.evaluate.scorers),
    most_vectors=lambda study, cohort: study.most_scorers,
    once_per_run=True,
    held_back=Draw.PER_QUESTION,
    message_fits=_fits,
    most_message_bytes=1_000_000,
)

KINDS = (EVALUATE,)
