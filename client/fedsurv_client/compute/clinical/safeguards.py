"""What these computations leave to a site's rules, which are in privacy/clinical_rules.py."""

from dataclasses import dataclass
from typing import Protocol

import pandas as pd

from fedsurv_common.arrays import Flags, Floats, Integers
from fedsurv_common.statistics.subdistribution import Influenced
from fedsurv_common.wire import fedsurv_pb2 as pb


@dataclass(frozen=True)
class Column:
    """A clinical column as every answer sees it. Each series has a row for each patient."""

    numbers: "pd.Series[float] | None"  # None for text.
    levels: "pd.Series[str] | None"  # None for numbers with many different values.
    missing: int = 0
    other: int = 0  # The patients whose values are too rare to have a level.


@dataclass(frozen=True)
class NoisySums:
    values: Floats  # With their noise.
    noise: Floats
    noise_covariance: Floats


class Safeguards(Protocol):
    @property
    def smallest_count(self) -> int: ...

    @property
    def is_noisy(self) -> bool: ...

    def column(self, values: "pd.Series") -> Column:
        """Without rare values."""

    def stand_ins(self, columns: list[Column], patients: int) -> Integers:
        """For each patient, whose values the models use: her own, unless together they single her out."""

    def tempered(self, values: Floats) -> Floats:
        """With no patient standing out."""

    def least_reach(self, distances: Floats) -> float:
        """How near to the coding's mean a number may be truncated, given the patients' distances from it."""

    def predictor(self, values: Floats) -> Floats:
        """A log relative hazard under which no patient can outweigh all others."""

    def mean_and_deviation(self, numbers: Floats) -> tuple[float, float]: ...

    def joined(self, groups: Integers, *kinds: Flags) -> Integers:
        """Neighbours joined until each group has enough patients, and enough of each of these kinds."""

    def for_conditions(self, numbers: "pd.Series[float]") -> "pd.Series[float]":
        """So coarse that no two conditions on them differ by a few patients."""

    def admits_subgroup(self, patients: Flags, event: Flags) -> bool:
        """Whether results on these patients may leave, beside those of the subgroups admitted before."""

    def large_part(self, parts: Floats) -> Floats:
        """From patients × sums: how much a patient who matters much adds to each sum."""

    def noise(self, names: list[str], large_parts: Floats, place: int = 0) -> tuple[Floats, Floats]:
        """For each named sum: noise, and its standard deviation. `place` tells a question's models apart."""

    def sums(
        self, names: list[str], parts: Floats, known: Floats, outcome: Floats, least_parts: Floats | float = 0
    ) -> NoisySums:
        """Of a score of the `outcome`, with patients × sums `parts`, of which the coordinator could work out
        so much as is `known`. Noise is as if some patient had at least `least_parts` in each."""

    def measure(self, name: str, statistic: Influenced) -> pb.Measure:
        """With noise, and rounded. The coordinator must be unable to choose or know a patient's part."""

    def of_subgroup(
        self, name: str, statistic: Influenced, standard_error: float, members: Flags, events: int
    ) -> pb.Measure:
        """Likewise, with a standard error that does not tell the subgroup's number of events."""

    def as_measure(self, value: float, standard_error: float) -> pb.Measure:
        """Only rounded."""

    def rounded(self, value: float) -> float: ...

    def to_two_digits(self, value: float) -> float: ...
