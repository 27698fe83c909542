"""A covariate that is misspelt, or is an outcome, ends the study before it has cost anything."""

import pytest

import fedsurv
from fedsurv_common.plan import Plan
from tests.evidence.studies import study, words

OUTCOMES = ("time_days", "rfs_time", "DSS_event")


@pytest.fixture(scope="module")
def cohorts():
    found = {}
    for name, (expression, clinical) in fedsurv.simulate(2, 60, genes=80, causal_genes=10).cohorts.items():
        months = clinical.filter(regex="(?i)month").iloc[:, 0]
        extra = dict(zip(OUTCOMES, (months * 30, months / 2, clinical["os_event"]), strict=True))
        found[name] = expression, clinical.assign(**extra)
    found["hospital-1"][1]["grade_here_only"] = [1, 2, 3] * 20
    return found


def validate(cohorts, *covariates):
    return fedsurv.validate(cohorts, plan={"covariates": covariates, "comparators": [], "agreement": False})


def test_a_misspelt_covariate_is_refused(cohorts):
    with pytest.raises(fedsurv.FedsurvError, match="No cohort has the covariate 'aeg'"):
        validate(cohorts, "age", "aeg")


@pytest.mark.parametrize("name", [*OUTCOMES, "RFS_TIME"])
def test_an_outcome_is_refused(cohorts, name):
    with pytest.raises(fedsurv.FedsurvError, match=f"'{name}' is an outcome in hospital-1, hospital-2"):
        validate(cohorts, name)


def test_a_covariate_that_only_some_cohorts_have_is_allowed(cohorts):
    adjusted = validate(cohorts, "AGE", "grade_here_only").tables["adjusted.csv"]
    assert list(adjusted.lacking) == ["", "grade_here_only"]


def test_the_methods_name_only_covariates_that_some_model_held():
    """Sites of 0.1.0 do not say in advance which they lack."""
    assert "adjusted for age, as far" in words(study(plan=Plan(covariates=("age", "aeg"))))
