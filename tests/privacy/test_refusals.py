import json
from datetime import date, timedelta

import numpy as np
import pytest

from fedsurv_client.compute.learner import Learner
from fedsurv_client.privacy import consent
from fedsurv_client.privacy.ledger import Ledger
from fedsurv_client.privacy.policy import DEFAULT_POLICY_TEXT, Policy
from fedsurv_common.errors import FedsurvError
from fedsurv_common.identity import fingerprint
from fedsurv_common.refusals import EXPLANATIONS
from fedsurv_common.wire import fedsurv_pb2 as pb
from tests.privacy.federation import (
    EVERYONE,
    GENES,
    OTHER_RUN,
    Federation,
    cohorts,
    draft,
    evaluate,
    gene_names,
    gradients,
    held_out,
    propose,
    screen,
    universe,
    vectors,
    with_events,
    with_one_outcome_changed,
)


def raw_gradients(**fields):
    return pb.Question(cohorts=EVERYONE, gradients=pb.Gradients(models=pb.Models(**fields)))


def filled(value):
    return gradients(np.full((1, GENES), value))


FROM_THE_FUTURE = pb.Question.FromString(pb.Question(cohorts=EVERYONE).SerializeToString() + b"\x7a\x00")
COX_SCREEN = pb.Question(cohorts=EVERYONE, cox_screen=pb.CoxScreen())

IN_TRAINING = {
    "no kind": (pb.Question(cohorts=EVERYONE), "MALFORMED"),
    "an unknown kind": (FROM_THE_FUTURE, "MALFORMED"),
    "no models": (raw_gradients(), "MALFORMED"),
    "too few weights": (raw_gradients(genes=[0, 1], folds=[0], weights=bytes(8)), "MALFORMED"),
    "part of a weight": (raw_gradients(genes=[0], folds=[0], weights=bytes(7)), "MALFORMED"),
    "a repeated gene": (gradients(np.ones((1, 2)), genes=[3, 3]), "MALFORMED"),
    "unsorted genes": (gradients(np.ones((1, 2)), genes=[3, 2]), "MALFORMED"),
    "a gene outside the universe": (gradients(np.ones((1, 2)), genes=[0, GENES]), "MALFORMED"),
    "NaN": (filled(np.nan), "MALFORMED"),
    "infinity": (filled(-np.inf), "MALFORMED"),
    "large weights": (filled(200.0), "WEIGHTS_TOO_LARGE"),
    "weights whose squares overflow": (filled(1e300), "WEIGHTS_TOO_LARGE"),
    "Cox's loss": (gradients(vectors(), loss=pb.COX), "OUTSIDE_PLAN"),
    "an unknown loss": (gradients(vectors(), loss=7), "OUTSIDE_PLAN"),
    "an unknown fold": (gradients(vectors(), folds=[4]), "OUTSIDE_PLAN"),
    "a gradient alone": (gradients(vectors(), ["a"]), "OUTSIDE_PLAN"),
    "a sum that lacks a cohort": (gradients(vectors(), ["a", "b"]), "OUTSIDE_PLAN"),
    "a sum with a stranger": (gradients(vectors(), [*EVERYONE, "d"]), "OUTSIDE_PLAN"),
    "a sum with a cohort twice": (gradients(vectors(), ["a", *EVERYONE]), "OUTSIDE_PLAN"),
    "its own z-scores": (screen(["a"]), "OUTSIDE_PLAN"),
    "one fold's loss": (held_out([1]), "OUTSIDE_PLAN"),
    "losses of no fold": (held_out([0, 0, 0]), "OUTSIDE_PLAN"),
    "folds out of turn": (held_out([3, 2, 1]), "OUTSIDE_PLAN"),
    "Cox coefficients": (COX_SCREEN, "OUTSIDE_PLAN"),
    "an evaluation": (evaluate(), "OUTSIDE_PLAN"),
    "an unsorted universe": (universe(gene_names()[::-1]), "MALFORMED"),
    "a place outside the universe": (universe(partial=[GENES]), "MALFORMED"),
    "partial genes": (universe(partial=[0]), "OUTSIDE_PLAN"),
    "a gene that it lacks": (universe([*gene_names(), "ZZZ"]), "UNIVERSE_UNUSABLE"),
    "a single gene": (universe(gene_names()[:1]), "UNIVERSE_UNUSABLE"),
    "another universe": (universe(gene_names()[1:]), "UNIVERSE_CHANGED"),
}


@pytest.fixture(scope="module")
def training(tmp_path_factory):
    return Federation(tmp_path_factory.mktemp("training")).begin(penalty="search")


@pytest.mark.parametrize(("question", "code"), IN_TRAINING.values(), ids=IN_TRAINING)
def test_one_bad_question_refuses_the_whole_request_and_costs_nothing(training, question, code):
    assert training.code("A", gradients(vectors()), question) == code
    assert training.spent() == {}
    assert training.code("A", screen()) == "NONE"


@pytest.mark.parametrize(
    ("fields", "code"),
    [
        ({"protocol": 2}, "OTHER_PROTOCOL"),
        ({"study": "0" * 32}, "OUTSIDE_PLAN"),
        ({"study": "\x1b[2J"}, "MALFORMED"),
        ({"run": ""}, "MALFORMED"),
        ({"run": OTHER_RUN}, "DATA_CHANGED"),
    ],
)
def test_a_request_must_name_a_known_protocol_study_and_run(training, fields, code):
    assert training.code("A", screen(), **fields) == code


def test_bytes_that_are_no_request_are_refused(training):
    assert pb.Reply.FromString(training.gatekeepers["A"].respond(b"\xff" * 9)).refusal == pb.MALFORMED


def test_a_proposal_that_cannot_be_read_tells_a_mistake_from_another_version(training):
    def code(text):
        question = pb.Question(cohorts=["a"], propose=pb.Propose(study=text))
        return training.code("A", question, study=fingerprint(text.encode()))

    study = training.study.model_dump(mode="json")
    older = {key: value for key, value in study["plan"].items() if key != "agreement"}
    assert code("{") == "MALFORMED"
    assert code(json.dumps(study | {"plan": study["plan"] | {"new_key": 1}})) == "OTHER_PROTOCOL"
    assert code(json.dumps(study | {"plan": older})) == "AWAITING_APPROVAL"


def test_a_run_belongs_to_one_study(sites):
    sites.begin()
    assert sites.code("A", screen(), study=sites.consortium(draft(seed=1)).study.hash) == "OUTSIDE_PLAN"


def test_the_plan_limits_genes_and_folds(sites):
    sites.begin(genes=5, penalty=0.1)
    assert sites.code("A", gradients(np.ones((1, 5)))) == "NONE"
    assert sites.code("A", gradients(np.ones((1, 6)))) == "OUTSIDE_PLAN"
    assert sites.code("A", gradients(np.ones((1, 5)), folds=[2])) == "OUTSIDE_PLAN"


def test_a_cohort_is_evaluated_once_in_a_run_and_on_the_plans_scores(sites):
    sites.begin("validate", comparators=["single-genes"])
    assert sites.code("A", evaluate(["a", "b"])) == "OUTSIDE_PLAN"
    assert sites.code("A", evaluate(scorers=5)) == "OUTSIDE_PLAN"
    assert sites.code("A", evaluate(random_signatures=True)) == "OUTSIDE_PLAN"
    assert sites.code("A", COX_SCREEN) == "OUTSIDE_PLAN"
    assert sites.code("A", evaluate(weight=np.nan)) == "MALFORMED"
    assert sites.ask("A", evaluate(scorers=4)) == sites.ask("A", evaluate(scorers=4))
    assert sites.code("A", evaluate(scorers=4, weight=-1)) == "QUESTION_CHANGED"
    assert sites.spent() == {"a": 4}


def test_a_cohort_that_only_validates_gives_no_gradient_or_z_score(sites):
    sites.begin("validate", validation_only=["a"])
    for question in (screen(["a"]), gradients(vectors()), gradients(vectors(), ["a"]), COX_SCREEN):
        assert sites.code("A", question) == "OUTSIDE_PLAN"


def test_the_budget_spans_restarts_and_studies_and_no_question_costs_twice(sites):
    sites.set_policy("gradient_budget = 14")
    sites.begin()
    for _ in range(2):
        assert sites.code("A", gradients(vectors(6))) == "NONE"
        assert sites.code("A", gradients(vectors(5, 1)), gradients(vectors(4, 2))) == "BUDGET_EXHAUSTED"
        assert sites.spent() == {"a": 6}
        sites.restart()

    sites.study = sites.consortium(draft(seed=1)).study
    assert sites.code("A", universe(), gradients(vectors(9)), run=OTHER_RUN) == "BUDGET_EXHAUSTED"
    assert sites.code("A", gradients(vectors(8)), run=OTHER_RUN) == "NONE"
    sites.set_policy("gradient_budget = 23")
    assert sites.code("A", gradients(vectors(9)), run=OTHER_RUN) == "NONE"
    assert sites.spent() == {"a": 23}


def test_a_refused_request_leaves_the_patients_accounts_as_they_were(sites, tmp_path):
    calm = Federation(tmp_path / "calm").begin()
    sites.set_policy("gradient_budget = 10")
    assert sites.begin().code("A", screen(), gradients(vectors(11))) == "BUDGET_EXHAUSTED"
    for each in (calm, sites):
        each.ask("A", gradients(vectors(2, seed=1)))
    calm_rows, rows = (
        Ledger(each.folders["A"].path).select("SELECT * FROM exposure") for each in (calm, sites)
    )
    assert rows == calm_rows and len(rows) == 2


def test_a_study_that_cannot_fit_the_budget_is_refused_before_it_spends_anything(sites):
    sites.set_policy("gradient_budget = 8")
    sites.run(draft())
    sites.run(draft())  # A repeat is free.
    before = sites.spent(), len(sites.replies)
    with pytest.raises(FedsurvError, match="budget"):
        sites.run(draft(censored_ties=False))
    assert sites.spent() == before[0]
    assert not any(pb.Reply.FromString(reply).answers for reply in sites.replies[before[1] :])


def test_a_coordinator_that_keeps_asking_needs_a_new_approval(sites):
    sites.begin()
    codes = [sites.code("A", gradients(vectors(8, seed))) for seed in range(6)]
    assert codes == ["NONE"] * 5 + ["AWAITING_APPROVAL"]


def test_a_limit_that_earlier_studies_have_passed_refuses_the_next(sites):
    sites.run(draft("validate"))
    sites.set_policy("max_read_back = 0.4")
    with pytest.raises(FedsurvError, match="max_read_back"):
        sites.run(draft())


def test_a_cohort_pays_only_for_the_vectors_that_touch_its_patients(sites):
    sites.begin(penalty="search")
    sites.ask("A", gradients(vectors(4), folds=[0, 1, 2, 3]))
    sites.ask("B", held_out([1, 1, 2, 2, 3, 3]))
    assert sites.spent() == {"a": 3, "b": 2}


def test_one_approval_covers_one_universe(sites):
    sites.begin()
    sites.restart()
    fewer = universe(gene_names()[1:])
    assert sites.code("A", fewer) == sites.code("A", fewer, run=OTHER_RUN) == "UNIVERSE_CHANGED"
    consent.approve(sites.folders["A"], sites.study)
    assert sites.code("A", fewer, run=OTHER_RUN) == "NONE"
    assert sites.code("A", fewer) == "UNIVERSE_CHANGED"


CHANGES = {
    "an outcome": lambda sites: sites.replace_cohort("a", clinical=with_one_outcome_changed("a")),
    "the values": lambda sites: sites.replace_cohort("a", expression=cohorts()["a"][0] + 0.5),
    "a covariate": lambda sites: sites.replace_cohort("a", clinical=cohorts()["a"][1].assign(age=50.0)),
    "a description": lambda sites: (sites.root / "a" / "cohort.toml").write_text(
        "event_values = [0]\ncensored_values = [1]"
    ),
    "the noise": lambda sites: sites.set_policy("gradient_noise = 2"),
}


@pytest.mark.parametrize("change", CHANGES.values(), ids=CHANGES)
def test_a_run_ends_with_a_change_of_data_also_after_a_restart(sites, change):
    sites.begin()
    change(sites)
    assert sites.code("A", screen()) == "DATA_CHANGED"
    sites.restart()
    assert sites.code("A", screen()) == "DATA_CHANGED"
    needs_approval = change is not CHANGES["the noise"]
    assert sites.code("A", universe(), run=OTHER_RUN) == ("AWAITING_APPROVAL" if needs_approval else "NONE")
    consent.approve(sites.folders["A"], sites.study)
    assert sites.code("A", universe(), screen(), run=OTHER_RUN) == "NONE"


def test_the_same_data_written_anew_is_no_change(sites):
    before = sites.begin().words("A", gradients(vectors()))
    sites.replace_cohort("a")
    assert np.array_equal(sites.words("A", gradients(vectors())), before)


def test_a_new_file_in_the_cohorts_folder_is_noticed(sites):
    sites.begin()
    with_one_outcome_changed("a").to_csv(sites.root / "a" / "clinical.csv")
    assert sites.code("A", screen()) == "COHORT_UNREADABLE"


def test_a_change_of_policy_holds_from_the_next_request(sites):
    sites.begin()
    for policy, code in {
        f"expires = {date.today() + timedelta(1)}": "NONE",
        f"expires = {date.today() - timedelta(1)}": "POLICY_EXPIRED",
        "gradient_nois = 1": "POLICY_UNREADABLE",
        "gradient_noise = nan": "POLICY_UNREADABLE",
        "min_patients = 61": "COHORT_TOO_SMALL",
        "min_events = 50": "COHORT_TOO_SMALL",
        "smallest_count = 31": "COHORT_TOO_SMALL",
        "max_weight_norm = 1": "WEIGHTS_TOO_LARGE",
    }.items():
        sites.set_policy(policy)
        assert sites.code("A", gradients(vectors())) == code, policy
    (sites.folders["A"].path / "policy.toml").unlink()
    assert sites.code("A", screen()) == "POLICY_UNREADABLE"


@pytest.mark.parametrize(
    ("plan", "permission", "code"),
    [
        ({"gradient_noise": 0}, "gradient_noise = 0", "NOISE_REQUIRED"),
        ({"gradient_noise": 0.99}, "gradient_noise = 0.5", "NOISE_REQUIRED"),
        ({"method": "paper"}, "exact_hinge = true", "EXACT_HINGE_FORBIDDEN"),
        ({"comparators": ["stratified-cox"]}, "cox_gradients = true", "COX_GRADIENTS_FORBIDDEN"),
    ],
)
def test_a_plan_cannot_loosen_the_policy_even_once_approved(sites, plan, permission, code):
    with pytest.raises(FedsurvError, match="cannot approve"):
        sites.begin("validate", **plan)
    sites.set_policy(permission)
    sites.begin("validate", **plan)
    sites.set_policy("")
    assert sites.code("A", gradients(vectors())) == code


@pytest.mark.parametrize(
    ("plan", "clinical", "code"),
    [
        ({}, lambda: with_events("a", 9), "COHORT_TOO_SMALL"),
        ({}, lambda: with_events("a", 60).assign(os_months=30.0), "NO_COMPARABLE_PAIR"),
        ({"endpoint": "PFS"}, lambda: None, "COHORT_UNREADABLE"),
        ({"strata": "grade"}, lambda: None, "STRATA_UNUSABLE"),
        ({"strata": "age"}, lambda: None, "STRATA_UNUSABLE"),
    ],
)
def test_a_cohort_that_does_not_suit_the_plan_is_refused(sites, plan, clinical, code):
    sites.replace_cohort("a", clinical=clinical())
    sites.study = sites.consortium(draft(**plan)).study
    assert sites.code("A", propose(sites.study)) == code


def test_an_overflow_is_refused(sites):
    sites.set_policy("max_weight_norm = 1e20")
    huge = held_out([1, 2, 3])
    huge.held_out.models.weights = (vectors(3) * 1e15).tobytes()
    assert sites.begin(penalty="search").code("A", huge) == "SUM_OVERFLOW"


def test_a_fault_leaves_as_a_code_and_its_text_stays(sites, monkeypatch):
    def fail(*_):
        raise KeyError("H1-P00001")

    monkeypatch.setattr(Learner, "gradients", fail)
    assert sites.begin().code("A", gradients(vectors())) == "SITE_FAULT"
    assert "H1-P00001" in sites.log("A")[-1]["detail"]


def test_every_code_has_an_explanation():
    assert set(EXPLANATIONS) == set(pb.Refusal.values()) - {pb.NONE}


def test_the_policy_file_states_the_defaults(tmp_path):
    (tmp_path / "policy.toml").write_text(DEFAULT_POLICY_TEXT)
    policy = Policy.load(tmp_path / "policy.toml")
    assert policy.model_dump() == Policy().model_dump()
    assert policy.model_fields_set == set(Policy.model_fields) - {"expires", "profiles_held_outside"}


@pytest.mark.parametrize(
    ("policy", "patients", "events", "folds"),
    [
        ({}, 29, 29, 0),
        ({}, 200, 19, 0),
        ({}, 45, 30, 3),
        ({}, 900, 900, 5),
        ({"smallest_count": 20}, 90, 60, 2),
    ],
)
def test_every_fold_is_as_large_as_a_cohort_must_be(policy, patients, events, folds):
    assert Policy(**policy).folds(patients, events) == folds
