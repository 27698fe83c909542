"""When a problem counts as solved: by its gradient, at a corner, or at the sites' noise floor."""

from dataclasses import dataclass

import numpy as np

from fedsurv_common.arrays import Flags, Floats, Integers

_FLOOR = 1.6  # At the minimum, a noisy gradient is about √2 times as long as its noise.
_BOUNCING_FLOOR = 4.0  # Or longer, on the noisiest genes. Then the steps keep passing the minimum.
_STALL_ROUNDS = 10


@dataclass(frozen=True)
class Goal:
    tolerance: float  # For the gradient's length, relative to that at zero.
    most_rounds: int
    rounds_at_floor: int  # With noise: how many weight vectors are averaged once the gradient is all noise.
    least_progress: float = 0.0  # At a corner the gradient stays long: stop if ten rounds gain less.


@dataclass(frozen=True)
class Solution:
    weights: Floats
    converged: Flags
    at_noise_floor: Flags
    gradient_norms: Floats  # Rounds × problems, relative to that at zero. NaN once a problem has stopped.


class Watch:
    """Follows many problems from round to round."""

    def __init__(self, goal: Goal, initial_norms: Floats, genes: int) -> None:
        count = len(initial_norms)
        self._goal, self._initial_norms = goal, initial_norms
        self._history: list[Floats] = []
        self._converged, self._noise = np.zeros(count, dtype=bool), np.zeros(count)
        self._rounds_at_floor, self._passes = np.zeros((2, count), dtype=np.int64)
        self._summed, self._gains = np.zeros((count, genes)), np.full((_STALL_ROUNDS, count), np.inf)

    def note_step(self, rows: Integers, gains: Floats, passed_minimum: Flags, noise: Floats) -> None:
        self._gains[len(self._history) % _STALL_ROUNDS, rows] = gains
        self._passes[rows] += passed_minimum
        self._noise[rows] = noise

    def going_on(self, rows: Integers, steepest: Floats, all_weights: Floats) -> Flags:
        """Which of these need another round."""
        norms, goal = np.sqrt(np.einsum("pg,pg->p", steepest, steepest)), self._goal
        self._history.append(np.full(len(all_weights), np.nan))
        self._history[-1][rows] = relative = norms / self._initial_norms[rows]

        if (noise := self._noise[rows]).any():
            floor = np.where(self._passes[rows] >= 2, _BOUNCING_FLOOR, _FLOOR)
            floor *= noise * np.sqrt(np.mean(steepest != 0, axis=1))
            floored = rows[(self._rounds_at_floor[rows] > 0) | (norms <= floor)]
            self._rounds_at_floor[floored] += 1
            # Later weights are nearer, and count for more.
            self._summed[floored] += self._rounds_at_floor[floored, None] * all_weights[floored]
        at_floor = self._rounds_at_floor[rows]
        stalled = self._gains[:, rows].sum(axis=0) < goal.least_progress
        self._converged[rows] = (relative <= goal.tolerance) | stalled | (at_floor > 0)
        averaging = (at_floor > 0) & (at_floor < goal.rounds_at_floor) & (norms > 0)
        return np.asarray((~self._converged[rows] | averaging) & (len(self._history) <= goal.most_rounds))

    def solution(self, last_weights: Floats) -> Solution:
        rounds = self._rounds_at_floor[:, None]
        mean = self._summed / np.maximum(rounds * (rounds + 1) / 2, 1) * (last_weights != 0)
        weights = np.where(rounds > 0, mean, last_weights)
        return Solution(weights, self._converged, self._rounds_at_floor > 0, np.array(self._history))
