"""Single records as the first release wrote them. Never regenerate them: later ones must open them."""

import json
import shutil
import sqlite3
from contextlib import closing
from datetime import date, timedelta
from pathlib import Path

import pytest

from fedsurv_client.privacy import consent
from fedsurv_client.privacy.ledger import Ledger
from fedsurv_client.privacy.proposal import Proposal
from fedsurv_common.errors import FedsurvError
from fedsurv_common.plan import Plan
from fedsurv_common.study import Study
from fedsurv_common.wire import fedsurv_pb2 as pb
from fedsurv_server.exchange.checkpoint import Checkpoint
from tests.privacy.federation import EVERYONE, draft, propose, screen, universe

STORED = Path(__file__).parents[1] / "stored" / "format-1" / "single-records"
STORED_STUDY = "7718-dbb5-55b2-c628-b8fe-1c54-2191-3012"


def change_ledger(site, script):
    with closing(sqlite3.connect(site.path / "ledger.sqlite")) as database:
        database.executescript(script)


def test_a_stored_ledger_and_audit_log_open_and_go_on(sites, command):
    site = sites.folders["A"]
    (site.path / "ledger.sqlite").unlink()
    change_ledger(site, (STORED / "ledger.sql").read_text())
    for name in ("audit.jsonl", "audit.head"):
        shutil.copy(STORED / name, site.path)
    assert f"{STORED_STUDY}  approved" in command("site", "review", "--dir", site.path)
    command("site", "revoke", STORED_STUDY, "--dir", site.path)
    audited = command("site", "audit", "--dir", site.path)
    assert "a has answered 3 weight vectors" in audited and "is intact: 8 entries" in audited
    assert [(each.hash, each.standing) for each in Ledger(site.path).proposals()] == [
        (STORED_STUDY, "revoked")
    ]


def test_a_stored_proposal_opens_and_its_sites_keys_are_still_derived_alike(sites):
    proposal = consent.find(sites.folders["A"], str(STORED / "proposal.json"))
    assert (proposal.study.cohorts, list(proposal.study.sites)) == (EVERYONE, sites.sites)


def test_a_stored_journal_opens():
    assert pb.Reply.FromString(Checkpoint(STORED / "journal").recall(b"\x01")).answers[0].sum == bytes(16)


def test_an_approval_from_before_a_new_plan_key_still_holds(sites):
    site, sites.study = sites.folders["A"], draft().on_sites(sites.coordinator, sites.sites)
    stored = json.loads(sites.study.text)
    del stored["plan"]["agreement"]
    older = Proposal.of(json.dumps(stored))
    consent.approve(site, older)
    assert older.hash != sites.study.hash
    assert sites.code("A", universe(), study=older.hash) == "NONE"


def test_a_later_plan_key_changes_the_hash_only_of_plans_that_use_it(sites, monkeypatch):
    class LaterPlan(Plan):
        novelty: int = 0

    class LaterStudy(Study):
        plan: LaterPlan

    study = draft().on_sites(sites.coordinator, sites.sites)
    sites.study, today = study, study.hash
    monkeypatch.setattr("fedsurv_common.study.Plan", LaterPlan)
    unused, used = (LaterStudy(**study.model_dump() | {"plan": LaterPlan(novelty=value)}) for value in (0, 1))
    assert unused.hash == today
    assert sites.code("A", propose(unused), study=unused.hash) == "AWAITING_APPROVAL"
    assert sites.code("A", propose(used), study=used.hash) == "OTHER_PROTOCOL"
    assert "'plan.novelty' comes from a newer fedsurv" in sites.log("A")[-1]["detail"]


def test_a_study_that_cannot_be_read_stops_no_other_from_being_revoked(sites, command):
    site = sites.begin().folders["A"]
    change_ledger(
        site, f"INSERT INTO studies VALUES ('{'0' * 32}', '{{\"task\": 7}}', 'approved', NULL, NULL)"
    )
    assert "cannot be read by this release" in command("site", "review", "--dir", site.path)
    for study in (sites.study.hash, "0" * 32):
        command("site", "revoke", study, "--dir", site.path)
    assert [each.standing for each in Ledger(site.path).proposals()] == ["revoked", "revoked"]


def test_records_from_a_newer_release_are_refused(sites, tmp_path):
    change_ledger(sites.folders["A"], "PRAGMA user_version = 99")
    (tmp_path / "run.json").write_text('{"format": 2}')
    for opening in (lambda: Ledger(sites.folders["A"].path), lambda: Checkpoint(tmp_path)):
        with pytest.raises(FedsurvError, match="newer fedsurv"):
            opening()


def test_a_damaged_journal_names_the_remedy(tmp_path):
    (tmp_path / "run.json").write_text('{"form')
    with pytest.raises(FedsurvError, match="to start afresh"):
        Checkpoint(tmp_path)


def test_a_ledger_of_the_first_release_gains_accounts_that_know_what_they_lack(sites):
    site = sites.folders["A"]
    assert not Ledger(site.path).gap()
    (site.path / "ledger.sqlite").unlink()
    change_ledger(site, (STORED / "ledger.sql").read_text())
    ledger = Ledger(site.path)
    assert ledger.gap()
    assert ledger.spent() == {"a": 3}
    assert ledger.proposal(STORED_STUDY).approval.last_day == date.today() + timedelta(90)


def test_an_approval_does_not_cover_a_kind_of_question_that_came_after_it(sites):
    site = sites.begin().folders["A"]
    change_ledger(site, """UPDATE facts SET value = CAST('["universe"]' AS BLOB) WHERE name = 'kinds'""")
    assert sites.code("A", universe()) == "NONE"
    assert sites.code("A", screen()) == "AWAITING_APPROVAL"
