"""A very large cohort is held as dense ranks. A low limit makes these small ones count as large."""

import numpy as np
import pandas as pd
import pytest

import fedsurv
from fedsurv_client.data.eligibility import eligible
from fedsurv_client.data.reading import limits, read_cohort
from fedsurv_common.statistics.ranks import doubled_ranks


@pytest.mark.parametrize("file", ["rows.tsv", "columns.tsv", "rows.parquet", "columns.parquet"])
def test_ranks_are_exact_and_values_close_in_half_the_memory(tmp_path, monkeypatch, file):
    random = np.random.default_rng(0)
    samples = [f"P{number}" for number in range(70)]
    values = np.maximum(random.normal(3, 2, (1500, 70)), 0).round(4).astype(np.float32)
    values[:900:9, 3] = values[7] = np.nan
    frame = pd.DataFrame(values, pd.Index([f"F{number}" for number in range(1500)], name="gene"), samples)
    frame = frame if "rows" in file else frame.T.rename_axis("sample")
    path = tmp_path / f"expression.{file}"
    frame.to_csv(path, sep="\t") if "tsv" in file else frame.to_parquet(path)
    clinical = {
        "sample": samples[2:],
        "time": range(1, 69),
        "event": [0, 1] * 34,
        "age": [25, 60, 45, 70] * 17,
    }
    pd.DataFrame(clinical).to_csv(tmp_path / "clinical.csv", index=False)

    exact = eligible(read_cohort(tmp_path), ["age >= 30"]).expression
    monkeypatch.setattr(limits, "LARGE_MATRIX", 10)
    whole = read_cohort(tmp_path)
    large = eligible(whole, ["age >= 30"]).expression

    assert whole.expression.values.base.nbytes <= 2 * 68 * 1499 + 4
    columns = np.arange(1498, 0, -2)
    np.testing.assert_array_equal(doubled_ranks(large.values, columns), doubled_ranks(exact.values, columns))
    np.testing.assert_allclose(large.totals(), exact.totals(), rtol=1e-6)
    errors = abs(large.measurements(columns) - exact.measurements(columns))
    assert errors.mean() < 0.003 and errors.max() < 0.15


def test_a_validation_with_comparators_gives_the_same_result(monkeypatch):
    cohorts = fedsurv.simulate(sites=3, patients=60, genes=200, seed=1).cohorts
    singles = {name: (expression.astype(np.float32), table) for name, (expression, table) in cohorts.items()}
    exact = fedsurv.validate(singles)
    monkeypatch.setattr(limits, "LARGE_MATRIX", 10)
    large = fedsurv.validate(singles)
    assert exact.validation["method"].nunique() > 1
    pd.testing.assert_frame_equal(large.validation, exact.validation)
