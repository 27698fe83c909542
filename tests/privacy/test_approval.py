from dataclasses import replace

import pytest

from fedsurv_client.data import cache
from fedsurv_client.privacy import consent
from fedsurv_client.privacy.ledger import Ledger
from fedsurv_common.errors import FedsurvError
from fedsurv_common.identity import SiteKeys
from fedsurv_common.wire import fedsurv_pb2 as pb
from fedsurv_server.exchange import remote
from fedsurv_server.exchange.checkpoint import Checkpoint
from fedsurv_server.exchange.rounds import run
from fedsurv_server.study.universe import meet
from tests.privacy.federation import OTHER_RUN, draft, evaluate, gradients, propose, screen, universe, vectors

OTHER_KEYS = SiteKeys(bytes(32))


def test_nothing_is_read_or_leaves_before_approval(sites, monkeypatch):
    read = []
    monkeypatch.setattr(cache, "read_cohort", lambda *arguments, **_: read.append(arguments))
    sites.study = sites.consortium(draft("validate"), approved=False).study
    for question in (propose(sites.study), universe(), screen(["a"]), gradients(vectors()), evaluate()):
        assert sites.code("A", question) == "AWAITING_APPROVAL"
    assert not read
    assert [proposal.standing for proposal in Ledger(sites.folders["A"].path).proposals()] == ["pending"]


def test_the_coordinator_waits_and_names_who_has_yet_to_approve(sites, monkeypatch):
    study, waiting = draft().on_sites(sites.coordinator, sites.sites), iter("BAC")
    monkeypatch.setattr(remote.time, "sleep", lambda _: consent.approve(sites.folders[next(waiting)], study))
    said = []
    consortium = remote.RemoteConsortium(study, sites, Checkpoint(sites.root / "journal"), said.append, 600)
    assert set(run(consortium, meet(study))) == {"a", "b", "c"}
    assert said[1:] == [
        f"study {study.hash} waits for approval from {who}" for who in ("A, B, C", "A, C", "C")
    ]
    assert sites.reports == said


def test_the_coordinator_gives_up_after_its_patience(sites):
    consent.approve(sites.folders["B"], draft().on_sites(sites.coordinator, sites.sites))
    with pytest.raises(FedsurvError, match=r"still lacks the approval of A, C\."):
        sites.run(draft(), approved=False)


def test_a_revocation_holds_from_the_next_request_even_for_a_question_already_answered(sites):
    site, question = sites.begin().folders["A"], gradients(vectors())
    answered = sites.ask("A", question)
    consent.revoke(site, consent.find(site, sites.study.hash))
    assert sites.code("A", question) == sites.code("A", propose(sites.study)) == "REVOKED"
    sites.restart()
    assert sites.code("A", universe(), run=OTHER_RUN) == "REVOKED"
    consent.approve(site, sites.study)
    assert sites.ask("A", question) == answered


def swap_masking_key(card):
    return card.model_copy(update={"masking_key": OTHER_KEYS.card("X", ("x",)).masking_key})


ROSTERS = {
    "its own masking key": (lambda a, b, c: [swap_masking_key(a), b, c], "WRONG_ROSTER"),
    "all its own keys": (lambda a, b, c: [OTHER_KEYS.card("A", ("a",)), b, c], "WRONG_ROSTER"),
    "another's masking key": (lambda a, b, c: [a, swap_masking_key(b), c], "WRONG_ROSTER"),
    "another's cohorts": (lambda a, b, c: [a, b, c.model_copy(update={"cohorts": ("d",)})], "WRONG_ROSTER"),
    "one key for two sites": (
        lambda a, b, c: [a, OTHER_KEYS.card("B", ("b",)), OTHER_KEYS.card("C", ("c",))],
        "WRONG_ROSTER",
    ),
    "itself left out": (lambda a, b, c: [b, c], "WRONG_ROSTER"),
    # These are coherent, but are other studies, with a hash that no site has approved.
    "all another's keys": (lambda a, b, c: [a, OTHER_KEYS.card("B", ("b",)), c], "AWAITING_APPROVAL"),
    "a site fewer": (lambda a, b, c: [a, b], "AWAITING_APPROVAL"),
    "a site more": (lambda a, b, c: [a, b, c, OTHER_KEYS.card("D", ("d",))], "AWAITING_APPROVAL"),
}


@pytest.mark.parametrize(("change", "code"), ROSTERS.values(), ids=ROSTERS)
def test_an_approval_covers_no_other_keys_or_sites(sites, change, code):
    sites.study = sites.consortium(draft()).study
    changed = draft().on_sites(sites.coordinator, change(*sites.sites))
    assert sites.code("A", propose(changed)) == "WRONG_ROSTER"
    assert sites.code("A", propose(changed), study=changed.hash) == code


def test_an_approval_covers_no_other_plan_task_or_coordinator(sites):
    sites.study = sites.consortium(draft()).study
    for other, coordinator, code in (
        (draft(seed=1), sites.coordinator, "AWAITING_APPROVAL"),
        (draft("validate"), sites.coordinator, "AWAITING_APPROVAL"),
        (draft(), "someone else", "WRONG_ROSTER"),
    ):
        study = other.on_sites(coordinator, sites.sites)
        assert sites.code("A", propose(study), study=study.hash) == code


def test_an_approval_does_not_follow_a_site_to_a_new_coordinator(sites):
    sites.begin()
    sites.folders["A"] = replace(sites.folders["A"], coordinator="someone else")
    sites.restart()
    assert sites.code("A", screen()) == "WRONG_ROSTER"


@pytest.mark.parametrize(
    "plan",
    [{"penalty": 1}, {"method": "paper", "exact_hinge": False}, {"horizon": 5, "time_unit": "years"}],
)
def test_both_sides_give_a_plan_the_same_hash(sites, plan):
    sites.study = sites.consortium(draft(**plan)).study
    assert sites.ask("A", propose(sites.study)).refusal == pb.NONE
