"""Against R's survival and metafor, on the breast cohorts."""

import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import fedsurv
from fedsurv_common.statistics.cox import fit_cox, univariate_cox
from fedsurv_common.statistics.discrimination import harrell_c
from fedsurv_common.statistics.outcomes import Outcomes
from fedsurv_common.statistics.pooling import fixed_effect, random_effects


@pytest.fixture(scope="module")
def expected(shared):
    return pd.read_csv(shared / "expected/breast_gene_statistics.csv")


@pytest.fixture(scope="module")
def breast(shared, expected):
    """For each cohort: the listed genes' percentile ranks, the outcomes and R's results."""
    cohorts = {}
    for name in expected.cohort.unique():
        folder = shared / "data/breast" / name
        clinical = pd.read_csv(folder / "clinical.tsv", sep="\t", index_col=0).dropna(
            subset=["time", "event"]
        )
        values = pd.read_csv(folder / "expression.tsv.gz", sep="\t", index_col=0)[clinical.index]
        cohorts[name] = values, Outcomes(clinical.time.to_numpy(float), clinical.event.to_numpy(bool))
    universe = sorted(set.intersection(*(set(values.index) for values, _ in cohorts.values())))
    assert len(universe) == 4384
    return [
        (cohorts[name][0].loc[universe].rank(pct=True).loc[rows.gene].to_numpy(), cohorts[name][1], rows)
        for name, rows in expected.groupby("cohort")
    ]


def test_c_index_and_its_standard_error(breast):
    for ranks, outcomes, rows in breast:
        result = harrell_c(ranks, outcomes)
        assert_allclose(result.c_index, rows.c_index, atol=1e-9, rtol=0)
        assert_allclose(result.standard_errors, rows.c_index_se, atol=1e-9, rtol=0)


def test_cox_fits_one_by_one_and_all_at_once(breast):
    for ranks, outcomes, rows in breast:
        assert_allclose(univariate_cox(ranks, outcomes), [rows.cox_coef, rows.cox_se], atol=1e-6, rtol=1e-6)
        fits = [fit_cox(gene[None], outcomes).coefficients[0] for gene in ranks]
        results = [(fit.value, fit.standard_error, fit.p_value) for fit in fits]
        assert_allclose(results, rows[["cox_coef", "cox_se", "cox_p"]], atol=1e-6, rtol=1e-6)


def test_pooling(shared, expected):
    for row in pd.read_csv(shared / "expected/breast_pooled_cox.csv").itertuples():
        values, errors = expected[expected.gene == row.gene][["cox_coef", "cox_se"]].to_numpy().T
        fixed = fixed_effect(np.sum(values / errors**2), np.sum(1 / errors**2))
        random = random_effects(values, errors)
        assert_allclose(fixed, [row.fixed, row.fixed_se], atol=1e-9)
        assert_allclose(
            [random.mean.value, random.tau_squared, random.i_squared / 100],
            [row.random, row.tau2, row.i2 / 100],
            atol=1e-4,
            rtol=0,
        )
        # The reference has Knapp and Hartung's standard error without its floor.
        floor = np.sum(1 / (errors**2 + row.tau2)) ** -0.5
        assert random.mean.standard_error == pytest.approx(max(row.random_se, floor), abs=1e-4)


def test_unos_c_with_times_in_whole_years(shared):
    case = shared / "cases/uno-tied-whole-years"
    result = fedsurv.validate(case, signature=case / "signature.json", plan=case / "plan.toml")
    expected = json.loads((case / "expected.json").read_text())["uno_c"]
    assert result.validation.uno_c[0] == pytest.approx(expected, abs=5e-5)
