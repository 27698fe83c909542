"""The questions that open every study: who takes part, and with which genes."""

from itertools import pairwise

from fedsurv_common.plan import TIME_UNITS
from fedsurv_common.questions.kind import Kind, Mechanism
from fedsurv_common.refusals import require
from fedsurv_common.study import MOST_PATIENT_FOLDS, Study, study_from_text
from fedsurv_common.wire import fedsurv_pb2 as pb

_MOST_GENES = 500_000


def _summary_fits(question: pb.Question, answer: pb.Answer) -> bool:
    summary = answer.summary
    if study_from_text(question.propose.study).plan.epsilon is not None:
        return bool(summary.genes)
    return (
        bool(summary.genes)
        and 0 < summary.events <= summary.patients
        and summary.folds <= MOST_PATIENT_FOLDS
        and summary.time_unit in ("", *TIME_UNITS)
    )


def _check_universe(question: pb.Question, study: Study, universe_size: int) -> None:
    genes = list(question.universe.genes)
    partial = question.universe.partial
    require(len(genes) <= _MOST_GENES, pb.MALFORMED, "too many genes")
    require(all(a < b for a, b in pairwise(genes)), pb.MALFORMED, "unsorted genes")
    require(max(partial, default=-1) < len(genes), pb.MALFORMED, "a position outside the universe")
    may_be_partial = study.task == "test" or study.plan.gene_coverage < 1
    require(may_be_partial or not partial, pb.OUTSIDE_PLAN, "genes that some lack")


PROPOSE = Kind(
    name="propose",
    activity="reading the cohorts",
    release="Gene names and cohort sizes",
    consent=lambda study: (
        (
            "The names of its genes, its numbers of patients, events and patients left out, the kind of its "
            "values and its unit of time."
            if study.plan.epsilon is None
            else "The names of its genes."
        )
        + (" Which of the plan's covariates it lacks, or has as outcomes." if study.plan.covariates else "")
    ),
    mechanism=Mechanism.COUNTS,
    studies="all",
    groups=lambda study: [(cohort,) for cohort in study.cohorts],
    message_fits=_summary_fits,
    most_message_bytes=16_000_000,
)

UNIVERSE = Kind(
    name="universe",
    activity="ranking and screening genes",
    release="An acknowledgement",
    consent=lambda study: "An acknowledgement of the genes that the study uses.",
    mechanism=Mechanism.NONE,
    studies="all",
    groups=lambda study: [study.cohorts],
    check=_check_universe,
)

KINDS = (PROPOSE, UNIVERSE)
