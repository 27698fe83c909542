"""Runs a study on any consortium, and gathers its results."""

from collections.abc import Sequence

from fedsurv_common.risk.model import RiskModel
from fedsurv_common.signature import Signature
from fedsurv_common.wire import fedsurv_pb2 as pb
from fedsurv_server.exchange.consortium import Consortium
from fedsurv_server.exchange.rounds import run
from fedsurv_server.results.records import Mode, Results
from fedsurv_server.study.clinical import clinical_findings
from fedsurv_server.study.covariate_names import require_covariates
from fedsurv_server.study.progress import Progress
from fedsurv_server.study.training import train
from fedsurv_server.study.universe import describe_cohorts, meet
from fedsurv_server.study.validation import Validation, validate, validate_existing


def run_study(
    consortium: Consortium,
    mode: Mode,
    progress: Progress,
    existing: Signature | None = None,
    published: Sequence[pb.Scorer] = (),
    locked: RiskModel | None = None,
) -> tuple[Signature, Results]:
    """`existing` is a signature to test, and `locked` the model that it is part of, if any."""
    study = consortium.study
    summaries = run(consortium, meet(study))
    cohorts = describe_cohorts(study, summaries, existing)
    progress.introduce(cohorts)
    if locked is None:  # A locked model names its own covariates, and allows for one that a hospital lacks.
        require_covariates(study, summaries)
    if existing is not None:
        outcome = validate_existing(consortium, summaries, existing, published)
    elif study.task == "validate":
        outcome = validate(consortium, summaries, published)
    else:
        outcome = Validation(train(consortium, summaries), {})
    clinical, clinical_warnings = clinical_findings(consortium, outcome.gene_scores, locked)
    signature = outcome.findings.signature
    return signature, Results(
        plan=study.plan,
        mode=mode,
        cohorts=cohorts,
        universe_size=len(signature.universe),
        weights=dict(zip(signature.genes, signature.weights, strict=True)),
        traffic=consortium.traffic,
        training=outcome.findings.training,
        evaluations=outcome.evaluations,
        warnings=outcome.findings.warnings + clinical_warnings,
        clinical=clinical,
        agreement=outcome.agreement,
    )
