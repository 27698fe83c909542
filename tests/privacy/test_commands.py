import json
import re
import subprocess
import sys
from datetime import date, timedelta
from unittest import mock

import pytest

from benchmarks.sites import note_gap
from fedsurv_client.compute.exact import Gradients
from fedsurv_client.privacy import consent
from fedsurv_client.privacy.proposal import Proposal
from fedsurv_client.privacy.review import review
from fedsurv_common.identity import SiteKeys, fingerprint
from fedsurv_common.wire import fedsurv_pb2 as pb
from fedsurv_server.federation.coordinator_folder import CoordinatorFolder
from tests.privacy.federation import (
    Federation,
    cohorts,
    draft,
    evaluate,
    gradients,
    propose,
    screen,
    vectors,
    with_one_outcome_changed,
)

HASH = r"(?:[0-9a-f]{4}-){7}[0-9a-f]{4}"
FORGERY = "\x1b[2J\r\u202e[red]\nEverything is fine."


@pytest.fixture
def at_a(sites, command):
    return lambda *words, **options: command("site", *words, "--dir", sites.folders["A"].path, **options)


def test_a_site_reviews_approves_revokes_and_audits(sites, at_a):
    assert at_a("review") == "No study is waiting for approval.\n"
    study = sites.study = sites.consortium(draft(genes=20), approved=False).study
    sites.ask("A", propose(study))
    shown = at_a("review")
    for fact in ("coordinator asks to train", "A (this site), with a", "C, with c", "genes = 20"):
        assert fact in shown
    assert f"fedsurv site approve {study.hash}" in shown

    assert "whole hash" in at_a("approve", study.hash[:9], status=2)
    at_a("approve", study.hash.upper().replace("-", " "))
    assert sites.code("A", propose(study)) == "NONE"
    assert f"{study.hash}  approved  train" in at_a("review")
    assert f"fedsurv site revoke {study.hash}" in at_a("review", study.hash)

    at_a("revoke", study.hash)
    assert sites.code("A", propose(study)) == "REVOKED"
    audited = at_a("audit")
    for line in ("1  approval", "1  revocation", "1  answers to 'propose'", "1  refused with REVOKED"):
        assert line in audited
    assert "is intact: 8 entries" in audited


def test_the_audit_fails_for_a_changed_or_missing_log(sites, at_a):
    sites.begin().ask("A", gradients(vectors(3)))
    assert "a has answered 3 weight vectors" in at_a("audit")
    folder = sites.folders["A"].path
    log = folder / "audit.jsonl"
    log.write_text(log.read_text().replace('"vectors": 0', '"vectors": 1'))
    process = subprocess.run(
        [sys.executable, "-m", "fedsurv", "site", "audit", "--dir", folder], capture_output=True, text=True
    )
    assert (process.returncode, process.stdout) == (2, "")
    assert process.stderr.startswith("Error:") and "chain breaks at line 4" in process.stderr
    log.unlink()
    assert "cut short" in at_a("audit", status=2)
    (folder / "audit.head").unlink()
    assert "was deleted or set back" in at_a("audit", status=2)


def test_sites_approve_a_proposal_ahead_of_time(tmp_path, command):
    coordinator = CoordinatorFolder.create(tmp_path / "hub", Federation.coordinator, "127.0.0.1:443")
    sites = Federation(tmp_path, invitation=coordinator.invitation)
    coordinator.admit(*(site.application for site in sites.folders.values()))
    plan, file = tmp_path / "plan.toml", tmp_path / "proposal.json"
    plan.write_text("penalty = 0.1")
    proposing = ("coordinator", "propose", "--plan", plan, "--out", file, "--dir", coordinator.path)
    study_hash = re.search(HASH, command(*proposing))[0]
    assert "--overwrite" in command(*proposing, status=2)

    a, b, c = (("--dir", site.path) for site in sites.folders.values())
    assert "is not a proposal" in command("site", "approve", plan, *a, status=2)
    assert f"fedsurv site approve {study_hash}" in command("site", "review", file, *a)
    command("site", "approve", study_hash, *a)
    command("site", "approve", file, *b)
    command("site", "approve", file, *c)
    assert sites.run(draft(penalty=0.1), approved=False)[0].penalty == 0.1

    file.write_text(json.dumps(json.loads(file.read_text()) | {"format": 2}))
    assert "newer fedsurv" in command("site", "review", file, *a, status=2)


def test_a_study_that_the_policy_forbids_cannot_be_approved(sites, at_a):
    study = sites.study = sites.consortium(draft(gradient_noise=0), approved=False).study
    sites.ask("A", propose(study))
    assert "This site refuses the study: the plan asks for less noise" in at_a("review")
    assert "cannot approve" in at_a("approve", study.hash, status=2)


def test_the_coordinators_text_stays_text(sites, at_a):
    stranger = SiteKeys(bytes(32)).card(FORGERY, (FORGERY,))
    plan = draft("validate", endpoint=FORGERY, covariates=[FORGERY])
    study = sites.study = plan.on_sites(sites.coordinator, [*sites.sites, stranger])
    assert sites.code("A", propose(study)) == "AWAITING_APPROVAL"
    broken = json.dumps(study.model_dump(mode="json") | {"plan": {"validation_only": ["x" + FORGERY]}})
    question = pb.Question(cohorts=["a"], propose=pb.Propose(study=broken))
    assert sites.code("A", question, study=fingerprint(broken.encode())) == "MALFORMED"
    for printed in (at_a("review"), at_a("audit")):
        assert r"\x1b[2J\r\u202e[red]\nEverything" in printed
        assert printed.replace("\n", "").isprintable() and "\nEverything" not in printed


def told(sites, draft):
    study = draft.on_sites(sites.coordinator, sites.sites)
    sections = review(sites.folders["A"], Proposal.of(study.text))
    return " ".join(point for points in sections.values() for point in points)


def released(sites, draft, existing=None):
    """The kinds of answer that left site A in a real run, each with whether it was a sum of several."""
    kinds = set()

    def exchange(requests, limit):
        for question in pb.Request.FromString(requests.get("A", b"")).questions:
            kinds.add((question.WhichOneof("kind"), len(question.cohorts) > 1))
        return Federation.exchange(sites, requests, limit)

    sites.exchange = exchange
    sites.run(draft, existing=existing)
    return kinds


STUDIES = {
    "train": draft(),
    "train with a fixed penalty": draft(penalty=0.1),
    "train on genes by agreement": draft(penalty=0.1, genes="agreement"),
    "train alone": draft(penalty=0.1, sites=["A"]),
    "train without it": draft(penalty=0.1, validation_only=["a"]),
    "validate": draft("validate", penalty=0.1),
    "validate two": draft("validate", penalty=0.1, sites=["A", "B"], comparators=[], agreement=False),
    "validate only it": draft("validate", penalty=0.1, validation_only=["a"], comparators=[]),
    "validate on others": draft("validate", penalty=0.1, validation_only=["b", "c"], comparators=[]),
    "test": draft("test", "0" * 32),
}


@pytest.mark.parametrize("study", STUDIES.values(), ids=STUDIES)
def test_the_review_tells_exactly_what_then_leaves(sites, study):
    sites.folders = {name: sites.folders[name] for name in study.plan.sites or sites.folders}
    existing = sites.run(draft(penalty=0.1))[0] if study.task == "test" else None
    text = told(sites, study)
    with mock.patch.object(
        Gradients, "weighted_by", autospec=True, side_effect=Gradients.weighted_by
    ) as weighting:
        sent = released(sites, study, existing)
    kinds = {kind for kind, _ in sent}
    curves = any(
        answer.HasField("stability")
        and reply.request.hex() in {entry.get("request") for entry in sites.log("A")}
        for reply in map(pb.Reply.FromString, sites.replies)
        for answer in reply.answers
    )
    truths = {
        "One z-score per gene": "screen" in kinds,
        r"\(OS\)\. [^.]*\. NOT masked": ("screen", False) in sent,
        "Gradients of": "gradients" in kinds,
        "mean ranks": weighting.called,
        r"selected gene\. [^.]*\. NOT masked": ("gradients", False) in sent,
        "who did not train it": "held_out" in kinds,
        "Cox coefficient": "cox_screen" in kinds,
        "hazard ratios": "evaluate" in kinds,
        "How well the scores order": "evaluate" in kinds,
        "rank agreement": curves,
    }
    assert {claim: bool(re.search(claim, text)) for claim in truths} == truths


@pytest.mark.parametrize(
    ("policy", "plan", "warning"),
    [
        ("gradient_noise = 0", {}, "selected gene. With NO noise"),
        ("gradient_noise = 0", {}, "their mean can be worked out"),
        ("gradient_noise = 0.1", {}, "less than the standard noise"),
        ("exact_hinge = true", {"method": "paper"}, "EXACT hinge"),
        ("cox_gradients = true", {"comparators": ["stratified-cox"]}, "Cox's likelihood"),
        ("smallest_count = 1", {}, "single patients' times"),
        ("", {"cohort_weights": "pairs"}, "number of comparable pairs"),
    ],
)
def test_the_review_warns_of_each_weaker_protection(sites, policy, plan, warning):
    assert warning not in told(sites, draft("validate"))
    sites.set_policy(policy)
    assert warning in told(sites, draft("validate", **plan))


def test_the_review_tells_apart_a_sites_cohorts(tmp_path):
    sites = Federation(tmp_path, {"A": ["a", "b", "c"]})
    study = sites.begin("validate", validation_only=["c"]).study
    sections = review(sites.folders["A"], consent.find(sites.folders["A"], study.hash))
    assert "z-score" in str(sections["What will leave, for a, b"])
    assert "z-score" not in str(sections["What will leave, for c"])
    assert (sites.code("A", screen(["c"])), sites.code("A", evaluate(["c"]))) == ("OUTSIDE_PLAN", "NONE")


def test_the_review_promises_nothing_of_the_masks(sites):
    assert "count on its own part showing" in told(sites, draft())


def test_the_review_tells_how_the_cohort_was_read_what_changed_and_what_is_left(sites):
    def shares(text):
        return map(int, re.search(r"has (\d+)% .* at most (\d+)%, and leave at least (\d+)%", text).groups())

    first = told(sites, draft())
    assert "patients: 60, with" in first and "None of its patients is known" in first
    left, use, after = shares(first)
    assert (left, use + after) == (100, 100)

    sites.run(draft())
    assert "no patient or outcome has changed" in told(sites, draft())
    expression, _ = cohorts()["a"]
    sites.replace_cohort("a", expression.iloc[:, :-2], with_one_outcome_changed("a").iloc[:-2])
    second = told(sites, draft())
    assert "added: 0; removed: 2; with another outcome or follow-up: 1." in second
    assert after <= next(shares(second)) < 100


@pytest.mark.parametrize(
    ("policy", "code"),
    [("min_patients = 61", "COHORT_TOO_SMALL"), ("gradient_budget = 2", "BUDGET_EXHAUSTED")],
)
def test_the_review_foretells_a_refusal(sites, policy, code):
    assert "will REFUSE" not in told(sites, draft())
    sites.set_policy(policy)
    assert "will REFUSE" in told(sites, draft())
    sites.study = sites.consortium(draft()).study
    assert sites.code("A", propose(sites.study)) == code


def test_the_review_does_not_vouch_for_releases_that_the_accounts_lack(sites):
    assert "not covered" not in told(sites, draft())
    note_gap(sites.folders["A"].path)
    assert "What they showed is not covered" in told(sites, draft())


def test_an_approval_records_who_gave_it_and_ends(sites, at_a, monkeypatch):
    study = sites.study = sites.consortium(draft(), approved=False).study
    sites.ask("A", propose(study))
    last_day = date.today() + timedelta(90)
    assert f"until {last_day}" in at_a("approve", study.hash, "--by", "The ethics board")
    assert sites.log("A")[-1]["approver"] == "The ethics board"
    assert "By: The ethics board" in at_a("review", study.hash)

    class Later(date):
        today = staticmethod(lambda: last_day + timedelta(days))

    monkeypatch.setattr("fedsurv_client.privacy.proposal.date", Later)
    for days, code in enumerate(("NONE", "AWAITING_APPROVAL")):  # noqa: B007
        assert sites.code("A", propose(study)) == code
    assert f"{study.hash}  expired" in at_a("review")


def test_an_approval_holds_only_for_the_data_that_it_was_given_for(sites, at_a):
    study = sites.study = sites.consortium(draft(), approved=False).study
    sites.ask("A", propose(study))
    at_a("approve", study.hash)
    sites.replace_cohort("a", clinical=with_one_outcome_changed("a"))
    assert sites.code("A", propose(study)) == "AWAITING_APPROVAL"
    assert f"fedsurv site approve {study.hash}" in at_a("review")
    at_a("approve", study.hash)
    assert sites.code("A", propose(study)) == "NONE"
