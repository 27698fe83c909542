"""Training: from the sites' gene lists to a signature. docs/method.md describes each step."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from fedsurv_common.plan import Plan
from fedsurv_common.signature import Signature
from fedsurv_common.study import Folds, Study
from fedsurv_common.wire import fedsurv_pb2 as pb
from fedsurv_server.exchange.consortium import Consortium, Pool
from fedsurv_server.exchange.rounds import run
from fedsurv_server.results.records import Training
from fedsurv_server.solver.fitting import Fit, fit
from fedsurv_server.study.objective import Objective
from fedsurv_server.study.screen import Screen, ZScores, collect_z_scores, screen
from fedsurv_server.study.universe import Universe, agree_on_genes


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

    def objective(self, cohorts: tuple[str, ...], genes: Screen, loss: pb.Loss = pb.HINGE) -> Objective:
        folds = Folds(cohorts)
        drawn = max(self.summaries[cohort].folds for cohort in cohorts)
        count = min(drawn, folds.most) if folds.within_cohorts else folds.most
        return Objective(cohorts, genes.selected, loss, count, genes.picks_by_chance)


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
    model = run(consortium, fit(screened.objective(study.training, genes), study.plan))
    return findings(screened, genes, model)


def findings(screened: Screened, genes: Screen, model: Fit) -> Findings:
    plan, names = screened.study.plan, np.array(screened.universe.genes, dtype=object)
    weights = model.over_universe(len(names))
    signature = Signature(
        genes=tuple(names[weights != 0]),
        weights=tuple(weights[weights != 0].tolist()),
        penalty=model.penalty,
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
        table, genes.significant, model.penalty, model.convergence, model.penalty_curve, model.size_curve
    )
    warnings = list(fit_warnings("The signature", model))
    if not genes.significant:
        warnings.insert(
            0, f"No gene passed the screen at q < {plan.fdr:g}, so the signature may be all noise."
        )
    return Findings(signature, training, tuple(warnings))


def fit_warnings(name: str, model: Fit) -> Iterator[str]:
    if not model.convergence.converged:
        yield f"{name} did not converge, so its weights are approximate. A larger `penalty` converges sooner."
    if model.unfinished_folds:
        yield f"{name}: {model.unfinished_folds} folds did not converge, so its penalty is approximate."
    if not model.bracketed:
        yield f"{name}: the best penalty lies at the end of those tried, as with little signal."
