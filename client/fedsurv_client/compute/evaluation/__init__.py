"""Measures scores on a cohort, and releases only summaries that keep the small-count rule."""

from math import nan

import numpy as np

from fedsurv_client.compute.evaluation.adjustment import adjust
from fedsurv_client.compute.evaluation.risk_groups import risk_groups
from fedsurv_client.compute.evaluation.scorers import check_request, random_scores, score
from fedsurv_client.compute.evaluation.time_scale import FollowUp
from fedsurv_client.compute.ranked import RankedCohort
from fedsurv_client.privacy.small_counts import Disclosure
from fedsurv_common.arrays import Floats
from fedsurv_common.plan import Plan
from fedsurv_common.statistics.cox import fit_cox, univariate_cox
from fedsurv_common.statistics.discrimination import Discrimination, harrell_c, jackknife_error, uno_c
from fedsurv_common.statistics.outcomes import Outcomes
from fedsurv_common.wire import fedsurv_pb2 as pb

_QUANTILES = (0.025, 0.25, 0.5, 0.75, 0.975)
# Each scorer is one more summary that leaves. This is room for ours and all built-in comparators.
_MOST_SCORERS = 16


def evaluate(
    ranked: RankedCohort, request: pb.Evaluate, plan: Plan, smallest_count: int, secret_seed: int
) -> pb.Evaluation:
    """Answer one request, or raise ValueError if it is malformed.

    `smallest_count` is 1 in a local run, where nothing is withheld or rounded. `secret_seed` draws the
    random signatures: the coordinator must not know it, and the same seed gives the same reply.
    """
    cohort = ranked.cohort
    outcomes = Outcomes(cohort.time, cohort.event, ranked.strata)
    check_request(request, len(ranked.universe))
    disclosure = Disclosure.of(outcomes, smallest_count)
    if disclosure.applies and len(request.scorers) > _MOST_SCORERS + len(plan.signatures):
        raise ValueError("more scorers than the plan needs")

    rows, genes_found = zip(*(score(ranked, scorer) for scorer in request.scorers), strict=True)
    scores = np.array(rows)
    follow_up = FollowUp.of(cohort, plan, smallest_count)
    harrell = harrell_c(scores, outcomes)
    statistics = {
        "c_index": disclosure.c_index(harrell.c_index),
        "c_index_se": disclosure.error(harrell.standard_errors),
        "difference_se": disclosure.error(jackknife_error(harrell.influence - harrell.influence[0])),
        "uno_c": disclosure.c_index(_uno_c(scores, ranked, follow_up, smallest_count)),
    }
    log_hazard_ratios, errors = univariate_cox(scores, outcomes)
    deviations = scores.std(axis=1, ddof=1)
    statistics["log_hazard_ratio"] = disclosure.effect(log_hazard_ratios * deviations)
    statistics["log_hazard_ratio_se"] = disclosure.error(errors * deviations)

    reply = pb.Evaluation(
        patients=len(outcomes),
        events=disclosure.events.count,
        events_at_least=disclosure.events.at_least,
        horizon=follow_up.horizon,
        time_unit=follow_up.unit,
        risk_groups=risk_groups(scores[0], follow_up, cohort.event, plan.risk_groups, disclosure),
        proportional_hazards_p=disclosure.p_value(fit_cox(scores[:1], outcomes).proportional_hazards_p[0]),
        adjustment=adjust(scores[0], outcomes, cohort.covariates, plan.covariates, disclosure),
    )
    for row, (scorer, found) in enumerate(zip(request.scorers, genes_found, strict=True)):
        results = {name: values[row] if found else nan for name, values in statistics.items()}
        reply.performances.add(method=scorer.method, genes=len(scorer.weights), genes_found=found, **results)
    if request.random_signatures:
        random = harrell_c(random_scores(ranked, request, secret_seed), outcomes)
        reply.random.CopyFrom(_summarise(random, harrell.influence[0], disclosure))
    return reply


def _summarise(random: Discrimination, our_influence: Floats, disclosure: Disclosure) -> pb.RandomPerformance:
    typical = random.influence.mean(axis=0)
    luck_of_the_draw = random.c_index.std() * np.sqrt(np.pi / 2 / len(random.c_index))  # That of a median.
    errors = np.hypot(jackknife_error(np.array([typical, our_influence - typical])), luck_of_the_draw)
    c_index_se, difference_se = disclosure.error(errors)
    quantiles = disclosure.c_index(np.quantile(random.c_index, _QUANTILES))
    return pb.RandomPerformance(
        quantiles=quantiles.tolist(), c_index_se=c_index_se, difference_se=difference_se
    )


def _uno_c(scores: Floats, ranked: RankedCohort, follow_up: FollowUp, smallest_count: int) -> Floats:
    """Withheld if it rests on few events, or differs from Harrell's by few patients."""
    time, event, horizon = follow_up.time, ranked.cohort.event, follow_up.horizon
    if min(np.sum(event & (time < horizon)), np.sum(time >= horizon)) < smallest_count:
        return np.full(len(scores), nan)
    return uno_c(scores, Outcomes(time, event, ranked.strata), horizon)
