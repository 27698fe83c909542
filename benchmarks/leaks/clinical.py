"""What the answers about clinical variables tell of one patient, to someone who knows everyone's variables.

    python -m benchmarks.leaks clinical

A coin decides whether the target dies first or is followed longest, so nothing but a leak can tell. The
coordinator asks all that a run allows, aimed at her. It learns from many like cohorts which numbers of the
answers give her away, and is then tested on new cohorts.
"""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from google.protobuf.message import Message
from scipy.stats import rankdata

from fedsurv import Plan
from fedsurv_client.compute.participant import Participant
from fedsurv_client.compute.splits import outcomes_of
from fedsurv_client.data.cohort import Cohort, Expression
from fedsurv_client.privacy.clinical_rules import release_clinical
from fedsurv_client.privacy.policy import Policy
from fedsurv_client.privacy.small_counts import released_size
from fedsurv_common.study import Study
from fedsurv_common.wire import fedsurv_pb2 as pb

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
# What sets the target apart, and the coefficients that aim at it.
CASES = {
    "Nothing sets her apart": ({}, [0.03, 0, 0.2, 0, 0.4]),
    "She alone has a rare type": ({"type": "rare"}, [0, 5, 0, 0, 0]),
    "She is by far the oldest": ({"age": 99.0}, [1, 0, 0, 0, 0]),
    "Two columns differ in her alone": ({"ward": "west", "wing": "east"}, [0, 0, 5, -5, 0]),
    "Two subgroups differ in her alone": ({"age": 60.0}, [0.03, 0, 0, 0, 0]),
}


def participant(target: dict, dies: bool, seed: int, patients: int = 60, plan: Plan = PLAN) -> Participant:
    """The target is the first patient."""
    rng = np.random.default_rng(seed)
    ward = rng.choice(["east", "west"], patients)
    age = rng.integers(45, 76, patients).astype(float)
    variables = pd.DataFrame(
        {"age": np.where(age == 60, 59, age), "type": "common", "ward": ward, "wing": ward}
    )
    variables.loc[0, list(target)] = list(target.values())
    death, censoring = rng.exponential(3, patients), rng.uniform(1, 8, patients)
    time, event = np.minimum(death, censoring), death <= censoring
    time[0], event[0] = (0.01, True) if dies else (8.0, False)
    expression = Expression(tuple(map(str, range(patients))), GENES, rng.normal(size=(patients, len(GENES))))
    cohort = Cohort("a", expression, time, event, variables, "years")
    outcomes = outcomes_of(cohort, plan, 5)
    study = Study(task="test", plan=plan, cohorts=("a",))
    own = Participant(study, cohort, outcomes, released_size(outcomes, Policy()), 5, seed)
    own.answer(pb.Question(universe=pb.Universe(genes=GENES)))
    return own


def questions(aim: list[float]) -> Iterator[pb.Question]:
    def model(scale: float, **more: float) -> pb.Coefficients:
        return pb.Coefficients(values=scale * np.array(aim), **more)

    yield pb.Question(describe=pb.Describe())
    for step, scales in enumerate([(0, 0.05), (0.2, 1), (-1, 100), (-100, 0.001)]):
        yield pb.Question(likelihood=pb.Likelihood(terms=TERMS, points=map(model, scales), step=step))
    clinical, combined = model(0.1, log_baseline=-1), model(1, log_baseline=-8)
    yield pb.Question(assess=pb.Assess(terms=TERMS, clinical=clinical, combined=combined))


def numbers(message: Message, path: str = "") -> Iterator[tuple[str, float]]:
    """Every number of an answer, under a name that is the same in every cohort."""
    for field, value in message.ListFields():
        if field.message_type and field.message_type.GetOptions().map_entry:
            yield from ((f"{path}.{field.name}.{key}", each) for key, each in value.items())
            continue
        for place, each in enumerate(value if field.is_repeated else [value]):
            label = f"{each.variable} {each.level}" if isinstance(each, pb.Subgroup) else place
            if isinstance(each, Message):
                yield from numbers(each, f"{path}.{field.name}.{label}")
            elif not isinstance(each, str):
                yield f"{path}.{field.name}.{label}", float(each)


def released(case: str, seed: int, smallest_count: int, noise: float) -> dict[str, float]:
    target, aim = CASES[case]
    own = participant(target, dies=bool(seed % 2), seed=seed)
    found = {}
    for place, question in enumerate(questions(aim)):
        answer = release_clinical(own.answer(question), question, smallest_count, noise, b"secret %d" % seed)
        found |= dict(numbers(answer, str(place)))
    return found


def outcome_auc(case: str, cohorts: int = 600, smallest_count: int = 5, noise: float = 1.0) -> float:
    """Of the best of several attacks, picked on a third of the cohorts that it is not scored on."""
    table = pd.DataFrame([released(case, seed, smallest_count, noise) for seed in range(cohorts)])
    values = table.fillna(0).to_numpy()
    values = values[:, values.std(axis=0) > 1e-9]
    values = (values - values.mean(axis=0)) / values.std(axis=0)
    dies = np.arange(cohorts) % 2 == 1
    learn, pick, test = np.array_split(np.arange(cohorts), 3)

    def auc(guesses: np.ndarray, rows: np.ndarray) -> np.ndarray:
        ranks = rankdata(guesses[rows], axis=0)[dies[rows]].mean(axis=0)
        return (ranks - (dies[rows].sum() + 1) / 2) / (~dies[rows]).sum()

    # Ridge regressions on all numbers, and the single numbers and the differences of two that do best.
    gram = values[learn] @ values[learn].T
    attacks = [
        values @ values[learn].T @ np.linalg.solve(gram + ridge * np.eye(len(learn)), dies[learn] - 0.5)
        for ridge in (1, 30, 1000)
    ]
    lean = np.mean(values[learn] * np.where(dies[learn], 1, -1)[:, None], axis=0)
    covariance = values[learn].T @ values[learn] / len(learn)
    spread = np.sqrt(
        np.maximum(np.add.outer(np.diag(covariance), np.diag(covariance)) - 2 * covariance, 1e-6)
    )
    pairs = np.argsort(-(np.subtract.outer(lean, lean) / spread), axis=None)[:20]
    attacks += [
        values[:, a] - values[:, b] for a, b in zip(*np.unravel_index(pairs, spread.shape), strict=True)
    ]
    attacks += [np.sign(lean[each]) * values[:, each] for each in np.argsort(-np.abs(lean))[:20]]
    guesses = np.column_stack(attacks)
    return float(auc(guesses, test)[auc(guesses, pick).argmax()])


def main() -> None:
    policies = {"Default": (5, 1.0), "Unprotected": (1, 0.0)}  # The smallest count, and the noise.
    table = {name: {case: outcome_auc(case, 600, *each) for case in CASES} for name, each in policies.items()}
    print(pd.DataFrame(table).round(2).to_string())
