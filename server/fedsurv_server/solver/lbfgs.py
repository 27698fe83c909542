"""L-BFGS on many penalised problems at once, with one gradient of each per round.

Each problem is to minimise  f(w) = loss(w) + ridge ‖w‖²/2 + lasso ‖w‖₁.  A step from w to w + s changes the
gradient of the smooth part by y, and the last few curvature pairs (s, y) stand in for its Hessian.

It departs from the textbook method in two ways, because a loss's value is never asked for and a gradient
may be noisy. There is no line search: a step is accepted or rejected by the directional derivative at its
end. And a rejected step still gives a curvature pair, unless y is mostly noise.

The two-loop recursion is Algorithm 7.4 of Nocedal and Wright, Numerical Optimization (2nd edition, 2006).
With a lasso part the method is OWL-QN: Andrew and Gao, Scalable Training of L1-Regularized Log-Linear Models
(ICML 2007).
"""

from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from typing import Self

import numpy as np

from fedsurv_common.arrays import Flags, Floats, Integers
from fedsurv_common.parallel import in_blocks, kernel
from fedsurv_server.solver.loss import Gradients, Rounds
from fedsurv_server.solver.stopping import Monitor, Solution, StoppingRule

_MEMORY = 12
# The upper half of the strong Wolfe condition: accept s if ∇f(w + s)ᵀs ≤ c |∇f(w)ᵀs|.
_WOLFE_CONSTANT = 0.7

Oracle = Callable[[Integers, Floats], Rounds[Gradients]]  # From the rows of problems, and their weights.


@dataclass
class Problems:
    """The state of L-BFGS. Every field has a row per problem."""

    ridge: Floats
    lasso: Floats
    weights: Floats
    gradients: Floats  # Of the loss alone, at `weights`.
    initial_norms: Floats  # Of the gradient at zero.
    scale: Floats  # h in the initial inverse Hessian hI, for directions that no curvature pair covers.
    steps: Floats  # The s of each pair. Problems × memory × genes, as a ring buffer.
    # The y of each pair without its ridge part, so that the pairs stay valid under another penalty.
    gradient_changes: Floats
    pairs_seen: Integers

    @classmethod
    def at_zero(cls, gradients: Floats, noise: Floats, ridge: Floats, lasso: Floats) -> Self:
        count, genes = gradients.shape
        squared_norms = np.maximum(_dots(gradients, gradients), np.finfo(float).tiny)
        problems = cls(
            ridge=ridge,
            lasso=lasso,
            weights=np.zeros((count, genes)),
            gradients=gradients,
            initial_norms=np.sqrt(squared_norms),
            scale=np.ones(count),
            steps=np.zeros((count, _MEMORY, genes)),
            gradient_changes=np.zeros((count, _MEMORY, genes)),
            pairs_seen=np.zeros(count, dtype=np.int64),
        )
        # The hinge is linear near zero, until the mean margin nears 1/2. These are the margins at h = 1.
        margins = _dots(gradients, problems.pseudo_gradients(np.arange(count)))
        margins *= np.maximum(1 - noise**2 / squared_norms, 0.1)
        return replace(problems, scale=1 / (ridge + 2 * margins + 1e-3 * squared_norms))

    def warm_start(self, rows: Integers, ridge: Floats, lasso: Floats) -> Self:
        """Copies of these problems under other penalties, with their weights and curvature pairs."""
        copies = {each.name: getattr(self, each.name)[rows] for each in fields(self)}
        return replace(type(self)(**copies), ridge=ridge, lasso=lasso)

    def pseudo_gradients(self, rows: Integers) -> Floats:
        """The subgradient of f that has the least norm. With no lasso part, it is the gradient."""
        weights = self.weights[rows]
        lasso = self.lasso[rows, None]
        smooth = self.gradients[rows] + self.ridge[rows, None] * weights
        if not lasso.any():
            return smooth
        return np.where(weights == 0, smooth - smooth.clip(-lasso, lasso), smooth + lasso * np.sign(weights))


@dataclass(frozen=True)
class _Trial:
    """How one step of each problem went."""

    accepted: Flags
    descent: Floats  # −∇f(w)ᵀs
    curvature: Floats  # sᵀy


def minimise(problems: Problems, oracle: Oracle, rule: StoppingRule, first: int = 0) -> Rounds[Solution]:
    """Advances `problems` in place, from the row `first` on. Solved ones drop out of the rounds."""
    count, genes = problems.weights.shape
    monitor = Monitor(rule, problems.initial_norms, genes)
    rows = np.arange(first, count)
    step_sizes = np.ones(count)
    while True:
        pseudo_gradients = problems.pseudo_gradients(rows)
        unfinished = monitor.unfinished(rows, pseudo_gradients, problems.weights, problems.gradients)
        if not unfinished.any():
            return monitor.solution(problems.weights, problems.lasso)
        rows = rows[unfinished]
        pseudo_gradients = pseudo_gradients[unfinished]
        trial_weights = _trial_weights(problems, rows, pseudo_gradients, step_sizes[rows])
        answer = yield from oracle(rows, trial_weights)
        trial = _update(problems, rows, pseudo_gradients, trial_weights, answer)
        # By the trapezoid rule, which is exact for a quadratic.
        decrease = trial.accepted * (trial.descent - trial.curvature / 2)
        monitor.note_step(rows, decrease, trial.curvature > trial.descent, answer.fresh_noise)
        step_sizes[rows] = _next_sizes(step_sizes[rows], trial)


def take_steps(problem: Problems, oracle: Oracle, rounds: int) -> Rounds[tuple[Floats, Floats]]:
    """Advances one problem by a fixed number of rounds, and then takes a last step that is never evaluated.

    Returns the `rounds` + 1 iterates, and for each the norm of the gradient from which it was computed.
    """
    row = np.zeros(1, dtype=np.int64)
    step_size: Floats = np.ones(1)
    iterates: list[Floats] = []
    norms = []
    while True:
        gradient = problem.pseudo_gradients(row)
        iterates.append(_trial_weights(problem, row, gradient, step_size))
        norms.append(np.linalg.norm(gradient))
        if len(iterates) > rounds:
            return np.vstack(iterates), np.array(norms)
        answer = yield from oracle(row, iterates[-1])
        step_size = _next_sizes(step_size, _update(problem, row, gradient, iterates[-1], answer))


def _next_sizes(sizes: Floats, trial: _Trial) -> Floats:
    """Backtracking, spread over the rounds: halved after a rejected step, and else doubled, up to 1."""
    return np.where(trial.accepted, np.minimum(2 * sizes, 1), sizes / 2)


def _trial_weights(problems: Problems, rows: Integers, pseudo_gradients: Floats, sizes: Floats) -> Floats:
    """w − size × H∇f, within a trust region and, with a lasso part, within w's orthant."""
    weights = problems.weights[rows]
    directions = pseudo_gradients.copy()
    memory = problems.steps, problems.gradient_changes, problems.pairs_seen, problems.ridge, problems.scale
    in_blocks(
        lambda part: _two_loop_recursion(directions[part], rows[part], *memory),
        len(rows),
        100_000 // weights.shape[1],
    )
    # Far out the hinge is linear again, so the derivative at the end of a huge step would say little.
    radius = np.maximum(np.sqrt(_dots(weights, weights)), 1 / problems.initial_norms[rows])
    sizes = sizes * radius / np.maximum(np.sqrt(_dots(directions, directions)), radius)
    trials = weights - sizes[:, None] * directions
    if problems.lasso.any():
        orthant = np.where(weights == 0, -np.sign(pseudo_gradients), np.sign(weights))
        trials[trials * orthant <= 0] = 0
        # Projecting a step on the orthant can turn it uphill. Steepest descent never is.
        uphill = _dots(pseudo_gradients, trials - weights) >= 0
        steepest = (weights - (sizes * problems.scale[rows])[:, None] * pseudo_gradients)[uphill]
        trials[uphill] = np.where(steepest * orthant[uphill] > 0, steepest, 0)
    return trials


def _update(
    problems: Problems, rows: Integers, pseudo_gradients: Floats, trials: Floats, answer: Gradients
) -> _Trial:
    """Store each curvature pair, and move to the trial weights unless the step overshot."""
    steps = trials - problems.weights[rows]
    loss_changes = answer.values - problems.gradients[rows]
    changes = loss_changes + problems.ridge[rows, None] * steps
    descent = -_dots(pseudo_gradients, steps)
    curvature = _dots(steps, changes)

    active = (trials != 0) | (steps != 0)
    if problems.lasso.any():
        changes *= active
    squared_changes = _dots(changes, changes)
    # The expected part of yᵀy that comes from the noise on the two gradients.
    squared_noise = 2 * answer.fresh_noise**2 * np.mean(active, axis=1)
    informative = (curvature > 0) & (squared_changes > 2 * squared_noise)

    updated = rows[informative]
    slots = problems.pairs_seen[updated] % _MEMORY
    problems.steps[updated, slots] = steps[informative]
    problems.gradient_changes[updated, slots] = loss_changes[informative]
    problems.pairs_seen[updated] += 1
    # h = sᵀy / yᵀy, which is Nocedal and Wright's equation 7.20, less the noise.
    problems.scale[updated] = curvature[informative] / (squared_changes - squared_noise)[informative]
    # A y that is mostly noise gives no pair, but sᵀy still shows a step that fell short.
    problems.scale[rows[~informative & (curvature < descent / 2)]] *= 2

    accepted = curvature <= (1 + _WOLFE_CONSTANT) * descent
    problems.weights[rows[accepted]] = trials[accepted]
    problems.gradients[rows[accepted]] = answer.values[accepted]
    return _Trial(accepted, descent, curvature)


def _dots(first: Floats, second: Floats) -> Floats:
    return np.asarray(np.einsum("pg,pg->p", first, second))


@kernel
def _two_loop_recursion(
    vectors: Floats,
    rows: Integers,
    steps: Floats,
    gradient_changes: Floats,
    pairs_seen: Integers,
    ridge: Floats,
    scale: Floats,
) -> None:
    """Multiplies each vector by its problem's inverse Hessian, in place. Entries that are zero stay so."""
    _, memory, genes = steps.shape
    curvatures = np.zeros(memory)
    alphas = np.zeros(memory)
    free = np.empty(genes)
    for place in range(len(rows)):
        row = rows[place]
        vector = vectors[place]
        penalty = ridge[row]
        oldest = max(pairs_seen[row] - memory, 0)
        for g in range(genes):
            free[g] = vector[g] != 0
        for pair in range(pairs_seen[row] - 1, oldest - 1, -1):
            slot = pair % memory
            s, y = steps[row, slot], gradient_changes[row, slot]
            curvature = 0.0
            product = 0.0
            for g in range(genes):
                curvature += free[g] * s[g] * (y[g] + penalty * s[g])
                product += s[g] * vector[g]
            curvatures[slot] = curvature
            if curvature > 0:
                alpha = product / curvature
                alphas[slot] = alpha
                for g in range(genes):
                    vector[g] -= free[g] * alpha * (y[g] + penalty * s[g])
        for g in range(genes):
            vector[g] *= scale[row]
        for pair in range(oldest, pairs_seen[row]):
            slot = pair % memory
            if curvatures[slot] > 0:
                s, y = steps[row, slot], gradient_changes[row, slot]
                product = 0.0
                for g in range(genes):
                    product += (y[g] + penalty * s[g]) * vector[g]
                correction = alphas[slot] - product / curvatures[slot]
                for g in range(genes):
                    vector[g] += free[g] * correction * s[g]
