"""Asks for one step of a private study's schedule."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from fedsurv_common.arrays import Floats
from fedsurv_common.differential.schedule import Group, Statistic, schedule_of
from fedsurv_common.questions.private import length_of
from fedsurv_common.study import Study
from fedsurv_common.wire import fedsurv_pb2 as pb
from fedsurv_server.exchange.rounds import Step


@dataclass(frozen=True)
class Noisy:
    values: Floats
    deviation: float  # Of the noise on each value.

    def over(self, divisor: float) -> "Noisy":
        return Noisy(self.values / divisor, self.deviation / divisor)

    def shrunk(self, margin: float = 1.0) -> Floats:
        """Towards zero, by the share of the squared length that is noise, as James and Stein do.

        The noise is taken to be `margin` standard errors longer than expected, so that it seldom passes for
        signal.
        """
        count = len(self.values)
        noise = (count + margin * np.sqrt(2 * count)) * self.deviation**2
        return np.asarray(self.values * (1 - noise / max(np.square(self.values).sum(), noise)))


@dataclass(frozen=True)
class Asker:
    study: Study
    universe_size: int

    def deviation(self, statistic: Statistic, group: Group, label: str = "") -> float:
        """Of the noise that a step's sum will have."""
        return schedule_of(self.study).steps[statistic.value, label, group].deviation

    def ask(
        self,
        statistic: Statistic,
        group: Group,
        label: str = "",
        members: Sequence[pb.PrivateMember] = (),
        **fields: Any,
    ) -> Step[Noisy]:
        """`fields` are those of a PrivateSum."""
        message = pb.PrivateSum(
            statistic=statistic.value,
            label=label,
            members=members or [pb.PrivateMember(hazard_scale=1)] * len(group),
            **{
                name: each.tolist() if isinstance(each, np.ndarray) else each for name, each in fields.items()
            },
        )
        message.length = length_of(statistic, self.study, len(message.panel) or self.universe_size)
        (answers,) = yield [pb.Question(cohorts=group, private_sum=message)]
        return Noisy(answers.sum, self.deviation(statistic, group, label))
