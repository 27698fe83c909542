"""From evaluations to tables, and whether pooled intervals keep their promise."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.special import logit

from fedsurv_common.statistics.discrimination import harrell_c
from fedsurv_common.statistics.outcomes import Outcomes
from fedsurv_common.statistics.pooling import random_effects, weighted_mean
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
