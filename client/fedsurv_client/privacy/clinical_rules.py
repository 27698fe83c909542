"""The rules for Table 1, the clinical and combined models, absolute risk and subgroups.

There are three lines of defence, which docs/privacy.md explains:

1. Rare values are gone before any statistic is made, so no two tables can differ by a rare value.
2. No patient stands out in a term or a prediction, whatever coefficients the coordinator sends.
3. Each statistic of outcomes carries noise as large as an influential patient's part in it.
"""

from dataclasses import dataclass, field
from math import ceil, hypot, log10

import numpy as np
import pandas as pd

from fedsurv_client.compute.clinical import ClinicalAnswer
from fedsurv_client.compute.clinical.safeguards import Column
from fedsurv_client.privacy.noise import KeyedNormals
from fedsurv_client.privacy.rare_values import without_rare_combinations, without_rare_values
from fedsurv_common.arrays import Flags, Floats, Integers
from fedsurv_common.questions.clinical import MOST_NOISY_MODELS, MOST_NOISY_STEPS
from fedsurv_common.refusals import require
from fedsurv_common.statistics.subdistribution import Influenced
from fedsurv_common.wire import fedsurv_pb2 as pb

_WIDEST_LOG_HAZARD = 4.0  # From the cohort's mean. Honest models stay well within it.
_REACH = 0.5
_REACH_IN_TABLE_1 = 2.0  # It tells of no outcome, and should describe the patients as they are.
_LARGEST_OVER_LAST = 1.5
_LEAST_SUBGROUP = 2  # In smallest counts.


def release_clinical(
    answer: ClinicalAnswer,
    question: pb.Question,
    smallest_count: int,
    noise_level: float,
    key: bytes,
    patients: bytes = b"",
) -> pb.Answer:
    """`key` is secret, and differs with the data: under the same noise, two versions of them would show
    their exact difference. `patients` names those who were not held back, and draws only the fresh half of
    the noise, as the lasting half must be the same in every study of these data."""
    if noise_level:
        asked = question.likelihood
        is_few = asked.step < MOST_NOISY_STEPS and len(asked.points) <= MOST_NOISY_MODELS
        require(is_few, pb.OUTSIDE_PLAN, "more steps or models than a site with noise answers")
    occasion = question.SerializeToString(deterministic=True) + patients
    return answer.under(ClinicalRules(smallest_count, noise_level, key, occasion))


@dataclass
class ClinicalRules:
    """For one answer. With the defaults nothing is changed or withheld, as in a local run."""

    smallest_count: int = 1
    noise_level: float = 0.0
    key: bytes = b""
    occasion: bytes = b""  # The question, and the patients of whom it is answered.
    _subgroups: list[Flags] = field(default_factory=list)

    @property
    def is_noisy(self) -> bool:
        return self.noise_level > 0

    def column(self, values: "pd.Series") -> Column:
        return without_rare_values(values, self.smallest_count)

    def stand_ins(self, columns: list[Column], patients: int) -> Integers:
        numbers = [each.numbers.fillna(each.numbers.mean()) for each in columns if each.numbers is not None]
        terms = [self.tempered(each.to_numpy()) for each in numbers]
        for levels in (each.levels for each in columns if each.levels is not None):
            terms += [*pd.get_dummies(levels).to_numpy(dtype=float).T]
        if self.smallest_count == 1 or not terms:
            return np.arange(patients)
        return without_rare_combinations(np.column_stack(terms), self.smallest_count)

    def tempered(self, values: Floats, reach: float = _REACH) -> Floats:
        """No value lies more than `reach` standard deviations beyond the most extreme smallest group."""
        ordered = np.sort(values)
        inward = min(self.smallest_count - 1, (len(values) - 1) // 2)
        low, high = ordered[inward], ordered[-1 - inward]
        margin = reach * np.clip(values, low, high).std() if low < high else 0
        return np.asarray(np.clip(values, low - margin, high + margin))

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

    def groups(self, groups: Integers, cases: Flags, survivors: Flags) -> Integers:
        """Each group's events, and its patients who outlast the horizon, could be worked out as counts."""
        if self.smallest_count == 1:
            return groups

        def suffices(patients: Flags) -> bool:
            return bool(min(cases[patients].sum(), survivors[patients].sum()) >= self.smallest_count)

        joined = np.zeros_like(groups)
        first = 0
        for last in np.unique(groups):
            if suffices((first <= groups) & (groups <= last)) and suffices(groups > last):
                joined += groups > last
                first = last + 1
        return joined

    def admits_subgroup(self, patients: Flags, event: Flags) -> bool:
        """The few patients by whom two sets differ would be a subgroup too, and so would a few left over."""
        smallest = self.smallest_count
        if patients.sum() < _LEAST_SUBGROUP * smallest or event[patients].sum() < smallest:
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

    def noise(self, names: list[str], large_parts: Floats) -> tuple[Floats, Floats]:
        """Half of its variance lasts, so that asking in many ways cannot average it out. The other half is
        new for each question and value, so that two answers do not show their exact difference."""
        if not self.is_noisy:
            return np.zeros(len(names)), np.zeros(len(names))
        # A power of two tells next to nothing of the parts.
        exponents = np.round(np.log2(np.where(large_parts > 0, large_parts, 1)))
        sizes = self.noise_level * np.where(large_parts > 0, 2.0**exponents, 0)
        normals = KeyedNormals(self.key)
        lasting = np.concatenate([normals.draw_many(name.encode(), (1,)) for name in names])
        purpose = f"{names} {large_parts.astype(np.float32).tolist()}".encode() + self.occasion
        fresh = normals.draw_many(purpose, (len(names),))
        return sizes * (lasting + fresh) / np.sqrt(2), sizes

    def measure(self, name: str, statistic: Influenced, standard_error: float | None = None) -> pb.Measure:
        noise, size = self.noise([name], self.large_part(statistic.influence[:, None]))
        error = statistic.standard_error if standard_error is None else standard_error
        return pb.Measure(
            value=self.rounded(statistic.value + noise[0]),
            standard_error=self.to_two_digits(hypot(error, size[0])),
        )

    def rounded(self, value: float) -> float:
        return float(value if self.smallest_count == 1 else np.round(value, 3))

    def to_two_digits(self, value: float) -> float:
        return float(value if self.smallest_count == 1 else f"{value:.2g}")
