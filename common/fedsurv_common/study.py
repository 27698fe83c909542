"""A study as sites approve it, and the groups of cohorts that it may sum over."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, Literal, Self

import numpy as np
from pydantic import field_validator, model_validator

from fedsurv_common.arrays import Flags
from fedsurv_common.comparators import COMPARATORS, Comparator
from fedsurv_common.errors import FedsurvError
from fedsurv_common.identity import SiteCard, fingerprint
from fedsurv_common.plan import (
    GRADIENTS_PER_LARGE_FIT,
    GRADIENTS_PER_PANEL_FIT,
    MIN_GENES_WITHOUT_PRIOR,
    Plan,
)
from fedsurv_common.settings import Settings
from fedsurv_common.signature import Signature

Task = Literal["train", "validate", "test"]  # "test" validates an existing signature, and trains nothing.

MOST_COHORT_FOLDS = 10
MOST_PATIENT_FOLDS = 5
_MOST_HELD_OUT_SINGLY = 20
_SIZES = (3, 10, 30, 100, None)
_PANEL_SIZES = (10, 25, 50, 100, None)

# A site of the first release knows these keys of a plan, and needs every one of them spelled out.
_FIRST_PLAN_KEYS = frozenset(
    "method seed sites validation_only endpoint gene_ids gene_coverage strata censored_ties z_score "  # noqa: SIM905
    "meta_weights genes fdr min_genes exact_hinge cohort_weights penalty l1_ratio max_genes gradient_noise "
    "comparators signatures covariates horizon time_unit risk_groups agreement".split()
)


@dataclass(frozen=True)
class Folds:
    """How the cohorts that train one model are split to choose its penalty. Folds count from 1."""

    cohorts: tuple[str, ...]

    @property
    def within_cohorts(self) -> bool:
        """With under three cohorts, a fold's model would be one cohort's, so sites split their patients."""
        return len(self.cohorts) < 3

    @property
    def most(self) -> int:
        return MOST_PATIENT_FOLDS if self.within_cohorts else min(len(self.cohorts), MOST_COHORT_FOLDS)

    def held_out(self, fold: int) -> tuple[str, ...]:
        """The cohorts that this fold leaves out whole."""
        return () if self.within_cohorts or fold == 0 else self.cohorts[fold - 1 :: MOST_COHORT_FOLDS]

    def trained_by(self, cohort: str, folds: Iterable[int]) -> Flags:
        """For models that each leave out one of these folds: whether the cohort's patients train it."""
        return np.array([cohort not in self.held_out(fold) for fold in folds], dtype=bool)

    def tested_on(self, cohort: str, folds: Iterable[int]) -> Flags:
        """Likewise, whether some of the cohort's patients are held out to test it."""
        return np.asarray(self.within_cohorts | ~self.trained_by(cohort, folds))


def held_out_together(plan: Plan, training: tuple[str, ...]) -> list[tuple[str, ...]]:
    """The groups of training cohorts that a validation holds out in turn.

    A model for each of very many cohorts would make every site's work grow with their number. The other
    penalties keep to that all the same, since a site of the first release answers for no other groups.
    """
    if len(training) <= _MOST_HELD_OUT_SINGLY or plan.penalty != "auto":
        return [(cohort,) for cohort in training]
    return [Folds(training).held_out(fold) for fold in range(1, MOST_COHORT_FOLDS + 1)]


def _most_gradients_of_a_fit(
    penalty: float | str, folds: Folds, noisy: bool, panel: int | None = None
) -> int:
    """These follow the solver's limits on its penalties and rounds."""
    if penalty == "auto":
        return 2 * GRADIENTS_PER_PANEL_FIT if panel else GRADIENTS_PER_LARGE_FIT
    fold_rounds, final_rounds = (10, 60) if noisy else (1000, 2000)
    penalties = {"search": 14, "grid": 100}.get(str(penalty), 0)
    return 1 + final_rounds + (folds.most + 1) * penalties * (fold_rounds + 1)


class Study(Settings):
    format: Literal[1] = 1
    task: Task
    plan: Plan
    cohorts: tuple[str, ...]
    coordinator: str = ""  # This and `sites` are empty in a local run.
    sites: tuple[SiteCard, ...] = ()
    signature: str = ""  # The fingerprint of the signature that a test is of.

    @field_validator("plan", mode="before")
    @classmethod
    def _as_proposed(cls, plan: Any) -> Any:
        """A study has `level_weights` only if its text says so, or an old approval would cover them."""
        return {"level_weights": False} | plan if isinstance(plan, dict) else plan

    @model_validator(mode="after")
    def _is_coherent(self) -> Self:
        if list(self.cohorts) != sorted(set(self.cohorts)):
            raise ValueError("its cohorts must be sorted, and have different names")
        if unknown := set(self.plan.validation_only) - set(self.cohorts):
            raise ValueError(
                f"validation_only names '{min(unknown)}', which is none of {', '.join(self.cohorts)}"
            )
        if self.task != "test" and not self.training:
            raise ValueError("no cohort is left to train on. Name fewer in validation_only")
        if self.task == "validate" and len(self.cohorts) < 2:
            raise ValueError("validation needs a second cohort to hold out. Add one, or use `train`")
        local = [name for name in self.plan.comparators or () if COMPARATORS[name].at_sites == "never"]
        if self.sites and local:
            raise ValueError(f"the comparator '{min(local)}' works on local cohorts only. Remove it")
        return self

    @cached_property
    def text(self) -> str:
        """The JSON that is proposed to the sites, and by whose bytes they identify the study.

        A key from a later release is left out while it has its default. So it changes no hash, and only a
        plan that uses it needs the sites to upgrade. Such a default must therefore never change.
        """
        unused = {
            key
            for key, field in Plan.model_fields.items()
            if key not in _FIRST_PLAN_KEYS and getattr(self.plan, key) == field.default
        }
        return self.model_dump_json(exclude={"plan": unused})

    @cached_property
    def hash(self) -> str:
        return fingerprint(self.text.encode())

    @cached_property
    def training(self) -> tuple[str, ...]:
        """The cohorts that train the signature."""
        excluded = self.cohorts if self.task == "test" else self.plan.validation_only
        return tuple(cohort for cohort in self.cohorts if cohort not in excluded)

    @cached_property
    def trained_without(self) -> dict[str, tuple[str, ...]]:
        """For each cohort that validation tests, those that train the model it is tested on."""
        if self.task != "validate":
            return {}
        others = dict.fromkeys(self.cohorts, self.training)
        for group in held_out_together(self.plan, self.training):
            others |= dict.fromkeys(group, tuple(cohort for cohort in self.training if cohort not in group))
        return {cohort: training for cohort, training in others.items() if training}

    @property
    def tested(self) -> tuple[str, ...]:
        """The cohorts on which scores are evaluated."""
        return self.cohorts if self.task == "test" else tuple(self.trained_without)

    @cached_property
    def training_sets(self) -> tuple[tuple[str, ...], ...]:
        """Every group of cohorts that trains a model, the signature's first."""
        return tuple(dict.fromkeys([self.training, *self.trained_without.values()])) if self.training else ()

    @property
    def comparators(self) -> dict[str, Comparator]:
        """Those that this study tests, by name."""
        if self.task == "train":
            return {}
        default = [
            name for name, each in COMPARATORS.items() if not self.sites or each.at_sites == "by default"
        ]
        asked = default if self.plan.comparators is None else self.plan.comparators
        return {
            name: each
            for name, each in COMPARATORS.items()
            if name in asked and (self.task == "validate" or not each.needs_training)
        }

    @property
    def needs_cox_screen(self) -> bool:
        return any(each.needs_cox_screen for each in self.comparators.values())

    @property
    def needs_cox_gradients(self) -> bool:
        return any(each.needs_cox_gradients for each in self.comparators.values())

    @property
    def cross_validates(self) -> bool:
        """Whether some model's penalty is chosen on held-out folds."""
        return self.plan.cross_validates or self.needs_cox_gradients

    def most_gradients(self, cohort: str, *, noisy: bool) -> int:
        """A bound on the gradients that this cohort gives in one run."""
        total = 0
        for group in self.training_sets:
            if cohort not in group:
                continue
            is_tested = group in self.trained_without.values()
            for plan in (self.plan, *map(self.plan.of_size, self.other_sizes if is_tested else ())):
                total += _most_gradients_of_a_fit(plan.penalty, Folds(group), noisy, plan.panel)
            if is_tested and self.needs_cox_gradients:
                total += _most_gradients_of_a_fit("search", Folds(group), noisy)
        return total

    @property
    def most_scorers(self) -> int:
        """How many scores a held-out site may be asked to evaluate."""
        built_in = sum(each.scorers for each in self.comparators.values())
        return 1 + built_in + len(self.plan.signatures) + len(self.other_sizes)

    @property
    def needs_own_z_scores(self) -> bool:
        """If not, only their sum leaves the sites."""
        return self.task == "validate" or (self.task == "train" and self.plan.genes == "agreement")

    @property
    def finds_landmarks(self) -> bool:
        """Not under a plan that a site of the first release could have approved, without being told of it."""
        return self.plan.penalty == "auto"

    @property
    def weighs_by_level(self) -> bool:
        """Whether some fit does. A panel's own never do, but its validation also fits all genes."""
        plan = self.plan
        return plan.level_weights and plan.penalty == "auto" and (not plan.panel or None in self.other_sizes)

    @property
    def measures_agreement(self) -> bool:
        return self.task == "validate" and self.plan.agreement

    @property
    def other_sizes(self) -> tuple[int | None, ...]:
        """Under `max_genes` or `panel`, validation also tests these limits, to show what each size costs."""
        limit = self.plan.panel or self.plan.max_genes
        sizes = _PANEL_SIZES if self.plan.panel else _SIZES
        return tuple(size for size in sizes if size != limit) if limit and self.task == "validate" else ()


@lru_cache(maxsize=4)  # Each request and each site's summary need it again.
def study_from_text(text: str) -> Study:
    """Raises pydantic's ValidationError."""
    return Study.model_validate_json(text)


@dataclass(frozen=True)
class StudyDraft:
    """A study that has yet to be given its cohorts."""

    task: Task
    plan: Plan
    signature: str = ""

    @classmethod
    def of(cls, task: Task, plan: Plan, existing: Signature | None) -> Self:
        """An existing signature decides how genes are named, and the endpoint unless the plan names one."""
        if existing is None:
            return cls(task, plan)
        endpoint = plan.endpoint if "endpoint" in plan.model_fields_set else existing.endpoint
        changes: dict[str, object] = {"gene_ids": existing.gene_ids, "endpoint": endpoint}
        changes |= {"panel": None, "universe": None}  # The signature has settled both.
        # Nothing is trained, so no site need know that value to take part.
        if plan.penalty == "auto" and plan.epsilon is None:
            changes |= {"penalty": "search", "min_genes": MIN_GENES_WITHOUT_PRIOR, "level_weights": False}
        return cls(task, plan.model_copy(update=changes), existing.fingerprint)

    def on_cohorts(self, cohorts: Iterable[str]) -> Study:
        return Study.parse(vars(self) | {"cohorts": sorted(cohorts)}, source="This study")

    def on_sites(self, coordinator: str, admitted: Sequence[SiteCard]) -> Study:
        """The sites and cohorts that the plan names, or else all."""
        cards = {card.name: card for card in admitted}
        if unknown := set(self.plan.sites) - set(cards):
            raise FedsurvError(
                f"The plan names the site '{min(unknown)}', but there are only {', '.join(cards)}."
            )
        sites = [cards[name] for name in sorted(set(self.plan.sites or cards))]
        offered = [cohort for card in sites for cohort in card.cohorts]
        if unknown := set(self.plan.cohorts) - set(offered):
            raise FedsurvError(
                f"The plan names the cohort '{min(unknown)}', but its sites offer only {', '.join(offered)}."
            )
        plan = self.plan
        sites = [card for card in sites if plan.chosen(card.cohorts)]
        if plan.cohorts and all(set(card.cohorts) <= set(plan.cohorts) for card in sites):
            # The same choice, in the words that a site of the first release knows.
            plan = plan.model_copy(update={"cohorts": (), "sites": tuple(card.name for card in sites)})
        roster = {
            "plan": plan,
            "coordinator": coordinator,
            "sites": sites,
            "cohorts": sorted(self.plan.chosen(offered)),
        }
        return Study.parse(vars(self) | roster, source="This study")
