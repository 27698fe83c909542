"""Private studies: an audit of ε with a worst-case patient, and what the holder of all profiles learns."""

from dataclasses import dataclass
from unittest import mock

import numpy as np
import pandas as pd
from scipy.special import ndtri
from scipy.stats import beta

from benchmarks.leaks import inference
from benchmarks.private_accuracy import read, seeded_noise, study_on
from benchmarks.timing import print_table
from fedsurv_client.compute.private.patients import Patients
from fedsurv_client.data.cohort import Cohort, Expression
from fedsurv_client.privacy.private_release import PrivateCohort
from fedsurv_common.differential import accounting, scales
from fedsurv_common.differential.schedule import Statistic, schedule_of
from fedsurv_common.plan import Plan
from fedsurv_common.questions.private import VECTORS_OF_WEIGHTS, length_of
from fedsurv_common.statistics.outcomes import Outcomes
from fedsurv_common.study import Study
from fedsurv_common.wire import fedsurv_pb2 as pb
from fedsurv_server.study.private import private_models

_GENES = ("g1", "g2", "g3", "g4")
_CONFIDENCE = 0.975  # Of each of the two rates, so 95% for both.


def cohort_of(name, values, years, event, covariates=None):
    samples = tuple(f"{name}{number}" for number in range(len(years)))
    genes = tuple(f"g{number + 1}" for number in range(np.shape(values)[1]))
    expression = Expression(samples, genes, np.array(values, dtype=float))
    table = pd.DataFrame(covariates or {}, index=samples)
    return Cohort(name, expression, np.array(years, dtype=float), np.array(event, dtype=bool), table, "years")


def question_for(step, study, genes, draw):
    """One that a site accepts. `draw(name, count)` gives the numbers of each field."""
    terms = len(scales.terms_of(study.plan))
    sizes = {
        Statistic.RESIDUAL: {"baseline": len(scales.YEARS)},
        Statistic.GRADIENT: {"baseline": len(scales.YEARS)},
        Statistic.LIKELIHOOD: {"baseline": len(scales.YEARS)},
    }.get(step.statistic, {})
    is_centred = step.statistic in VECTORS_OF_WEIGHTS
    if is_centred:
        sizes |= {
            "centre": genes,
            "gene_scales": genes,
            "weights": genes * VECTORS_OF_WEIGHTS[step.statistic],
        }
    if step.statistic is Statistic.LIKELIHOOD or step.label in ("clinical", "combined"):
        sizes |= {
            "term_means": terms,
            "term_deviations": terms,
            "coefficients": scales.BASELINE_TERMS + terms + 1,
        }
    is_scored = step.statistic in (
        Statistic.CONCORDANCE,
        Statistic.RISK_GROUPS,
        Statistic.SCORES,
        Statistic.LIKELIHOOD,
    )
    member = pb.PrivateMember(
        hazard_scale=1,
        score_deviation=1,
        weights=draw("score", genes * is_scored),
        offset=draw("offset", genes * is_centred),
    )
    message = pb.PrivateSum(
        statistic=step.statistic.value,
        label=step.label,
        length=length_of(step.statistic, study, genes),
        members=[member] * len(step.group),
        late_from=2,
        **{name: draw(name, count) for name, count in sizes.items()},
    )
    return pb.Question(cohorts=step.group, private_sum=message)


def _worst_numbers(name, count):
    """With no baseline hazard, an event has the largest residual. Rising weights give her the top score."""
    return np.arange(1, count + 1) * (name in ("score", "weights", "gene_scales"))


def _drawn_by(study, cohort):
    """For each of its steps: the exact numbers and the ρ that the cohort's site hands to the sampler."""
    site = PrivateCohort(study, cohort, lambda step, question, draw: draw())
    site.release(pb.Question(universe=pb.Universe(genes=_GENES)))
    drawn = {}
    for key, step in schedule_of(study).steps.items():
        if cohort.name in step.group:
            question = question_for(step, study, len(_GENES), _worst_numbers)
            with mock.patch.object(accounting, "with_noise", side_effect=lambda exact, rho: exact) as sampler:
                site.release(question)
            drawn[key] = sampler.call_args.args
    return drawn


@dataclass(frozen=True)
class Audit:
    claimed: float
    lower_bound: float
    strength: float  # The share of the claimed ρ that this patient attains, from the exact numbers.


def audit(task, trials, *, colluding, noise=1.0):
    """One patient fails first and has the highest score. An observer knows all else, and tests for her.

    The observer sees each sum or, if the other sites are `colluding`, her cohort's own part of it. The test
    is the likelihood ratio's. Its error rates give a lower bound on ε, by Clopper and Pearson's intervals.
    """
    study = Study(task=task, plan=Plan(epsilon=4.0), cohorts=("a", "b", "c"))
    others = [[4, 3, 2, 1]] * 40, [10] * 40, [False] * 40
    without = {name: _drawn_by(study, cohort_of(name, *others)) for name in study.cohorts}
    with_her = _drawn_by(
        study, cohort_of("a", [*others[0], [1, 2, 3, 4]], [*others[1], 0.1], [*others[2], True])
    )

    evidence = np.zeros((2, trials))
    squared_distance = 0.0
    for key, (exact, _) in with_her.items():
        change = exact - without["a"][key][0]
        change = change[change != 0]
        rhos = [without[name][key][1] for name in (("a",) if colluding else key[2])]
        variance = sum((noise * accounting.UNIT * accounting.deviation_of(rho)) ** 2 for rho in rhos)
        zeros = np.zeros(2 * trials * len(change), dtype=np.int64)
        seen = sum(accounting.with_noise(zeros, rho / noise**2) for rho in rhos).reshape(2, trials, -1)
        seen[1] += change
        evidence += seen @ (change / variance)
        squared_distance += change @ (change / variance)

    # The threshold is fixed beforehand, so that about three trials without her pass it.
    false, true = (evidence > -ndtri(3 / trials) * np.sqrt(squared_distance)).sum(axis=1)
    most_false = beta.ppf(_CONFIDENCE, false + 1, trials - false)
    least_true = beta.ppf(1 - _CONFIDENCE, true, trials - true + 1) if true else 0.0
    bound = np.log(max((least_true - accounting.DELTA) / most_false, 1))
    loss = schedule_of(study).loss("a")
    rho = loss.alone if colluding else loss.trusting
    return Audit(accounting.epsilon_of(rho), float(bound), squared_distance * noise**2 / 2 / rho)


def measure_audit(trials=20_000):
    rows = []
    for task in ("train", "validate"):
        for colluding in (False, True):
            whole, quarter = (audit(task, trials, colluding=colluding, noise=noise) for noise in (1, 0.25))
            figures = whole.claimed, whole.lower_bound, quarter.lower_bound
            others = "collude" if colluding else "keep their secrets"
            rows.append([task, others, f"{whole.strength:.0%}", *(f"{figure:.2f}" for figure in figures)])
    print_table(
        [
            "Task",
            "The other sites",
            "Share of ρ attained",
            "Claimed ε",
            "Lower bound",
            "With a quarter of the noise",
        ],
        rows,
    )


def _known_to_holder(cohorts, genes):
    profiles, risks = [], []
    for cohort in cohorts:
        patients = Patients(cohort, Plan(), pb.Universe(genes=genes)).ranked_among(())
        ranks = np.array([patient.profile for patient in patients])
        profiles.append(ranks - ranks.mean(axis=0))
        (order,) = Outcomes(cohort.time, cohort.event).risk_orders
        risks.append(order.balance[np.argsort(order.patients)] / len(cohort.time))
    names = np.concatenate([[cohort.name] * len(cohort.time) for cohort in cohorts])
    return inference.Patients(
        np.vstack(profiles), names, np.ones(len(names), dtype=bool), np.concatenate(risks)
    )


def _order_learnt(patients, weights):
    """By solving for the outcomes, or by the plain scores, whichever is the better."""
    scored = pd.Series(patients.profiles @ weights).corr(pd.Series(patients.risk), method="spearman")
    return max(inference.outcome_test(patients, weights), scored)


def _trained(cohorts, seed):
    """The signature, and its weights before they were smoothed, which the coordinator knows too."""
    with (
        seeded_noise(seed),
        mock.patch.object(private_models, "smooth", wraps=private_models.smooth) as smooth,
    ):
        signature = study_on(cohorts, epsilon=4.0).signature
    return signature, smooth.call_args.args[1]


def measure_outcomes(splits=40):
    """Half of each cohort is attacked, with signatures that it trained and with ones that the rest did."""
    rows = []
    for consortium in ("glioma", "breast", "ovarian", "metabric", "mirna_kidney", "mirna_nsclc"):
        found = []
        for split in range(splits):
            generator = np.random.default_rng(split)
            halves = [generator.permutation(len(cohort.time)) % 2 == 0 for cohort in read(consortium)]
            members = [cohort.of(half) for cohort, half in zip(read(consortium), halves, strict=True)]
            rest = [cohort.of(~half) for cohort, half in zip(read(consortium), halves, strict=True)]
            own, own_unsmoothed = _trained(members, split)
            other, other_unsmoothed = _trained(rest, split)
            patients = _known_to_holder(members, own.universe)
            weights = own.all_weights, other.all_weights, own_unsmoothed, other_unsmoothed
            found.append([_order_learnt(patients, each) for each in weights])
        learnt = np.array(found)
        gains = learnt[:, 0] - learnt[:, 1]
        error = gains.std(ddof=1) / np.sqrt(splits)
        figures = *learnt[:, :2].mean(axis=0), gains.mean(), error, np.mean(learnt[:, 2] - learnt[:, 3])
        rows.append([consortium, *(f"{figure:.3f}" for figure in figures)])
    print_table(
        ["Consortium", "Trained with them", "Trained without", "Gain", "Its error", "Gain before smoothing"],
        rows,
    )
