"""From evaluations to tables, and whether pooled intervals keep their promise."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from scipy.special import logit

from fedsurv_common.statistics.discrimination import harrell_c
from fedsurv_common.statistics.outcomes import Outcomes
from fedsurv_common.statistics.pooling import random_effects, weighted_mean
from fedsurv_server.results import pooled_tables
from fedsurv_server.results.evidence import tables
from tests.evidence.cohorts import survival_times
from tests.evidence.studies import study


def pooled_table(results):
    return tables(results)["pooled.csv"]


@pytest.fixture(scope="module")
def results():
    return study()


def test_validation_table_has_a_row_for_each_method_and_cohort(results):
    table = tables(results)["validation.csv"]
    assert {"method", "cohort", "n", "events", "c_index", "c_index_se", "cox_p"} <= set(table)
    assert list(table.method) == list(np.repeat(["fedsurv", "riester", "noise", "random"], 4))
    assert list(table.cohort) == list("ABCD") * 4
    assert ((table.c_index_low < table.c_index) & (table.c_index < table.c_index_high)).all()
    assert table.difference[4:].to_numpy() == pytest.approx(np.tile(table.c_index[:4], 3) - table.c_index[4:])


def test_pooled_table(results):
    found = tables(results)
    ours, pooled = found["validation.csv"][:4], found["pooled.csv"].set_index("method")
    assert pooled.c_index["fedsurv"] == pytest.approx(np.average(ours.c_index, weights=ours.n))
    assert pooled.difference["noise"] == pytest.approx(pooled.c_index["fedsurv"] - pooled.c_index["noise"])
    assert pooled.difference_low["noise"] > 0
    assert (
        pooled.prediction_low["fedsurv"] <= pooled.random_effects_low["fedsurv"] < pooled.c_index["fedsurv"]
    )
    assert list(found["adjusted.csv"].lacking) == ["stage"] * 4


def test_one_cohort_keeps_its_own_hazard_ratio():
    found, columns = tables(study(["A"])), ["hazard_ratio", "hazard_ratio_low", "cox_p"]
    assert list(found["pooled.csv"].loc[0, columns]) == list(found["validation.csv"].loc[0, columns])


def test_no_count_of_genes_found_is_made_up_for_random_signatures(results):
    table = tables(results)["validation.csv"]
    assert list(table.genes_found.isna()) == list(table.method == "random")


def test_a_standard_error_of_zero_does_not_take_over_the_pooling():
    results = study()
    results.evaluations["A"].performances[0].c_index_se = 1e-17
    others = replace(results, evaluations={name: results.evaluations[name] for name in "BCD"})
    assert pooled_table(results).random_effects[0] == pooled_table(others).random_effects[0]


def test_only_cohorts_that_trained_each_other_get_a_wider_interval(results):
    external = pooled_table(replace(results, training=None))
    assert pooled_table(results).c_index_se.to_numpy() == pytest.approx(2**0.5 * external.c_index_se)


def test_pooled_intervals_cover_chance_when_noise_is_held_out_in_turn():
    rng = np.random.default_rng(0)
    sizes = np.array([40, 60, 60, 80, 100, 140])
    in_turn = np.ones(len(sizes), dtype=bool)
    covered = []
    for _ in range(1000):
        cohorts = [(rng.normal(size=(60, n)), Outcomes(*survival_times(rng, np.zeros(n)))) for n in sizes]
        effects = np.array(
            [genes @ (o.event - o.time * o.event.sum() / o.time.sum()) for genes, o in cohorts]
        )
        fits = [
            harrell_c(((effects.sum(axis=0) - own) @ genes)[None], outcomes)
            for own, (genes, outcomes) in zip(effects, cohorts, strict=True)
        ]
        c, errors = np.array([(fit.c_index[0], fit.standard_errors[0]) for fit in fits]).T
        estimates = (
            weighted_mean(c - 0.5, errors, sizes),
            weighted_mean(c - 0.5, errors, sizes, in_turn),
            random_effects(logit(c), errors / (c * (1 - c)), in_turn).mean,
        )
        covered.append([estimate.p_value > 0.05 for estimate in estimates])
    as_if_independent, mean, random = np.mean(covered, axis=0)
    assert as_if_independent < 0.88
    assert 0.935 < mean < 0.97
    assert random > 0.935


def test_cohorts_kept_for_validation_are_summarised_apart(results):
    assert "pooled_by_role.csv" not in tables(results)
    cohorts = tuple(replace(each, validation_only=each.name in "CD") for each in results.cohorts)
    found = tables(replace(results, cohorts=cohorts))
    by_role = found["pooled_by_role.csv"].set_index(["role", "method"])
    for role, names, training in (
        ("held out in turn", "AB", results.training),
        ("validation only", "CD", None),
    ):
        alone = replace(
            results, evaluations={name: results.evaluations[name] for name in names}, training=training
        )
        pd.testing.assert_frame_equal(by_role.loc[role], pooled_table(alone).set_index("method"))
    assert list(found["pooled_adjusted.csv"].role) == ["all", "held out in turn", "validation only"]


@given(
    st.lists(
        st.tuples(st.floats(0.3, 0.9), st.floats(0.01, 0.15), st.integers(15, 2000)), min_size=2, max_size=9
    )
)
@example([(0.65, 0.05, 40), (0.65, 0.08, 17)])
@example([(0.65, 0.01, 20), (0.65, 0.01, 20), (0.65, 0.01, 20), (0.65, 0.15, 2000)])
def test_no_pooled_interval_is_narrower_than_it_can_be(cohorts):
    rows = pd.DataFrame(cohorts, columns=["c_index", "c_index_se", "n"])
    rows = rows.assign(method="ours", role="validation only", events=rows.n // 2, genes=1, genes_found=1)
    rows = rows.assign(log_hazard_ratio=rows.c_index, log_hazard_ratio_se=rows.c_index_se)
    pooled = pooled_tables.pooled_table(rows.assign(difference=np.nan, difference_se=np.nan)).iloc[0]

    def width(column, scale):
        return scale(pooled[f"{column}_high"]) - scale(pooled[f"{column}_low"])

    def fixed_width(errors):
        return 2 * 1.959 * np.sum(errors**-2) ** -0.5

    assert (
        width("hazard_ratio", np.log) >= width("fixed_hazard_ratio", np.log) >= fixed_width(rows.c_index_se)
    )
    assert width("random_effects", logit) >= fixed_width(rows.c_index_se / rows.c_index / (1 - rows.c_index))
    if len(rows) > 2:
        assert width("prediction", float) >= max(width("c_index", float), width("random_effects", float))


def test_r_reproduces_each_pooled_interval_from_the_methods_and_the_csv():
    folder = Path(__file__).parent / "from_r"
    expected = pd.read_csv(folder / "pooled.csv")
    found = pooled_tables.pooled_table(pd.read_csv(folder / "validation.csv"))
    pd.testing.assert_frame_equal(found[expected.columns], expected, atol=1e-6, rtol=0)
