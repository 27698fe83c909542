"""Newton's method for the clinical and combined models, stratified by cohort.

A stratified partial likelihood is the sum of the cohorts' own, and so are its gradient and information.
Without noise, every group of cohorts takes its own steps to its exact maximum. With noise, sites answer
only at the models of all cohorts, and each smaller group's model is one step from there.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from fedsurv_common.arrays import Flags, Floats
from fedsurv_common.comparators import CLINICAL, COMBINED
from fedsurv_common.questions.clinical import MOST_NOISY_STEPS, MOST_STEPS
from fedsurv_common.questions.kind import Group
from fedsurv_common.risk.baseline import Baseline
from fedsurv_common.risk.model import Equation
from fedsurv_common.statistics.cox import independent_terms
from fedsurv_common.wire import fedsurv_pb2 as pb
from fedsurv_server.exchange.rounds import Step

_LONGEST_STEP = 1.5  # In log hazard ratio per unit of a term. A rare level's first step overshoots by far.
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


@dataclass(frozen=True)
class _NewtonStep:
    change: Floats
    covariance: Floats  # Of the coefficients, with what the noise adds.
    squared_length: float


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
            (group, method): _newton_step([known[cohort, point] for cohort in group], is_free[method], units)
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
            baseline=_pooled_baseline([known[each, point] for each in group if each in timed], move.change),
        )
        last = moves[everyone, method] if noisy else move
        by_group[group][method] = Fitted(
            equation, last.squared_length <= (4 * tolerance if noisy else _LAST_EXACT)
        )
    # At zero, the information is the terms' covariance times a constant, and the gene score's variance is 1.
    information = _summed([known[cohort, origin] for cohort in everyone], "information").reshape(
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


def _summed(expansions: Sequence[pb.Expansion], name: str, power: int = 1) -> Floats:
    return np.asarray(np.sum([np.array(getattr(each, name)) ** power for each in expansions], axis=0))


def _newton_step(expansions: Sequence[pb.Expansion], is_free: Flags, units: Floats) -> _NewtonStep:
    """A term that varies in no cohort, or that the earlier ones determine, stays where it is."""
    shape = (len(units), len(units))
    information = _summed(expansions, "information").reshape(shape)
    information_noise = _summed(expansions, "information_noise", 2).reshape(shape)
    scales = np.sqrt(np.maximum(np.diag(information), np.sqrt(np.diag(information_noise))))
    free = np.flatnonzero(is_free & (scales > 0))
    block, scaling = np.ix_(free, free), np.outer(scales[free], scales[free])

    scaled = information[block] / scaling
    if information_noise[block].any():
        # Noise can flatten the likelihood in some direction, along which the step would have no bound.
        least_curvature = np.sqrt((information_noise[block] / scaling**2).sum(axis=1).mean())
        curvatures, directions = np.linalg.eigh(scaled)
        scaled = (directions * np.maximum(curvatures, least_curvature)) @ directions.T
    kept = independent_terms(scaled)
    within = np.ix_(kept, kept)
    inverse = np.zeros(shape)
    inverse[np.ix_(free[kept], free[kept])] = np.linalg.inv(scaled[within]) / scaling[within]

    gradient = _summed(expansions, "gradient")
    change = inverse @ gradient
    covariance = inverse + (inverse * _summed(expansions, "gradient_noise", 2)) @ inverse
    shortening = max(np.abs(change * units).max() / _LONGEST_STEP, 1)
    return _NewtonStep(change / shortening, covariance, float(change @ gradient))


def _pooled_baseline(expansions: Sequence[pb.Expansion], change: Floats) -> Baseline | None:
    """The cohorts' log baselines, moved along with the last step, and pooled with random effects."""
    expansions = [each for each in expansions if each.log_baseline.standard_error > 0]
    if not expansions:
        return None
    slopes = np.array([each.baseline_slope for each in expansions])
    values = np.array([each.log_baseline.value for each in expansions]) + slopes @ change
    errors = np.array([each.log_baseline.standard_error for each in expansions])
    return Baseline.pooled(values, errors, slopes)
