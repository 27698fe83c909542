"""What must be said of a kind of question before a site can answer it."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from enum import Enum, auto
from typing import Literal

import numpy as np

from fedsurv_common.arrays import Integers
from fedsurv_common.refusals import require
from fedsurv_common.study import Study
from fedsurv_common.wire import fedsurv_pb2 as pb

Group = tuple[str, ...]  # The sorted names of the cohorts that one question asks.


class Mechanism(Enum):
    """How an exact answer becomes a release. Each value is the sentence that the privacy page gives."""

    NONE = "Nothing leaves"
    COUNTS = "The small-count rule, and patients held back once the records change"
    GENE_NOISE = "The patients' accounts, and the noise that they call for"
    RESULT_NOISE = "Noise of three times a patient's influence"
    STATISTICS = "Rounding, the small-count rule, and patients held back after a first study"
    DISCRETE_GAUSSIAN = "Differential privacy: discrete Gaussian noise, drawn once"


class Draw(Enum):
    """How often a site draws anew the patients whom it holds back from a statistic."""

    PER_QUESTION = auto()  # For exact answers that the coordinator's weights shape.
    PER_DATA = auto()  # For answers with noise or rules of their own, which many draws would let one average.


def _no_rule(question: pb.Question, study: Study, universe_size: int) -> None:
    pass


@dataclass(frozen=True)
class Kind:
    """One kind of question. A site's rules, its accounts, its consent text, the coordinator's check of the
    reply, the report and the privacy page all follow from this record."""

    name: str  # Its field in the message Question, and the method of Participant that computes it.
    activity: str  # What the study is doing when it asks, for the progress line.
    release: str  # What leaves, in a few words, for the report and the privacy page.
    consent: Callable[[Study], str]  # What leaves in this study, as a sentence for whoever approves it.
    mechanism: Mechanism
    groups: Callable[[Study], Collection[Group]]  # Who may be asked. Any other group is refused.
    # A study with `epsilon` is private. By default a kind is no part of one, whatever its `groups`.
    studies: Literal["plain", "private", "all"] = "plain"
    # Raises Refused, or ValueError for a malformed question. The number is the size of the universe.
    check: Callable[[pb.Question, Study, int], None] = _no_rule
    # How many new weight vectors an answer costs the named cohort's budget, at most.
    vectors: Callable[[pb.Question, str], int] = lambda question, cohort: 0
    # And a bound on their sum over one run with noise, in all questions of this kind.
    most_vectors: Callable[[Study, str], int] = lambda study, cohort: 0
    most_genes: int = 0  # If set, a limit on the different `genes` that all runs of one approval name.
    once_per_run: bool = False
    step: Callable[[pb.Question], int] = lambda question: 0  # Each step of such a question comes once.
    held_back: Draw = Draw.PER_DATA  # For statistics only.

    # The reply is either a sum of this many values, given the size of the universe, or else a message.
    sum_length: Callable[[pb.Question, int], int] = lambda question, universe_size: 0
    message_fits: Callable[[pb.Question, pb.Answer], bool] = lambda question, answer: not answer.ByteSize()
    most_message_bytes: int = 0

    def groups_in(self, study: Study) -> Collection[Group]:
        """Who may be asked this in the study."""
        belongs = self.studies in ("all", "plain" if study.plan.epsilon is None else "private")
        return self.groups(study) if belongs else ()


def require_positions(genes: Integers, universe_size: int) -> None:
    """A question names genes by their ascending positions in the universe."""
    ascending = np.diff(genes, append=universe_size).min() > 0
    require(ascending, pb.MALFORMED, "genes that are unsorted, repeated or outside the universe")
