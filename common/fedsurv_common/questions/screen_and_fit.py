"""The questions that screen genes and fit a signature. Each is answered by a sum over cohorts."""

from collections.abc import Collection

import numpy as np

from fedsurv_common.plan import SMALLEST_PANEL
from fedsurv_common.questions.kind import Group, Kind, Mechanism, require_positions
from fedsurv_common.refusals import require
from fedsurv_common.study import Folds, Study
from fedsurv_common.wire import fedsurv_pb2 as pb
from fedsurv_common.wire.codec import GRADIENT_EXTRAS, Models


def screened_groups(study: Study) -> Collection[Group]:
    return [(cohort,) for cohort in study.training] if study.needs_own_z_scores else study.training_sets


def _describe_gradients(study: Study) -> str:
    hinge = "EXACT" if study.plan.exact_hinge else "rounded"
    cox = ", and of Cox's likelihood" if study.needs_cox_gradients else ""
    panel = " The genes of a panel are ranked among themselves." if study.plan.panel else ""
    scaled = ", scaled by the genes' mean ranks" if study.weighs_by_level else ""
    return f"Gradients of the {hinge} hinge loss{scaled}{cox}, each with one number per selected gene.{panel}"


def _check_gradients(question: pb.Question, study: Study, universe_size: int) -> None:
    _check_models(Models.decode(question.gradients.models), question, study, universe_size)


def _check_held_out(question: pb.Question, study: Study, universe_size: int) -> None:
    models = Models.decode(question.held_out.models)
    folds = Folds(tuple(question.cohorts))
    _check_models(models, question, study, universe_size)
    last = int(models.folds.max())
    has_all_folds = last >= (2 if folds.within_cohorts else folds.most)
    in_turn = np.repeat(np.arange(1, last + 1), len(models.folds) // max(last, 1))
    require(
        has_all_folds and np.array_equal(models.folds, in_turn), pb.OUTSIDE_PLAN, "only some of the folds"
    )


def _check_models(models: Models, question: pb.Question, study: Study, universe_size: int) -> None:
    losses = (pb.HINGE, pb.COX) if study.needs_cox_gradients else (pb.HINGE,)
    require(models.loss in losses, pb.OUTSIDE_PLAN, "the plan has no such loss")
    require(models.weights.size > 0, pb.MALFORMED, "no weights")
    require(np.isfinite(models.weights).all(), pb.MALFORMED, "a weight that is not a number")

    require_positions(models.genes, universe_size)
    if isinstance(study.plan.genes, int):
        require(len(models.genes) <= study.plan.genes, pb.OUTSIDE_PLAN, "more genes than the plan has")

    if models.among_themselves:
        require(study.plan.panel is not None, pb.OUTSIDE_PLAN, "the plan has no panel")
        # Ranks among very few genes would each turn on one comparison.
        require(len(models.genes) >= SMALLEST_PANEL, pb.OUTSIDE_PLAN, "a panel of too few genes")

    if models.weighted_by_level:
        require(
            study.weighs_by_level and models.loss == pb.HINGE and not models.among_themselves,
            pb.OUTSIDE_PLAN,
            "the plan has no such weighting by levels",
        )

    has_folds = models.loss == pb.COX or study.plan.cross_validates
    most_folds = Folds(tuple(question.cohorts)).most if has_folds else 0
    require(models.folds.max() <= most_folds, pb.OUTSIDE_PLAN, "a fold that the plan does not have")


def _gradient_vectors(question: pb.Question, cohort: str) -> int:
    return int(Folds(tuple(question.cohorts)).trained_by(cohort, question.gradients.models.folds).sum())


def _held_out_vectors(question: pb.Question, cohort: str) -> int:
    return int(Folds(tuple(question.cohorts)).tested_on(cohort, question.held_out.models.folds).sum())


def _gradients_length(question: pb.Question, universe_size: int) -> int:
    models = question.gradients.models
    return len(models.folds) * (len(models.genes) + GRADIENT_EXTRAS)


def _held_out_length(question: pb.Question, universe_size: int) -> int:
    folds = question.held_out.models.folds
    return 3 * len(folds) // max(folds)


SCREEN = Kind(
    name="screen",
    activity="screening genes",
    release="Z-scores of genes",
    consent=lambda study: (
        f"One z-score per gene, for how the gene goes with survival ({study.plan.endpoint})."
    ),
    mechanism=Mechanism.GENE_NOISE,
    groups=screened_groups,
    sum_length=lambda question, universe_size: 2 * universe_size,
)

COX_SCREEN = Kind(
    name="cox_screen",
    activity="screening genes",
    release="Cox coefficients of genes",
    consent=lambda study: "One Cox coefficient and its variance per gene.",
    mechanism=Mechanism.GENE_NOISE,
    groups=lambda study: study.training_sets if study.needs_cox_screen else (),
    sum_length=lambda question, universe_size: 2 * universe_size,
)

GRADIENTS = Kind(
    name="gradients",
    activity="fitting",
    release="Gradients",
    consent=_describe_gradients,
    mechanism=Mechanism.GENE_NOISE,
    groups=lambda study: study.training_sets,
    check=_check_gradients,
    vectors=_gradient_vectors,
    most_vectors=lambda study, cohort: study.most_gradients(cohort, noisy=True),
    sum_length=_gradients_length,
)

HELD_OUT = Kind(
    name="held_out",
    activity="choosing the penalty",
    release="Held-out losses and c-indices",
    consent=lambda study: "Each candidate signature's loss and c-index on patients who did not train it.",
    mechanism=Mechanism.RESULT_NOISE,
    groups=lambda study: study.training_sets if study.cross_validates else (),
    check=_check_held_out,
    vectors=_held_out_vectors,
    # Each model that is tested took a gradient for each of several folds and rounds.
    most_vectors=lambda study, cohort: study.most_gradients(cohort, noisy=True) // 3,
    sum_length=_held_out_length,
)

KINDS = (SCREEN, COX_SCREEN, GRADIENTS, HELD_OUT)
