"""Training: from the sites' gene lists to a signature. docs/method.md describes each step."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np
import pandas as pd

from fedsurv_common.arrays import Floats
from fedsurv_common.errors import FedsurvError
from fedsurv_common.landmarks import Landmarks
from fedsurv_common.plan import (
    EVENTS_OF_A_LARGE_FIT,
    GRADIENTS_PER_FIT,
    GRADIENTS_PER_LARGE_FIT,
    SMALLEST_PANEL,
    Plan,
)
from fedsurv_common.signature import FORMAT, Signature
from fedsurv_common.study import Folds, Study
from fedsurv_common.wire import fedsurv_pb2 as pb
from fedsurv_server.exchange.consortium import Consortium, Pool
from fedsurv_server.exchange.rounds import Step, run, together
from fedsurv_server.results.panel_table import panel_table
from fedsurv_server.results.records import Training
from fedsurv_server.solver.diagnostics import Fit
from fedsurv_server.solver.fitting import fit
from fedsurv_server.solver.penalties import Regularisation
from fedsurv_server.solver.rule import fit_by_rule
from fedsurv_server.study.gene_prior import prior_variances
from fedsurv_server.study.objective import Objective
from fedsurv_server.study.panel import anchors_of, choose_panel, fit_panel
from fedsurv_server.study.screen import Screen, ZScores, collect_z_scores, screen
from fedsurv_server.study.universe import Universe, agree_on_genes, assay_warnings
from fedsurv_server.study.votes import AnchorVotes, collect_anchor_votes, find_landmarks


@dataclass(frozen=True)
class Model:
    screen: Screen
    weights: Floats  # For every gene of the universe.
    fit: Fit
    is_panel: bool = False  # The screen's selected genes are ranked among themselves.
    landmarks: Landmarks | None = None

    def scorer(self, method: str) -> pb.Scorer:
        """A panel lists all its genes, since even one of weight zero shifts the others' ranks."""
        genes = self.screen.selected if self.is_panel else np.flatnonzero(self.weights)
        return pb.Scorer(
            method=method,
            form=pb.Scorer.PANEL if self.is_panel else pb.Scorer.RANKS,
            positions=genes.tolist(),
            weights=self.weights[genes].tolist(),
        )


@dataclass(frozen=True)
class Screened:
    """A study once its genes are known, from which any group of its cohorts can train."""

    study: Study
    summaries: Mapping[str, pb.Summary]
    universe: Universe
    z_scores: ZScores
    anchor_votes: AnchorVotes
    pool: Pool | None

    @classmethod
    def of(cls, consortium: Consortium, summaries: Mapping[str, pb.Summary]) -> "Screened":
        study = consortium.study
        universe = agree_on_genes(study, summaries)
        steps: list[Step[Any]] = [collect_z_scores(study, universe), collect_anchor_votes(study, universe)]
        z_scores, anchor_votes = run(consortium, together(steps))
        return cls(study, summaries, universe, z_scores, anchor_votes, consortium.pool)

    def screen(self, cohorts: tuple[str, ...], plan: Plan | None = None) -> Screen:
        plan = plan or self.study.plan
        permuted = self.pool.permuted_z(cohorts) if self.pool and plan.genes == "agreement" else None
        return screen(plan, self.z_scores, cohorts, permuted)

    def train(
        self, cohorts: tuple[str, ...], plan: Plan | None = None, *, published: bool = False
    ) -> Step[Model]:
        """The whole method on these cohorts alone.

        A `published` model gets landmarks, and is solved more precisely than one that is only tested.
        """
        plan = plan or self.study.plan
        genes = self.screen(cohorts, plan)
        if plan.panel:
            genes = yield from self._panel(cohorts, genes, plan.panel)
        fitting = self.fit(cohorts, genes, plan, published=published)
        if not (published and self.study.finds_landmarks):
            return (yield from fitting)
        ranked = genes.selected if plan.panel else self.universe.common_positions
        steps: list[Step[Any]] = [fitting, find_landmarks(self.study, self.universe, ranked)]
        model, landmarks = yield from together(steps)
        return cast(Model, replace(model, landmarks=landmarks))

    def fit(
        self,
        cohorts: tuple[str, ...],
        genes: Screen,
        plan: Plan,
        loss: pb.Loss = pb.HINGE,
        *,
        published: bool = False,
    ) -> Step[Model]:
        objective = self._objective(cohorts, genes, loss)
        if plan.panel:
            fitted = yield from fit_panel(objective, genes.meta_z)
        elif plan.penalty == "auto":
            z_scores = genes.meta_z[genes.selected]
            events = self._events(cohorts)
            prior = prior_variances(genes.meta_z, events, genes.selected)
            objective = replace(objective, weighted_by_level=plan.level_weights)
            gradients = GRADIENTS_PER_FIT if events < EVENTS_OF_A_LARGE_FIT else GRADIENTS_PER_LARGE_FIT
            fitted = yield from fit_by_rule(objective, z_scores, prior, gradients, plan.max_genes)
        else:
            regularisation = Regularisation(plan.penalty, plan.l1_ratio, plan.max_genes)
            fitted = yield from fit(objective, regularisation, published=published)
        weights = np.zeros(len(self.universe.genes))
        weights[genes.selected] = fitted.weights
        return Model(genes, weights, fitted, is_panel=bool(plan.panel))

    def _events(self, cohorts: tuple[str, ...]) -> float:
        """How many the meta-z rests on. A z-score with noise counts as one from fewer.

        Equal weights do not tell, and a summary's count may be only a bound, which a local run would not
        share. So half of the patients are then taken to have had one.
        """
        if self.study.plan.meta_weights == "events":
            return self.z_scores.squared_weight(cohorts)
        return sum(self.summaries[cohort].patients for cohort in cohorts) / 2

    def _panel(self, cohorts: tuple[str, ...], genes: Screen, size: int) -> Step[Screen]:
        """Only genes that every cohort has, so that each ranks the same panel."""
        common = self.universe.common_positions
        eligible = replace(genes, selected=common[np.isfinite(genes.meta_z[common])])
        if len(eligible.selected) < SMALLEST_PANEL:
            raise FedsurvError(
                f"A panel needs at least {SMALLEST_PANEL} genes that all cohorts have and whose ranks vary, "
                f"and there are {len(eligible.selected)}. Remove `panel`, or widen `universe`."
            )
        objective = self._objective(cohorts, eligible, pb.HINGE)
        voted = self.anchor_votes.low_to_high(cohorts)
        anchors = anchors_of(voted[np.isin(voted, objective.genes)], min(size, objective.dimension))
        chosen = yield from choose_panel(objective, genes.meta_z, anchors, size)
        return replace(genes, selected=chosen, anchors=tuple(anchors.tolist()))

    def _objective(self, cohorts: tuple[str, ...], genes: Screen, loss: pb.Loss) -> Objective:
        folds = Folds(cohorts)
        drawn = max(self.summaries[cohort].folds for cohort in cohorts)
        count = min(drawn, folds.most) if folds.within_cohorts else folds.most
        has_corners = self.study.plan.exact_hinge and loss == pb.HINGE
        return Objective(cohorts, genes.selected, loss, count, has_corners, genes.picks_by_chance)


@dataclass(frozen=True)
class Findings:
    """What the rounds of a study gave."""

    signature: Signature
    training: Training | None
    warnings: tuple[str, ...] = ()


def train(consortium: Consortium, summaries: Mapping[str, pb.Summary]) -> Findings:
    study = consortium.study
    screened = Screened.of(consortium, summaries)
    model = run(consortium, screened.train(study.training, published=True))
    return findings(screened, model)


def findings(screened: Screened, model: Model) -> Findings:
    plan = screened.study.plan
    names = np.array(screened.universe.genes, dtype=object)
    genes = model.screen
    weights = model.weights
    fitted = model.fit
    signature = Signature(
        format=FORMAT if model.landmarks else 1,
        genes=tuple(names[weights != 0]),
        weights=tuple(weights[weights != 0].tolist()),
        penalty=fitted.penalty,
        l1_ratio=plan.l1_ratio,
        gene_ids=plan.gene_ids,
        endpoint=plan.endpoint,
        trained_on=screened.study.training,
        universe=tuple(names[genes.selected]) if model.is_panel else screened.universe.common,
        landmarks=model.landmarks,
    )
    selected = np.isin(np.arange(len(names)), genes.selected)
    columns = {"gene": names, "meta_z": genes.meta_z, "p": genes.p, "q": genes.q, "selected": selected}
    table = pd.DataFrame(columns | {"weight": weights})
    training = Training(
        table,
        genes.significant,
        fitted.penalty,
        fitted.convergence,
        fitted.penalty_curve,
        fitted.size_curve,
        panel=panel_table(signature) if model.is_panel else None,
        anchors=tuple(names[list(genes.anchors)]),
    )
    warnings = [*fit_warnings("The signature", fitted), *assay_warnings(plan, screened.universe)]
    if plan.panel and len(genes.selected) < plan.panel:
        warnings.append(
            f"The panel has {len(genes.selected)} genes and not {plan.panel}, since no more are in every "
            "cohort with ranks that vary."
        )
    if not genes.significant:
        warnings.insert(
            0, f"No gene passed the screen at q < {plan.fdr:g}, so the signature may be all noise."
        )
    return Findings(signature, training, tuple(warnings))


def fit_warnings(name: str, model: Fit) -> Iterator[str]:
    if not model.convergence.converged:
        yield f"{name} did not converge, so its weights are approximate. Try another `penalty`."
    if model.unfinished_folds:
        yield f"{name}: {model.unfinished_folds} folds did not converge, so its penalty is approximate."
    if not model.bracketed:
        yield f"{name}: the best penalty lies at the end of those tried, as with little signal."
