"""What the coordinator learns of patients, on real cohorts with a quarter left out as non-members."""

from collections import defaultdict
from dataclasses import replace

import numpy as np
import pandas as pd

from benchmarks.leaks import inference
from benchmarks.sites import real_cohorts, temporary_sites
from benchmarks.timing import print_table
from fedsurv_client.data.reading import read_cohort
from fedsurv_common.plan import Plan
from fedsurv_common.statistics.outcomes import Outcomes
from fedsurv_common.statistics.ranks import doubled_ranks
from fedsurv_common.study import StudyDraft
from fedsurv_server.study.progress import Progress
from fedsurv_server.study.run import run_study

_SMALL_COHORTS = "min_patients = 10\nmin_events = 5\n"
_MATCH = 0.95  # The cosine from which a vector counts as a patient, or as a pair of patients.
SETTINGS = {
    "train": ("train", Plan(), _SMALL_COHORTS),
    "validate": ("validate", Plan(), _SMALL_COHORTS),
    "train, protections off": (
        "train",
        Plan(exact_hinge=True, penalty="search", min_genes=1000),
        _SMALL_COHORTS + "gradient_noise = 0\nexact_hinge = true\ngradient_budget = 1000000",
    ),
}


class Recorder:
    """A consortium that keeps all that the coordinator asks and learns."""

    pool = None

    def __init__(self, consortium):
        self._consortium, self.study, self.transcript = consortium, consortium.study, []

    @property
    def traffic(self):
        return self._consortium.traffic

    def ask(self, questions):
        answers = self._consortium.ask(questions)
        self.transcript += zip(questions, answers, strict=True)
        return answers


def record_study(cohorts, setting, seed):
    """Runs a study on three quarters of each cohort."""
    task, plan, policy = SETTINGS[setting]
    rng = np.random.default_rng(seed)
    members = [rng.permutation(len(cohort.time)) < 0.75 * len(cohort.time) for cohort in cohorts]
    frames = {}
    for cohort, member in zip(cohorts, members, strict=True):
        samples = pd.Index(cohort.expression.samples, name="sample")
        expression = pd.DataFrame(cohort.expression.values, samples, cohort.expression.genes)
        clinical = pd.DataFrame({"time": cohort.time, "event": cohort.event.astype(int)}, samples)
        frames[cohort.name] = expression[member].T.rename_axis("gene"), clinical[member]
    with temporary_sites(frames, policy, seed) as sites:
        recorder = Recorder(sites.consortium(StudyDraft(task, plan.model_copy(update={"gene_ids": "as-is"}))))
        signature, results = run_study(recorder, "federation", Progress())

    profiles, risks, means = [], [], []
    for cohort in cohorts:
        columns = pd.Index(cohort.expression.genes).get_indexer(signature.universe)
        ranks = doubled_ranks(cohort.expression.values, columns).T / (2 * len(columns))
        profiles.append(ranks - ranks.mean(axis=0))
        means.append(ranks.mean(axis=0))
        (order,) = Outcomes(cohort.time, cohort.event).risk_orders
        risks.append(order.balance[np.argsort(order.patients)] / len(cohort.time))
    names = np.concatenate([[cohort.name] * len(cohort.time) for cohort in cohorts])
    patients = inference.Patients(np.vstack(profiles), names, np.concatenate(members), np.concatenate(risks))
    return patients, np.array(means), recorder.transcript, signature, results


def measure(cohorts, setting, seed):
    """Every test's result, under the heading that it competes for."""
    patients, means, transcript, signature, results = record_study(cohorts, setting, seed)
    names = [cohort.name for cohort in cohorts]
    usual_ranks = means.mean(axis=0)
    as_sent = inference.collect_gradients(transcript)
    # Someone who holds other profiles knows the genes' usual levels, and undoes the weighting by them.
    factors = np.ones(len(usual_ranks))
    if SETTINGS[setting][1].level_weights:
        own_factors = [
            factors if cohort.value_kind == "log-ratios" else 2 * own
            for cohort, own in zip(cohorts, means, strict=True)
        ]
        factors = np.average(own_factors, axis=0, weights=[cohort.event.sum() for cohort in cohorts])
    groups = [replace(group, sums=group.sums / factors[group.genes]) for group in as_sent]
    among_members, among_others = inference.closest_matches(patients, groups)
    meta_z, spread = results.training.genes["meta_z"].to_numpy(), patients.profiles.std(axis=0)
    z = dict.fromkeys(names, meta_z)
    z |= {
        q.cohorts[0]: a.sum.reshape(2, -1)[0]
        for q, a in transcript
        if q.HasField("screen") and len(q.cohorts) == 1
    }
    weights = np.where(signature.all_weights != 0, signature.all_weights, np.nan)
    unweighted = weights / factors
    found = {
        "Matches": {"": np.sum(among_members >= _MATCH)},
        "Best cosine, members": {"": among_members.max()},
        "Best cosine, non-members": {"": among_others.max()},
        "Membership: gradients": _either(inference.gradient_tests, patients, groups, as_sent),
        "Membership: the gradients' sizes": inference.size_tests(patients, as_sent, usual_ranks),
        "Membership: z-scores": inference.alignment_tests(
            patients, {n: each * spread for n, each in z.items()}
        ),
        "Membership: signature": _either(
            inference.alignment_tests,
            patients,
            dict.fromkeys(names, unweighted),
            dict.fromkeys(names, weights),
        ),
        "Membership: z-scores and signature": inference.joint_tests(
            patients, {n: each * spread for n, each in z.items()}, np.nan_to_num(unweighted)
        ),
        "With all profiles, membership: gradients": _either(
            inference.whole_cohort_tests, patients, groups, as_sent
        ),
        "With all profiles, outcomes: meta-z": {"": inference.outcome_test(patients, meta_z * spread)},
        "With all profiles, outcomes: signature": _either(
            lambda *each: {"": inference.outcome_test(*each)}, patients, unweighted, weights
        ),
    }
    if cox := {tuple(q.cohorts): a.sum.reshape(2, -1)[0] for q, a in transcript if q.HasField("cox_screen")}:
        own = {name: cox[tuple(names)] - cox[tuple(n for n in names if n != name)] for name in names}
        found["Membership: Riester's sums"] = inference.alignment_tests(
            patients, {n: own[n] * spread for n in names}
        )
    for question, answer in transcript:
        if question.HasField("levels"):
            # Someone who knows the usual level of each gene looks at how the votes depart from it.
            votes = np.full(len(signature.universe), np.nan)
            genes = list(question.levels.genes)
            usual = np.vander(usual_ranks[genes], 8)
            votes[genes] = answer.sum[:-1] - usual @ np.linalg.lstsq(usual, answer.sum[:-1])[0]
            found["Membership: votes on levels"] = inference.alignment_tests(
                patients, dict.fromkeys(names, votes)
            )
    return found


def _either(tests, patients, unweighted, as_sent):
    return tests(patients, unweighted) | {
        f"{name}, as sent": value for name, value in tests(patients, as_sent).items()
    }


def strongest(cohorts, setting, splits):
    """For each heading, the test that does best on average over the splits."""
    values = defaultdict(lambda: defaultdict(list))
    for seed in range(splits):
        for heading, tests in measure(cohorts, setting, seed).items():
            for test, value in tests.items():
                values[heading][test].append(value)
    best = {heading: max(tests, key=lambda test: np.mean(tests[test])) for heading, tests in values.items()}
    return {heading: (float(np.mean(values[heading][test])), test) for heading, test in best.items()}


def main(splits=5):
    for consortium in ("glioma", "breast"):
        cohorts = [read_cohort(path) for path in real_cohorts(consortium).values()]
        columns = {setting: strongest(cohorts, setting, splits) for setting in SETTINGS}
        rows = [
            [heading, *(column[heading][0] if heading in column else "" for column in columns.values())]
            for heading in columns["validate"]
        ]
        print_table([f"{consortium}, mean of {splits} splits", *columns], rows)
        for setting, column in columns.items():
            print(f"Strongest on gradients in {setting}: {column['Membership: gradients'][1]}")
