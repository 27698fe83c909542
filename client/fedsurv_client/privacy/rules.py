"""Every rule by which a site refuses a study or a question. Each raises Refused."""

from itertools import pairwise

import numpy as np

from fedsurv_client.compute.evaluation.scorers import check_request
from fedsurv_client.compute.learner import models_used
from fedsurv_client.data.cohort import Cohort
from fedsurv_client.folder import SiteFolder
from fedsurv_client.privacy.policy import Policy
from fedsurv_common.refusals import Refused
from fedsurv_common.study import Folds, Study
from fedsurv_common.wire import fedsurv_pb2 as pb
from fedsurv_common.wire.codec import Models

_LEAST_SHARE_OF_UNIVERSE = 0.8
_MOST_GENES = 500_000
_SCORERS_OF = {"single-genes": 3, "random": 0}  # Any other comparator has one.


def check_roster(study: Study, site: SiteFolder) -> None:
    """The study names this site with its true keys, and every site's keys are signed by that site."""
    listed = sorted(cohort for card in study.sites for cohort in card.cohorts)
    _require(study.coordinator == site.coordinator, pb.WRONG_ROSTER, "it is from another coordinator")
    _require(site.card in study.sites, pb.WRONG_ROSTER, "it does not list this site's keys and cohorts")
    _require(
        all(card.is_authentic for card in study.sites), pb.WRONG_ROSTER, "a site's keys are not signed by it"
    )
    _require(listed == list(study.cohorts), pb.WRONG_ROSTER, "its cohorts are not those of its sites")
    for key in ("name", "identity_key", "masking_key"):
        distinct = {getattr(card, key) for card in study.sites}
        _require(len(distinct) == len(study.sites), pb.WRONG_ROSTER, f"two sites have the same {key}")


def check_size(cohort: Cohort, policy: Policy) -> None:
    shortfalls = policy.shortfalls(len(cohort.time), int(cohort.event.sum()))
    _require(not shortfalls, pb.COHORT_TOO_SMALL, f"{cohort.name} has {', and '.join(shortfalls)}")


def is_tested(cohort: str, study: Study) -> bool:
    return study.task == "test" or cohort in study.trained_without


def check_scope(question: pb.Question, study: Study) -> None:
    """The kind of question belongs to the study's task, and a sum has exactly the members that it should."""
    asked, kind = tuple(question.cohorts), question.WhichOneof("kind")
    _require(kind is not None, pb.MALFORMED, "a question of an unknown kind")
    alone = len(asked) == 1 and asked[0] in study.cohorts
    trains = asked in study.training_sets
    allowed = {
        "propose": alone,
        "universe": asked == study.cohorts,
        "screen": (alone and asked[0] in study.training) if study.needs_own_z_scores else trains,
        "gradients": trains,
        "held_out": trains,
        "cox_screen": trains and "riester" in study.comparators,
        "evaluate": alone and is_tested(asked[0], study),
    }
    _require(allowed[str(kind)], pb.OUTSIDE_PLAN, f"the plan has no '{kind}' over these cohorts")


def check_universe(universe: pb.Universe, study: Study, cohort: Cohort) -> None:
    genes, partial = list(universe.genes), set(universe.partial)
    _require(
        len(genes) <= _MOST_GENES and all(a < b for a, b in pairwise(genes)), pb.MALFORMED, "unsorted genes"
    )
    _require(max(partial, default=-1) < len(genes), pb.MALFORMED, "a position outside the universe")
    is_test = study.task == "test"
    _require(not partial or is_test or study.plan.gene_coverage < 1, pb.OUTSIDE_PLAN, "genes that some lack")
    reference = {gene for position, gene in enumerate(genes) if position not in partial}
    least = max(2, len(reference) * (_LEAST_SHARE_OF_UNIVERSE if is_test else 1))
    found = len(reference.intersection(cohort.expression.genes))
    _require(found >= least, pb.UNIVERSE_UNUSABLE, f"{cohort.name} has {found} of {len(reference)} genes")


def check_contents(
    question: pb.Question, study: Study, policy: Policy, cohort: str, universe_size: int
) -> int:
    """Returns the number of weight vectors that an answer costs the cohort's budget."""
    kind = question.WhichOneof("kind")
    try:
        if kind == "evaluate":
            check_request(question.evaluate, universe_size)
            wanted = not question.evaluate.random_signatures or "random" in study.comparators
            _require(wanted, pb.OUTSIDE_PLAN, "the plan has no random signatures")
            most = 1 + len(study.plan.signatures) + len(study.other_sizes)
            most += sum(_SCORERS_OF.get(comparator, 1) for comparator in study.comparators)
            _require(len(question.evaluate.scorers) <= most, pb.OUTSIDE_PLAN, "more scores than the plan has")
            return len(question.evaluate.scorers)
        if kind not in ("gradients", "held_out"):
            return 0
        models = Models.decode(getattr(question, kind).models)
    except ValueError as error:
        raise Refused(pb.MALFORMED, str(error)) from error
    folds, held_out = Folds(tuple(question.cohorts)), kind == "held_out"
    _check_models(models, study, policy, universe_size)
    _check_folds(models, folds, held_out)
    return int(models_used(cohort, folds, models, held_out=held_out).sum())


def _check_models(models: Models, study: Study, policy: Policy, universe_size: int) -> None:
    losses = (pb.HINGE, pb.COX) if "stratified-cox" in study.comparators else (pb.HINGE,)
    _require(models.loss in losses, pb.OUTSIDE_PLAN, "the plan has no such loss")
    _require(models.weights.size > 0, pb.MALFORMED, "no weights")
    fixed = models.loss == pb.HINGE and isinstance(study.plan.penalty, float)
    _require(not (fixed and models.folds.any()), pb.OUTSIDE_PLAN, "folds, where the plan fixes the penalty")
    ascending = np.diff(models.genes, append=universe_size).min() > 0
    _require(ascending, pb.MALFORMED, "genes that are unsorted, repeated or outside the universe")
    if isinstance(study.plan.genes, int):
        _require(len(models.genes) <= study.plan.genes, pb.OUTSIDE_PLAN, "more genes than the plan has")
    _require(np.isfinite(models.weights).all(), pb.MALFORMED, "a weight that is not a number")
    lengths = np.sqrt(np.einsum("mg,mg->m", models.weights, models.weights))
    _require(lengths.max() <= policy.max_weight_norm, pb.WEIGHTS_TOO_LARGE, "weights past max_weight_norm")


def _check_folds(models: Models, folds: Folds, held_out: bool) -> None:
    last = int(models.folds.max())
    _require(last <= folds.most, pb.OUTSIDE_PLAN, "a fold that the plan does not have")
    if held_out:
        complete = last >= (2 if folds.within_cohorts else folds.most)
        in_turn = np.repeat(np.arange(1, last + 1), len(models.folds) // max(last, 1))
        _require(
            complete and np.array_equal(models.folds, in_turn), pb.OUTSIDE_PLAN, "only some of the folds"
        )


def _require(holds: bool | np.bool_, code: pb.Refusal, otherwise: str) -> None:
    if not holds:
        raise Refused(code, otherwise)
