"""Measures scores on a cohort."""

from dataclasses import dataclass
from math import nan

import numpy as np

from fedsurv_client.compute.evaluation.adjustment import CompleteCases, adjust
from fedsurv_client.compute.evaluation.risk_groups import risk_groups
from fedsurv_client.compute.evaluation.scorers import random_scores, score
from fedsurv_client.compute.evaluation.time_scale import FollowUp
from fedsurv_client.compute.ranked import RankedCohort
from fedsurv_common.arrays import Floats
from fedsurv_common.plan import Plan
from fedsurv_common.statistics.cox import fit_cox, univariate_cox
from fedsurv_common.statistics.discrimination import Discrimination, harrell_c, jackknife_error, uno_c
from fedsurv_common.statistics.life_table import LifeTable
from fedsurv_common.statistics.outcomes import Outcomes
from fedsurv_common.wire import fedsurv_pb2 as pb

_QUANTILES = (0.025, 0.25, 0.5, 0.75, 0.975)


@dataclass(frozen=True)
class ExactEvaluation:
    """The answer of a local run, and the counts that its statistics rest on."""

    answer: pb.Answer
    strata: int
    uno_support: int  # The events up to the horizon, or the patients who reach it, whichever are fewer.
    complete_cases: CompleteCases
    tables_on_grid: tuple[LifeTable, ...]  # Each risk group's, at round times, as a site releases them.


def evaluate(
    ranked: RankedCohort, request: pb.Evaluate, plan: Plan, smallest_group: int, seed: int
) -> ExactEvaluation:
    """Each scorer's Harrell's and Uno's c-index, and its hazard ratio per standard deviation of the score.

    The first scorer is the study's own. Differences are from its c-index, and it alone gets risk groups, a
    test of proportional hazards and an adjustment for covariates. Pairs and baseline hazards stay within
    strata. `seed` draws the random signatures. Round times are chosen so that `smallest_group` patients reach
    them, and a covariate is used if three times as many have it.
    """
    cohort = ranked.cohort
    outcomes = Outcomes(cohort.time, cohort.event, ranked.strata)
    rows, genes_found = zip(*(score(ranked, scorer) for scorer in request.scorers), strict=True)
    scores = np.array(rows)
    follow_up = FollowUp.of(cohort, plan, smallest_group)
    early_events = np.sum(cohort.event & (follow_up.time <= follow_up.horizon))
    uno_support = int(min(early_events, np.sum(follow_up.time >= follow_up.horizon)))
    harrell = harrell_c(scores, outcomes)
    log_hazard_ratios, errors = univariate_cox(scores, outcomes)
    deviations = scores.std(axis=1, ddof=1)
    statistics = {
        "c_index": harrell.c_index,
        "c_index_se": harrell.standard_errors,
        "difference_se": jackknife_error(harrell.influence - harrell.influence[0]),
        "uno_c": _uno_c(scores, ranked, follow_up) if uno_support else np.full(len(scores), nan),
        "log_hazard_ratio": log_hazard_ratios * deviations,
        "log_hazard_ratio_se": errors * deviations,
    }
    groups, tables_on_grid = risk_groups(scores[0], follow_up, cohort.event, plan.risk_groups)
    adjustment, complete_cases = adjust(
        scores[0], outcomes, cohort.covariates, plan.covariates, smallest_group
    )

    evaluation = pb.Evaluation(
        patients=len(outcomes),
        events=int(cohort.event.sum()),
        horizon=follow_up.horizon,
        time_unit=follow_up.unit,
        risk_groups=groups,
        proportional_hazards_p=fit_cox(scores[:1], outcomes).proportional_hazards_p[0],
        adjustment=adjustment,
    )
    for row, (scorer, found) in enumerate(zip(request.scorers, genes_found, strict=True)):
        results = {name: values[row] if found else nan for name, values in statistics.items()}
        evaluation.performances.add(
            method=scorer.method, genes=len(scorer.weights), genes_found=found, **results
        )
    if request.random_signatures:
        random = harrell_c(random_scores(ranked, request, scores[0], seed), outcomes)
        evaluation.random.CopyFrom(_summarise(random, harrell.influence[0]))
        evaluation.random.follows_score = not request.random_weights
    return ExactEvaluation(
        pb.Answer(evaluation=evaluation),
        len(outcomes.risk_orders),
        uno_support,
        complete_cases,
        tables_on_grid,
    )


def _summarise(random: Discrimination, our_influence: Floats) -> pb.RandomPerformance:
    """The quantiles of the random signatures' c-indices, whose median is a comparator.

    Its standard errors hold the sampling of patients, by the signatures' mean influence, and the draw itself.
    """
    typical = random.influence.mean(axis=0)
    error_of_median = random.c_index.std() * np.sqrt(np.pi / 2 / len(random.c_index))
    errors = np.hypot(jackknife_error(np.array([typical, our_influence - typical])), error_of_median)
    c_index_se, difference_se = errors
    quantiles = np.quantile(random.c_index, _QUANTILES)
    return pb.RandomPerformance(
        quantiles=quantiles.tolist(), c_index_se=c_index_se, difference_se=difference_se
    )


def _uno_c(scores: Floats, ranked: RankedCohort, follow_up: FollowUp) -> Floats:
    return uno_c(scores, Outcomes(follow_up.time, ranked.cohort.event, ranked.strata), follow_up.horizon)
