"""Newton's method for the clinical and combined models, stratified by cohort.

A stratified partial likelihood is the sum of the cohorts' own, and so are its gradient and information.
Without noise, every group of cohorts takes its own steps to its exact maximum. With noise, sites answer
only at the models of all cohorts, and each smaller group's model is one step from there.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from fedsurv_common.arrays import Floats
from fedsurv_common.comparators import CLINICAL, COMBINED
from fedsurv_common.questions.clinical import MOST_NOISY_STEPS, MOST_STEPS
from fedsurv_common.questions.kind import Group
from fedsurv_common.risk.baseline import Baseline
from fedsurv_common.risk.model import Equation
from fedsurv_common.wire import fedsurv_pb2 as pb
from fedsurv_server.exchange.rounds import Step
from fedsurv_server.study.clinical.newton_step import newton_step

# These three are squared lengths of a step, in standard errors.
_EXACT = 1e-12
_LAST_EXACT = 1e-4  # Newton's error is squared with each step, so a last step this short leaves none to see.
_WITHIN_NOISE = 0.5  # For each term.

Point = tuple[float, ...]  # Coefficients.


@dataclass(frozen=True)
class Fitted:
    equation: Equation
    converged: bool


@dataclass(frozen=True)
class Fits:
    by_group: Mapping[Group, Mapping[str, Fitted]]  # And then by method.
    term_covariance: Floats  # Between the patients of a cohort.


def fit_models(
    terms: Mapping[str, pb.ModelTerms], groups: Sequence[Group], units: Floats, timed: Sequence[str]
) -> Step[Fits]:
    """Fit both models for each group of cohorts, of which the first has them all.

    `terms` is by cohort, `units` is a typical change of each term, and only the `timed` cohorts' baselines
    are pooled.
    """
    everyone = groups[0]
    is_free = {COMBINED: np.ones(len(units), dtype=bool), CLINICAL: np.arange(len(units)) < len(units) - 1}
    origin = (0.0,) * len(units)
    points = {(group, method): origin for group in groups for method in is_free}
    known: dict[tuple[str, Point], pb.Expansion] = {}

    for step in range(MOST_STEPS):
        wanted = {(cohort, point) for (group, _), point in points.items() for cohort in group}
        answered, says_noisy = yield from _expand(terms, sorted(wanted - set(known)), step)
        known |= answered
        if step == 0:
            noisy = says_noisy
        moves = {
            (group, method): newton_step(
                [known[cohort, point] for cohort in group], np.array(point), is_free[method], units
            )
            for (group, method), point in points.items()
        }
        tolerance = _WITHIN_NOISE * len(units) if noisy else _EXACT
        leaders = [key for key in points if key[0] == everyone or not noisy]
        moving = [key for key in leaders if moves[key].squared_length > tolerance]
        if not moving or step + 1 == (MOST_NOISY_STEPS if noisy else MOST_STEPS):
            break
        points |= {key: tuple((points[key] + moves[key].change).tolist()) for key in moving}
        if noisy:
            points = {(group, method): points[everyone, method] for group, method in points}

    by_group: dict[Group, dict[str, Fitted]] = {group: {} for group in groups}
    for (group, method), point in points.items():
        move = moves[group, method]
        equation = Equation(
            coefficients=tuple((point + move.change).tolist()),
            covariance=tuple(map(tuple, move.covariance.tolist())),
            baseline=_pooled_baseline(
                [known[each, point] for each in group if each in timed],
                move.change,
                is_final=group == everyone,
            ),
        )
        last = moves[everyone, method] if noisy else move
        by_group[group][method] = Fitted(
            equation, last.squared_length <= (4 * tolerance if noisy else _LAST_EXACT)
        )
    # At zero, the information is the terms' covariance times a constant, and the gene score's variance is 1.
    information = np.sum([known[cohort, origin].information for cohort in everyone], axis=0).reshape(
        -1, len(units)
    )
    return Fits(by_group, information / max(information[-1, -1], 1))


def _expand(
    terms: Mapping[str, pb.ModelTerms], wanted: Sequence[tuple[str, Point]], step: int
) -> Step[tuple[dict[tuple[str, Point], pb.Expansion], bool]]:
    """Each cohort's expansion at each of its points, and whether any site adds noise."""
    points: dict[str, list[Point]] = {}
    for cohort, point in wanted:
        points.setdefault(cohort, []).append(point)
    answers = yield [
        pb.Question(
            cohorts=[cohort],
            likelihood=pb.Likelihood(
                terms=terms[cohort], points=[pb.Coefficients(values=point) for point in own], step=step
            ),
        )
        for cohort, own in points.items()
    ]
    replies = {
        cohort: each.by_cohort[cohort].expansions for cohort, each in zip(points, answers, strict=True)
    }
    expansions = {
        (cohort, point): expansion
        for cohort, own in points.items()
        for point, expansion in zip(own, replies[cohort].models, strict=True)
    }
    return expansions, any(reply.noisy for reply in replies.values())


def _pooled_baseline(
    expansions: Sequence[pb.Expansion], change: Floats, *, is_final: bool
) -> Baseline | None:
    """The cohorts' log baselines, moved along with the last step, and pooled with random effects."""
    expansions = [each for each in expansions if each.log_baseline.standard_error > 0]
    if not expansions:
        return None
    slopes = np.array([each.baseline_slope for each in expansions])
    values = np.array([each.log_baseline.value for each in expansions]) + slopes @ change
    errors = np.array([each.log_baseline.standard_error for each in expansions])
    return Baseline.pooled(values, errors, slopes, usual_margin=not is_final)
