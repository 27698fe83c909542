"""Which penalties to try, judged from the gradients at zero."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from fedsurv_common.arrays import Floats
from fedsurv_server.solver.lbfgs import Problems
from fedsurv_server.solver.loss import Gradients

_RIDGE_START = 2.0
_RIDGE_RATIO = 2.0
_RIDGE_COUNT = 6
_LASSO_RATIO = 2**0.5
_LASSO_COUNT = 8
_LEAST_COUNT = 3
_EXTENSION = 3
_SLACK = 0.01
_C_INDEX_SLACK = 0.005


@dataclass(frozen=True)
class Regularisation:
    """The penalty is λ[(1 − α)‖w‖²/2 + α‖w‖₁]."""

    penalty: float | Literal["search", "grid"]  # λ, or how to choose it.
    l1_ratio: float = 0.0  # α
    max_genes: int | None = None  # All but this many of the largest weights are set to zero.


@dataclass(frozen=True)
class Penalties:
    regularisation: Regularisation
    at_zero: Gradients  # On all cohorts, then without each fold.
    has_selection_bias: bool  # As the loss has.

    @property
    def noisy(self) -> bool:
        return bool(self.at_zero.noise.any())

    def first(self) -> Floats:
        if self.regularisation.penalty == "grid":
            return np.geomspace(0.1, 0.001, 100) * self._lambda_max / 0.05
        values = self._largest / self._ratio ** np.arange(
            _LASSO_COUNT if self._ratio == _LASSO_RATIO else _RIDGE_COUNT
        )
        return values[: max(np.sum(values >= self._least), _LEAST_COUNT)]

    def problems_at_zero(self, values: Floats) -> Problems:
        """Folds × penalties."""
        folds = np.arange(len(self.at_zero.values))
        rows = folds.repeat(len(values))
        ridge, lasso = self.split(np.tile(values, len(folds)))
        return Problems.at_zero(self.at_zero.values[rows], self.at_zero.noise[rows], ridge, lasso)

    def choose(self, tried: Floats, losses: Floats, c_indices: Floats) -> int:
        """Of those that do about as well as the best, the one that goes against the folds' bias.

        The held-out cohorts took part in the screen, which flatters small penalties. With noise, a fold has
        more of it than the final fit, which flatters large ones. But a lasso part needs a large penalty to
        keep noise from bringing genes in. The paper's grid takes the best.
        """
        if self.regularisation.max_genes:
            # Cutting weights off shrinks the scores, which only the c-index does not mind.
            good = c_indices >= c_indices.max() - _C_INDEX_SLACK
        else:
            good = losses <= losses.min() + _SLACK * abs(losses.min()) * (
                self.regularisation.penalty == "search"
            )
        prefers_small = self.noisy and not self.regularisation.l1_ratio
        return int(np.argmax(good * (1 / tried if prefers_small else tried)))

    def beyond(self, tried: Floats, best: float) -> Floats:
        """More to try, if the best so far lies at an end."""
        if self.regularisation.penalty != "search" or tried.min() < best < tried.max():
            return np.empty(0)
        if self.has_selection_bias and best == tried.min():
            return np.empty(0)
        if self.regularisation.max_genes and best == tried.max():  # A larger one only rescales the scores.
            return np.empty(0)
        further = best * self._ratio ** (np.arange(1, _EXTENSION + 1) * (-1 if best == tried.min() else 1))
        return further[
            (further * self.regularisation.l1_ratio < 0.99 * self._lambda_max)
            & (further >= min(self._least, best))
        ]

    def split(self, penalties: Floats) -> tuple[Floats, Floats]:
        """The ridge and the lasso part of each. A loss tilted by noise needs a ridge for a minimum."""
        ratio = self.regularisation.l1_ratio
        least_ridge = self.at_zero.noise[0] ** 2 if ratio else 0
        return np.maximum(penalties * (1 - ratio), least_ridge), penalties * ratio

    @property
    def _ratio(self) -> float:
        return _LASSO_RATIO if self.regularisation.l1_ratio >= 0.1 else _RIDGE_RATIO

    @property
    def _lambda_max(self) -> float:
        """The lasso penalty from which on every weight is zero."""
        return float(np.abs(self.at_zero.values[0]).max())

    @property
    def _largest(self) -> float:
        """Were the loss linear, a ridge of the gradient's squared length would make the mean margin 1."""
        ratio = self.regularisation.l1_ratio
        ridge = _RIDGE_START * float(np.sum(self.at_zero.values[0] ** 2))
        return 1 / max((1 - ratio) / ridge, ratio * _LASSO_RATIO / self._lambda_max)

    @property
    def _least(self) -> float:
        """Below this, the folds' models would be mostly noise, and their gradients would give most away."""
        noise = float(self.at_zero.noise.max())
        ratio = self.regularisation.l1_ratio
        ridge = noise**2
        lasso = noise / self.at_zero.values.shape[1] ** 0.5  # That on one gene.
        return 1 / ((1 - ratio) / ridge + ratio / lasso) if noise else 0.0
