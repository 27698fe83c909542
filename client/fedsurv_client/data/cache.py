"""A site's cohorts, read when a study needs them, and again if their files change."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from fedsurv_client.data.cohort import Cohort
from fedsurv_client.data.reading import read_cohort
from fedsurv_common.errors import FedsurvError
from fedsurv_common.plan import Plan
from fedsurv_common.refusals import Refused
from fedsurv_common.wire import fedsurv_pb2 as pb

_FILE_KEYS = ("expression", "clinical", "samples", "probe_map", "gene_table")


@dataclass(frozen=True)
class CachedCohort:
    cohort: Cohort
    digest: bytes  # Of the expression and the outcomes.
    covariates_digest: bytes


class CohortCache:
    def __init__(self, paths: Mapping[str, Path]) -> None:
        self._paths = paths
        self._read: dict[str, tuple[object, CachedCohort]] = {}

    def get(self, name: str, plan: Plan) -> CachedCohort:
        path, (state, holding) = self._paths[name], self._read.get(name, (None, None))
        try:
            if holding is None or state != _state(path, holding.cohort, plan):
                cohort = read_cohort(path, endpoint=plan.endpoint, gene_ids=plan.gene_ids)
                holding = _hold(name, cohort)
                self._read[name] = _state(path, cohort, plan), holding
        except (FedsurvError, OSError) as error:
            raise Refused(pb.COHORT_UNREADABLE, str(error)) from error
        return holding


def _state(path: Path, cohort: Cohort, plan: Plan) -> object:
    """Changes whenever reading the cohort again might give another."""
    folder = path if path.is_dir() else path.parent
    named = [folder / cohort.description[key] for key in _FILE_KEYS if key in cohort.description]
    within = [file for place in named for file in place.rglob("*")]
    files = {file: file.stat() for file in (folder / "cohort.toml", path, *named, *within) if file.is_file()}
    stamps = {file: (status.st_size, status.st_ctime_ns) for file, status in files.items()}
    return plan.endpoint, plan.gene_ids, stamps, set(folder.iterdir())  # A new file may be a probe map.


def _hold(name: str, cohort: Cohort) -> CachedCohort:
    expression = cohort.expression
    digest = hashlib.sha256(json.dumps([expression.samples, expression.genes]).encode())
    for array in (expression.values, cohort.time, cohort.event):
        digest.update(array.ravel(order="K").data)
    covariates = cohort.covariates.to_csv(index=False) + f"{cohort.time_unit} {cohort.value_kind}"
    return CachedCohort(
        replace(cohort, name=name), digest.digest(), hashlib.sha256(covariates.encode()).digest()
    )
