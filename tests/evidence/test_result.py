"""A study's result as a Python object."""

import pickle
import subprocess
import sys

import pytest

import fedsurv


@pytest.fixture(scope="module")
def result():
    cohorts = fedsurv.simulate(3, 60, genes=80, causal_genes=10).cohorts
    return fedsurv.validate(cohorts, plan={"comparators": ["random"], "covariates": ["age"]})


def test_a_result_prints_in_one_line(result):
    assert f"c_index={result.pooled.c_index[0]:.3f}" in repr(result)
    for each in (result, result.details, fedsurv.agree([list("ABCDE"), list("ACDBE")])):
        assert len(repr(each)) < 100


def test_the_life_tables_of_a_tested_signature_are_marked_confidential(result, monkeypatch):
    monkeypatch.setattr("fedsurv_server.results.outputs.render", lambda *_: {})  # Drawing is slow.
    cohorts = fedsurv.simulate(1, 60, genes=80, causal_genes=10).cohorts
    files = fedsurv.validate(cohorts, signature=result.signature, plan={"comparators": []}).files()
    assert "life_tables.csv" in files
    assert "life_tables.csv" in files["CONFIDENTIAL.txt"]


def test_a_validation_can_be_pickled(result):
    copy = pickle.loads(pickle.dumps(result))
    assert copy.details.evaluations == result.details.evaluations
    assert copy.validation.equals(result.validation)
    assert copy.signature.weights == result.signature.weights


def test_only_drawing_imports_matplotlib(tmp_path):
    script = """
import sys, fedsurv
cohorts = fedsurv.simulate(3, 60, genes=80, causal_genes=10).cohorts
fedsurv.train(cohorts, out="trained")
result = fedsurv.validate(cohorts, plan={"comparators": [], "agreement": False})
fedsurv.agree([list("ABC"), list("ACB")])
result.pooled
print("matplotlib" in sys.modules)
result.files()
print("matplotlib" in sys.modules)
"""
    (tmp_path / "matplotlibrc").write_text("text.usetex: True")  # The user's own settings do not apply.
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True)
    assert done.stdout.split() == ["False", "True"], done.stderr
