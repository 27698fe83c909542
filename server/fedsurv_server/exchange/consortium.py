"""The one interface that a study is written against: ask these cohorts this, and give me their answers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np

from fedsurv_common.arrays import Floats
from fedsurv_common.questions import kind_of
from fedsurv_common.study import Study
from fedsurv_common.wire import fedsurv_pb2 as pb
from fedsurv_server.exchange.traffic import Traffic


@dataclass(frozen=True)
class Answers:
    """To one question: the sum over its cohorts, or else each one's message."""

    sum: Floats = field(default_factory=lambda: np.empty(0))
    by_cohort: Mapping[str, pb.Answer] = field(default_factory=dict)


class Pool(Protocol):
    """What only cohorts in one place can give."""

    @property
    def warnings(self) -> tuple[str, ...]:
        """What shows only when they are compared patient by patient. They name no sample."""

    def ask(self, questions: Sequence[pb.Question]) -> list[Answers]:
        """As a consortium, except that a gradient is that of the cohorts merged into one."""

    def permuted_z(self, cohorts: tuple[str, ...]) -> Floats:
        """Permutations × cohorts × genes: z-scores under shuffled outcomes."""


class Consortium(Protocol):
    @property
    def pool(self) -> Pool | None:
        """None unless the cohorts are local."""

    @property
    def study(self) -> Study: ...

    @property
    def traffic(self) -> Traffic:
        """So far."""

    def ask(self, questions: Sequence[pb.Question]) -> list[Answers]:
        """One round."""


def describe_round(number: int, questions: Sequence[pb.Question]) -> str:
    return f"round {number}: {kind_of(questions[0]).activity}"
