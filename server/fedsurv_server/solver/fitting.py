"""A fit to convergence, under a penalty that is given or that cross-validation chooses."""

from dataclasses import replace

import numpy as np

from fedsurv_common.errors import FedsurvError
from fedsurv_server.solver.cross_validation import Choice, choose_penalty, largest
from fedsurv_server.solver.diagnostics import Convergence, Fit
from fedsurv_server.solver.lbfgs import minimise
from fedsurv_server.solver.loss import Loss, Rounds
from fedsurv_server.solver.penalties import Penalties, Regularisation
from fedsurv_server.solver.stopping import StoppingRule

# A held-out loss needs far less precision than a model that is tested, and that less than a published one.
_FOLD = StoppingRule(tolerance=2e-2, most_rounds=60, rounds_at_floor=3)
_TESTED = StoppingRule(tolerance=1e-3, most_rounds=2000, rounds_at_floor=16)
_PUBLISHED = replace(_TESTED, tolerance=1e-6)


def fit(loss: Loss, regularisation: Regularisation, *, published: bool = True) -> Rounds[Fit]:
    if isinstance(regularisation.penalty, str) and not loss.folds:
        raise FedsurvError(
            f"{loss.name}: too few patients or events to draw folds for choosing the "
            "penalty. Add cohorts, or set a fixed `penalty` in the plan."
        )
    folds = np.arange(loss.folds + 1 if isinstance(regularisation.penalty, str) else 1)
    at_zero = yield from loss.gradients(folds, np.zeros((len(folds), loss.dimension)))
    if not at_zero.values[0].any():
        raise FedsurvError(f"No selected gene has any bearing on survival in {loss.name}.")
    penalties = Penalties(regularisation, at_zero, loss.has_selection_bias)
    fold_rule, rule = _stopping_rules(penalties.noisy, loss.has_corners, published)

    if isinstance(regularisation.penalty, str):
        choice = yield from choose_penalty(loss, penalties, fold_rule)
    else:
        choice = Choice(
            regularisation.penalty, penalties.problems_at_zero(np.array([regularisation.penalty]))
        )
    solution = yield from minimise(
        choice.problem, lambda _, weights: loss.gradients(folds[:1], weights), rule
    )

    weights = largest(solution.weights[0], regularisation.max_genes or loss.dimension)
    if not weights.any():
        raise FedsurvError(f"At penalty {choice.penalty:g} every weight is zero. Set a smaller one, or none.")
    norms = (*choice.gradient_norms, *solution.gradient_norms[:, 0].tolist())
    convergence = Convergence(bool(solution.converged[0]), norms, bool(solution.at_noise_floor[0]))
    return Fit(
        weights,
        choice.penalty,
        convergence,
        choice.penalty_curve,
        choice.size_curve,
        choice.bracketed,
        choice.unfinished_folds,
    )


def _stopping_rules(noisy: bool, has_corners: bool, published: bool) -> tuple[StoppingRule, StoppingRule]:
    """For the folds, and for the model itself."""
    final = _PUBLISHED if published else _TESTED
    if noisy:  # Each round now costs the sites' budgets.
        return replace(_FOLD, most_rounds=10), replace(final, most_rounds=60)
    if has_corners:
        fold = replace(_FOLD, tolerance=1e-3, most_rounds=1000, least_decrease=1e-4)
        return fold, replace(final, least_decrease=1e-9 if published else 1e-5)
    return _FOLD, final
