"""A number with its uncertainty."""

from dataclasses import dataclass
from math import inf, nan

from scipy.special import stdtr, stdtrit


@dataclass(frozen=True)
class Estimate:
    """NaN where the data do not define it. Intervals and p-values use Student's t, or the normal."""

    value: float = nan
    standard_error: float = nan
    degrees_of_freedom: float = inf

    @property
    def interval(self) -> tuple[float, float]:
        """The two-sided 95% interval: value ± the 97.5% quantile of t × standard error."""
        margin = float(stdtrit(self.degrees_of_freedom, 0.975)) * self.standard_error
        return self.value - margin, self.value + margin

    @property
    def p_value(self) -> float:
        """Of the two-sided Wald test that the true value is 0."""
        if not self.standard_error > 0:
            return nan
        return 2 * float(stdtr(self.degrees_of_freedom, -abs(self.value) / self.standard_error))
