"""Validation: every cohort tests models that never saw it."""

from collections import defaultdict
from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from fedsurv_common.agreement.in_study import StudyAgreement, study_agreement
from fedsurv_common.agreement.within_cohort import Curve
from fedsurv_common.comparators import (
    MERGED_COX,
    OURS,
    RANDOM,
    RIESTER,
    SINGLE_COHORT_COX,
    SINGLE_GENES,
    STRATIFIED_COX,
)
from fedsurv_common.errors import FedsurvError
from fedsurv_common.signature import Signature
from fedsurv_common.wire import fedsurv_pb2 as pb
from fedsurv_server.exchange.consortium import Consortium
from fedsurv_server.exchange.rounds import Step, run, together
from fedsurv_server.solver.diagnostics import SizePoint
from fedsurv_server.study import comparator_training
from fedsurv_server.study.comparator_training import PooledCox, Trained, ridge_cox, weighted_ranks
from fedsurv_server.study.training import Findings, Model, Screened, findings, fit_warnings
from fedsurv_server.study.universe import agree_on_genes, coverage_warnings, universe_of

Scorers = Sequence[pb.Scorer]
Cohorts = tuple[str, ...]


@dataclass(frozen=True)
class Validation:
    findings: Findings | None  # None for a published table, which is no Signature.
    evaluations: Mapping[str, pb.Evaluation]
    agreement: StudyAgreement | None = None
    gene_scores: Mapping[str, pb.Scorer] = field(default_factory=dict)  # The one that each cohort tested.


def validate(consortium: Consortium, summaries: Mapping[str, pb.Summary], published: Scorers) -> Validation:
    study = consortium.study
    screened = Screened.of(consortium, summaries)
    groups = study.training_sets
    tested = tuple(dict.fromkeys(study.trained_without.values()))

    ours = (screened.train(g, published=g == study.training) for g in groups)
    others = [comparator_training.of_size(limit, screened, g) for g in tested for limit in study.other_sizes]
    if STRATIFIED_COX.name in study.comparators:
        others += [ridge_cox(STRATIFIED_COX.name, screened, g) for g in tested]
    cox_screens = (
        comparator_training.pool_cox(group) for group in groups if RIESTER.name in study.comparators
    )
    steps: list[Step[list[Any]]] = [together(ours), together(cox_screens), together(others)]
    fits, pooled_list, rivals = run(consortium, together(steps))
    models: dict[Cohorts, Model] = dict(zip(groups, fits, strict=True))
    pooled: dict[Cohorts, PooledCox] = dict(zip(groups, pooled_list, strict=False))
    merged, notes = _merged_cox(screened, tested)
    single, skipped = _single_cohort_cox(screened)

    requests = {}
    for cohort, group in study.trained_without.items():
        scorers = [models[group].scorer(OURS)]
        scorers += (
            comparator_training.single_genes(models[group].screen)
            if SINGLE_GENES.name in study.comparators
            else ()
        )
        scorers += [comparator_training.riester(pooled[group])] if pooled else ()
        scorers += [rival.scorer for rival in (*rivals, *merged) if rival.cohorts == group]
        scorers += [rival.scorer for rival in single if cohort not in rival.cohorts]
        requests[cohort] = pb.Evaluate(scorers=[*scorers, *published])
        if RANDOM.name in study.comparators:
            requests[cohort].random_signatures = True
            requests[cohort].random_weights.extend(
                np.sign(np.nan_to_num(models[group].screen.meta_z)).tolist()
            )
    answers = _evaluate(consortium, requests)

    result = findings(screened, models[study.training])
    warnings = [*result.warnings, *notes, *skipped]
    for cohort, group in study.trained_without.items():
        if group != study.training:
            warnings += fit_warnings(f"The model without {cohort}", models[group].fit)
    warnings += [warning for rival in (*rivals, *merged, *single) for warning in rival.warnings]
    agreement = None
    if study.measures_agreement:
        agreement = _agreement(screened, models[study.training], pooled.get(study.training), answers)
    evaluations = {cohort: answer.evaluation for cohort, answer in answers.items()}
    if study.other_sizes and result.training:
        curve = _size_curve(
            evaluations.values(), {OURS, *map(comparator_training.size_name, study.other_sizes)}
        )
        result = replace(result, training=replace(result.training, size_curve=curve))
    result = replace(result, warnings=tuple(dict.fromkeys(warnings)))
    gene_scores = {cohort: request.scorers[0] for cohort, request in requests.items()}
    return Validation(result, evaluations, agreement, gene_scores=gene_scores)


def validate_existing(
    consortium: Consortium, summaries: Mapping[str, pb.Summary], signature: Signature, published: Scorers
) -> Validation:
    study = consortium.study
    universe = universe_of(signature, summaries)
    ours = weighted_ranks(OURS, np.arange(len(universe.genes)), signature.all_weights)
    request = pb.Evaluate(scorers=[ours, *published], random_signatures=RANDOM.name in study.comparators)
    consortium.ask([universe.question(study)])
    answers = _evaluate(consortium, dict.fromkeys(study.cohorts, request))
    seen = ", ".join(sorted(set(study.cohorts) & set(signature.trained_on)))
    warnings = list(coverage_warnings(signature, summaries))
    if seen:
        warnings.insert(
            0, f"The signature was trained on {seen}, going by the name. Results there are far too good."
        )
    found = Findings(signature, None, tuple(warnings))
    evaluations = {cohort: each.evaluation for cohort, each in answers.items()}
    return Validation(found, evaluations, gene_scores=dict.fromkeys(study.cohorts, ours))


def validate_table(
    consortium: Consortium, summaries: Mapping[str, pb.Summary], table: pb.Scorer, published: Scorers
) -> Validation:
    """A published signature, by its own formula, in the place of ours."""
    study = consortium.study
    if not any(set(table.names).intersection(summary.genes) for summary in summaries.values()):
        raise FedsurvError(
            f"No cohort has a gene of '{table.method}', such as {table.names[0]}. Check its gene names."
        )
    ours = pb.Scorer(method=OURS, form=table.form, names=table.names, weights=table.weights)
    consortium.ask([agree_on_genes(study, summaries).question(study)])
    answers = _evaluate(consortium, dict.fromkeys(study.cohorts, pb.Evaluate(scorers=[ours, *published])))
    evaluations = {cohort: each.evaluation for cohort, each in answers.items()}
    return Validation(None, evaluations, gene_scores=dict.fromkeys(study.cohorts, ours))


def _size_curve(evaluations: Iterable[pb.Evaluation], methods: Container[str]) -> tuple[SizePoint, ...]:
    """Means over the held-out cohorts, weighted by patients."""
    rows = defaultdict(list)
    for evaluation in evaluations:
        for each in evaluation.performances:
            if each.method in methods:
                rows[each.method].append((each.genes, each.c_index, evaluation.patients))
    means = [np.average(table, axis=0, weights=np.array(table)[:, 2]) for table in rows.values()]
    return tuple(SizePoint(round(genes), c_index) for genes, c_index, _ in sorted(np.array(means).tolist()))


def _evaluate(consortium: Consortium, requests: Mapping[str, pb.Evaluate]) -> dict[str, pb.Answer]:
    answers = consortium.ask(
        [pb.Question(cohorts=[cohort], evaluate=each) for cohort, each in requests.items()]
    )
    return {cohort: each.by_cohort[cohort] for cohort, each in zip(requests, answers, strict=True)}


def _merged_cox(screened: Screened, groups: Iterable[Cohorts]) -> tuple[list[Trained], list[str]]:
    if screened.pool is None or MERGED_COX.name not in screened.study.comparators:
        return [], []
    steps = (ridge_cox(MERGED_COX.name, screened, group) for group in groups)
    trained = run(screened.pool, together(steps))
    if all(screened.summaries[cohort].time_unit for cohort in screened.study.training):
        return trained, []
    return trained, [
        "Not every cohort states its unit of time, so the merged Cox comparator counts time in each "
        "cohort's own mean. For the usual merged model, state time_unit in each cohort.toml."
    ]


def _single_cohort_cox(screened: Screened) -> tuple[list[Trained], list[str]]:
    """A cohort that is too small for a model of its own is named, and does not stop the study."""
    if screened.pool is None or SINGLE_COHORT_COX.name not in screened.study.comparators:
        return [], []
    trained = []
    skipped = []
    for cohort in screened.study.training:
        try:
            step = ridge_cox(SINGLE_COHORT_COX.prefix + cohort, screened, (cohort,))
            trained.append(run(screened.pool, step))
        except FedsurvError:
            skipped.append(cohort)
    note = f"Too few events or selected genes for a single-cohort Cox model of {', '.join(skipped)}."
    return trained, [note] if skipped else []


def _agreement(
    screened: Screened, model: Model, cox: PooledCox | None, answers: Mapping[str, pb.Answer]
) -> StudyAgreement:
    study = screened.study
    cohorts = study.training

    def curves(name: str) -> dict[str, Curve]:
        messages = {cohort: getattr(answer, name) for cohort, answer in answers.items()}
        return {cohort: Curve(tuple(each.depths), tuple(each.values)) for cohort, each in messages.items()}

    return study_agreement(
        screened.z_scores.own(cohorts),
        study.plan.seed_for("agreement"),
        null_z=screened.pool.permuted_z(cohorts) if screened.pool and len(cohorts) > 1 else None,
        methods={"c-index meta-z": screened.z_scores.meta_z(cohorts)}
        | ({"Cox meta-z": cox.z} if cox else {}),
        weights=model.weights,
        stability=curves("stability"),
        models=curves("score_agreement"),
    )
