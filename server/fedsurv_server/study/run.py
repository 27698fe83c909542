"""Runs a study on any consortium, and gathers its results."""

from collections.abc import Sequence
from dataclasses import replace

from fedsurv_common.risk.model import RiskModel
from fedsurv_common.signature import Signature
from fedsurv_common.wire import fedsurv_pb2 as pb
from fedsurv_server.exchange.consortium import Consortium
from fedsurv_server.exchange.rounds import run
from fedsurv_server.results.records import Mode, Results
from fedsurv_server.study.clinical import clinical_findings
from fedsurv_server.study.covariate_names import require_covariates
from fedsurv_server.study.private import run_private_study
from fedsurv_server.study.progress import Progress
from fedsurv_server.study.training import train
from fedsurv_server.study.universe import describe_cohorts, meet
from fedsurv_server.study.validation import Validation, validate, validate_existing, validate_table


def run_study(
    consortium: Consortium,
    mode: Mode,
    progress: Progress,
    existing: Signature | pb.Scorer | None = None,
    published: Sequence[pb.Scorer] = (),
    locked: RiskModel | None = None,
) -> tuple[Signature | None, Results]:
    """`existing` is a signature or a published table to test, and `locked` the model that it is part of."""
    study = consortium.study
    if study.plan.epsilon is not None:
        assert not isinstance(existing, pb.Scorer) and locked is None
        return run_private_study(consortium, mode, progress, existing)
    summaries = run(consortium, meet(study))
    cohorts = describe_cohorts(study, summaries, existing if isinstance(existing, Signature) else None)
    progress.introduce(cohorts)
    if locked is None:  # A locked model names its own covariates, and allows for one that a hospital lacks.
        require_covariates(study, summaries)
    if isinstance(existing, pb.Scorer):
        outcome = validate_table(consortium, summaries, existing, published)
    elif existing is not None:
        outcome = validate_existing(consortium, summaries, existing, published)
    elif study.task == "validate":
        outcome = validate(consortium, summaries, published)
    else:
        outcome = Validation(train(consortium, summaries), {})
    clinical, clinical_warnings = clinical_findings(consortium, outcome.gene_scores, locked)
    results = Results(
        plan=study.plan,
        mode=mode,
        cohorts=cohorts,
        universe_size=0,
        weights={},
        traffic=consortium.traffic,
        evaluations=outcome.evaluations,
        warnings=clinical_warnings,
        clinical=clinical,
        agreement=outcome.agreement,
    )
    if outcome.findings is None:
        assert isinstance(existing, pb.Scorer)
        return None, replace(
            results, weights=dict(zip(existing.names, existing.weights, strict=True)), table=existing
        )
    signature = outcome.findings.signature
    return signature, replace(
        results,
        universe_size=len(signature.universe),
        weights=dict(zip(signature.genes, signature.weights, strict=True)),
        training=outcome.findings.training,
        warnings=outcome.findings.warnings + clinical_warnings,
    )
