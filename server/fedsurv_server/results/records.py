"""All that a finished study knows, as its tables and its report need it."""

import datetime
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

import pandas as pd

from fedsurv_common.agreement.in_study import StudyAgreement
from fedsurv_common.plan import Plan
from fedsurv_common.signature import Coverage
from fedsurv_common.study import held_out_together
from fedsurv_common.wire import fedsurv_pb2 as pb
from fedsurv_server.exchange.traffic import Traffic
from fedsurv_server.results.clinical.clinical_findings import ClinicalFindings
from fedsurv_server.results.private.findings import PrivateFindings
from fedsurv_server.solver.diagnostics import Convergence, PenaltyPoint, SizePoint

Mode = Literal["local", "rehearsal", "federation"]


@dataclass(frozen=True)
class CohortSummary:
    """What a site released about one cohort."""

    name: str
    patients: int
    events: int
    events_at_least: bool  # The true count is withheld, and is no smaller than `events`.
    genes: int
    value_kind: str
    time_unit: str | None = None
    left_out: Mapping[str, int | None] = field(default_factory=dict)  # By reason. None: count withheld.
    genes_cost: int = 0  # How many more genes the universe would have without this cohort.
    validation_only: bool = False
    # Set if the cohort's records have changed, so that its site counted only most of the patients.
    events_estimated: bool = False
    coverage: Coverage | None = None  # Of an existing signature.


@dataclass(frozen=True)
class Training:
    """How the final signature came about."""

    genes: pd.DataFrame  # A row per screened gene: gene, meta_z, p, q, selected, weight (0 if unused).
    significant_genes: int  # How many passed the plan's false discovery rate.
    penalty: float  # The one chosen, or fixed by the plan.
    convergence: Convergence
    penalty_curve: tuple[PenaltyPoint, ...] = ()  # Empty if the plan fixed the penalty.
    size_curve: tuple[SizePoint, ...] = ()
    panel: pd.DataFrame | None = None  # panel.csv, if the signature is a panel.
    anchors: tuple[str, ...] = ()  # The panel's genes that were chosen for their levels.


@dataclass(frozen=True, repr=False)  # In full, it would fill a terminal many times over.
class Results:
    plan: Plan
    mode: Mode
    cohorts: tuple[CohortSummary, ...]
    universe_size: int  # Without the genes that only some cohorts have, which `gene_coverage` lets in.
    weights: Mapping[str, float]  # The signature, by gene.
    traffic: Traffic
    training: Training | None = None  # None when an existing signature was validated.
    # By cohort, each of a model that never saw it. Empty after `train`.
    evaluations: Mapping[str, pb.Evaluation] = field(default_factory=dict)
    warnings: tuple[str, ...] = ()
    agreement: StudyAgreement | None = None
    table: pb.Scorer | None = None  # The published table that was tested in the place of a signature.
    clinical: ClinicalFindings | None = None
    private: PrivateFindings | None = None  # Under `epsilon`, in place of the training and the evaluations.
    name: str = ""
    study_hash: str = ""  # By which the sites approved the study, and their logs name it.
    site_versions: Mapping[str, str] = field(default_factory=dict)  # Each site's release of fedsurv.
    date: datetime.date = field(default_factory=datetime.date.today)

    @property
    def training_cohorts(self) -> tuple[str, ...]:
        return tuple(c.name for c in self.cohorts if self.training and not c.validation_only)

    @property
    def held_out_in_turn(self) -> frozenset[str]:
        """The evaluated cohorts that also trained each other's models."""
        return frozenset(self.training_cohorts).intersection(self.evaluations)

    @property
    def held_out_groups(self) -> int:
        """Into how many groups those were dealt, or 0 if each was held out alone."""
        groups = held_out_together(self.plan, self.training_cohorts)
        return len(groups) if len(groups) < len(self.training_cohorts) else 0

    @property
    def held_back(self) -> int:
        """How many patients the sites left out of their tests, as they do in all but a first study."""
        tested = (cohort for cohort in self.cohorts if cohort.name in self.evaluations)
        return sum(cohort.patients - self.evaluations[cohort.name].patients for cohort in tested)

    @property
    def exclusions(self) -> dict[str, tuple[int, bool]]:
        """By reason: how many all cohorts left out, and whether withheld counts make that a lower bound."""
        counts: dict[str, list[int | None]] = {}
        for cohort in self.cohorts:
            for reason, count in cohort.left_out.items():
                counts.setdefault(reason, []).append(count)
        return {reason: (sum(count or 1 for count in each), None in each) for reason, each in counts.items()}
