"""A study's result as a Python object."""

import pickle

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


def test_a_validation_can_be_pickled(result):
    copy = pickle.loads(pickle.dumps(result))
    assert copy.details.evaluations == result.details.evaluations
    assert copy.validation.equals(result.validation)
    assert copy.signature.weights == result.signature.weights
