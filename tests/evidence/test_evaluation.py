"""What a site measures."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from lifelines import CoxPHFitter, KaplanMeierFitter
from lifelines.utils import concordance_index
from numpy.testing import assert_allclose
from sksurv.metrics import concordance_index_ipcw
from sksurv.util import Surv

from fedsurv_client.compute.evaluation.scorers import score
from fedsurv_client.compute.ranked import RankedCohort
from fedsurv_client.data.cohort import Cohort, Expression
from fedsurv_common.plan import Plan
from fedsurv_common.questions.evaluation import check_scorers
from fedsurv_common.statistics.life_table import pooled_curve
from fedsurv_common.wire import fedsurv_pb2 as pb
from fedsurv_common.wire.codec import decode_life_table
from tests.evidence.cohorts import UNIVERSE, evaluate, our_scores, ranked_cohort, request, survival_times

pytestmark = pytest.mark.filterwarnings("ignore::pandas.errors.Pandas4Warning")


def locally(ranked, asked=None, **plan):
    return evaluate(ranked, asked or request(), Plan(**plan), smallest_count=1, secret_seed=0)


def with_cohort(ranked, **fields):
    return replace(ranked, cohort=replace(ranked.cohort, **fields))


def cox_table(ranked):
    scores = our_scores(ranked)
    return pd.DataFrame(
        {"score": scores / scores.std(ddof=1), "time": ranked.cohort.time, "event": ranked.cohort.event}
    )


def test_a_local_evaluation_agrees_with_other_libraries():
    ranked = ranked_cohort()
    # With tied times scikit-survival's Uno's c-index differs from R's, which ours follows.
    ranked = with_cohort(ranked, time=ranked.cohort.time - np.linspace(0.1, 0.9, 120))
    cohort, scores = ranked.cohort, our_scores(ranked)
    reply = locally(ranked, horizon=2, time_unit="years")
    ours, pairs = reply.performances[0], Surv.from_arrays(cohort.event, cohort.time)
    cox = CoxPHFitter().fit(cox_table(ranked), "time", "event").summary
    assert (reply.patients, reply.events, reply.events_at_least) == (120, cohort.event.sum(), False)
    assert ours.c_index == pytest.approx(concordance_index(cohort.time, -scores, cohort.event))
    assert ours.uno_c == pytest.approx(concordance_index_ipcw(pairs, pairs, scores, tau=24)[0])
    assert_allclose([ours.log_hazard_ratio, ours.log_hazard_ratio_se], cox.iloc[0, [0, 2]], atol=1e-4)

    high = scores > np.median(scores)
    curve = pooled_curve([decode_life_table(reply.risk_groups[1].life_table)])
    oracle = KaplanMeierFitter().fit(np.round(cohort.time[high] / 12, 10), cohort.event[high])
    assert reply.risk_groups[1].patients == high.sum()
    assert_allclose(curve.survival, oracle.survival_function_at_times(list(curve.times)), atol=1e-12)


def test_pairs_are_formed_within_strata():
    ranked = ranked_cohort()
    by_score = replace(ranked, strata=pd.qcut(our_scores(ranked), 6, labels=False))
    assert locally(by_score).performances[0].c_index < 0.58 < 0.65 < locally(ranked).performances[0].c_index


def test_the_papers_pair_rule_is_for_training_only():
    ranked = ranked_cohort()
    assert locally(ranked, method="paper") == locally(ranked)


def test_adjustment_uses_complete_cases_and_names_what_is_lacking():
    ranked = ranked_cohort()
    covariates = ranked.cohort.covariates.assign(sex="F", stage=np.nan)
    covariates.loc[:9, "Age"] = np.nan
    covariates.loc[110:, "grade"] = None
    names = ("age", "grade", "sex", "stage", "debulking")
    adjusted = locally(with_cohort(ranked, covariates=covariates), covariates=names).adjustment

    table = pd.get_dummies(cox_table(ranked).join(covariates[["Age", "grade"]]).dropna(), drop_first=True)
    combined = CoxPHFitter().fit(table, "time", "event")
    alone = CoxPHFitter().fit(table.drop(columns="score"), "time", "event")
    assert (adjusted.lacking, adjusted.patients) == (["sex", "stage", "debulking"], 100)
    assert_allclose(
        [
            adjusted.log_hazard_ratio,
            adjusted.log_hazard_ratio_se,
            adjusted.covariates_c_index,
            adjusted.combined_c_index,
        ],
        [*combined.summary.iloc[0, [0, 2]], alone.concordance_index_, combined.concordance_index_],
        atol=1e-3,
    )


def test_a_covariate_with_a_category_for_each_patient_gives_no_model():
    ranked = ranked_cohort(covariates=pd.DataFrame({"id": [f"P{n}" for n in range(120)]}))
    adjusted = locally(ranked, covariates=("id",)).adjustment
    assert adjusted.patients == 0
    assert np.isnan(adjusted.log_hazard_ratio)


def test_days_and_months_give_the_same_results():
    months = ranked_cohort()
    days = with_cohort(months, time=months.cohort.time * 30.4375, time_unit="days")
    assert locally(days, horizon=3, time_unit="years") == locally(months, horizon=3, time_unit="years")


def test_an_unknown_unit_is_never_guessed():
    ranked = ranked_cohort(time_unit=None)
    reply = locally(ranked, horizon=24, time_unit="months")
    assert reply.time_unit == ""
    assert np.isnan([reply.horizon, reply.performances[0].uno_c]).all()
    own_horizon = locally(ranked)
    assert 0.2 <= np.mean(ranked.cohort.time >= own_horizon.horizon) < 0.4
    assert own_horizon.performances[0].uno_c > 0.6


def test_a_horizon_past_all_follow_up_has_no_c_index():
    assert np.isnan(locally(ranked_cohort(), horizon=99, time_unit="years").performances[0].uno_c)


def test_each_form_of_scorer():
    ranked = ranked_cohort()
    values = pd.DataFrame(ranked.cohort.expression.values[:, [0, 5, 35, 36]])
    weights = np.array([1, -2, 0.5, 3])
    named = {"names": ["G0", "G5", "absent", "G35", "G36"], "weights": np.insert(weights, 2, 9)}
    centred = values - values.mean()
    for form, expected in {
        "VALUES": values @ weights,
        "STANDARDISED": centred / values.std() @ weights,
        "CENTROID": -centred.corrwith(pd.Series(weights), axis=1),
    }.items():
        scores, found = score(ranked, pb.Scorer(form=form, **named))
        assert found == 4
        assert_allclose(scores, expected)


def test_raw_values_are_scored_on_a_log_scale():
    ranked = ranked_cohort()
    expression = ranked.cohort.expression
    raw = with_cohort(
        ranked, expression=replace(expression, values=2**expression.values - 1), value_kind="intensities"
    )
    scorer = pb.Scorer(form="VALUES", positions=[0, 3], weights=[1, 1])
    assert_allclose(score(raw, scorer)[0], score(ranked, scorer)[0])


def test_a_signature_with_no_gene_here_has_no_result_and_an_empty_one_is_chance():
    absent = pb.Scorer(method="absent", form="VALUES", names=["X"], weights=[1])
    _, missing, flat = locally(
        ranked_cohort(), request(absent, pb.Scorer(method="flat", positions=[0], weights=[0]))
    ).performances
    assert missing.genes_found == 0
    assert np.isnan([missing.c_index, flat.log_hazard_ratio]).all()
    assert flat.c_index == 0.5


def test_random_signatures_follow_the_secret_and_the_training_directions():
    ranked = ranked_cohort()

    def quantiles(seed, **fields):
        return evaluate(ranked, request(random_signatures=True, **fields), Plan(), 1, seed).random.quantiles

    assert quantiles(1) == quantiles(1) != quantiles(2)
    only_true_gene = np.eye(30)[0]
    assert quantiles(1, random_weights=only_true_gene)[-1] > 0.65
    assert quantiles(1, random_weights=-only_true_gene)[0] < 0.35


@pytest.mark.parametrize(("shared", "low", "high"), [(1.0, 0.68, 1), (0.0, 0.45, 0.55)])
def test_without_training_random_genes_rival_a_signature_only_if_they_carry_its_signal(shared, low, high):
    rng = np.random.default_rng(0)
    risk = rng.normal(size=150)
    loadings = np.concatenate([np.full(5, 3), shared * rng.choice([-0.5, 0.5], 5995)])
    values = np.outer(risk, loadings) + rng.normal(size=(150, 6000))
    genes = tuple(f"G{number}" for number in range(6000))
    cohort = Cohort(
        "c",
        Expression(tuple(map(str, range(150))), genes, values),
        *survival_times(rng, risk),
        pd.DataFrame(),
    )
    ranked = RankedCohort.of(cohort, pb.Universe(genes=genes), np.zeros(150, int))
    signature = pb.Scorer(method="fedsurv", positions=range(200), weights=[50] * 5 + [1] * 195)
    reply = locally(ranked, pb.Evaluate(scorers=[signature], random_signatures=True))
    assert reply.performances[0].c_index > 0.68
    assert reply.random.follows_score
    assert low < reply.random.quantiles[2] < high


@pytest.mark.parametrize(
    "asked",
    [
        pb.Evaluate(),
        request(pb.Scorer(method="x", positions=[30], weights=[1])),
        request(pb.Scorer(method="x", positions=[1], weights=[np.nan])),
        request(pb.Scorer(method="x", positions=[1], weights=[1e300])),
        request(pb.Scorer(method="x", positions=[1, 2], weights=[1])),
        request(pb.Scorer(method="x", positions=[1, 1], weights=[1, 1])),
        request(pb.Scorer(method="x", names=["G1"], weights=[1])),
        request(pb.Scorer(method="x", form="VALUES", names=["G1"], positions=[1], weights=[1])),
        request(pb.Scorer(method="x", form=17, positions=[1], weights=[1])),
        request(pb.Scorer(method="fedsurv", positions=[1], weights=[1])),
        request(pb.Scorer(positions=[1], weights=[1])),
        request(random_signatures=True, random_weights=[1]),
    ],
)
def test_a_malformed_request_is_refused(asked):
    with pytest.raises(ValueError, match=r"scorer|gene|weight"):
        check_scorers(asked, len(UNIVERSE))
