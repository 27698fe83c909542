"""Chooses the penalty by cross-validation, with all folds and penalties in the same rounds, and fits."""

from dataclasses import dataclass, replace

import numpy as np

from fedsurv_common.arrays import Floats, Integers
from fedsurv_common.errors import FedsurvError
from fedsurv_common.plan import Plan
from fedsurv_common.wire import fedsurv_pb2 as pb
from fedsurv_server.lbfgs import Goal, Problems, Solution, minimise
from fedsurv_server.objective import HeldOut, Objective
from fedsurv_server.penalties import Penalties
from fedsurv_server.results import Convergence, PenaltyPoint, SizePoint
from fedsurv_server.rounds import Step

# A held-out loss needs far less precision than the weights that are published.
_FOLD = Goal(tolerance=2e-2, most_rounds=60, rounds_at_floor=3)
_NOISY_FOLD = replace(_FOLD, most_rounds=10)
_CORNERED_FOLD = Goal(tolerance=1e-3, most_rounds=1000, rounds_at_floor=3, least_progress=1e-4)
_FINAL = Goal(tolerance=1e-6, most_rounds=2000, rounds_at_floor=12)
_NOISY_FINAL = replace(_FINAL, most_rounds=60)
_CORNERED_FINAL = replace(_FINAL, least_progress=1e-9)
_TESTED_TOLERANCE = 1e-3
_MOST_EXTENSIONS = 2
_SIZES = (1, 2, 5, 10, 20, 50, 100, 200, 500, 1000)


@dataclass(frozen=True)
class Fit:
    genes: Integers
    weights: Floats
    penalty: float
    convergence: Convergence
    penalty_curve: tuple[PenaltyPoint, ...] = ()
    size_curve: tuple[SizePoint, ...] = ()
    bracketed: bool = True
    unfinished_folds: int = 0  # At the chosen penalty.

    def over_universe(self, size: int) -> Floats:
        weights = np.zeros(size)
        weights[self.genes] = self.weights
        return weights


@dataclass(frozen=True)
class _Stretch:
    """Some penalties, each fitted on all cohorts and without each fold: problems of folds × penalties."""

    penalties: Floats
    problems: Problems
    solution: Solution
    held_out: HeldOut
    sizes: Integers  # To which each was cut before its held-out test. The results are sizes × penalties.

    def rows(self, column: int) -> Integers:
        return np.arange(column, len(self.problems.weights), len(self.penalties))


def fit(objective: Objective, plan: Plan, *, published: bool = True) -> Step[Fit]:
    """A model that is only tested, and not `published`, is solved to fewer digits."""
    fixed = isinstance(plan.penalty, float)
    if not fixed and not objective.folds:
        raise FedsurvError(
            f"{' and '.join(objective.cohorts)}: too few patients or events to draw folds for choosing the "
            "penalty. Add cohorts, or set a fixed `penalty` in the plan."
        )
    folds = np.arange(1 if fixed else objective.folds + 1)
    at_zero = yield from objective.gradients(folds, np.zeros((len(folds), len(objective.genes))))
    if not at_zero.values[0].any():
        raise FedsurvError(f"No selected gene has any bearing on survival in {', '.join(objective.cohorts)}.")
    penalties = Penalties(plan, at_zero)
    corners = plan.exact_hinge and objective.loss == pb.HINGE
    fold_goal = _NOISY_FOLD if penalties.noisy else _CORNERED_FOLD if corners else _FOLD
    goal = _NOISY_FINAL if penalties.noisy else _CORNERED_FINAL if corners else _FINAL
    if not published:
        goal = replace(goal, tolerance=_TESTED_TOLERANCE, least_progress=goal.least_progress * 10_000)
    first = penalties.first()
    rows = folds.repeat(len(first))
    problems = Problems.at_zero(
        at_zero.values[rows], at_zero.noise[rows], *penalties.split(np.tile(first, len(folds)))
    )
    if fixed:
        return (yield from _finish(objective, plan, goal, problems, float(first[0])))

    stretches = [(yield from _cross_validate(objective, penalties, fold_goal, problems, first))]
    for extension in range(_MOST_EXTENSIONS + 1):
        tried = np.concatenate([stretch.penalties for stretch in stretches])
        places = [(stretch, column) for stretch in stretches for column in range(len(stretch.penalties))]
        losses, c_indices = _results(stretches)[:, _size_place(stretches[0].sizes, plan)]
        best = penalties.choose(tried, losses, c_indices)
        stretch, column = places[best]
        further = penalties.beyond(tried, tried[best])
        if not len(further) or extension == (1 if penalties.noisy else _MOST_EXTENSIONS):
            break
        rows = stretch.rows(column).repeat(len(further))
        problems = stretch.problems.branch(rows, *penalties.split(np.tile(further, len(folds))))
        stretches.append((yield from _cross_validate(objective, penalties, fold_goal, problems, further)))

    rows = stretch.rows(column)
    chosen = stretch.problems.branch(rows[:1], *penalties.split(tried[best : best + 1]))
    result = yield from _finish(objective, plan, goal, chosen, float(tried[best]), stretch.solution, rows[0])
    return replace(
        result,
        penalty_curve=tuple(
            PenaltyPoint(*point) for point in sorted(zip(tried.tolist(), losses.tolist(), strict=True))
        ),
        size_curve=_size_curve(stretches),
        bracketed=not len(further),
        unfinished_folds=int(np.sum(~stretch.solution.converged[rows[1:]])),
    )


def _cross_validate(
    objective: Objective, penalties: Penalties, goal: Goal, problems: Problems, values: Floats
) -> Step[_Stretch]:
    folds = np.arange(objective.folds + 1).repeat(len(values))
    # The fits on all cohorts ride along to save rounds, unless each gradient costs privacy.
    first = len(values) if penalties.noisy else 0
    solution = yield from minimise(
        problems, lambda rows, weights: objective.gradients(folds[rows], weights), goal, first
    )
    by_fold = solution.weights.reshape(objective.folds + 1, len(values), -1)[1:]
    sizes = _sizes(penalties.plan, len(objective.genes))
    held_out = yield from objective.held_out(np.hstack([_largest(by_fold, size) for size in sizes]))
    return _Stretch(values, problems, solution, held_out, sizes)


def _finish(
    objective: Objective,
    plan: Plan,
    goal: Goal,
    problem: Problems,
    penalty: float,
    so_far: Solution | None = None,
    row: int = 0,
) -> Step[Fit]:
    solution = yield from minimise(
        problem, lambda rows, weights: objective.gradients(0 * rows, weights), goal
    )
    weights = _largest(solution.weights[0], plan.max_genes or len(objective.genes))
    if not weights.any():
        raise FedsurvError(f"At penalty {penalty:g} every weight is zero. Set a smaller `penalty`, or none.")
    earlier = np.empty(0) if so_far is None else so_far.gradient_norms[:, row]
    norms = np.concatenate([earlier[np.isfinite(earlier)][:-1], solution.gradient_norms[:, 0]])
    convergence = Convergence(
        bool(solution.converged[0]), tuple(norms.tolist()), bool(solution.at_noise_floor[0])
    )
    return Fit(objective.genes, weights, penalty, convergence)


def _sizes(plan: Plan, genes: int) -> Integers:
    return np.unique(np.minimum([*_SIZES, plan.max_genes, genes] if plan.max_genes else [genes], genes))


def _largest(weights: Floats, size: int) -> Floats:
    """Each vector with all but its `size` largest weights set to zero."""
    if size >= weights.shape[-1]:
        return weights
    cut = weights.copy()
    np.put_along_axis(cut, np.argsort(-np.abs(weights), kind="stable")[..., size:], 0, axis=-1)
    return cut


def _size_place(sizes: Integers, plan: Plan) -> int:
    return int(np.searchsorted(sizes, min(plan.max_genes or np.inf, sizes[-1])))


def _results(stretches: list[_Stretch]) -> Floats:
    """Held-out losses and c-indices: 2 × sizes × penalties."""
    parts = [np.reshape([s.held_out.losses, s.held_out.c_indices], (2, len(s.sizes), -1)) for s in stretches]
    return np.concatenate(parts, axis=2)


def _size_curve(stretches: list[_Stretch]) -> tuple[SizePoint, ...]:
    """The best that each size gives, as far as a larger one still adds genes."""
    sizes, c_indices = stretches[0].sizes, _results(stretches)[1]
    if len(sizes) == 1:
        return ()
    most = max(int((stretch.solution.weights != 0).sum(axis=1).max()) for stretch in stretches)
    points = {
        min(int(size), most): float(best) for size, best in zip(sizes, c_indices.max(axis=1), strict=True)
    }
    return tuple(SizePoint(*point) for point in points.items())
