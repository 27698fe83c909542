"""What crossed the network in a study."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass

from fedsurv_common.arrays import Floats
from fedsurv_common.questions import KINDS, kind_of
from fedsurv_common.questions.kind import Mechanism
from fedsurv_common.wire import fedsurv_pb2 as pb


@dataclass(frozen=True)
class Release:
    """What left the sites in answer to one kind of request."""

    kind: str  # In plain words, such as "Gradients and losses".
    replies: int
    masked: bool
    noised: bool
    size: int  # Bytes, over all sites.


@dataclass(frozen=True)
class Traffic:
    rounds: int
    seconds: float
    size: int  # Bytes, in both directions.
    releases: tuple[Release, ...] = ()

    @property
    def noised(self) -> bool:
        return any(release.noised for release in self.releases)


class TrafficMeter:
    """Counts a study's questions and answers as it goes."""

    def __init__(self) -> None:
        self.rounds = 0
        self._question_bytes = 0
        # These two count by the kind of question, and by whether its answers were masked.
        self._replies: Counter[tuple[str, bool]] = Counter()
        self._reply_bytes: Counter[tuple[str, bool]] = Counter()
        self._gradients_have_noise = False
        self._kinds_with_noisy_messages: set[str] = set()

    def count_question(self, question: pb.Question, sites: int) -> None:
        self._question_bytes += question.ByteSize() * sites

    def count_sum(self, question: pb.Question, total: Floats, bytes_per_cohort: int) -> None:
        cohorts = len(question.cohorts)
        self._count_replies(question, bytes_per_cohort * cohorts, masked=cohorts > 1)
        if question.HasField("gradients") and total[-2:].any():  # A gradient ends in its noise's variances.
            self._gradients_have_noise = True

    def count_messages(self, question: pb.Question, answers: Collection[pb.Answer]) -> None:
        self._count_replies(question, sum(answer.ByteSize() for answer in answers), masked=False)
        if any(answer.expansions.noisy or answer.assessment.noisy for answer in answers):
            self._kinds_with_noisy_messages.add(kind_of(question).name)

    def total(self) -> Traffic:
        """The traffic so far. Its seconds are left at 0, for whoever times the whole study."""
        releases = []
        for (kind, masked), replies in self._replies.items():
            size = self._reply_bytes[kind, masked]
            releases.append(Release(KINDS[kind].release, replies, masked, self._has_noise(kind), size))
        return Traffic(self.rounds, 0.0, self._question_bytes + self._reply_bytes.total(), tuple(releases))

    def _count_replies(self, question: pb.Question, size: int, *, masked: bool) -> None:
        kind = kind_of(question)
        if kind.mechanism is not Mechanism.NONE:
            self._replies[kind.name, masked] += len(question.cohorts)
            self._reply_bytes[kind.name, masked] += size

    def _has_noise(self, kind: str) -> bool:
        mechanism = KINDS[kind].mechanism
        if mechanism is Mechanism.DISCRETE_GAUSSIAN or kind in self._kinds_with_noisy_messages:
            return True
        return self._gradients_have_noise and mechanism in (Mechanism.GENE_NOISE, Mechanism.RESULT_NOISE)
