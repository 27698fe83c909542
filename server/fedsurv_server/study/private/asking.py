"""Asks for one step of a private study's schedule."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from fedsurv_common.arrays import Floats
from fedsurv_common.differential.schedule import Group, Statistic
from fedsurv_common.questions.private import length_of, step_of
from fedsurv_common.study import Study
from fedsurv_common.wire import fedsurv_pb2 as pb
from fedsurv_server.exchange.rounds import Step


@dataclass(frozen=True)
class Noisy:
    values: Floats
    deviation: float  # Of the noise on each value.


@dataclass(frozen=True)
class Asker:
    study: Study
    universe_size: int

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
        question = pb.Question(cohorts=group, private_sum=message)
        (answers,) = yield [question]
        return Noisy(answers.sum, step_of(question, self.study).deviation)
