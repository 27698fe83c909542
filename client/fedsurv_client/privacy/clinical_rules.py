"""The rules for Table 1, the clinical and combined models, absolute risk and subgroups.

There are four lines of defence, which docs/privacy.md explains:

1. Rare values are gone before any statistic is made, so no two tables can differ by a rare value.
2. No patient stands out in a term or a prediction, whatever coefficients the coordinator sends.
3. Each statistic of outcomes carries noise as large as an influential patient's part in it, which hides the
   difference between two versions of the data.
4. Where the coordinator can know or choose the patients' parts, the account of outcomes adds as much lasting
   noise as keeps every patient's outcome hidden, over all studies.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from math import ceil, hypot, log10

import numpy as np
import pandas as pd

from fedsurv_client.compute.clinical import ClinicalAnswer
from fedsurv_client.compute.clinical.safeguards import Column, NoisySums
from fedsurv_client.privacy.keyed_normals import KeyedNormals, as_blocks
from fedsurv_client.privacy.rare_values import in_blocks, without_rare_combinations, without_rare_values
from fedsurv_common.arrays import Flags, Floats, Integers
from fedsurv_common.questions.clinical import MOST_NOISY_MODELS, MOST_NOISY_STEPS
from fedsurv_common.refusals import require
from fedsurv_common.statistics.subdistribution import Influenced
from fedsurv_common.wire import fedsurv_pb2 as pb

_WIDEST_LOG_HAZARD = 4.0  # From the cohort's mean. Honest models stay well within it.
_REACH = 0.5
_REACH_IN_TABLE_1 = 2.0  # It tells of no outcome, and should describe the patients as they are.
_LEAST_REACH = 2.0  # In standard deviations.
_LARGEST_OVER_LAST = 1.5
_LEAST_SUBGROUP = 2  # In smallest counts.
_EVENTS_OF_DOUBT = 4.0  # The noise on what a subgroup's presence and its standard errors tell of its events.

# `OutcomeAccount.noise`, for the patients of whom a question is answered.
AccountedNoise = Callable[[Floats, Floats, Floats], tuple[Floats, Floats]]


def release_clinical(answer: ClinicalAnswer, question: pb.Question, rules: "ClinicalRules") -> pb.Answer:
    if rules.is_noisy:
        asked = question.likelihood
        is_few = asked.step < MOST_NOISY_STEPS and len(asked.points) <= MOST_NOISY_MODELS
        require(is_few, pb.OUTSIDE_PLAN, "more steps or models than a site with noise answers")
    return answer.under(rules)


@dataclass
class ClinicalRules:
    """For one answer. With the defaults nothing is changed or withheld, as in a local run."""

    smallest_count: int = 1
    noise_level: float = 0.0
    # Secret, and different for other data: under the same noise, two versions would show their difference.
    key: bytes = b""
    occasion: bytes = b""  # The question, and the patients of whom it is answered.
    accounted_noise: AccountedNoise | None = None  # A site with noise must give it.
    _subgroups: list[Flags] = field(default_factory=list)

    @property
    def is_noisy(self) -> bool:
        return self.noise_level > 0

    def column(self, values: "pd.Series") -> Column:
        return without_rare_values(values, self.smallest_count)

    def stand_ins(self, columns: list[Column], patients: int) -> Integers:
        if self.smallest_count == 1:
            return np.arange(patients)
        numbers = [each.numbers.fillna(each.numbers.mean()) for each in columns if each.numbers is not None]
        terms = [self.tempered(each.to_numpy()) for each in numbers]
        for places, levels in (pd.factorize(each.levels) for each in columns if each.levels is not None):
            terms += [(places == level).astype(float) for level in range(len(levels))]
        if not terms:
            return np.arange(patients)
        return without_rare_combinations(np.column_stack(terms), self.smallest_count)

    def tempered(self, values: Floats, reach: float = _REACH) -> Floats:
        """No value lies more than `reach` standard deviations beyond the most extreme smallest group."""
        if self.smallest_count == 1:
            return values
        ordered = np.sort(values)
        inward = min(self.smallest_count - 1, (len(values) - 1) // 2)
        low, high = ordered[inward], ordered[-1 - inward]
        margin = reach * np.clip(values, low, high).std() if low < high else 0
        return np.asarray(np.clip(values, low - margin, high + margin))

    def least_reach(self, distances: Floats) -> float:
        """Truncated closely, a number would count the patients above any threshold that one likes."""
        if self.smallest_count == 1:
            return 0.0
        distances = self.tempered(distances)
        return float(abs(distances.mean()) + _LEAST_REACH * distances.std())

    def predictor(self, values: Floats) -> Floats:
        """Under huge coefficients, a risk set's mean would be the values of its one riskiest patient."""
        if self.smallest_count == 1 and not self.is_noisy:
            return values
        values = self.tempered(values)
        centre = values.mean()
        hazards = np.exp(np.clip(values - centre, -_WIDEST_LOG_HAZARD, _WIDEST_LOG_HAZARD))
        return np.asarray(centre + np.log(self.tempered(hazards)))

    def mean_and_deviation(self, numbers: Floats) -> tuple[float, float]:
        """In steps as large as the smallest group moves the mean, if each is one deviation from it."""
        numbers = self.tempered(numbers, _REACH_IN_TABLE_1)
        deviation = float(numbers.std(ddof=1)) if np.ptp(numbers) else 0.0
        if self.smallest_count == 1 or not deviation:
            return float(numbers.mean()), deviation
        least_step = deviation * self.smallest_count / len(numbers)
        decade = ceil(log10(least_step))
        step = min(size for size in np.array([0.2, 0.5, 1]) * 10.0**decade if size >= least_step * (1 - 1e-9))
        mean, deviation = np.round(np.round(np.array([numbers.mean(), deviation]) / step) * step, 1 - decade)
        return float(mean), float(max(deviation, step))

    def joined(self, groups: Integers, *kinds: Flags) -> Integers:
        """Without noise, each group's events and survivors could be worked out as counts. With noise they
        cannot, and joining by them would itself be an exact answer about outcomes."""
        if self.smallest_count == 1:
            return groups

        def suffices(patients: Flags) -> bool:
            enough = patients.sum() >= _LEAST_SUBGROUP * self.smallest_count
            return bool(enough and all(kind[patients].sum() >= self.smallest_count for kind in kinds))

        joined = np.zeros_like(groups)
        first = 0
        for last in np.unique(groups):
            if suffices((first <= groups) & (groups <= last)) and suffices(groups > last):
                joined += groups > last
                first = last + 1
        return joined

    def for_conditions(self, numbers: "pd.Series[float]") -> "pd.Series[float]":
        if self.smallest_count == 1:
            return numbers
        coarse = numbers.to_numpy(dtype=float, copy=True)
        known = ~np.isnan(coarse)
        coarse[known] = in_blocks(self.tempered(coarse[known], _REACH_IN_TABLE_1), self.smallest_count)
        return pd.Series(coarse, numbers.index)

    def admits_subgroup(self, patients: Flags, event: Flags) -> bool:
        """The few patients by whom two sets differ would be a subgroup too, and so would a few left over."""
        smallest = self.smallest_count
        least_events = smallest + abs(self._doubt("least events", patients))
        if patients.sum() < _LEAST_SUBGROUP * smallest or event[patients].sum() < least_events:
            return False
        whole = np.ones_like(patients)
        others = [whole, *self._subgroups, *(~each for each in self._subgroups)]
        if any(0 < np.sum(patients != other) < smallest for other in others):
            return False
        self._subgroups.append(patients)
        return True

    def large_part(self, parts: Floats) -> Floats:
        """About the largest, but taken from the most influential group's last member. The size of the noise
        is told, and the largest part itself would tell of that one patient's outcome."""
        last = min(self.smallest_count, len(parts))
        return np.asarray(_LARGEST_OVER_LAST * np.partition(np.abs(parts), -last, axis=0)[-last])

    def noise(self, names: list[str], large_parts: Floats, place: int = 0) -> tuple[Floats, Floats]:
        return self._noise(names, large_parts, b"%d " % place + self.occasion)

    def sums(
        self, names: list[str], parts: Floats, known: Floats, outcome: Floats, least_parts: Floats | float = 0
    ) -> NoisySums:
        assert self.accounted_noise is not None
        # Noise follows the rounded parts. So must the sums, or a change too small to draw other noise
        # would show the outcomes of the patients whom it touched.
        parts = parts.astype(np.float32).astype(float)
        exact = outcome @ parts
        occasion = _digits(exact) + _digits(np.sort(parts, axis=0))
        large_parts = self.large_part(parts) * self.large_part(outcome) / _LARGEST_OVER_LAST
        own, sizes = self._noise(names, np.maximum(large_parts, least_parts), occasion)
        accounted, covariance = self.accounted_noise(known, outcome, np.linalg.norm(parts, axis=0))
        noise = own + accounted
        return NoisySums(exact + noise, noise, covariance + np.diag(sizes**2))

    def measure(self, name: str, statistic: Influenced) -> pb.Measure:
        noise, size = self._noise_on(name, statistic)
        return self.as_measure(statistic.value + noise, hypot(statistic.standard_error, size))

    def of_subgroup(
        self, name: str, statistic: Influenced, standard_error: float, members: Flags, events: int
    ) -> pb.Measure:
        noise, size = self._noise_on(f"{name} of {np.packbits(members).tobytes().hex()}", statistic)
        # A standard error falls with the square root of the events.
        blur = np.exp(self._doubt("standard errors", members) / events / 2)
        return self.as_measure(statistic.value + noise, blur * hypot(standard_error, size))

    def as_measure(self, value: float, standard_error: float) -> pb.Measure:
        return pb.Measure(value=self.rounded(value), standard_error=self.to_two_digits(standard_error))

    def _noise_on(self, name: str, statistic: Influenced) -> tuple[float, float]:
        if not self.is_noisy:
            return 0.0, 0.0
        large_part = self.large_part(statistic.influence[:, None])
        noise, size = self._noise([name], large_part, _digits(np.array(statistic.value)))
        return float(noise[0]), float(size[0])

    def _noise(self, names: list[str], large_parts: Floats, occasion: bytes) -> tuple[Floats, Floats]:
        """Half of its variance lasts, so that asking in many ways cannot average it out. The other half is
        new for each `occasion`, so that two answers do not show their exact difference."""
        # A power of two tells next to nothing of the parts.
        exponents = np.round(np.log2(np.where(large_parts > 0, large_parts, 1))).astype(int)
        sizes = np.where(large_parts > 0, 2.0**exponents, 0) / np.sqrt(2)
        # No noise is ever used at two sizes, since two answers could then cancel it.
        blocks = as_blocks([f"{name} {exponent}" for name, exponent in zip(names, exponents, strict=True)])
        normals = KeyedNormals(self.key)
        lasting = normals.draw(b"lasting", blocks)
        fresh = normals.draw(b"%r " % self.noise_level + _digits(large_parts) + occasion, blocks)
        return sizes * (lasting + self.noise_level * fresh), sizes * hypot(1, self.noise_level)

    def _doubt(self, purpose: str, members: Flags) -> float:
        """In events. It is the same for the same patients, under whatever name a study asks for them."""
        if not self.is_noisy:
            return 0.0
        draw = KeyedNormals(self.key).draw_many(purpose.encode() + members.tobytes(), (1,))
        return _EVENTS_OF_DOUBT * float(draw[0])

    def rounded(self, value: float) -> float:
        return float(value if self.smallest_count == 1 else np.round(value, 3))

    def to_two_digits(self, value: float) -> float:
        return float(value if self.smallest_count == 1 else f"{value:.2g}")


def _digits(values: Floats) -> bytes:
    """Rounded, so that the order in which patients were added up draws no other noise."""
    return values.astype(np.float32).tobytes()
