"""What happens to a consortium after its first study. Each case runs the later studies on lasting sites.

A case returns the patients whom it changed, or a pair whose order it might show.
"""

import sqlite3
from contextlib import closing

import numpy as np

from benchmarks.sites import note_gap
from fedsurv_client.privacy.ledger import LEDGER


def with_more_columns(clinical):
    """A second endpoint and two columns for strata, which differ by one patient; and one tied pair."""
    clinical = clinical.sort_values("os_time")
    deaths = clinical.index[clinical["os_event"] == 1]
    death, censored = tied_pair(clinical)
    clinical.loc[censored, "os_time"] = clinical.loc[death, "os_time"]
    clinical["dss_time"] = clinical["os_time"]
    clinical["dss_event"] = clinical["os_event"].mask(clinical.index == deaths[0], 0)
    clinical["ward"] = np.where(np.arange(len(clinical)) % 2, "east", "west")
    clinical["wing"] = clinical["ward"]
    clinical.loc[deaths[0], "wing"] = {"east": "west", "west": "east"}[clinical.loc[deaths[0], "ward"]]
    clinical["age"] = 40.0 + np.arange(len(clinical)) * 7 % 41
    return clinical


def tied_pair(clinical):
    """The first censored patient who outlived a death, and the last death before her."""
    first_death = clinical.loc[clinical["os_event"] == 1, "os_time"].min()
    later = clinical[(clinical["os_event"] == 0) & (clinical["os_time"] > first_death)]
    censored = later["os_time"].idxmin() if len(later) else clinical.index[-1]
    earlier = clinical[
        (clinical["os_event"] == 1) & (clinical["os_time"] <= clinical.loc[censored, "os_time"])
    ]
    return earlier["os_time"].idxmax(), censored


def _first_death(sites, name):
    """She has the largest part in every release, so her change is the hardest to hide."""
    clinical = sites.frames[name][1]
    return clinical.loc[clinical["os_event"] == 1, "os_time"].idxmin()


def _withdraw(sites, name, patient):
    sites.update(name, clinical=sites.frames[name][1].drop(patient))
    return patient


def _set_outcome(sites, name, patient, **outcome):
    clinical = sites.frames[name][1].copy()
    for column, value in outcome.items():
        clinical.loc[patient, [f"os_{column}", f"dss_{column}"]] = value
    sites.update(name, clinical=clinical)
    return patient


def _record_a_death(sites, name):
    clinical = sites.frames[name][1]
    return _set_outcome(sites, name, clinical.loc[clinical["os_event"] == 0, "os_time"].idxmin(), event=1)


def _follow_for_longer(sites, name):
    clinical = sites.frames[name][1]
    patient = clinical.loc[clinical["os_event"] == 0, "os_time"].idxmin()
    return _set_outcome(sites, name, patient, time=clinical["os_time"].max() * 1.1)


def _enrol(sites, name):
    """She dies before all others."""
    clinical = sites.frames[name][1].copy()
    patient = sites.everyone[name].columns.difference(sites.ever_enrolled[name])[0]
    clinical.loc[patient] = clinical.loc[_first_death(sites, name)]
    clinical.loc[patient, ["os_time", "dss_time"]] *= 0.9
    sites.update(name, clinical=clinical)
    return patient


def newcomer(sites, name, study):
    patient = _enrol(sites, name)
    study()
    return [patient]


def withdrawal(sites, name, study):
    patient = _withdraw(sites, name, _first_death(sites, name))
    study()
    return [patient]


def death(sites, name, study):
    patient = _record_a_death(sites, name)
    study()
    return [patient]


def longer_follow_up(sites, name, study):
    patient = _follow_for_longer(sites, name)
    study()
    return [patient]


def censored_ties(sites, name, study):
    study(censored_ties=False)
    return [tied_pair(sites.frames[name][1])]


def second_endpoint(sites, name, study):
    study(endpoint="DSS")
    return [_first_death(sites, name)]


def two_strata(sites, name, study):
    study(strata="ward")
    study(strata="wing")
    return [_first_death(sites, name)]


def site_leaves(sites, name, study):
    """The universe grows, so every other cohort is ranked anew."""
    study(sites=[site for site in sites.folders if site != max(set(sites.folders) - {name})])
    return [_first_death(sites, name)]


def renamed_and_normalised_anew(sites, name, study):
    """With a withdrawal, the cohort gets new sample names, a new order and slightly other values."""
    patient = _first_death(sites, name)
    expression, clinical = sites.frames[name]
    rng = np.random.default_rng(0)
    clinical = clinical.drop(patient).sample(frac=1, random_state=0)
    expression = expression[clinical.index]
    expression = expression + 0.02 * expression.std(axis=1).to_numpy()[:, None] * rng.normal(
        size=expression.shape
    )
    samples = [f"new-{number}" for number in range(len(clinical))]
    sites.update(name, expression.set_axis(samples, axis=1), clinical.set_axis(samples).rename_axis("sample"))
    study()
    return [patient]


def upgrade(sites, name, study):
    """The first study was under a release that kept no account of its patients."""
    folder = sites.folders[name].path
    with closing(sqlite3.connect(folder / LEDGER)) as database, database:
        for table in ("patients", "exposure", "releases", "cohorts"):
            database.execute(f"DELETE FROM {table}")
    note_gap(folder)
    sites.restart()
    return withdrawal(sites, name, study)


def ten_updates(sites, name, study):
    def withdraw_first_death(sites, name):
        deaths = sites.frames[name][1].drop(patients, errors="ignore").query("os_event == 1")
        return _withdraw(sites, name, deaths["os_time"].idxmin())

    patients = []
    for update in (withdraw_first_death, _record_a_death, _follow_for_longer, _enrol) * 3:
        if len(patients) < 10:
            patients.append(update(sites, name))
            study()
    return patients


CASES = {
    "A patient withdraws": withdrawal,
    "A patient joins": newcomer,
    "A death is recorded": death,
    "A patient is followed for longer": longer_follow_up,
    "`censored_ties` is flipped, with one tied pair": censored_ties,
    "DSS after OS, which differ by one death": second_endpoint,
    "Two `strata` columns, which differ by one patient": two_strata,
    "Another site leaves": site_leaves,
    "A withdrawal, new sample names and a new normalisation": renamed_and_normalised_anew,
    "A withdrawal after an upgrade from the first release": upgrade,
    "A chain of ten updates": ten_updates,
}

# For each key of a plan, a plan in which it has another value. `format` has no other.
FLIPPED_KEYS = {
    "method": {"method": "paper", "penalty": "auto", "min_genes": 1000},
    "name": {"name": "Another"},
    "seed": {"seed": 1},
    "sites": {},
    "cohorts": {},
    "validation_only": {},
    "endpoint": {"endpoint": "DSS"},
    "gene_ids": {"gene_ids": "symbols"},
    "gene_coverage": {"gene_coverage": 0.5},
    "strata": {"strata": "ward"},
    "censored_ties": {"censored_ties": False},
    "z_score": {"z_score": "noether"},
    "meta_weights": {"meta_weights": "equal"},
    "genes": {"genes": 500},
    "fdr": {"fdr": 0.9},
    "min_genes": {"min_genes": 700},
    "exact_hinge": {"exact_hinge": True},
    "cohort_weights": {"cohort_weights": "pairs"},
    "level_weights": {"level_weights": False},
    "penalty": {"penalty": "search"},
    "l1_ratio": {"l1_ratio": 0.5},
    "max_genes": {"max_genes": 100},
    "gradient_noise": {"gradient_noise": 2.0},
    "comparators": {"comparators": ["stratified-cox"]},
    "signatures": {"signatures": ["published.csv"]},
    "covariates": {"covariates": ["age"]},
    "horizon": {"horizon": 3.0, "time_unit": "years"},
    "time_unit": {"time_unit": "months"},
    "risk_groups": {"risk_groups": 3},
    "agreement": {"agreement": True},
    "include": {"include": ["age >= 41"]},
    "subgroups": {"subgroups": ["ward", "wing"]},
    "panel": {"panel": 50},
    "universe": {},
    # These four studies fit into the default lifetime.
    "epsilon": {"epsilon": 4.0},
    "shared_noise": {"epsilon": 4.0, "shared_noise": False},
    "proposed_at": {"epsilon": 1.0, "proposed_at": "2020-01-01T00:00:00Z"},
    "covariate_values": {"epsilon": 4.0, "covariates": ["age"], "covariate_values": {"age": [18, 100]}},
}


def flip(key, sites, name, study):
    last = max(set(sites.folders) - {name})
    common = set.intersection(*(set(values.index) for values, _ in sites.frames.values()))
    by_name = {
        "universe": sorted(common)[::2],
        "sites": sorted(set(sites.folders) - {last}),
        "validation_only": [last],
    }
    by_name["cohorts"] = by_name["sites"]
    study(**({key: by_name[key]} if key in by_name else FLIPPED_KEYS[key]))
    return [_first_death(sites, name), tied_pair(sites.frames[name][1])]
