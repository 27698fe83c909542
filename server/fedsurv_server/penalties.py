"""Which penalties to try, judged from the gradient at zero."""

from dataclasses import dataclass

import numpy as np

from fedsurv_common.arrays import Floats
from fedsurv_common.plan import Plan

_RIDGE_START, _RIDGE_RATIO, _RIDGE_COUNT = 4.0, 2.0, 7
_LASSO_RATIO, _LASSO_COUNT = 2**0.5, 8
_EXTENSION = 3
# Noise tilts the loss, and a tilted loss has no minimum unless some ridge holds it.
_LEAST_RIDGE_WITH_NOISE = 1 / 16


@dataclass(frozen=True)
class Penalties:
    plan: Plan
    gradient_at_zero: Floats
    noisy: bool

    def first(self) -> Floats:
        if isinstance(self.plan.penalty, float):
            return np.array([self.plan.penalty])
        if self.plan.penalty == "grid":
            return np.geomspace(0.1, 0.001, 100) * np.abs(self.gradient_at_zero).max() / 0.05
        if not self.plan.l1_ratio:
            return _RIDGE_START * self._natural_ridge / _RIDGE_RATIO ** np.arange(_RIDGE_COUNT)
        top = min(
            self._all_zero / _LASSO_RATIO,
            _RIDGE_START * self._natural_ridge / max(1 - self.plan.l1_ratio, 1e-9),
        )
        return top / self._ratio ** np.arange(_LASSO_COUNT)

    def beyond(self, tried: Floats, best: float) -> Floats:
        """More to try, if the best so far lies at an end."""
        steps = self._ratio ** np.arange(1, _EXTENSION + 1)
        if self.plan.penalty != "search" or tried.min() < best < tried.max():
            return np.empty(0)
        further = best / steps if best == tried.min() else best * steps
        return further[further < 0.99 * self._all_zero]

    def split(self, penalties: Floats) -> tuple[Floats, Floats]:
        """The ridge and the lasso part of each."""
        ratio = self.plan.l1_ratio
        least = _LEAST_RIDGE_WITH_NOISE * self._natural_ridge if self.noisy and ratio else 0.0
        return np.maximum(penalties * (1 - ratio), least), penalties * ratio

    @property
    def _ratio(self) -> float:
        return _LASSO_RATIO if self.plan.l1_ratio >= 0.1 else _RIDGE_RATIO

    @property
    def _natural_ridge(self) -> float:
        """The penalty at which the mean margin would be 1, were the loss linear. It scales with the data."""
        return float(self.gradient_at_zero @ self.gradient_at_zero)

    @property
    def _all_zero(self) -> float:
        return (
            float(np.abs(self.gradient_at_zero).max()) / self.plan.l1_ratio if self.plan.l1_ratio else np.inf
        )
