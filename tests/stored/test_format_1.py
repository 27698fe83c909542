"""format-1/ is what the first release stored. Every later one must open it whole, and go on from it."""

import json
import re
import shutil
from contextlib import closing
from pathlib import Path

import pandas as pd
import pytest

import fedsurv
from fedsurv_client.folder import SiteFolder
from fedsurv_client.privacy.audit import AuditLog
from fedsurv_common.enrolment import Application
from fedsurv_server.exchange.checkpoint import Checkpoint
from fedsurv_server.federation.coordinator_folder import CoordinatorFolder
from tests.federation.lab import FEDSURV, Lab, run_command

pytestmark = pytest.mark.filterwarnings("ignore::fedsurv.FedsurvWarning")

STORED = Path(__file__).with_name("format-1")
FACTS = json.loads((STORED / "facts.json").read_text())
STUDIES = FACTS["studies"]
SITES = ("north", "south")


@pytest.fixture
def stored(tmp_path):
    """A copy, with the modes that Git does not keep."""
    copy = shutil.copytree(STORED, tmp_path / "stored")
    for site in SITES:
        (copy / site / "secret.key").chmod(0o600)
    return copy


def test_the_signature_gives_the_same_scores():
    scores = fedsurv.score(STORED / "signature.json", STORED / "cohorts" / "hospital-1" / "cohort.toml")
    expected = pd.read_csv(STORED / "scores.csv")
    assert list(scores["sample"]) == list(expected["sample"])
    assert list(scores["score"]) == pytest.approx(list(expected["score"]), rel=1e-5)


def test_the_plan_and_the_cohort_toml_still_train():
    cohorts = [STORED / "cohorts" / "hospital-1" / "cohort.toml", STORED / "cohorts" / "hospital-2"]
    assert any(fedsurv.train(cohorts, plan=STORED / "finished.toml").signature.weights)


def test_the_sites_keep_their_keys_and_their_admission(stored):
    applications = [SiteFolder.open(stored / site).application for site in SITES]
    assert applications == [Application.load(stored / site / "application.toml") for site in SITES]
    assert list(CoordinatorFolder.open(stored / "coordinator").sites()) == applications


def test_a_plan_still_proposes_the_same_study(stored):
    options = ("--plan", stored / "pending.toml", "--out", stored / "again.json")
    assert STUDIES["pending"] in run_command(
        "coordinator", "propose", *options, "--dir", stored / "coordinator"
    )


@pytest.mark.parametrize("site", SITES)
def test_a_site_keeps_its_decisions_and_its_audit_log(stored, site):
    review = run_command("site", "review", "--dir", stored / site)
    assert f"{STUDIES['finished']}  approved" in review
    assert f"{STUDIES['revoked']}  revoked" in review
    assert STUDIES["pending"] in review
    assert STUDIES["pending"] in run_command(
        "site", "approve", stored / "pending.json", "--dir", stored / site
    )

    entries, last_hash = re.search(r"(\d+) entries.*hash is (\w+)", FACTS["audits"][site]).groups()
    hashes = [each for _, each in AuditLog(stored / site).verified()]
    assert hashes[int(entries) - 1] == last_hash
    assert len(hashes) > int(entries)
    spent = re.search(r"has answered [\d,]+ weight vectors", FACTS["audits"][site])[0]
    assert spent in run_command("site", "audit", "--dir", stored / site)


def test_the_checkpoint_holds_its_rounds(stored):
    (folder,) = [path for path in (stored / "coordinator" / "studies").iterdir() if path.is_dir()]
    rounds = [bytes.fromhex(path.name) for path in folder.iterdir() if path.name != "run.json"]
    assert len(rounds) == 4
    assert all(Checkpoint(folder).recall(questions) is not None for questions in rounds)


def test_the_federation_finishes_its_unfinished_study(stored):
    def train():
        return fedsurv.train(federation=stored / "coordinator", plan=stored / "unfinished.toml", patience=120)

    with closing(Lab(stored / "lab", forks=True)) as lab:
        # The stored port may be taken and the stored certificates expire, so the lab lends its own.
        for name in ("authority.pem", "server.pem"):
            shutil.copy(lab.folder.path / name, stored / "coordinator")
        invitation = lab.folder.invitation.model_copy(update={"coordinator": "Stored"})
        for folder in ("coordinator", *SITES):
            (stored / folder / "invitation.toml").write_text(invitation.to_toml())
        lab.start("serve", *FEDSURV, "coordinator", "serve", "--dir", stored / "coordinator")
        for site in SITES:
            lab.start(site, *FEDSURV, "site", "run", "--dir", stored / site)
        try:
            result = train()
        except fedsurv.FedsurvError as error:
            # A run is bound to its sites' release, so that no answer is ever computed in two ways.
            assert "to start afresh" in str(error)
            result = train()
    assert result.study.hash == STUDIES["unfinished"]
    assert any(result.signature.weights)
    assert not any(
        path.is_dir() for path in (stored / "coordinator" / "studies").glob(f"{result.study.hash}*")
    )
