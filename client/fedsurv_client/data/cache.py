"""A site's cohorts, read when a study needs them, and again if their files change."""

import hashlib
import json
import time
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from fedsurv_client.data.cohort import Cohort
from fedsurv_client.data.eligibility import eligible
from fedsurv_client.data.reading import read_cohort
from fedsurv_client.data.reading.declared import read_declared
from fedsurv_client.data.sources import Sources, way_of_reading
from fedsurv_common.arrays import is_stored_by_columns
from fedsurv_common.errors import FedsurvError
from fedsurv_common.plan import Plan
from fedsurv_common.refusals import Refused
from fedsurv_common.wire import fedsurv_pb2 as pb

_READINGS_KEPT = 3  # For each cohort. Plans that differ in endpoint or gene names read it differently.


@dataclass(frozen=True)
class CachedCohort:
    cohort: Cohort
    digest: bytes  # Of the expression and the outcomes.
    covariates_digest: bytes
    sources: Sources
    file_state: str

    @property
    def whole_digest(self) -> bytes:
        return self.digest + self.covariates_digest

    @property
    def is_stale(self) -> bool:
        return self.file_state != self.sources.state()

    @property
    def is_large(self) -> bool:
        """Too large to keep in memory for a study that may never ask again."""
        return self.cohort.expression.scale is not None


class CohortCache:
    def __init__(self, paths: Mapping[str, Path]) -> None:
        self._paths = paths
        self._readings: dict[str, dict[tuple[object, ...], CachedCohort]] = {name: {} for name in paths}

    def get(self, name: str, plan: Plan, smallest_count: int = 1) -> CachedCohort:
        """With only the patients whom the plan includes."""
        path = self._paths[name]
        readings = self._readings[name]
        key = way_of_reading(plan, smallest_count)
        try:
            unwanted = [
                each for each, kept in readings.items() if kept.is_stale or (each != key and kept.is_large)
            ]
            for other in unwanted:  # They go before the reading, which needs their memory.
                del readings[other]
            if (cached := readings.pop(key, None)) is None:
                began = time.time_ns()
                if plan.epsilon is not None:
                    cohort = read_declared(name, path, plan)
                else:
                    cohort = read_usually(name, path, plan, smallest_count)
                cached = _with_digests(cohort, _sources(path, cohort))
                if cached.sources.changed_since(began):  # The state may be newer than what was read.
                    cached = replace(cached, file_state="")
        except (FedsurvError, OSError) as error:
            raise Refused(pb.COHORT_UNREADABLE, str(error)) from error
        readings[key] = cached  # The last used comes last.
        if len(readings) > _READINGS_KEPT:
            del readings[next(iter(readings))]
        return cached


def read_usually(name: str, path: Path, plan: Plan, smallest_count: int = 1) -> Cohort:
    """As a study without `epsilon` reads it."""
    cohort = read_cohort(path, endpoint=plan.endpoint, gene_ids=plan.gene_ids)
    return eligible(replace(cohort, name=name), plan.include, smallest_count)


def _sources(path: Path, cohort: Cohort) -> Sources:
    home = path if path.is_dir() else path.parent
    return Sources(home, home / cohort.description.get("expression", "cohort.toml"), cohort.files)


def _with_digests(cohort: Cohort, sources: Sources) -> CachedCohort:
    file_state = sources.state()
    expression = cohort.expression
    digest = hashlib.sha256(json.dumps([expression.samples, expression.genes]).encode())
    values = expression.values
    lines = values.T if is_stored_by_columns(values) else values  # As stored, so nothing is copied.
    scale = [expression.scale.knot_values] if expression.scale else []
    for array in (*lines, *scale, cohort.time, cohort.event):
        digest.update(array.ravel().data)
    covariates = cohort.covariates.to_csv(index=False) + f"{cohort.time_unit} {cohort.value_kind}"
    competing = b"" if cohort.competing is None else cohort.competing.tobytes()
    return CachedCohort(
        cohort, digest.digest(), hashlib.sha256(covariates.encode() + competing).digest(), sources, file_state
    )
