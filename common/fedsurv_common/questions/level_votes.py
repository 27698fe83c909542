"""The question from which a signature learns to know a shuffled or reversed sample."""

import numpy as np

from fedsurv_common.questions.kind import Kind, Mechanism, require_positions
from fedsurv_common.refusals import require
from fedsurv_common.study import Study
from fedsurv_common.wire import fedsurv_pb2 as pb

MOST_GENES = 1000


def _check(question: pb.Question, study: Study, universe_size: int) -> None:
    genes = np.array(question.levels.genes, dtype=np.int64)
    require(2 <= len(genes) <= MOST_GENES, pb.OUTSIDE_PLAN, "the levels of too few or too many genes")
    require_positions(genes, universe_size)


LEVELS = Kind(
    name="levels",
    activity="fitting",
    release="Votes on which genes are high or low",
    consent=lambda study: (
        f"For at most {MOST_GENES:,} genes, whether each usually lies in the top, the middle or the bottom "
        "third of them, so that the signature can tell a faulty sample."
    ),
    mechanism=Mechanism.GENE_NOISE,
    groups=lambda study: study.training_sets[:1] if study.finds_landmarks else (),
    check=_check,
    once_per_run=True,
    sum_length=lambda question, universe_size: len(question.levels.genes) + 1,
)

KINDS = (LEVELS,)
