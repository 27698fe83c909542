"""The scores that validation sets beside ours, each trained without the cohort that tests it."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from fedsurv_common.arrays import Floats, Integers
from fedsurv_common.comparators import RIESTER, SINGLE_GENES, SIZE_LIMIT_PREFIX
from fedsurv_common.plan import MIN_GENES_WITHOUT_PRIOR
from fedsurv_common.statistics.pooling import fixed_effect
from fedsurv_common.wire import fedsurv_pb2 as pb
from fedsurv_server.exchange.rounds import Step
from fedsurv_server.study.screen import Screen, strongest
from fedsurv_server.study.training import Model, Screened, fit_warnings

_RIESTER_GENES = 200


@dataclass(frozen=True)
class Trained:
    cohorts: tuple[str, ...]
    scorer: pb.Scorer
    warnings: tuple[str, ...] = ()


@dataclass(frozen=True)
class PooledCox:
    """Each gene's Cox coefficient, pooled over cohorts with fixed effects."""

    coefficients: Floats
    z: Floats


def weighted_ranks(method: str, genes: Integers, weights: Floats) -> pb.Scorer:
    used = weights != 0
    return pb.Scorer(method=method, positions=genes[used].tolist(), weights=weights[used].tolist())


def single_genes(genes: Screen) -> Iterable[pb.Scorer]:
    for place, gene in enumerate(strongest(genes.meta_z, SINGLE_GENES.scorers)[:, None], start=1):
        yield weighted_ranks(f"{SINGLE_GENES.prefix}{place}", gene, np.sign(genes.meta_z[gene]))


def pool_cox(cohorts: tuple[str, ...]) -> Step[PooledCox]:
    (answer,) = yield [pb.Question(cohorts=cohorts, cox_screen=pb.CoxScreen())]
    coefficients, errors = fixed_effect(*answer.sum.reshape(2, -1))
    return PooledCox(coefficients, coefficients / errors)


def riester(pooled: PooledCox) -> pb.Scorer:
    genes = strongest(pooled.z, _RIESTER_GENES)
    scorer = weighted_ranks(RIESTER.name, genes, pooled.coefficients[genes])
    scorer.form = pb.Scorer.STANDARDISED
    return scorer


def ridge_cox(method: str, screened: Screened, cohorts: tuple[str, ...]) -> Step[Trained]:
    """On our screen, with a penalty chosen by cross-validation. Stratified, unless the cohorts are merged."""
    plan = screened.study.plan
    if plan.penalty == "auto":
        plan = plan.model_copy(update={"min_genes": min(plan.min_genes, MIN_GENES_WITHOUT_PRIOR)})
    ridge = plan.model_copy(update={"penalty": "search", "l1_ratio": 0.0, "max_genes": None, "panel": None})
    model = yield from screened.fit(cohorts, screened.screen(cohorts, plan), ridge, pb.COX)
    return _trained(method, cohorts, model)


def size_name(limit: int | None) -> str:
    return f"{SIZE_LIMIT_PREFIX}{limit or 'none'}"


def of_size(limit: int | None, screened: Screened, cohorts: tuple[str, ...]) -> Step[Trained]:
    """Our method under another `max_genes` or `panel`."""
    model = yield from screened.train(cohorts, screened.study.plan.of_size(limit))
    return _trained(size_name(limit), cohorts, model)


def _trained(method: str, cohorts: tuple[str, ...], model: Model) -> Trained:
    warnings = () if model.fit.convergence.converged else fit_warnings(f"The comparator {method}", model.fit)
    return Trained(cohorts, model.scorer(method), tuple(warnings))
