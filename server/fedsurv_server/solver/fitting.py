"""Fits one model: chooses its penalty, and then solves it."""

from dataclasses import dataclass, replace

import numpy as np

from fedsurv_common.arrays import Floats, Integers
from fedsurv_common.errors import FedsurvError
from fedsurv_common.plan import Plan
from fedsurv_common.wire import fedsurv_pb2 as pb
from fedsurv_server.exchange.rounds import Step
from fedsurv_server.results.records import Convergence, PenaltyPoint, SizePoint
from fedsurv_server.solver.cross_validation import Choice, choose_penalty, largest
from fedsurv_server.solver.lbfgs import minimise
from fedsurv_server.solver.penalties import Penalties
from fedsurv_server.solver.stopping import Goal
from fedsurv_server.study.objective import Objective

# A held-out loss needs far less precision than a model that is tested, and that less than a published one.
_FOLD = Goal(tolerance=2e-2, most_rounds=60, rounds_at_floor=3)
_TESTED = Goal(tolerance=1e-3, most_rounds=2000, rounds_at_floor=12)
_PUBLISHED = replace(_TESTED, tolerance=1e-6)


@dataclass(frozen=True)
class Fit:
    genes: Integers
    weights: Floats
    penalty: float
    convergence: Convergence
    penalty_curve: tuple[PenaltyPoint, ...]
    size_curve: tuple[SizePoint, ...]
    bracketed: bool
    unfinished_folds: int  # At the chosen penalty.

    def over_universe(self, size: int) -> Floats:
        weights = np.zeros(size)
        weights[self.genes] = self.weights
        return weights


def fit(objective: Objective, plan: Plan, *, published: bool = True) -> Step[Fit]:
    if isinstance(plan.penalty, str) and not objective.folds:
        raise FedsurvError(
            f"{' and '.join(objective.cohorts)}: too few patients or events to draw folds for choosing the "
            "penalty. Add cohorts, or set a fixed `penalty` in the plan."
        )
    folds = np.arange(objective.folds + 1 if isinstance(plan.penalty, str) else 1)
    at_zero = yield from objective.gradients(folds, np.zeros((len(folds), len(objective.genes))))
    if not at_zero.values[0].any():
        raise FedsurvError(f"No selected gene has any bearing on survival in {', '.join(objective.cohorts)}.")
    penalties = Penalties(plan, at_zero, objective.flattered)
    fold_goal, goal = _goals(penalties.noisy, plan.exact_hinge and objective.loss == pb.HINGE, published)

    if isinstance(plan.penalty, str):
        choice = yield from choose_penalty(objective, penalties, fold_goal)
    else:
        choice = Choice(plan.penalty, penalties.problems_at_zero(np.array([plan.penalty])))
    solution = yield from minimise(
        choice.problem, lambda _, weights: objective.gradients(folds[:1], weights), goal
    )

    weights = largest(solution.weights[0], plan.max_genes or len(objective.genes))
    if not weights.any():
        raise FedsurvError(f"At penalty {choice.penalty:g} every weight is zero. Set a smaller one, or none.")
    norms = (*choice.gradient_norms, *solution.gradient_norms[:, 0].tolist())
    convergence = Convergence(bool(solution.converged[0]), norms, bool(solution.at_noise_floor[0]))
    curves = choice.penalty_curve, choice.size_curve
    return Fit(
        objective.genes,
        weights,
        choice.penalty,
        convergence,
        *curves,
        choice.bracketed,
        choice.unfinished_folds,
    )


def _goals(noisy: bool, has_corners: bool, published: bool) -> tuple[Goal, Goal]:
    """For the folds, and for the model itself."""
    final = _PUBLISHED if published else _TESTED
    if noisy:  # Each round now costs the sites' budgets.
        return replace(_FOLD, most_rounds=10), replace(final, most_rounds=60)
    if has_corners:
        fold = replace(_FOLD, tolerance=1e-3, most_rounds=1000, least_progress=1e-4)
        return fold, replace(final, least_progress=1e-9 if published else 1e-5)
    return _FOLD, final
