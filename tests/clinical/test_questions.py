"""The clinical questions at real sites: what they refuse, what they cost and what their text says."""

import pytest

from fedsurv_client.privacy import consent
from fedsurv_client.privacy.review import review
from fedsurv_common.questions.clinical import LOCKED_MODEL
from fedsurv_common.wire import fedsurv_pb2 as pb
from tests.privacy.federation import Federation

PLAN = {"covariates": ("age",), "horizon": 2, "time_unit": "years"}
GENES = pb.Scorer(method="fedsurv", positions=[0, 1], weights=[1, -1])


def likelihood(*values, step=0, name="age", means=(60,)):
    terms = pb.ModelTerms(variables=[pb.CodedVariable(name=name, means=means)], gene_score=GENES)
    request = pb.Likelihood(terms=terms, points=[pb.Coefficients(values=values)], step=step)
    return pb.Question(cohorts=["a"], likelihood=request)


@pytest.fixture(scope="module")
def sites(tmp_path_factory):
    return Federation(tmp_path_factory.mktemp("sites")).begin("validate", include=("age >= 45",), **PLAN)


@pytest.mark.parametrize(
    ("question", "code"),
    [
        (likelihood(0, 0, name="sex"), "OUTSIDE_PLAN"),
        (likelihood(0, 0, step=8), "OUTSIDE_PLAN"),
        (likelihood(0), "MALFORMED"),
        (likelihood(float("nan"), 0), "MALFORMED"),
        (likelihood(0, 0, means=(float("inf"),)), "MALFORMED"),
        (likelihood(0, 0, 0, means=(1, 2)), "MALFORMED"),
    ],
)
def test_bad_questions_are_refused(sites, question, code):
    assert sites.code("A", question) == code


def test_each_step_is_answered_once_and_charged(sites):
    before = sites.spent().get("a", 0)
    first = sites.ask("A", likelihood(0.01, 0.2, step=1))
    assert first.answers[0].expansions.noisy
    assert sites.ask("A", likelihood(0.01, 0.2, step=1)) == first
    assert sites.code("A", likelihood(0.02, 0.2, step=1)) == "QUESTION_CHANGED"
    assert sites.code("A", likelihood(1e9, -1e9, step=2)) == "NONE"
    assert sites.spent()["a"] - before == 2


def test_the_consent_text_names_the_conditions_and_the_releases(sites):
    folder = sites.folders["A"]
    text = str(review(folder, consent.find(folder, sites.study.hash)))
    for words in (
        'include = ["age >= 45"]',
        "median follow-up",
        "baseline risk at 2 years",
        "up to ten groups",
    ):
        assert words in text


@pytest.mark.parametrize(
    ("task", "plan"), [("train", PLAN), ("validate", {}), ("test", PLAN | {"signature": LOCKED_MODEL + "0"})]
)
def test_other_studies_fit_no_model(tmp_path, task, plan):
    assert Federation(tmp_path).begin(task, **plan).code("A", likelihood(0, 0)) == "OUTSIDE_PLAN"
