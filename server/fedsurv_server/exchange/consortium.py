"""The one interface that a study is written against: ask these cohorts this, and give me their answers."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np

from fedsurv_common.arrays import Floats
from fedsurv_common.questions import kind_of
from fedsurv_common.study import Study
from fedsurv_common.version import release
from fedsurv_common.wire import fedsurv_pb2 as pb
from fedsurv_server.exchange.traffic import Traffic


@dataclass(frozen=True)
class Answers:
    """The answers to one question: the sum over its cohorts, or else each one's message."""

    sum: Floats = field(default_factory=lambda: np.empty(0))
    by_cohort: Mapping[str, pb.Answer] = field(default_factory=dict)


class Pool(Protocol):
    """The questions that need all patients' rows in one process, and so only a local study can ask."""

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
        """What has crossed the network so far."""

    @property
    def site_versions(self) -> Mapping[str, str]:
        """The release of fedsurv at each site, from the first round on. Empty for local cohorts."""

    def ask(self, questions: Sequence[pb.Question]) -> list[Answers]:
        """Put all of these in one round, and return the answers to each, in order."""


def sites_before(version: str, consortium: Consortium, cohorts: Collection[str]) -> list[str]:
    """The sites of these cohorts that run an older release, and would refuse a question that came with it."""
    versions = consortium.site_versions
    holders = [card.name for card in consortium.study.sites if set(card.cohorts) & set(cohorts)]
    return [site for site in holders if site in versions and release(versions[site]) < release(version)]


def describe_round(number: int, questions: Sequence[pb.Question]) -> str:
    return f"round {number}: {kind_of(questions[0]).activity}"
