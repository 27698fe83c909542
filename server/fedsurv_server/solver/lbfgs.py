"""L-BFGS on many penalised problems at once, one gradient of each per round.

It never asks for a loss, which sites would have to blur. A step is judged by the slope at its end, and one
that overshoots still teaches the curvature. With an L1 penalty it takes the orthant-wise form, OWL-QN.
"""

from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from typing import Self

import numpy as np

from fedsurv_common.arrays import Flags, Floats, Integers
from fedsurv_common.parallel import in_blocks, kernel
from fedsurv_server.exchange.rounds import Step
from fedsurv_server.solver.stopping import Goal, Solution, Watch

_MEMORY = 12
_OVERSHOOT = 0.7  # A step is kept unless the slope at its end rises by more than this share of its fall.


@dataclass(frozen=True)
class Gradients:
    """Of the loss alone, a row for each weight vector, with the expected lengths of their noise."""

    values: Floats
    fresh_noise: Floats  # The part that differs from one weight vector to the next.
    noise: Floats


Oracle = Callable[[Integers, Floats], Step[Gradients]]  # From problems and their weights.


@dataclass
class Problems:
    """Each minimises loss + ridge ‖w‖²/2 + lasso ‖w‖₁. Every field has a row per problem."""

    ridge: Floats
    lasso: Floats
    weights: Floats
    gradients: Floats  # Of the loss alone, at `weights`.
    initial_norms: Floats
    scale: Floats  # The inverse curvature assumed in directions that the memory does not cover.
    moves: Floats  # Problems × memory × genes, as a ring.
    changes: Floats  # The loss's gradient's change over each move.
    remembered: Integers

    @classmethod
    def at_zero(cls, gradients: Floats, noise: Floats, ridge: Floats, lasso: Floats) -> Self:
        squares = np.maximum(_dots(gradients, gradients), np.finfo(float).tiny)
        moves, changes = np.zeros((2, len(gradients), _MEMORY, gradients.shape[1]))
        weights, remembered = np.zeros(gradients.shape), np.zeros(len(gradients), dtype=np.int64)
        problems = cls(ridge, lasso, weights, gradients, np.sqrt(squares), ridge, moves, changes, remembered)
        # The loss is flat at zero. It bends once the mean margin, the step times this, nears 1/2.
        margins = _dots(gradients, problems.steepest(np.arange(len(gradients))))
        margins *= np.maximum(1 - noise**2 / squares, 0.1)
        return replace(problems, scale=1 / (ridge + 2 * margins + 1e-3 * squares))

    def branch(self, rows: Integers, ridge: Floats, lasso: Floats) -> Self:
        """Copies of these problems under other penalties, which start from all that is known of them."""
        copies = {each.name: getattr(self, each.name)[rows] for each in fields(self)}
        return replace(type(self)(**copies), ridge=ridge, lasso=lasso)

    def steepest(self, rows: Integers) -> Floats:
        """The shortest subgradient of the whole objective."""
        weights, lasso = self.weights[rows], self.lasso[rows, None]
        smooth = self.gradients[rows] + self.ridge[rows, None] * weights
        if not lasso.any():
            return smooth
        return np.where(weights == 0, smooth - smooth.clip(-lasso, lasso), smooth + lasso * np.sign(weights))


def minimise(problems: Problems, oracle: Oracle, goal: Goal, first: int = 0) -> Step[Solution]:
    """Advances `problems` in place, from the row `first` on. Solved ones drop out of the rounds."""
    watch = Watch(goal, problems.initial_norms, problems.weights.shape[1])
    rows, lengths = np.arange(first, len(problems.weights)), np.ones(len(problems.weights))
    while True:
        steepest = problems.steepest(rows)
        going = watch.going_on(rows, steepest, problems.weights)
        if not going.any():
            return watch.solution(problems.weights)
        rows, steepest = rows[going], steepest[going]
        trials = _trial_weights(problems, rows, steepest, lengths[rows])
        answer = yield from oracle(rows, trials)
        kept, fall, bend = _learn(problems, rows, steepest, trials, answer.values, answer.fresh_noise)
        watch.note_step(rows, kept * (fall - bend / 2), bend > fall, answer.fresh_noise)
        lengths[rows] = np.where(kept, np.minimum(2 * lengths[rows], 1), lengths[rows] / 2)


def _trial_weights(problems: Problems, rows: Integers, steepest: Floats, lengths: Floats) -> Floats:
    weights, directions = problems.weights[rows], steepest.copy()
    sparse = bool(problems.lasso.any())
    memory = problems.moves, problems.changes, problems.remembered, problems.ridge, problems.scale
    in_blocks(
        lambda part: _apply_memory(directions[part], rows[part], *memory),
        len(rows),
        100_000 // weights.shape[1],
    )
    # Far out the hinge is flat again, so the slope at the end of a huge step would say little.
    reach = np.maximum(np.sqrt(_dots(weights, weights)), 1 / problems.initial_norms[rows])
    lengths = lengths * reach / np.maximum(np.sqrt(_dots(directions, directions)), reach)
    trials = weights - lengths[:, None] * directions
    if sparse:
        orthant = np.where(weights == 0, -np.sign(steepest), np.sign(weights))
        trials[trials * orthant <= 0] = 0
        # Cutting a step off at the orthant's edge can turn it uphill. The plain gradient never is.
        uphill = _dots(steepest, trials - weights) >= 0
        plain = (weights - (lengths * problems.scale[rows])[:, None] * steepest)[uphill]
        trials[uphill] = np.where(plain * orthant[uphill] > 0, plain, 0)
    return trials


def _learn(
    problems: Problems, rows: Integers, steepest: Floats, trials: Floats, gradients: Floats, noise: Floats
) -> tuple[Flags, Floats, Floats]:
    """Remember the curvature, and move unless the step overshot.

    Returns which moved, how steeply each step began, and by how much its slope rose.
    """
    moves, changes = trials - problems.weights[rows], gradients - problems.gradients[rows]
    whole = changes + problems.ridge[rows, None] * moves
    fall, bend = -_dots(steepest, moves), _dots(moves, whole)
    if problems.lasso.any():
        whole *= (trials != 0) | (moves != 0)
    squares, blur = _dots(whole, whole), 2 * noise**2 * np.mean((trials != 0) | (moves != 0), axis=1)
    telling = (bend > 0) & (squares > 2 * blur)
    taught, slots = rows[telling], problems.remembered[rows[telling]] % _MEMORY
    problems.moves[taught, slots], problems.changes[taught, slots] = moves[telling], changes[telling]
    problems.remembered[taught] += 1
    problems.scale[taught] = bend[telling] / (squares - blur)[telling]
    # A change that drowns in noise teaches no curvature, but its slope still shows a step that fell short.
    problems.scale[rows[~telling & (bend < fall / 2)]] *= 2

    kept = bend <= (1 + _OVERSHOOT) * fall
    problems.weights[rows[kept]], problems.gradients[rows[kept]] = trials[kept], gradients[kept]
    return kept, fall, bend


def _dots(first: Floats, second: Floats) -> Floats:
    return np.asarray(np.einsum("pg,pg->p", first, second))


@kernel
def _apply_memory(
    vectors: Floats,
    rows: Integers,
    moves: Floats,
    changes: Floats,
    remembered: Integers,
    ridge: Floats,
    scale: Floats,
) -> None:
    """The two-loop recursion, in place. Genes whose entry is zero are held where they are."""
    memory, genes = moves.shape[1], moves.shape[2]
    bends, shares, free = np.zeros(memory), np.zeros(memory), np.empty(genes)
    for place in range(len(rows)):
        row, vector = rows[place], vectors[place]
        penalty, oldest = ridge[row], max(remembered[row] - memory, 0)
        for g in range(genes):
            free[g] = vector[g] != 0
        for age in range(remembered[row] - 1, oldest - 1, -1):
            slot = age % memory
            move, change = moves[row, slot], changes[row, slot]
            bend = along = 0.0
            for g in range(genes):
                bend += free[g] * move[g] * (change[g] + penalty * move[g])
                along += move[g] * vector[g]
            bends[slot] = bend
            if bend > 0:
                share = shares[slot] = along / bend
                for g in range(genes):
                    vector[g] -= free[g] * share * (change[g] + penalty * move[g])
        for g in range(genes):
            vector[g] *= scale[row]
        for age in range(oldest, remembered[row]):
            slot = age % memory
            if bends[slot] > 0:
                move, change = moves[row, slot], changes[row, slot]
                along = 0.0
                for g in range(genes):
                    along += (change[g] + penalty * move[g]) * vector[g]
                share = shares[slot] - along / bends[slot]
                for g in range(genes):
                    vector[g] += free[g] * share * move[g]
