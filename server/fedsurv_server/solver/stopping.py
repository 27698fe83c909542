"""When a problem counts as solved: by its gradient, at a corner, or at the noise floor.

At the noise floor the iterates only wander about the minimum, so they are averaged, as in Polyak and
Juditsky, Acceleration of Stochastic Approximation by Averaging (SIAM J. Control Optim., 1992).
"""

from dataclasses import dataclass

import numpy as np

from fedsurv_common.arrays import Flags, Floats, Integers

# At the minimum, a noisy gradient is about √2 times as long as its noise.
NOISE_FLOOR = 1.6
# It is longer if the noise is uneven over the genes. That shows as steps that keep overshooting the minimum.
_NOISE_FLOOR_WHEN_OSCILLATING = 4.0
_STALL_ROUNDS = 10


@dataclass(frozen=True)
class StoppingRule:
    tolerance: float  # For the gradient's norm, relative to that at zero.
    most_rounds: int
    rounds_at_floor: int  # With noise: how many iterates are averaged once the gradient is all noise.
    # At a corner the gradient does not vanish, so stop if ten rounds lower the objective by less than this.
    least_decrease: float = 0.0


@dataclass(frozen=True)
class Solution:
    weights: Floats
    converged: Flags
    at_noise_floor: Flags
    gradient_norms: Floats  # Rounds × problems, relative to that at zero. NaN once a problem has stopped.


class Monitor:
    """Applies a stopping rule to many problems, from round to round."""

    def __init__(self, rule: StoppingRule, initial_norms: Floats, genes: int) -> None:
        count = len(initial_norms)
        self._rule = rule
        self._initial_norms = initial_norms
        self._history: list[Floats] = []
        self._converged = np.zeros(count, dtype=bool)
        self._noise = np.zeros(count)
        self._rounds_at_floor = np.zeros(count, dtype=np.int64)
        self._overshoots = np.zeros(count, dtype=np.int64)
        self._summed_iterates = np.zeros((count, genes))
        self._summed_loss_gradients = np.zeros((count, genes))
        self._decreases = np.full((_STALL_ROUNDS, count), np.inf)

    def note_step(self, rows: Integers, decreases: Floats, overshot: Flags, noise: Floats) -> None:
        self._decreases[len(self._history) % _STALL_ROUNDS, rows] = decreases
        self._overshoots[rows] += overshot
        self._noise[rows] = noise

    def unfinished(
        self, rows: Integers, gradients: Floats, all_weights: Floats, all_loss_gradients: Floats
    ) -> Flags:
        """Which of these rows need another round. `gradients` are theirs, of the whole objective."""
        rule = self._rule
        norms = np.sqrt(np.einsum("pg,pg->p", gradients, gradients))
        relative_norms = norms / self._initial_norms[rows]
        self._history.append(np.full(len(all_weights), np.nan))
        self._history[-1][rows] = relative_norms

        if (noise := self._noise[rows]).any():
            floor = np.where(self._overshoots[rows] >= 2, _NOISE_FLOOR_WHEN_OSCILLATING, NOISE_FLOOR)
            floor *= noise * np.sqrt(np.mean(gradients != 0, axis=1))
            floored = rows[(self._rounds_at_floor[rows] > 0) | (norms <= floor)]
            self._rounds_at_floor[floored] += 1
            # Later iterates are nearer the minimum, so the k-th counts k times.
            counts = self._rounds_at_floor[floored, None]
            self._summed_iterates[floored] += counts * all_weights[floored]
            self._summed_loss_gradients[floored] += counts * all_loss_gradients[floored]
        at_floor = self._rounds_at_floor[rows]
        stalled = self._decreases[:, rows].sum(axis=0) < rule.least_decrease
        self._converged[rows] = (relative_norms <= rule.tolerance) | stalled | (at_floor > 0)
        averaging = (at_floor > 0) & (at_floor < rule.rounds_at_floor) & (norms > 0)
        return np.asarray((~self._converged[rows] | averaging) & (len(self._history) <= rule.most_rounds))

    def solution(self, last_weights: Floats, lasso: Floats) -> Solution:
        rounds = self._rounds_at_floor[:, None]
        total = np.maximum(rounds * (rounds + 1) / 2, 1)
        # At the minimum, a weight is zero unless its gradient outweighs the lasso. One gradient's noise
        # often does, so the mean gradient decides.
        is_active = np.abs(self._summed_loss_gradients) / total > lasso[:, None]
        mean = self._summed_iterates / total * is_active
        weights = np.where(rounds > 0, mean, last_weights)
        return Solution(weights, self._converged, self._rounds_at_floor > 0, np.array(self._history))
