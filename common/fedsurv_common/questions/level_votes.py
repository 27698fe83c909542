"""The questions from which a signature learns to know a shuffled or reversed sample."""

from collections.abc import Collection

import numpy as np

from fedsurv_common.plan import Plan
from fedsurv_common.questions.kind import Group, Kind, Mechanism, require_positions
from fedsurv_common.questions.screen_and_fit import screened_groups
from fedsurv_common.refusals import require
from fedsurv_common.study import Study
from fedsurv_common.wire import fedsurv_pb2 as pb

MOST_GENES = 1000
MOST_ANCHOR_CANDIDATES = 200


def vote_steps(plan: Plan) -> int:
    """A vote is a noisy mean rank, less a half, in thirds. A panel's few genes need tenths."""
    return 10 if plan.panel else 3


def _check(levels: pb.Levels, most_genes: int, universe_size: int) -> None:
    genes = np.array(levels.genes, dtype=np.int64)
    require(2 <= len(genes) <= most_genes, pb.OUTSIDE_PLAN, "the levels of too few or too many genes")
    require_positions(genes, universe_size)


def _describe_levels(study: Study) -> str:
    level = (
        "its usual rank among them, to the nearest tenth"
        if study.plan.panel
        else "whether it usually lies in the top, the middle or the bottom third of them"
    )
    return (
        f"For each of at most {MOST_GENES:,} genes, {level}, so that the signature can tell a faulty sample."
    )


def _anchor_groups(study: Study) -> Collection[Group]:
    return screened_groups(study) if study.plan.panel else ()


LEVELS = Kind(
    name="levels",
    activity="fitting",
    release="Votes on which genes are high or low",
    consent=_describe_levels,
    mechanism=Mechanism.GENE_NOISE,
    groups=lambda study: study.training_sets[:1] if study.finds_landmarks else (),
    check=lambda question, study, universe_size: _check(question.levels, MOST_GENES, universe_size),
    most_genes=MOST_GENES,
    once_per_run=True,
    sum_length=lambda question, universe_size: len(question.levels.genes) + 1,
)

ANCHOR_LEVELS = Kind(
    name="anchor_levels",
    activity="screening genes",
    release="Votes on which genes could anchor a panel",
    consent=lambda study: (
        f"For each of at most {MOST_ANCHOR_CANDIDATES} genes, its usual rank among them, to the nearest "
        "tenth, so that the panel can include a few that are always high or low."
    ),
    mechanism=Mechanism.GENE_NOISE,
    groups=_anchor_groups,
    check=lambda question, study, universe_size: _check(
        question.anchor_levels, MOST_ANCHOR_CANDIDATES, universe_size
    ),
    most_genes=MOST_ANCHOR_CANDIDATES,
    once_per_run=True,
    sum_length=lambda question, universe_size: len(question.anchor_levels.genes) + 1,
)

KINDS = (LEVELS, ANCHOR_LEVELS)
