"""`train` and `validate`: on cohorts in this process, in a rehearsal, or across a federation."""

import os
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

from fedsurv.inputs import Cohorts, Location, PlanSource, load_plan, load_published, name_cohorts
from fedsurv.models import ModelSource
from fedsurv.modes import StudyMode
from fedsurv.study_request import request_of
from fedsurv_common.storage import publish, require_free
from fedsurv_common.study import Task
from fedsurv_common.wire import fedsurv_pb2 as pb
from fedsurv_server.results.drawing import load_matplotlib
from fedsurv_server.results.outputs import StudyResult, is_confidential
from fedsurv_server.study.progress import Progress
from fedsurv_server.study.run import run_study


def train(
    cohorts: Cohorts = (),
    out: Location | None = None,
    *,
    plan: PlanSource = None,
    rehearse: bool = False,
    policy: Location | None = None,
    federation: Location | None = None,
    without: Sequence[str] = (),
    patience: float = 3600,
    overwrite: bool = False,
    progress: Progress | None = None,
) -> StudyResult:
    """Train one signature on all cohorts.

    Each patient's genes become percentile ranks. Genes are screened by a meta-analysis of the cohorts'
    z-scores of concordance with survival. The weights then minimise a penalised hinge loss over the
    comparable pairs within each cohort. A score is Σ weight × rank, and a higher one means a higher risk.
    docs/method.md has the equations.

    Args:
        cohorts: Folders or cohort.toml files, or a mapping from names to those or to DataFrames:
            (expression, clinical), or (expression, clinical, keys) with a dict of the keys of cohort.toml.
        out: A folder for the signature, the tables and the report. Without it, nothing is written.
        plan: A Plan, its TOML file or a dict of its keys. Every key has a default.
        rehearse: Run each cohort as a real site on this machine, with masks and noise.
        policy: The policy file of the sites in a rehearsal.
        federation: A coordinator's folder. The cohorts are then those of its sites, and none are named.
        without: Sites of the federation to leave out, such as one that is lost.
        patience: How many seconds to wait for a site, or for its approval.
        overwrite: Replace an earlier result in `out`.
        progress: What to call with each step and each warning.

    Raises:
        FedsurvError: An input is unusable, or a site refuses or stays away. The message gives the remedy.
    """
    mode = StudyMode(
        name_cohorts(cohorts), rehearse, policy, federation, patience, progress or Progress(), without
    )
    return _study("train", mode, plan, None, out, overwrite)


def validate(
    cohorts: Cohorts = (),
    out: Location | None = None,
    *,
    plan: PlanSource = None,
    signature: ModelSource | None = None,
    rehearse: bool = False,
    policy: Location | None = None,
    federation: Location | None = None,
    without: Sequence[str] = (),
    patience: float = 3600,
    overwrite: bool = False,
    progress: Progress | None = None,
) -> StudyResult:
    """As `train`, and test the method and its comparators on each cohort held out in turn.

    For each held-out cohort, the screen and the fit are made anew from the others. The result's `validation`
    has Harrell's and Uno's c-index and the hazard ratio per standard deviation, by method and cohort.
    `pooled` has their means over cohorts, with 95% intervals. docs/validation.md defines each column.

    Given a `signature`, test that on every cohort instead, and train no signature. It may be a locked model,
    or the file of a published table. The other arguments are those of `train`.
    """
    mode = StudyMode(
        name_cohorts(cohorts), rehearse, policy, federation, patience, progress or Progress(), without
    )
    return _study("validate", mode, plan, signature, out, overwrite)


def _study(
    task: Task,
    mode: StudyMode,
    source: PlanSource,
    tested: ModelSource | None,
    out: Location | None,
    overwrite: bool,
) -> StudyResult:
    start = time.monotonic()
    plan, signature_files = load_plan(source)
    request = request_of(task, plan, tested)
    published = [] if task == "train" else load_published(signature_files, plan)
    if out is not None:
        require_free(Path(out), overwrite)
    has_report = out is not None or mode.name == "federation"
    with (
        mode.open(request.draft, _run_identity(out, published)) as consortium,
        ThreadPoolExecutor(1) as meanwhile,
    ):
        if has_report and task == "validate":  # The report of a training seldom has a figure.
            meanwhile.submit(load_matplotlib)
        signature, details = run_study(
            consortium, mode.name, mode.progress, request.existing, published, request.locked
        )
        details = replace(
            details,
            traffic=replace(details.traffic, seconds=time.monotonic() - start),
            # What was found in the files without noise has no place in a private result.
            warnings=(*(() if details.private else mode.warnings), *details.warnings),
            name=plan.name or ("" if out is None else Path(out).resolve().name),
            site_versions=consortium.site_versions,
            study_hash=consortium.study.hash,
        )
        result = StudyResult(consortium.study, signature, details)
        meanwhile.shutdown()
        files = result.files() if has_report else {}
        if mode.name == "federation":
            mode.share(consortium, files)
        if out is not None:  # While the checkpoint is still there, in case the disk is full.
            publish(Path(out), files, overwrite=overwrite, private=set(filter(is_confidential, files)))
    return result


def _run_identity(out: Location | None, published: Sequence[pb.Scorer]) -> bytes:
    """What a study's hash leaves out. A command resumes an interrupted run only if this is the same too."""
    destination = b"" if out is None else os.fsencode(Path(out).resolve())
    return destination + b"".join(scorer.SerializeToString() for scorer in published)
