"""What a site changes or withholds in its answers about clinical variables."""

import numpy as np
import pandas as pd
import pytest

from benchmarks.leaks.clinical import CASES, PLAN, TERMS, Case, Site, cohort_of, numbers, questions
from fedsurv_client.privacy.clinical_rules import ClinicalRules
from fedsurv_client.privacy.rare_values import in_blocks, without_rare_values
from fedsurv_common.refusals import Refused
from fedsurv_common.wire import fedsurv_pb2 as pb

DESCRIBE = pb.Question(describe=pb.Describe())


def cohort(target=None, dies=True, patients=60):
    return cohort_of(Case(target or {}, [], patients=patients), dies, 0)


def ask(own, question, noise=0.0, key=b"secret", smallest_count=5, plan=PLAN):
    return Site(own, key, smallest_count, noise).ask(question, plan)


def likelihood(*points, step=0, terms=TERMS):
    points = [pb.Coefficients(values=point) for point in points]
    return pb.Question(likelihood=pb.Likelihood(terms=terms, points=points, step=step))


def assess(values, log_baseline=-1.0):
    model = pb.Coefficients(values=values, log_baseline=log_baseline)
    return pb.Question(assess=pb.Assess(terms=TERMS, combined=model))


@pytest.mark.parametrize("rare", ["rare", None])
@pytest.mark.parametrize("count", [1, 4])
def test_a_rare_value_or_gap_changes_no_answer(rare, count):
    plain, odd = cohort(), cohort()
    odd.covariates.loc[: count - 1, "type"] = rare
    for question in questions([0.03, 2, 0.2, 0, 0.4]):
        assert ask(odd, question).SerializeToString() == ask(plain, question).SerializeToString()
    assert ask(odd, DESCRIBE, smallest_count=1) != ask(plain, DESCRIBE, smallest_count=1)


@pytest.mark.parametrize("seed", range(40))
def test_a_column_has_no_small_cell_and_its_cells_add_up(seed):
    rng = np.random.default_rng(seed)
    choices = [1.0, 2.0, 3.0, 4.0, np.nan] if seed % 2 else np.array(["a", "A", "b", "c", None], dtype=object)
    values = pd.Series(rng.choice(choices, rng.integers(15, 50), p=rng.dirichlet([0.5] * 5)))
    column = without_rare_values(values if seed % 2 else values.astype("str"), 5)
    cells = [column.missing, column.other, *([] if column.levels is None else column.levels.value_counts())]
    assert sum(cells) == len(values)
    assert not any(0 < cell < 5 for cell in cells)


def test_identifiers_are_no_levels():
    column = without_rare_values(pd.Series([f"patient {number}" for number in range(30)]), 5)
    assert (column.levels, column.other) == (None, 30)


def test_an_extreme_value_cannot_be_read():
    """Nothing tells a patient of 99 from one of 199, whatever the coefficients."""
    old, older = cohort({"age": 99.0}), cohort({"age": 199.0})
    for question in questions([1, 0, 0, 0, 0]):
        assert ask(old, question).SerializeToString() == ask(older, question).SerializeToString()


def test_a_number_cannot_be_coded_as_levels():
    terms = pb.ModelTerms(gene_score=TERMS.gene_score)
    terms.variables.add(name="age", levels=["50", "51", "52", "53"], means=[0, 0, 0])
    expansion = ask(cohort(patients=400), likelihood([0] * 4, terms=terms)).expansions.models[0]
    assert list(expansion.gradient[:3]) == [0, 0, 0]


def test_a_number_cannot_be_truncated_into_a_count_above_a_threshold():
    def information(reach, smallest_count):
        terms = pb.ModelTerms(gene_score=TERMS.gene_score)
        terms.variables.add(name="age", means=[62.5], reach=reach)
        answer = ask(cohort(), likelihood([0, 0], terms=terms), smallest_count=smallest_count)
        return answer.expansions.models[0].information[0]

    assert information(0.1, 5) == pytest.approx(information(0, 5), rel=0.1)
    assert information(0.1, 1) < information(0, 1) / 100


def test_huge_coefficients_give_no_patient_most_of_the_risk():
    for scores in (
        np.random.default_rng(0).normal(size=60),
        np.random.default_rng(0).exponential(size=60) ** 3,
    ):
        for scale in (1, 3, 10, 1e6):
            hazards = np.exp((log := ClinicalRules(5).predictor(scale * scores)) - log.max())
            assert hazards.max() / hazards.sum() < 0.2
            assert hazards.min() > np.exp(-8.001)


def test_two_columns_cannot_be_subtracted_to_leave_one_patient():
    target = CASES["Is the only one in whom two columns differ"].target
    own = cohort(target)
    protected, exact = (ask(own, likelihood([0] * 5), smallest_count=n).expansions.models[0] for n in (5, 1))
    assert abs(exact.gradient[2] - exact.gradient[3]) > 0.9
    assert protected.gradient[2] == pytest.approx(protected.gradient[3], abs=1e-9)


def test_subgroups_that_differ_by_one_patient_do_not_both_leave():
    own = cohort(CASES["Is the only one in whom two columns differ"].target)

    def variables(smallest_count):
        answer = ask(own, assess([0] * 5), smallest_count=smallest_count)
        return {each.variable for each in answer.assessment.subgroups}

    assert variables(1) - variables(5) == {"wing"}


@pytest.mark.parametrize("seed", range(10))
def test_blocks_are_large_keep_the_order_and_leave_common_values_alone(seed):
    values = np.append(np.random.default_rng(seed).integers(0, 40, 60), [50] * 5 + [51] * 5 + [52] * 5)
    coarse = in_blocks(values.astype(float), 5)
    assert np.unique(coarse, return_counts=True)[1].min() >= 5
    assert (np.diff(coarse[np.argsort(values)]) >= 0).all()
    assert coarse[-10:].tolist() == values[-10:].tolist()


def test_a_subgroup_needs_patients_events_and_a_complement():
    patients, event = np.arange(60), np.arange(60) % 2 == 0
    assert ClinicalRules(5).admits_subgroup(patients < 10, event)
    assert not ClinicalRules(5).admits_subgroup(patients < 9, event)
    assert not ClinicalRules(5).admits_subgroup(patients < 30, patients < 4)
    assert not ClinicalRules(5).admits_subgroup(patients < 56, event)


@pytest.mark.parametrize("seed", range(10))
def test_calibration_groups_have_enough_events_and_survivors(seed):
    rng = np.random.default_rng(seed)
    groups = np.repeat(np.arange(10), 20)
    cases = rng.random(200) < np.linspace(0.02, 0.98, 200)
    survivors = ~cases & (rng.random(200) < 0.7)
    joined = ClinicalRules(5).joined(groups, cases, survivors)
    assert joined.max() > 1 and (np.diff(joined) >= 0).all()
    assert min(np.bincount(joined, cases).min(), np.bincount(joined, survivors).min()) >= 5


@pytest.mark.parametrize("horizon", [0.05, 7.5])
def test_a_horizon_with_few_events_or_survivors_gives_no_risk(horizon):
    own = cohort(dies=horizon < 1)
    plan = PLAN.model_copy(update={"horizon": horizon})
    for smallest_count, is_told in ((1, True), (5, False)):
        fitted = ask(own, likelihood([0] * 5), smallest_count=smallest_count, plan=plan).expansions.models[0]
        tested = ask(own, assess([0.03, 0, 0, 0, 0]), smallest_count=smallest_count, plan=plan).assessment
        assert fitted.HasField("log_baseline") == tested.HasField("observed_risk") == is_told


def test_every_statistic_of_outcomes_is_noisy_and_no_exact_curve_leaves():
    own = cohort(patients=200)
    for question in (likelihood([0.03, 0, 0.2, 0, 0.4]), assess([0.03, 0, 0.2, 0, 0.4])):
        answers = pd.DataFrame([dict(numbers(ask(own, question, 1.0, bytes([key])))) for key in range(3)])
        unchanged = answers.columns[answers.nunique() == 1]
        # These tell of no outcome, or are the size of an error.
        allowed = "patients|_error|_noise|noisy|transported.0.(expected_risk|group_risks)"
        assert [
            name
            for name in unchanged[~unchanged.str.contains(allowed.replace("(", "(?:"))]
            if answers[name][0]
        ] == []
        assert not answers.columns.str.contains("net_benefit").any()


def test_noise_is_as_large_as_it_says_and_half_of_it_lasts():
    parts = np.array([3.5])
    draws = np.array(
        [
            [ClinicalRules(5, 1.0, bytes([key]), asked).noise(["x"], parts)[0][0] for asked in (b"a", b"b")]
            for key in range(250)
        ]
    )
    assert ClinicalRules(5, 1.0, b"key").noise(["x"], parts)[1] == [4]
    assert draws.std() == pytest.approx(4, rel=0.1)
    assert np.corrcoef(draws.T)[0, 1] == pytest.approx(0.5, abs=0.15)


def test_two_levels_of_noise_cannot_be_subtracted_to_leave_none():
    def noise(key, level):
        return ClinicalRules(5, level, bytes([key]), b"asked").noise(["x"], np.array([4.0]))[0][0]

    assert np.std([2 * noise(key, 1.0) - noise(key, 2.0) for key in range(100)]) > 4


def test_a_site_with_noise_answers_few_vectors():
    own, zero = cohort(), [0] * 5
    for question in (likelihood(zero, zero, zero), likelihood(zero, step=4)):
        assert ask(own, question, noise=0).expansions.models
        with pytest.raises(Refused, match="more steps or models"):
            ask(own, question, noise=1)
