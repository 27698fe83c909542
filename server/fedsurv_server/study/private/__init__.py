"""A differentially private study. All that it finds is computed from noisy sums and from what is public."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np

from fedsurv_common.differential.schedule import folds_of, schedule_of
from fedsurv_common.landmarks import Landmarks
from fedsurv_common.questions.level_votes import MOST_GENES
from fedsurv_common.signature import FORMAT, Signature
from fedsurv_common.study import Study
from fedsurv_common.wire import fedsurv_pb2 as pb
from fedsurv_server.exchange.consortium import Consortium
from fedsurv_server.exchange.rounds import run
from fedsurv_server.results.private.findings import PrivateFindings
from fedsurv_server.results.private.forecast import Forecast
from fedsurv_server.results.records import Mode, Results
from fedsurv_server.study.covariate_names import require_covariates
from fedsurv_server.study.private.asking import Asker
from fedsurv_server.study.private.description import describe
from fedsurv_server.study.private.private_models import Model, train_models
from fedsurv_server.study.private.testing import evaluate_models
from fedsurv_server.study.progress import Progress
from fedsurv_server.study.universe import (
    Universe,
    agree_on_genes,
    assay_warnings,
    coverage_warnings,
    describe_cohorts,
    meet,
    universe_of,
)


def run_private_study(
    consortium: Consortium, mode: Mode, progress: Progress, existing: Signature | None
) -> tuple[Signature, Results]:
    study = consortium.study
    summaries = run(consortium, meet(study))
    require_covariates(study, summaries)
    universe = agree_on_genes(study, summaries) if existing is None else universe_of(existing, summaries)
    consortium.ask([universe.question(study)])
    asker = Asker(study, len(universe.genes))

    described = run(consortium, describe(asker))
    cohorts = tuple(
        replace(
            cohort,
            patients=described.patients[cohort.name],
            events=described.events[cohort.name],
            events_estimated=True,
            value_kind="not released",
        )
        for cohort in describe_cohorts(study, summaries, existing)
    )
    progress.introduce(cohorts)

    if existing is None:
        models = run(consortium, train_models(asker, described))
        signature = _signature(study, universe, models[study.training])
        tested = {cohort: models[folds_of(study).get(cohort, study.training)] for cohort in study.tested}
        forecast = Forecast(study, described.size(study.training), len(universe.genes))
    else:
        signature = existing
        weights = existing.all_weights
        tested = dict.fromkeys(study.tested, Model(weights / np.linalg.norm(weights)))
        forecast = None
    tests = run(consortium, evaluate_models(asker, described, tested)) if tested else None

    findings = PrivateFindings(
        loss=schedule_of(study).largest_loss,
        count_deviation=described.count_deviation,
        held_out_in_turn=frozenset(folds_of(study)),
        forecast=forecast,
        tests=tests,
    )
    return signature, Results(
        plan=study.plan,
        mode=mode,
        cohorts=cohorts,
        universe_size=len(signature.universe),
        weights=dict(zip(signature.genes, signature.weights, strict=True)),
        traffic=consortium.traffic,
        warnings=tuple(_warnings(study, findings, universe, summaries, existing)),
        private=findings,
    )


def _signature(study: Study, universe: Universe, model: Model) -> Signature:
    genes = tuple(universe.genes[position] for position in model.panel) or universe.genes
    landmarks = _landmarks(genes, model)
    return Signature(
        format=FORMAT if landmarks else 1,
        landmarks=landmarks,
        genes=genes,
        weights=tuple(model.weights.tolist()),
        penalty=0.0,
        gene_ids=study.plan.gene_ids,
        endpoint=study.plan.endpoint,
        trained_on=study.training,
        universe=genes,
    )


def _landmarks(genes: tuple[str, ...], model: Model) -> Landmarks | None:
    """From the noisy centre, so at no further cost. Its lowest and highest genes are the surest."""
    if model.centring is None or not len(order := model.centring.low_to_high):
        return None
    ends = np.union1d(order[: MOST_GENES // 2], order[-MOST_GENES // 2 :])
    return Landmarks.from_mean_ranks([genes[gene] for gene in ends], 0.5 + model.centring.centre[ends])


def _warnings(
    study: Study,
    findings: PrivateFindings,
    universe: Universe,
    summaries: Mapping[str, pb.Summary],
    existing: Signature | None,
) -> Iterator[str]:
    if findings.forecast and findings.forecast.is_too_small:
        yield findings.forecast.sentence
    yield from assay_warnings(study.plan, universe)
    if existing:
        if seen := ", ".join(sorted(set(study.cohorts) & set(existing.trained_on))):
            yield f"The signature was trained on {seen}, going by the name. Results there are far too good."
        yield from coverage_warnings(existing, summaries)
    if study.plan.covariates and not study.tested:
        yield "The covariates were not used: their coefficients come from `validate`."
    ratios = findings.tests.log_hazard_ratios if findings.tests else {}
    if unclear := [term for term, estimate in ratios.items() if np.isnan(estimate.value)]:
        yield f"At this ε, too few patients had an event to give a coefficient for: {', '.join(unclear)}."
