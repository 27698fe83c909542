"""Simulated hospitals with a known true signature, for the demo, tests and benchmarks."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
from numpy.random import Generator

from fedsurv.simulated_course import Course, clinical_course
from fedsurv_common.arrays import Floats
from fedsurv_common.errors import FedsurvError

_MODULE_SIZE = 40
_PLAUSIBLE_FOLLOW_UP = (6, 240)  # Months.
_SHARED_FACTORS = 5  # Such as tumour purity: they touch every gene a little.


@dataclass(frozen=True)
class Simulation:
    cohorts: dict[str, tuple[pd.DataFrame, pd.DataFrame]]  # Expression (genes × patients) and clinical.
    effects: pd.Series  # The true signature: log hazard ratio per standard deviation of each causal gene.
    risks: dict[str, pd.Series]  # Each patient's true log hazard ratio from the genes.
    courses: dict[str, Course] = field(default_factory=dict)  # With `clinical`: the true absolute risks.

    def write(self, folder: str | Path) -> list[Path]:
        """One cohort folder for each hospital."""
        folders = [Path(folder, name) for name in self.cohorts]
        if taken := [path for path in folders if path.exists()]:
            raise FedsurvError(f"{taken[0]} exists already. Choose another folder.")
        for path, (expression, clinical) in zip(folders, self.cohorts.values(), strict=True):
            path.mkdir(parents=True)
            table = pa.Table.from_pandas(expression.reset_index(), preserve_index=False)
            layout = pyarrow.csv.WriteOptions(delimiter="\t", quoting_style="none", quoting_header="none")
            pyarrow.csv.write_csv(table, path / "expression.tsv", layout)
            clinical.to_csv(path / "clinical.tsv", sep="\t")
        return folders


def simulate(
    sites: int = 4,
    patients: int = 150,
    genes: int = 2000,
    *,
    causal_genes: int = 40,
    causal_modules: int = 4,
    effect: float = 1.0,
    event_share: float = 0.6,
    missing_genes: float = 0.01,
    clinical: bool = False,
    other_deaths: float = 0.015,
    baseline_spread: float = 0.1,
    seed: int = 0,
) -> Simulation:
    """Hospitals of `patients` each, which differ in platform, baseline hazard and follow-up.

    Genes are correlated in modules of 40. The causal genes lie in `causal_modules` of them, or anywhere
    if that is 0. `effect` is the log hazard ratio per standard deviation of the true score; 0 gives pure
    noise. Each platform lacks the share `missing_genes` of the genes.

    With `clinical`, patients also have a stage, are followed for 2 to 14 years whatever `event_share` says,
    and die of other causes at the yearly rate `other_deaths` when they are 62, so that there is an endpoint
    DSS too. The hospitals' log baseline hazards then have the standard deviation `baseline_spread`.
    """
    if min(sites, patients, genes, causal_genes) < 1 or not 0 < event_share <= 1:
        raise FedsurvError("A simulation needs at least one site, patient and gene, and some events.")
    rng = np.random.default_rng(seed)
    names = pd.Index([f"GENE{number:05}" for number in range(1, genes + 1)], name="gene")
    modules = rng.permutation(genes) // _MODULE_SIZE
    loadings = rng.uniform(0.3, 0.8, genes) * rng.choice([-1, 1], genes)
    shared = rng.normal(0, 0.2, (_SHARED_FACTORS, genes))
    level = rng.normal(8, 2, genes)
    spread = rng.lognormal(-0.4, 0.3, genes)

    def biology(count: int) -> Floats:
        activity = rng.normal(size=(count, modules.max() + 1))[:, modules]
        own = rng.normal(size=(count, genes)) * np.sqrt(1 - loadings**2)
        values = activity * loadings + own + rng.normal(size=(count, _SHARED_FACTORS)) @ shared
        return np.asarray(values / np.sqrt(1 + (shared**2).sum(axis=0)))

    candidates = np.flatnonzero(modules < (causal_modules or genes))
    causal = np.sort(rng.permutation(candidates)[:causal_genes])
    weights = np.sign(loadings[causal]) * rng.uniform(0.5, 1.5, len(causal))
    weights *= effect / (biology(500)[:, causal] @ weights).std()

    cohorts = {}
    risks = {}
    courses = {}
    for site in range(1, sites + 1):
        name = f"hospital-{site}"
        truth = biology(patients)
        samples = pd.Index([f"H{site}-P{number:05}" for number in range(1, patients + 1)], name="sample")
        measured = pd.DataFrame(_measure(truth * spread, level, rng).T, names, samples)
        risks[name] = pd.Series(truth[:, causal] @ weights, samples)
        if clinical:
            table, courses[name] = clinical_course(risks[name], other_deaths, baseline_spread, rng)
        else:
            table = _follow_up(risks[name], event_share, rng)
        cohorts[name] = measured[rng.random(genes) >= missing_genes], table
    return Simulation(cohorts, pd.Series(weights, names[causal]), risks, courses)


def _measure(deviations: Floats, level: Floats, rng: Generator) -> Floats:
    """One platform: its own offset and gain for each probe, its noise, and what is left of each
    sample's loading after normalisation."""
    patients, genes = deviations.shape
    values = level + rng.normal(0, 0.7, genes) + deviations * rng.lognormal(0, 0.2, genes)
    values += rng.normal(0, rng.uniform(0.15, 0.4), deviations.shape) + rng.normal(0, 0.05, (patients, 1))
    return np.asarray(np.round(np.logaddexp(values, 1) * rng.uniform(0.8, 1.2), 4))


def _follow_up(risk: pd.Series, event_share: float, rng: Generator) -> pd.DataFrame:
    count = len(risk)
    age = rng.normal(62, 10, count).round()
    hazard = np.exp(risk.to_numpy() + 0.02 * (age - 62))
    death = rng.uniform(25, 60) * (rng.exponential(size=count) / hazard) ** (1 / rng.uniform(0.9, 1.4))
    stay = rng.uniform(0.2, 1, count)
    censoring = stay * np.quantile(death / stay, event_share) * (1 + 1e-9)
    # With very few or nearly all events, the times would be too short or long to be believed as months.
    stretch = np.clip(np.median(censoring), *_PLAUSIBLE_FOLLOW_UP) / np.median(censoring)
    columns = {
        "os_months": (stretch * np.minimum(death, censoring)).round(2),
        "os_event": (death <= censoring).astype(int),
        "age": age,
        "sex": rng.choice(["female", "male"], count),
    }
    return pd.DataFrame(columns, index=risk.index)
