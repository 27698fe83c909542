"""What the answers about clinical variables tell of one patient, to someone who knows everyone's variables.

    python -m benchmarks.leaks clinical

A coin decides whether the target dies first or is followed longest, so nothing but a leak can tell. The
coordinator asks all that a run allows, aimed at her. It rehearses on many cohorts with the very same
variables and other outcomes, learns which numbers give her away, and is then tested on further cohorts.
"""

import hashlib
import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cache, partial
from pathlib import Path

import numpy as np
import pandas as pd
from google.protobuf.message import Message
from scipy.stats import rankdata

from benchmarks.sites import temporary_sites
from fedsurv import Plan, Signature, simulate
from fedsurv_client.compute.evaluation import ExactEvaluation
from fedsurv_client.compute.participant import Participant
from fedsurv_client.compute.splits import outcomes_of
from fedsurv_client.data.cohort import Cohort, Expression
from fedsurv_client.privacy.clinical_rules import ClinicalRules, release_clinical
from fedsurv_client.privacy.ledger import Ledger
from fedsurv_client.privacy.outcome_account import OutcomeAccount
from fedsurv_client.privacy.policy import Policy
from fedsurv_client.privacy.small_counts import release_evaluation, released_size
from fedsurv_common.study import Study, StudyDraft
from fedsurv_common.wire import fedsurv_pb2 as pb
from fedsurv_server.study.progress import Progress
from fedsurv_server.study.run import run_study

GENES = ("A", "B", "C", "D", "E", "F")
PLAN = Plan(
    covariates=("age", "type", "ward", "wing"),
    subgroups=("ward", "wing", "age >= 60", "age >= 61"),
    horizon=2,
    time_unit="years",
)
TERMS = pb.ModelTerms(
    variables=[
        pb.CodedVariable(name="age", means=[60]),
        pb.CodedVariable(name="type", levels=["common", "rare"], means=[0]),
        pb.CodedVariable(name="ward", levels=["east", "west"], means=[0.5]),
        pb.CodedVariable(name="wing", levels=["east", "west"], means=[0.5]),
    ],
    gene_score=pb.Scorer(method="fedsurv", positions=[0, 1], weights=[1, -0.7]),
)


@dataclass(frozen=True)
class Case:
    target: dict  # What sets her apart.
    aim: list[float]  # The coefficients that aim at it.
    sharing: int = 1  # How many patients have those values, with her.
    patients: int = 60
    studies: int = 1


CASES = {
    "Is like the others": Case({}, [0.03, 0, 0.2, 0, 0.4]),
    "Alone has a rare value": Case({"type": "rare"}, [0, 5, 0, 0, 0]),
    "Is one of five with a value": Case({"type": "rare"}, [0, 5, 0, 0, 0], sharing=5),
    "Is the only one in whom two columns differ": Case({"ward": "west", "wing": "east"}, [0, 0, 5, -5, 0]),
    "Is the only one in whom two subgroups differ": Case({"age": 60.0}, [0.03, 0, 0, 0, 0]),
    "Is by far the oldest": Case({"age": 99.0}, [1, 0, 0, 0, 0]),
    "Is by far the oldest of 25": Case({"age": 99.0}, [1, 0, 0, 0, 0], patients=25),
    "Is by far the oldest of 300": Case({"age": 99.0}, [1, 0, 0, 0, 0], patients=300),
    "Is by far the oldest, in ten studies": Case({"age": 99.0}, [1, 0, 0, 0, 0], studies=10),
    "Is one of five with a value, in ten studies": Case({"type": "rare"}, [0, 5, 0, 0, 0], 5, studies=10),
}


def cohort_of(case: Case, dies: bool, seed: int) -> Cohort:
    """The target is the first patient."""
    patients = case.patients
    fixed = np.random.default_rng(0)
    ward = fixed.choice(["east", "west"], patients)
    age = fixed.integers(45, 76, patients).astype(float)
    variables = pd.DataFrame(
        {"age": np.where(age == 60, 59, age), "type": "common", "ward": ward, "wing": ward}
    )
    variables.loc[: case.sharing - 1, list(case.target)] = list(case.target.values())

    rng = np.random.default_rng(seed)
    death = rng.exponential(3 * np.exp(-0.03 * (age - 60)))
    censoring = rng.uniform(1, 8, patients)
    time = np.minimum(death, censoring)
    event = death <= censoring
    time[0] = 0.001 if dies else 8.0
    event[0] = dies
    expression = Expression(tuple(map(str, range(patients))), GENES, rng.normal(size=(patients, len(GENES))))
    return Cohort("a", expression, time, event, variables, "years")


@cache
def _empty_ledger() -> tuple[Ledger, tempfile.TemporaryDirectory]:
    """Nothing is ever committed to it, so each site's account lives in its own memory."""
    folder = tempfile.TemporaryDirectory()
    return Ledger(Path(folder.name)), folder


@dataclass
class Site:
    """One cohort under a site's clinical rules. Nobody is held back, which only helps the coordinator."""

    cohort: Cohort
    secret: bytes = b"secret"
    smallest_count: int = 5
    noise: float = 1.0
    _participants: dict[Plan, Participant] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.account = OutcomeAccount(
            _empty_ledger()[0], self.secret, lambda patient: hashlib.sha256(b"%d" % patient).digest()
        )

    def ask(self, question: pb.Question, plan: Plan = PLAN) -> pb.Answer:
        if plan not in self._participants:
            outcomes = outcomes_of(self.cohort, plan, 5)
            study = Study(task="test", plan=plan.model_copy(update={"agreement": False}), cohorts=("a",))
            own = Participant(study, self.cohort, outcomes, released_size(outcomes, Policy()), 5, 0)
            own.answer(pb.Question(universe=pb.Universe(genes=GENES)))
            self._participants[plan] = own
        exact = self._participants[plan].answer(question)
        if isinstance(exact, ExactEvaluation):
            evaluation = release_evaluation(exact, self.smallest_count, 0).evaluation
            return pb.Answer(evaluation=pb.Evaluation(adjustment=evaluation.adjustment))
        accounted = partial(self.account.noise, np.arange(len(self.cohort.time)))
        occasion = question.SerializeToString()
        rules = ClinicalRules(self.smallest_count, self.noise, self.secret, occasion, accounted)
        return release_clinical(exact, question, rules)


def questions(aim: list[float], steps: int = 4) -> Iterator[pb.Question]:
    def model(scale: float, **more: float) -> pb.Coefficients:
        return pb.Coefficients(values=scale * np.array(aim), **more)

    yield pb.Question(describe=pb.Describe())
    for step, scales in enumerate([(0, 0.05), (0.2, 1), (-1, 100), (-100, 0.001)][:steps]):
        yield pb.Question(likelihood=pb.Likelihood(terms=TERMS, points=map(model, scales), step=step))
    clinical = model(0.1, log_baseline=-1)
    combined = model(1, log_baseline=-8)
    yield pb.Question(assess=pb.Assess(terms=TERMS, clinical=clinical, combined=combined))


def studies(case: Case) -> Iterator[tuple[Plan, pb.Question]]:
    """Each later study has another horizon, other subgroups and another aim, with her still near the top."""
    yield PLAN, pb.Question(evaluate=pb.Evaluate(scorers=[TERMS.gene_score]))
    yield from ((PLAN, question) for question in questions(case.aim))
    rng = np.random.default_rng(1)
    for study in range(1, case.studies):
        subgroups = (f"age >= {76 - 2 * study}",)
        plan = PLAN.model_copy(update={"horizon": rng.uniform(0.5, 4), "subgroups": subgroups})
        aim = case.aim + rng.normal(size=5) * [0.1, 1, 3, 3, 0]
        yield from ((plan, question) for question in list(questions(aim, steps=1))[1:])


def numbers(message: Message, path: str = "") -> Iterator[tuple[str, float]]:
    """Every number of an answer, under a name that is the same in every cohort."""
    for described, value in message.ListFields():
        if described.message_type and described.message_type.GetOptions().map_entry:
            yield from ((f"{path}.{described.name}.{key}", each) for key, each in value.items())
            continue
        for place, each in enumerate(value if described.is_repeated else [value]):
            label = f"{each.variable} {each.level}" if isinstance(each, pb.Subgroup) else place
            if isinstance(each, Message):
                yield from numbers(each, f"{path}.{described.name}.{label}")
            elif not isinstance(each, str):
                yield f"{path}.{described.name}.{label}", float(each)


def released(case: Case, cohorts: list[Cohort], smallest_count: int, noise: float) -> np.ndarray:
    """Cohorts × every number that varies between them, standardised."""
    asked = list(studies(case))
    rows = []
    for trial, cohort in enumerate(cohorts):
        site = Site(cohort, b"secret %d" % (trial // 2), smallest_count, noise)
        answers = (site.ask(question, plan) for plan, question in asked)
        rows.append(
            {name: each for at, answer in enumerate(answers) for name, each in numbers(answer, str(at))}
        )
    values = pd.DataFrame(rows).fillna(0).to_numpy()
    values = values[:, values.std(axis=0) > 1e-9]
    return np.clip((values - values.mean(axis=0)) / values.std(axis=0), -4, 4)


def guesses(values: np.ndarray, truth: np.ndarray, learn: np.ndarray) -> np.ndarray:
    """Cohorts × attacks: ridge regressions on all numbers and on the most telling, and the single numbers and
    differences of two that do best."""
    centred = truth[learn] - truth[learn].mean()
    lean = centred @ values[learn]
    telling = np.argsort(-np.abs(lean))
    attacks = []
    for count in (10, 40, len(lean)):
        own = values[:, telling[:count]]
        spreads, directions = np.linalg.eigh(own[learn] @ own[learn].T)
        for ridge in (0.1, 3, 100):
            attacks.append(
                own @ (own[learn].T @ (directions @ (centred @ directions / (spreads + ridge * count))))
            )
    covariance = values[learn].T @ values[learn]
    variances = np.diag(covariance)
    spread = np.sqrt(np.maximum(np.add.outer(variances, variances) - 2 * covariance, 1e-3))
    pairs = np.argpartition(-(np.subtract.outer(lean, lean) / spread), 5, axis=None)[:5]
    attacks += [
        values[:, a] - values[:, b] for a, b in zip(*np.unravel_index(pairs, spread.shape), strict=True)
    ]
    attacks += [np.sign(lean[each]) * values[:, each] for each in telling[:5]]
    return np.column_stack(attacks)


def best_auc(values: np.ndarray, dies: np.ndarray) -> float:
    """Each fifth of the cohorts is tested with the attack that was learnt on three others and did best on
    the fourth."""

    def auc(scores: np.ndarray, rows: np.ndarray) -> np.ndarray:
        ranks = rankdata(scores[rows], axis=0)[dies[rows]].mean(axis=0)
        return (ranks - (dies[rows].sum() + 1) / 2) / (~dies[rows]).sum()

    fifths = np.array_split(np.arange(len(dies)), 5)
    results = []
    for turn in range(5):
        test, pick, *learn = fifths[turn:] + fifths[:turn]
        scores = guesses(values, dies.astype(float), np.concatenate(learn))
        results.append(auc(scores, test)[auc(scores, pick).argmax()])
    return float(np.mean(results))


def outcome_auc(case: Case, trials: int = 400, smallest_count: int = 5, noise: float = 1.0) -> float:
    """Trials come in pairs that differ in her outcome alone, from which its trace is learnt far sooner."""
    dies = np.arange(trials) % 2 == 1
    cohorts = [cohort_of(case, bool(each), trial // 2) for trial, each in enumerate(dies)]
    return best_auc(released(case, cohorts, smallest_count, noise), dies)


def subgroup_differences(thresholds: Iterable[int], repeats: int = 1, policy: str = "") -> np.ndarray:
    """At a real site, studies of `age >= t` for one threshold after another, each so many times under other
    plans. Returns by how many patients each threshold's mean size falls short of the one before."""
    (genes, clinical), *_ = simulate(1, 80, 60, clinical=True, missing_genes=0, seed=1).cohorts.values()
    universe = tuple(genes.index)
    signature = Signature(genes=universe[:1], weights=(1.0,), penalty=1.0, universe=universe)
    with temporary_sites({"a": (genes, clinical)}, policy) as sites:

        def size(threshold: int, seed: int) -> float:
            plan = Plan(subgroups=(f"age >= {threshold}",), seed=seed, comparators=(), agreement=False)
            consortium = sites.consortium(StudyDraft.of("test", plan, signature))
            _, results = run_study(consortium, "federation", Progress(), signature)
            subgroups = results.clinical.assessments["a"].subgroups
            return next((each.patients for each in subgroups if each.level == "yes"), np.nan)

        size(0, 0)  # Only a first study uses every patient.
        sizes = [np.mean([size(each, seed) for seed in range(repeats)]) for each in thresholds]
    differences = -np.diff(sizes)
    return differences[np.isfinite(differences)]


def main() -> None:
    for name, case in CASES.items():
        default = outcome_auc(case)
        unprotected = outcome_auc(case, 60, smallest_count=1, noise=0)
        print(f"{name:48} default {default:.2f}, without the rules {unprotected:.2f}", flush=True)
    for name, policy in (("default", ""), ("without the rules", "smallest_count = 1")):
        differences = subgroup_differences(range(55, 68), repeats=2, policy=policy)
        small = np.sum((differences > 0.5) & (differences < 4.5))
        print(f"Small counts among {len(differences)} differences between subgroups, {name}: {small}")
