"""A finished study, as the Python API returns it and as its folder holds it."""

import json
import platform
from dataclasses import asdict, dataclass
from functools import cached_property
from importlib.metadata import version
from typing import Any

import pandas as pd

from fedsurv_common.differential.accounting import DELTA
from fedsurv_common.risk.model import RiskModel
from fedsurv_common.signature import Signature
from fedsurv_common.spreadsheet import to_csv
from fedsurv_common.study import Study
from fedsurv_common.version import VERSION
from fedsurv_server.results import evidence
from fedsurv_server.results.private.report import render_private
from fedsurv_server.results.private.tables import private_tables
from fedsurv_server.results.records import Results
from fedsurv_server.results.report import render

_LIBRARIES = ("flwr", "matplotlib", "numpy", "numba", "scipy")
_CONFIDENTIAL = """\
genes.csv, life_tables.csv and the figures' tables are confidential to the consortium.
Someone who holds patients' expression profiles can infer from them who took part, and their outcomes.
report.html lists only the top genes, and is the file to pass around.
"""


@dataclass(frozen=True)
class StudyResult:
    """What `train` and `validate` return. docs/validation.md explains the tables' columns.

    `signature` is the one that was trained or tested. It is None after testing a published table.
    A higher score means a higher risk.
    """

    study: Study
    signature: Signature | None
    details: Results

    def __repr__(self) -> str:
        facts = [self.study.task, f"cohorts={len(self.study.cohorts)}", f"genes={len(self.details.weights)}"]
        if not self.pooled.empty:
            facts.append(f"c_index={self.pooled['c_index'].iloc[0]:.3f}")
        return f"<StudyResult {' '.join(facts)}>"

    @property
    def genes(self) -> pd.DataFrame:
        """genes.csv, strongest first, or by name under `epsilon`. Empty if nothing was trained."""
        return self.tables.get("genes.csv", pd.DataFrame())

    @property
    def validation(self) -> pd.DataFrame:
        """validation.csv: a row for each method and cohort. Empty after `train`."""
        return self.tables.get("validation.csv", pd.DataFrame())

    @property
    def pooled(self) -> pd.DataFrame:
        """pooled.csv: a row for each method. Empty after `train`."""
        return self.tables.get("pooled.csv", pd.DataFrame())

    @cached_property
    def model(self) -> RiskModel | None:
        """model.json: the locked model. None unless `validate` had `covariates` or a `horizon`."""
        models = self.details.clinical.models if self.details.clinical else None
        return models.locked(self.signature, self.details.plan) if models and self.signature else None

    @property
    def run(self) -> dict[str, Any]:
        """run.json."""
        details = self.details
        training = details.training
        epsilon, epsilon_alone = details.private.loss.epsilons if details.private else (None, None)
        return {
            "format": 1,
            "task": self.study.task,
            "mode": details.mode,
            "name": details.name,
            "date": details.date.isoformat(),
            "study": self.study.hash,
            "rounds": details.traffic.rounds,
            "seconds": round(details.traffic.seconds, 2),
            "bytes": details.traffic.size,
            "converged": training.convergence.converged if training else None,
            "at_noise_floor": training.convergence.at_noise_floor if training else None,
            "significant_genes": training.significant_genes if training else None,
            "epsilon": epsilon,
            "epsilon_if_sites_collude": epsilon_alone,
            "delta": DELTA if details.private else None,
            "warnings": list(details.warnings),
            "cohorts": [asdict(cohort) for cohort in details.cohorts],
            "plan": self.study.plan.model_dump(mode="json"),
            "site_versions": dict(details.site_versions),
            "versions": {"python": platform.python_version(), "fedsurv": VERSION}
            | {name: version(name) for name in _LIBRARIES},
        }

    def files(self) -> dict[str, bytes | str]:
        files: dict[str, bytes | str] = {name: to_csv(table) for name, table in self.tables.items()}
        files |= (render_private if self.details.private else render)(self.details, self.tables)
        if not self.details.private and any(map(is_confidential, files)):
            files["CONFIDENTIAL.txt"] = _CONFIDENTIAL
        if self.signature:
            files["signature.json"] = self.signature.model_dump_json(indent=1) + "\n"
        if self.model:
            files["model.json"] = self.model.to_json()
        files["run.json"] = json.dumps(self.run, indent=1) + "\n"
        return files

    @cached_property
    def tables(self) -> evidence.Tables:
        """Every table of the result's folder, by its file name."""
        if self.details.private and self.signature:
            return private_tables(self.details, self.signature)
        return evidence.tables(self.details)


def is_confidential(file: str) -> bool:
    """Whether a file of the result is one of those that CONFIDENTIAL.txt speaks of."""
    return file in ("genes.csv", "life_tables.csv") or (file.startswith("figures/") and file.endswith(".csv"))
