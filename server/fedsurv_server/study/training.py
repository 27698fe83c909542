"""Training: from the sites' gene lists to a signature. docs/method.md describes each step."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from fedsurv_common.arrays import Floats
from fedsurv_common.plan import GRADIENTS_PER_FIT, Plan
from fedsurv_common.signature import Signature
from fedsurv_common.study import Folds, Study
from fedsurv_common.wire import fedsurv_pb2 as pb
from fedsurv_server.exchange.consortium import Consortium, Pool
from fedsurv_server.exchange.rounds import Step, run
from fedsurv_server.results.records import Training
from fedsurv_server.solver.diagnostics import Fit
from fedsurv_server.solver.fitting import fit
from fedsurv_server.solver.penalties import Regularisation
from fedsurv_server.solver.rule import fit_by_rule
from fedsurv_server.study.objective import Objective
from fedsurv_server.study.prior import prior_variances
from fedsurv_server.study.screen import Screen, ZScores, collect_z_scores, screen
from fedsurv_server.study.universe import Universe, agree_on_genes


@dataclass(frozen=True)
class Model:
    screen: Screen
    weights: Floats  # For every gene of the universe.
    fit: Fit


@dataclass(frozen=True)
class Screened:
    """A study once its genes are known, from which any group of its cohorts can train."""

    study: Study
    summaries: Mapping[str, pb.Summary]
    universe: Universe
    z_scores: ZScores
    pool: Pool | None

    @classmethod
    def of(cls, consortium: Consortium, summaries: Mapping[str, pb.Summary]) -> "Screened":
        universe = agree_on_genes(consortium.study, summaries)
        z_scores = run(consortium, collect_z_scores(consortium.study, universe))
        return cls(consortium.study, summaries, universe, z_scores, consortium.pool)

    def screen(self, cohorts: tuple[str, ...], plan: Plan | None = None) -> Screen:
        plan = plan or self.study.plan
        permuted = self.pool.permuted_z(cohorts) if self.pool and plan.genes == "agreement" else None
        return screen(plan, self.z_scores, cohorts, permuted)

    def fit(
        self,
        cohorts: tuple[str, ...],
        genes: Screen,
        plan: Plan | None = None,
        loss: pb.Loss = pb.HINGE,
        *,
        published: bool = False,
    ) -> Step[Model]:
        """A `published` model is solved more precisely than one that is only tested."""
        plan = plan or self.study.plan
        objective = self._objective(cohorts, genes, loss)
        if plan.penalty == "auto":
            z_scores = genes.meta_z[genes.selected]
            prior = prior_variances(genes.meta_z)[genes.selected]
            fitted = yield from fit_by_rule(objective, z_scores, prior, GRADIENTS_PER_FIT, plan.max_genes)
        else:
            regularisation = Regularisation(plan.penalty, plan.l1_ratio, plan.max_genes)
            fitted = yield from fit(objective, regularisation, published=published)
        weights = np.zeros(len(self.universe.genes))
        weights[genes.selected] = fitted.weights
        return Model(genes, weights, fitted)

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
    genes = screened.screen(study.training)
    model = run(consortium, screened.fit(study.training, genes, published=True))
    return findings(screened, model)


def findings(screened: Screened, model: Model) -> Findings:
    plan = screened.study.plan
    names = np.array(screened.universe.genes, dtype=object)
    genes, weights, fitted = model.screen, model.weights, model.fit
    signature = Signature(
        genes=tuple(names[weights != 0]),
        weights=tuple(weights[weights != 0].tolist()),
        penalty=fitted.penalty,
        l1_ratio=plan.l1_ratio,
        gene_ids=plan.gene_ids,
        endpoint=plan.endpoint,
        trained_on=screened.study.training,
        universe=screened.universe.common,
    )
    selected = np.isin(np.arange(len(names)), genes.selected)
    columns = {"gene": names, "meta_z": genes.meta_z, "p": genes.p, "q": genes.q, "selected": selected}
    table = pd.DataFrame(columns | {"weight": weights})
    training = Training(
        table, genes.significant, fitted.penalty, fitted.convergence, fitted.penalty_curve, fitted.size_curve
    )
    warnings = list(fit_warnings("The signature", fitted))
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
