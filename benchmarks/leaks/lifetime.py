"""What the coordinator reads back from sites that last over many studies, on real cohorts."""

import shutil
import tempfile
import tomllib
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.leaks import changes
from benchmarks.leaks.inference import auc
from benchmarks.leaks.read_back import LastingSites, added_by_later, profiles_of, read_back, targets_of
from benchmarks.sites import SHARED, real_cohorts, real_frames
from benchmarks.timing import print_table
from fedsurv import simulate
from fedsurv_client.privacy.allowance import allowances
from fedsurv_client.privacy.policy import Policy
from fedsurv_common.plan import Plan
from fedsurv_common.signature import Signature
from fedsurv_common.study import StudyDraft
from fedsurv_server.study.progress import Progress
from fedsurv_server.study.run import run_study

_POLICY = "min_patients = 10\nmin_events = 5\nexact_hinge = true\ncox_gradients = true\n"
_SHARED_PATTERNS = 30
# The first cohort of each is the one that is attacked.
_ATTACKED = {"glioma": ("Freije", "Ducray", "Nutt"), "breast": ("GSE1992", "GSE3143", "GSE4335")}
_OTHER_CHOICES = {
    "censored_ties": False,
    "cohort_weights": "pairs",
    "meta_weights": "equal",
    "z_score": "noether",
    "exact_hinge": True,
}


class Attack:
    """Lasting sites, of which the first has left out every fourth patient to serve as a control."""

    def __init__(self, root, consortium, task, policy=""):
        frames = {name: _frames(consortium)[name] for name in _ATTACKED[consortium]}
        frames = {
            name: (values, changes.with_more_columns(clinical)) for name, (values, clinical) in frames.items()
        }
        self.name = _ATTACKED[consortium][0]
        everyone, clinical = _frames(consortium)[self.name]
        self.outsiders = list(clinical.index[::4])
        clinical = changes.with_more_columns(clinical.drop(self.outsiders))
        self.members = list(clinical.index)
        self.sites = LastingSites(
            root, frames | {self.name: (everyone, clinical)}, _POLICY + policy, stated=_stated(consortium)
        )
        self.study = partial(self.sites.study, task, agreement=False)

        universe = list(self.study().signature.universe)
        self._first = self.sites.received(self.name).shape[1]
        self._profiles = profiles_of(everyone, universe)
        others = (values for name, (values, _) in _frames(consortium).items() if name != self.name)
        reference = pd.concat(
            [profiles_of(each, each.index.intersection(universe)) for each in others], axis=1
        )
        patterns = np.linalg.svd(reference.fillna(0), full_matrices=False)[0][:, :_SHARED_PATTERNS]
        self._shared = pd.DataFrame(patterns, reference.index)

    def total(self, patients, *, own_detail=False):
        targets = targets_of(self._profiles, patients)
        return read_back(self.sites.received(self.name), targets, self._shared if own_detail else None)

    def added(self, patients, *, own_detail=False):
        targets = targets_of(self._profiles, patients)
        shared = self._shared if own_detail else None
        return float(added_by_later(self.sites.received(self.name), self._first, targets, shared).max())


def _nine_other_plans(sites):
    genes = len(set.intersection(*(set(values.index) for values, _ in sites.frames.values())))
    yield from ({"genes": round(share * genes)} for share in (0.1, 0.25, 0.5, 0.9))
    yield from ({key: value} for key, value in _OTHER_CHOICES.items())


@cache
def _stated(consortium):
    return tomllib.loads((next(iter(real_cohorts(consortium).values())) / "cohort.toml").read_text())


@cache
def _frames(consortium):
    return real_frames(consortium)


@contextmanager
def _folder():
    with tempfile.TemporaryDirectory() as root:
        yield Path(root)


def _after(case, consortium, task, policy=""):
    with _folder() as root:
        attack = Attack(root, consortium, task, policy)
        changed = case(attack.sites, attack.name, attack.study)
        outsiders = [each for each in attack.outsiders if each not in changed]
        return attack.added(changed), attack.added(changed, own_detail=True), attack.added(outsiders)


def measure_changes():
    def rows():
        for title, case in changes.CASES.items():
            cells = []
            for task in ("train", "validate"):
                by_consortium = [_after(case, consortium, task) for consortium in _ATTACKED]
                cells += np.max(by_consortium, axis=0).tolist()
            yield [title, *cells, _after(case, "glioma", "train", "gradient_noise = 0")[0]]

    measures = ("profile", "own detail", "outsiders")
    headings = [f"{task}: {measure}" for task in ("train", "validate") for measure in measures]
    print_table(["Added correlation", *headings, "train, no noise"], rows())


def measure_keys():
    def rows():
        for key in changes.FLIPPED_KEYS:
            with _folder() as root:
                attack = Attack(root, "glioma", "validate")
                changed = changes.flip(key, attack.sites, attack.name, attack.study)
                yield key, attack.added(changed), attack.added(attack.members, own_detail=True)

    print_table(["Key flipped", "The changed patient or pair", "Any patient's own detail"], rows())


def measure_life():
    def rows():
        for consortium in sorted(path.name for path in (SHARED / "data").iterdir() if path.is_dir()):
            if consortium == "ovarian_zscored":  # Its genes were probably chosen on outcome.
                continue
            with _folder() as root:
                sites = LastingSites(root, _frames(consortium), _POLICY, stated=_stated(consortium))
                study = partial(sites.study, "validate", agreement=False)
                first = study().pooled["c_index"][0]
                after_one = _largest_bound(sites)
                for plan in _nine_other_plans(sites):
                    study(**plan)
                after_ten = _largest_bound(sites)
                for _ in range(100 if consortium == "rppa_kidney" else 1):
                    study()
                assert _largest_bound(sites) == after_ten, "a repeat was charged"
                for name in sites.frames:
                    changes.withdrawal(sites, name, lambda: None)
                yield consortium, after_one, after_ten, first, study().pooled["c_index"][0]

    bounds = "Largest √h after one validation", "After ten different ones, and repeats"
    print_table(["", *bounds, "First c-index", "Then, with a withdrawal from every cohort"], rows())


def _largest_bound(sites):
    return max(
        each.read_back for site in sites.folders.values() for each in allowances(site, Policy()).values()
    )


def measure_crafted():
    def row(consortium, title, attack_with, policy=""):
        with _folder() as root:
            attack = Attack(root, consortium, "validate", policy)
            attack_with(attack)
            members, outsiders = attack.members, attack.outsiders
            own = attack.total(members, own_detail=True).max(), attack.total(outsiders, own_detail=True).max()
            return f"{consortium}, {title}", *own, attack.total(members).max(), attack.total(outsiders).max()

    def validations(attack):
        for plan in _nine_other_plans(attack.sites):
            attack.study(**plan)

    def crafted(attack):
        attack.sites.ask_crafted(attack.name, 600)

    rows = (
        row(consortium, *attack)
        for consortium in _ATTACKED
        for attack in (
            ("one validation", lambda _: None),
            ("ten validations", validations),
            ("600 crafted vectors", crafted),
            ("the same without noise", crafted, "gradient_noise = 0"),
        )
    )
    print_table(["Largest read-back", "Own detail", "Of outsiders", "Whole profile", "Of outsiders"], rows)


def measure_screen():
    """The false discovery rate at q < 0.05, and the true genes found, before and after an update."""
    rows = []
    for seed in range(20):
        simulation = simulate(sites=4, patients=150, genes=2000, seed=seed)
        rng = np.random.default_rng(seed)
        frames = {}
        for name, (expression, clinical) in simulation.cohorts.items():
            # Shuffled over the patients, so that all other genes are truly null and not merely weak.
            null = ~expression.index.isin(simulation.effects.index)
            expression = expression.copy()
            expression.loc[null] = expression.loc[null].to_numpy()[:, rng.permutation(expression.shape[1])]
            frames[name] = expression, clinical.set_index(expression.columns.rename("sample"))
        with _folder() as root:
            sites, row = LastingSites(root, frames, seed=seed), []
            for _ in range(2):
                genes = sites.study().genes
                is_true = genes.loc[genes["q"] < 0.05, "gene"].isin(simulation.effects.index)
                row += [(~is_true).sum() / max(len(is_true), 1), is_true.sum()]
                for name in frames:
                    sites.update(name, clinical=sites.frames[name][1].iloc[1:])
        rows.append(row)
    headings = [f"{when}: {what}" for when in ("First", "Updated") for what in ("FDR", "true genes")]
    print_table(headings, [np.mean(rows, axis=0).tolist()])


def measure_counts(trials=150):
    """One patient withdraws between two tests of a signature. Do the changes show whether she had died?"""
    expression, clinical = _frames("glioma")["Freije"]
    expression, rng = expression.iloc[:100], np.random.default_rng(0)
    genes = tuple(expression.index)
    signature = Signature(genes=genes, weights=tuple(rng.normal(size=100)), penalty=1, universe=genes)

    def row(title, policy):
        has_died, differences = [], []
        for trial in range(trials):
            with _folder() as root:
                sites = LastingSites(root, {"a": (expression, clinical)}, policy, trial, _stated("glioma"))
                before = _outcome_numbers(sites, signature)
                patient = rng.choice(clinical.index[clinical["os_event"] == trial % 2])
                sites.update("a", clinical=clinical.drop(patient))
                differences.append(before - _outcome_numbers(sites, signature))
            has_died.append(trial % 2 == 1)
        aucs = np.array([auc(column, np.array(has_died)) for column in np.array(differences).T])
        return title, *(0.5 + np.abs(aucs - 0.5)).tolist()

    rows = (row(*each) for each in (("Default", ""), ("Nobody held back", "smallest_count = 1")))
    print_table(
        ["AUC of her status", "Count of events", "Events in the test", "Both", "C-index", "Its error"], rows
    )


def _outcome_numbers(sites, signature):
    plan = Plan(gene_ids="as-is", comparators=())
    consortium = sites.consortium(StudyDraft("test", plan, signature.fingerprint))
    _, results = run_study(consortium, "federation", Progress(), signature)
    shutil.rmtree(sites.root / consortium.study.hash)
    summary, evaluation = results.cohorts[0], results.evaluations["a"]
    scaled = evaluation.events * summary.patients / evaluation.patients
    ours = evaluation.performances[0]
    return np.array([summary.events, scaled, summary.events + scaled, ours.c_index, ours.c_index_se])
