"""The report of a real study says what that study did."""

from dataclasses import replace

import pytest

import fedsurv
from fedsurv_server.exchange.traffic import Release
from tests.evidence.studies import words

QUICK = {"comparators": [], "agreement": False}
SEARCH = {"penalty": "search"}


def cohorts(sites=3, patients=60, **options):
    return fedsurv.simulate(sites, patients, genes=80, causal_genes=10, **options).cohorts


def methods(details):
    return words(details).partition("Methods, for a manuscript")[2]


@pytest.mark.parametrize(
    ("plan", "said", "unsaid"),
    [
        (
            {},
            ["all 80 entered", "a ridge penalty", "a rule set in advance", "mean percentile rank"],
            ["set to zero", "cross-validation"],
        ),
        ({"penalty": "search"}, ["largest value whose held-out loss"], ["a rule", "mean percentile rank"]),
        ({"level_weights": False}, ["a rule set in advance"], ["mean percentile rank"]),
        ({"min_genes": 60}, ["the top 60 by absolute z-score (a minimum set in advance)"], []),
        ({"min_genes": 0}, ["and these entered"], ["the top"]),
        ({"max_genes": 5, "penalty": "search"}, ["5 largest weights were then set", "held-out c-index"], []),
        ({"l1_ratio": 1.0}, ["a lasso penalty"], ["ridge"]),
        ({"l1_ratio": 0.5, "penalty": 0.01}, ["lasso share 0.5", "fixed in advance"], ["cross-validation"]),
        ({"penalty": "grid"}, ["the lowest held-out loss"], ["close to"]),
    ],
)
def test_the_screen_and_the_penalty(plan, said, unsaid):
    text = methods(fedsurv.train(cohorts(missing_genes=0), plan=plan).details)
    assert [phrase for phrase in said if phrase not in text] == []
    assert [phrase for phrase in unsaid if phrase in text] == []


@pytest.mark.parametrize(
    ("sites", "folds"),
    [(1, "folds of patients"), (2, "folds of patients"), (3, "leave-one-cohort-out"), (11, "10 groups")],
)
def test_the_folds(sites, folds):
    text = methods(fedsurv.train(cohorts(sites), plan=SEARCH).details)
    assert folds in text
    assert ("Stouffer" in text) == (sites > 1)


def test_noise_turns_the_choice_of_penalty_around():
    details = fedsurv.train(cohorts(), plan=SEARCH).details
    noisy = replace(details.traffic, releases=(Release("Gradients", 1, True, True, 1),))
    assert "the smallest value" in methods(replace(details, traffic=noisy))


def test_genes_outside_the_universe_are_counted_apart():
    result = fedsurv.validate(cohorts(missing_genes=0.2), plan=QUICK | {"gene_coverage": 0.6})
    universe, screened, text = len(result.signature.universe), len(result.genes), words(result.details)
    assert f"expression of {universe} genes" in text
    assert f"Another {screened - universe} genes" in text
    assert text.count(f"Of {screened} genes") == 2
    assert "the middle rank" in text


def test_the_final_signature_is_quoted_where_it_was_tested_itself():
    result = fedsurv.validate(cohorts(), plan=QUICK | SEARCH | {"validation_only": ["hospital-3"]})
    own = result.validation.set_index("cohort").c_index["hospital-3"]
    assert f"There it had a c-index of {own:.3f}" in words(result.details)
    assert "hospital-3 was kept out of training" in methods(result.details)
    assert "folds of patients" in methods(result.details)
