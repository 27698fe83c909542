"""A site draws its noise once, charges its patients for life, and answers nothing else."""

import os
import re
import shutil
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import numpy as np
import pandas as pd
import pytest

from benchmarks.leaks.differential import question_for
from fedsurv import FedsurvError
from fedsurv.cli import site as site_commands
from fedsurv_client.data.cache import CohortCache
from fedsurv_client.folder import POLICY
from fedsurv_client.node.health import site_status
from fedsurv_client.node.responder import Responder
from fedsurv_client.privacy import consent
from fedsurv_client.privacy.continuity import mark_as_original
from fedsurv_client.privacy.gatekeeper import Gatekeeper
from fedsurv_client.privacy.ledger import LEDGER, Ledger
from fedsurv_client.privacy.outlines import outlines
from fedsurv_client.privacy.policy import Policy
from fedsurv_client.privacy.privacy_loss import PrivacyLosses
from fedsurv_client.privacy.proposal import Proposal
from fedsurv_client.privacy.recovery import recover
from fedsurv_client.privacy.review import review
from fedsurv_common.differential.accounting import UNIT, epsilon_of, rho_of
from fedsurv_common.differential.schedule import Schedule, schedule_of
from fedsurv_common.enrolment import Invitation
from fedsurv_common.plan import Plan
from fedsurv_common.wire import fedsurv_pb2 as pb
from fedsurv_common.wire.codec import from_fixed_point
from tests.privacy.federation import (
    EVERYONE,
    GENES,
    OTHER_RUN,
    Federation,
    cohorts,
    draft,
    gradients,
    propose,
    universe,
    vectors,
    with_one_outcome_changed,
)


def step(sites, statistic="counts", label="", group=("a",), number=0.0):
    planned = schedule_of(sites.study).steps[statistic, label, group]
    return question_for(planned, sites.study, GENES, lambda name, count: np.full(count, number))


def gradient(sites, number=0.0):
    return step(sites, "gradient", "0", EVERYONE, number)


def spend(sites, site="A", **plan):
    """Proposes a new private study to one site, and returns its reply's code to the first noisy sum."""
    sites.study = draft(epsilon=4, **plan).on_sites(sites.coordinator, sites.sites)
    consent.approve(sites.folders[site], sites.study)
    own = tuple(sites.folders[site].cohorts)
    counts = [step(sites, group=(name,)) for name in own]
    return sites.code(site, universe(cohorts=sites.study.cohorts), *counts, run=sites.study.hash)


def spent(sites, site="A"):
    return PrivacyLosses(Ledger(sites.folders[site].path)).largest.epsilons[0]


def reviewed(sites, site="A", **plan):
    study = draft(**plan).on_sites(sites.coordinator, sites.sites)
    return " ".join(map(" ".join, review(sites.folders[site], Proposal.of(study.text)).values()))


def test_a_repeated_study_gives_the_same_result_and_spends_nothing_more(sites):
    first, results = sites.run(draft("validate", epsilon=4))
    assert [spent(sites, site) for site in "ABC"] == [4.0] * 3
    assert {kind for entry in sites.log("A") for kind in entry.get("answers", ())} == {
        "propose",
        "universe",
        "private_sum",
    }
    shutil.rmtree(sites.root / draft("validate", epsilon=4).on_sites(sites.coordinator, sites.sites).hash)
    sites.restart()
    again, repeated = sites.run(draft("validate", epsilon=4))
    assert again == first and repeated.cohorts == results.cohorts
    assert spent(sites) == 4.0


def test_the_summary_holds_only_genes_and_other_questions_are_refused(sites):
    sites.begin("validate", epsilon=4)
    (answer,) = sites.ask("A", pb.Question(cohorts=["a"], propose=pb.Propose(study=sites.study.text))).answers
    assert [field.name for field, _ in answer.summary.ListFields()] == ["genes"]
    assert sites.code("A", pb.Question(cohorts=["a"], screen=pb.Screen())) == "OUTSIDE_PLAN"
    assert sites.code("A", gradients(vectors(1))) == "OUTSIDE_PLAN"
    unplanned = step(sites)
    unplanned.private_sum.label = "again"
    assert sites.code("A", unplanned) == "OUTSIDE_PLAN"
    assert sites.code("A", step(sites, "residual", number=np.nan)) == "MALFORMED"
    assert spent(sites) == 0


def test_a_step_is_answered_for_one_question_only_whatever_the_run_or_approval(sites):
    sites.begin(epsilon=4)
    assert sites.code("A", gradient(sites, 0.1), gradient(sites, 0.2)) == "STUDY_SPENT"
    assert spent(sites) == 0
    first = sites.words("A", step(sites), gradient(sites), step(sites))
    sites.restart()
    consent.approve(sites.folders["A"], sites.study)
    assert np.array_equal(sites.words("A", universe(), step(sites), run=OTHER_RUN), first)
    assert sites.code("A", gradient(sites, 0.1), run=OTHER_RUN) == "STUDY_SPENT"


def test_a_study_that_began_on_other_data_is_refused(sites):
    sites.begin(epsilon=4).words("A", step(sites))
    sites.replace_cohort("a", clinical=with_one_outcome_changed("a"))
    consent.approve(sites.folders["A"], sites.study)
    assert sites.code("A", universe(), gradient(sites), run=OTHER_RUN) == "STUDY_SPENT"


def test_a_study_that_began_under_another_schedule_is_refused(sites, monkeypatch):
    sites.begin(epsilon=4).words("A", step(sites))
    monkeypatch.setattr(Schedule, "digest", b"of a later release")
    sites.restart()
    assert sites.code("A", universe(), gradient(sites), run=OTHER_RUN) == "STUDY_SPENT"


@pytest.mark.parametrize("shared", [True, False])
def test_a_sum_is_masked_and_has_the_noise_that_was_charged(sites, seeded, shared):
    """At so small an ε, the patients are next to nothing beside the noise."""
    sites.begin(epsilon=0.1, shared_noise=shared)
    noise = []
    for label in "01234567":
        words = [sites.words(site, step(sites, "gradient", label, EVERYONE)) for site in "ABC"]
        assert np.abs(from_fixed_point(words[0])).mean() > UNIT
        planned = schedule_of(sites.study).steps["gradient", label, EVERYONE]
        noise.append(from_fixed_point(sum(words)) * np.sqrt(2 * planned.rho))
    assert np.std(noise) == pytest.approx(1 if shared else 3**0.5, rel=0.1)


def test_the_lifetime_follows_patients_under_other_names_and_gaps(sites):
    assert [spend(sites, seed=seed) for seed in range(3)] == ["NONE"] * 3
    assert 7 < spent(sites) < 8
    expression, clinical = cohorts()["a"]
    renamed = expression.add_prefix("new ").iloc[:, 5:].copy()
    renamed.iloc[3, 3] = np.nan
    sites.replace_cohort("a", renamed, clinical.add_prefix("new ", axis=0))
    assert spend(sites, seed=3) == "AWAITING_APPROVAL"
    assert Ledger(sites.folders["A"].path).proposal(sites.study.hash).standing == "pending"
    assert "refuses the study: a patient of a would reach" in reviewed(sites, epsilon=4, seed=3)
    with pytest.raises(FedsurvError, match="lifetime_epsilon"):
        consent.approve(sites.folders["A"], sites.study, data=outlines(sites.folders["A"], sites.study))
    assert site_status(sites.folders["A"]).cohorts[0].epsilon_spent == pytest.approx(spent(sites), abs=0.01)


def test_strangers_under_an_old_name_inherit_the_largest_loss(sites):
    spend(sites)
    sites.replace_cohort("a", *cohorts()["b"])
    spend(sites, seed=1)
    assert spent(sites) > 5.5


def test_patients_with_two_places_in_the_accounts_pay_for_the_studies_of_both(sites):
    """Plans can bring this about, by naming the genes as probes and as symbols in turn."""
    codes = []
    for seed, name in enumerate("abab"):
        sites.replace_cohort("a", *cohorts()[name])
        codes.append(spend(sites, seed=seed))
    assert codes == ["NONE", "NONE", "NONE", "AWAITING_APPROVAL"]


def test_max_epsilon_holds_for_a_patient_in_two_cohorts_of_a_study(tmp_path):
    sites = Federation(tmp_path, {"A": ["a", "b"], "C": ["c"]}, cohorts() | {"b": cohorts()["a"]})
    sites.set_policy("lifetime_epsilon = 20")
    assert "in her cohorts, past max_epsilon" in reviewed(sites, epsilon=4)
    assert spend(sites) == "AWAITING_APPROVAL"
    assert spent(sites) == 0


@pytest.mark.parametrize("patients", [0, 1])
def test_a_cohort_of_any_size_answers_as_any_other_does(sites, seeded, patients):
    expression, clinical = cohorts()["a"]
    sites.replace_cohort("a", expression.iloc[:, :patients], clinical[:patients])
    (sites.root / "a" / "cohort.toml").write_text("declared = true")
    ages = {"covariates": ["age"], "covariate_values": {"age": [18, 100]}}
    sites.run(draft("validate", epsilon=4, **ages))
    assert not any(entry["event"] == "refusal" for entry in sites.log("A"))
    assert "the site does not refuse" in reviewed(sites, epsilon=4, seed=1)


def test_a_doubtful_reading_stops_the_approval_and_no_reply_shows_it(sites):
    clinical = cohorts()["a"][1].copy()
    clinical.loc[clinical.index[0], "os_months"] = 9999
    sites.replace_cohort("a", clinical=clinical)
    assert "cannot be approved until" in reviewed(sites, epsilon=4)
    assert spend(sites) == "NONE"


@pytest.mark.parametrize("exceptions", [0, 1])
def test_no_outcome_decides_which_covariates_the_summary_names(sites, exceptions):
    """The ward follows the status, for all patients or for all but one."""
    expression, clinical = cohorts()["a"]
    status = CohortCache(sites.folders["A"].cohorts).get("a", Plan()).cohort
    wards = pd.Series(np.where(status.event, "x", "y"), status.expression.samples)
    wards.iloc[:exceptions] = wards.iloc[:exceptions].map({"x": "y", "y": "x"})
    sites.replace_cohort("a", expression, clinical.assign(ward=wards))
    sites.begin("validate", epsilon=4, covariates=["ward"], covariate_values={"ward": ["x", "y"]})
    (answer,) = sites.ask("A", pb.Question(cohorts=["a"], propose=pb.Propose(study=sites.study.text))).answers
    assert [field.name for field, _ in answer.summary.ListFields()] == ["genes"]


def test_a_patient_in_two_cohorts_of_a_study_is_charged_for_twice_the_distance(tmp_path):
    sites = Federation(tmp_path, {"A": ["a", "b"], "C": ["c"]}, cohorts() | {"b": cohorts()["a"]})
    assert "60 patients seem to be in b too" in reviewed(sites, epsilon=4)
    assert spend(sites) == "AWAITING_APPROVAL"
    assert spent(sites) == 0


@pytest.mark.parametrize(
    ("policy", "plan", "is_refused"),
    [
        ("require_epsilon = true", {}, True),
        ("profiles_held_outside = true", {}, True),
        ('profiles_held_outside = ["a"]', {}, True),
        ('profiles_held_outside = ["misspelt"]', {}, True),
        ('profiles_held_outside = ["b"]', {}, True),
        ('profiles_held_outside = ["b"]', {"cohorts": ["a", "c"]}, False),
        ("profiles_held_outside = true\noutcomes_public = true", {}, False),
        ("profiles_held_outside = true", {"epsilon": 4}, False),
        ("", {"epsilon": 4.1}, True),
        ("trust_other_sites = false", {"epsilon": 4}, True),
        ("trust_other_sites = false", {"epsilon": 4, "shared_noise": False}, False),
    ],
)
def test_a_policy_can_demand_it_even_after_an_approval(tmp_path, policy, plan, is_refused):
    sites = Federation(tmp_path, {"A": ["a", "b"], "C": ["c"]})
    sites.set_policy("max_epsilon = 9")
    sites.begin(**plan).set_policy(policy)
    code = sites.code("A", universe(cohorts=sites.study.cohorts))
    assert code == ("EPSILON_REQUIRED" if is_refused else "NONE")


def test_the_demand_covers_a_copy_of_a_few_patients_under_other_names(tmp_path):
    sites = Federation(tmp_path, {"A": ["a", "b"], "C": ["c"]})
    sites.set_policy('profiles_held_outside = ["a"]', "A")
    sites.begin(cohorts=["b", "c"])
    expression, clinical = cohorts()["a"]
    copied = (
        np.exp(expression.iloc[:, :3]).add_prefix("copy of "),
        clinical[:3].add_prefix("copy of ", axis=0),
    )
    sites.replace_cohort("b", cohorts()["b"][0].join(copied[0]), pd.concat([cohorts()["b"][1], copied[1]]))
    consent.approve(sites.folders["A"], sites.study)
    assert sites.code("A", universe(cohorts=("b", "c")), run=OTHER_RUN) == "AWAITING_APPROVAL"
    assert "3 patients of b seem to be those of a" in reviewed(sites, cohorts=["b", "c"])


@pytest.mark.parametrize(
    ("policy", "code"),
    [
        ("profiles_held_outside = []", "AWAITING_APPROVAL"),
        ('profiles_held_outside = []\noutcomes_public = ["a"]', "NONE"),
        ("profiles_held_outside = false", "NONE"),
    ],
)
def test_the_demand_outlasts_a_new_name_until_the_policy_lifts_it(sites, policy, code):
    sites.set_policy('profiles_held_outside = ["a"]', "A")
    spend(sites)
    site = sites.folders["A"]
    sites.folders["A"] = replace(site, cohorts={"z": site.cohorts["a"]})
    sites.sites = [folder.card for folder in sites.folders.values()]
    sites.restart()
    sites.set_policy(policy, "A")
    sites.study = sites.consortium(draft()).study
    assert sites.code("A", universe(cohorts=sites.study.cohorts)) == code


def test_the_review_gives_both_figures_and_says_when_the_lifetime_bound_is_void(sites):
    text = reviewed(sites, epsilon=4)
    assert re.search(r"ε = 4 if the other sites keep their secrets, and 7\.\d+ if they all collude", text)
    assert "Does anyone outside this site hold" in text and "VOID" not in text
    spend(sites)
    assert "voids their lifetime ε" in reviewed(sites)
    sites.begin()
    assert "VOID for 60 of its patients" in reviewed(sites, epsilon=4, seed=1)


@pytest.mark.parametrize("fault", ["deleted", "set back"])
def test_a_recovery_gives_no_epsilon_back_and_closes_the_studies(sites, fault):
    ledger = sites.folders["A"].path / LEDGER
    spend(sites)
    earlier = ledger.read_bytes()
    spend(sites, seed=1)
    before = spent(sites)
    ledger.unlink() if fault == "deleted" else ledger.write_bytes(earlier)
    assert recover(sites.folders["A"], "IT", "a disk failed", "").accounts_were_lost
    sites.restart()
    assert spent(sites) == before
    assert spend(sites, seed=1) == "STUDY_SPENT"
    assert [spend(sites, proposed_at=datetime.now(UTC)) for _ in range(2)] == ["NONE", "AWAITING_APPROVAL"]


@pytest.mark.parametrize("is_dated", [False, True])
def test_a_restored_folder_never_draws_again_for_a_study_that_it_has_forgotten(sites, tmp_path, is_dated):
    """Nothing in the backup names the study, and the coordinator claims to hold no bookmark."""
    site = sites.folders["A"]
    mark_as_original(site.path)
    backup = replace(site, path=shutil.copytree(site.path, tmp_path / "backup"))
    plan = {"proposed_at": datetime.now(UTC)} if is_dated else {}
    assert spend(sites, **plan) == "NONE"
    assert spend(sites, proposed_at=datetime.now(UTC) + timedelta(hours=1)) == "STUDY_SPENT"

    assert not recover(backup, "IT", "the server burnt", "").accounts_were_lost
    sites.folders["A"] = backup
    sites.restart()
    assert spend(sites, **plan) == "STUDY_SPENT"
    assert "`proposed_at` is the present time" in reviewed(sites, epsilon=4, **plan)
    assert spend(sites, proposed_at=datetime.now(UTC)) == "NONE"


def test_no_noise_leaves_unless_it_was_stored(sites, monkeypatch):
    def full_disk(*_):
        raise OSError("the disk is full")

    sites.begin(epsilon=4)
    with monkeypatch.context() as patch:
        patch.setattr(Ledger, "spend", full_disk)
        with pytest.raises(OSError, match="full"):
            sites.ask("A", step(sites))
    first = sites.words("A", step(sites))
    sites.restart()
    assert np.array_equal(sites.words("A", step(sites)), first) and spent(sites) == 4


def test_a_site_that_cannot_afford_a_study_stops_it_before_any_other_spends(sites):
    sites.set_policy("lifetime_epsilon = 5", "C")
    assert spend(sites, "C") == "NONE"
    study = draft(epsilon=4, seed=1).on_sites(sites.coordinator, sites.sites)
    for site in sites.folders.values():
        consent.approve(site, study)
    sites.study = study
    assert sites.code("C", propose(study, "c")) == "AWAITING_APPROVAL"  # In the first round, which is free.


@pytest.mark.parametrize(
    ("options", "answer", "demands"),
    [
        ([], None, False),
        (["--no-profiles-held-outside"], False, False),
        (["--profiles-held-outside"], True, True),
        (["--profiles-held-outside", "--outcomes-public"], True, False),
    ],
)
def test_init_takes_the_answers_and_never_waits_for_them_unattended(
    tmp_path, command, options, answer, demands
):
    invitation = tmp_path / "invitation.toml"
    invitation.write_text(Invitation(coordinator="hub", address="127.0.0.1:443").to_toml())
    (tmp_path / "a").mkdir()
    printed = command(
        "site", "init", invitation, tmp_path / "a", "--name", "A", "--dir", tmp_path / "site", *options
    )
    policy = Policy.load(tmp_path / "site" / POLICY)
    assert (policy.profiles_held_outside, policy.demands_epsilon("a", ["a"])) == (answer, demands)
    assert ("Does anyone outside" in printed) == (answer is None)


@pytest.mark.parametrize(("typed", "answer"), [(b"Yes\n", True), (b"n\n", False), (b"", None)])
def test_a_terminal_is_asked_but_not_waited_for(monkeypatch, typed, answer):
    keyboard, terminal = os.openpty()
    with (
        os.fdopen(keyboard, "wb", buffering=0) as keys,
        os.fdopen(terminal) as stdin,
        os.fdopen(os.dup(terminal), "w") as stdout,
    ):
        keys.write(typed)
        with monkeypatch.context() as patch:
            patch.setattr("sys.stdin", stdin)
            patch.setattr("sys.stdout", stdout)
            patch.setattr(site_commands, "_SECONDS_TO_ANSWER", 10 if typed else 0)
            assert site_commands._ask("Does anyone?") is answer


def test_what_a_copy_of_the_site_spent_is_added_by_a_recovery(sites, tmp_path):
    site = sites.folders["A"]
    spend(sites)
    copy = replace(site, path=shutil.copytree(site.path, tmp_path / "copy"))
    spend(sites, seed=1)
    sites.gatekeepers["A"] = Gatekeeper(copy)
    sites.folders["A"] = copy
    mark_as_original(copy.path)
    spend(sites, seed=2)
    _, bookmark = Responder(copy, sites.gatekeepers["A"].respond).respond(
        sites.request(step(sites), run=sites.study.hash), ""
    )
    sites.folders["A"] = site
    assert recover(site, "IT", "a copy ran", bookmark).accounts_were_lost
    assert spent(sites) >= epsilon_of(3 * rho_of(4))
