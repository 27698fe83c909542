"""A site whose records are lost, cut, set back or copied stops, and its way back returns nothing."""

import shutil
import stat
import zipfile
from contextlib import closing

import pytest

import fedsurv
from fedsurv_client.data.reading import read_cohort
from fedsurv_client.folder import SiteFolder
from fedsurv_client.node.responder import Responder
from fedsurv_client.privacy import consent
from fedsurv_client.privacy.allowance import allowances, outlook
from fedsurv_client.privacy.audit import AuditLog, BrokenRecords
from fedsurv_client.privacy.continuity import Continuity
from fedsurv_client.privacy.ledger import Ledger
from fedsurv_client.privacy.policy import Policy
from fedsurv_client.privacy.recognition import Members
from fedsurv_client.privacy.recovery import recover
from tests.federation.lab import FEDSURV, Lab, approve_training, eventually, run_command, spent
from tests.privacy.federation import Federation, gradients, vectors
from tests.stored.test_format_1 import STORED

pytestmark = pytest.mark.filterwarnings("ignore::fedsurv.FedsurvWarning")

LEDGER, LOG, HEAD = "ledger.sqlite", "audit.jsonl", "audit.head"


def used_up(site):
    (allowance,) = allowances(site, Policy()).values()
    return spent([site]), round(1 - allowance.left, 9)


def delete(*names):
    return lambda folder, earlier: [(folder / name).unlink() for name in names]


def set_back(*names):
    return lambda folder, earlier: [shutil.copyfile(earlier / name, folder / name) for name in names]


def rewrite(name, change):
    return lambda folder, earlier: (folder / name).write_bytes(change((folder / name).read_bytes()))


FAULTS = {
    "ledger deleted": delete(LEDGER),
    "ledger set back": set_back(LEDGER),
    "ledger overwritten": rewrite(LEDGER, lambda _: b"rubbish" * 999),
    "log cut": rewrite(LOG, lambda text: text[: len(text) // 2]),
    "log edited": rewrite(LOG, lambda text: text.replace(b'"vectors": 3', b'"vectors": 1')),
    "log deleted": delete(LOG),
    "log and head deleted": delete(LOG, HEAD),
    "log and head set back": set_back(LOG, HEAD),
    "all deleted": delete(LEDGER, LOG, HEAD),
    "all set back": set_back(LEDGER, LOG, HEAD),
}
NOTICED_BY_THE_BOOKMARK_ALONE = ("all deleted", "all set back")


@pytest.mark.parametrize("fault", FAULTS)
def test_a_site_stops_and_its_recovery_returns_nothing(tmp_path, fault):
    def ask(seed):
        return responder.respond(sites.request(gradients(vectors(3, seed))), bookmark)[1]

    sites = Federation(tmp_path).begin()
    site = sites.folders["A"]
    responder = Responder(site, sites.gatekeepers["A"].respond)
    bookmark = ""
    bookmark = ask(1)
    earlier = shutil.copytree(site.path, tmp_path / "earlier")
    bookmark = ask(2)
    before = used_up(site)
    assert recover(site, "IT", "no reason", bookmark) is None

    FAULTS[fault](site.path, earlier)
    if fault not in NOTICED_BY_THE_BOOKMARK_ALONE:
        with pytest.raises(BrokenRecords):
            Continuity(site).check()
    with pytest.raises(BrokenRecords, match="site recover"):
        ask(3)
    assert "site recover" in run_command("site", "status", "--dir", site.path, status=1)

    recovery = recover(site, "IT", "a disk failed", "")  # Offline: the site has kept the bookmark.
    assert recovery.accounts_were_lost == (not fault.startswith("log"))
    assert all((site.path / name).exists() for name in recovery.set_aside)
    assert used_up(site) == before
    assert "by IT: a disk failed" in run_command("site", "audit", "--dir", site.path)
    assert all(each.decision != "approved" for each in Ledger(site.path).proposals())
    responder.check(bookmark)


def test_a_ledger_from_before_a_revocation_does_not_undo_it(tmp_path):
    sites = Federation(tmp_path).begin()
    site = sites.folders["A"]
    ledger = (site.path / LEDGER).read_bytes()
    consent.revoke(site, consent.find(site, sites.study.hash))
    (site.path / LEDGER).write_bytes(ledger)
    assert "set back" in recover(site, "IT", "restored", "").finding
    assert consent.find(site, sites.study.hash).decision == "revoked"


def test_a_crash_between_the_ledger_and_the_log_is_no_fault(tmp_path, monkeypatch):
    def fail_at_release(log, event, **details):
        if event == "release":
            raise OSError("the disk is full")
        append(log, event, **details)

    append = AuditLog.append
    sites = Federation(tmp_path).begin()
    monkeypatch.setattr(AuditLog, "append", fail_at_release)
    for seed in range(3):
        with pytest.raises(OSError, match="full"):
            sites.ask("A", gradients(vectors(1, seed)))
        Continuity(sites.folders["A"]).check()


def test_a_deleted_ledger_of_the_first_release_returns_nothing(tmp_path):
    path = shutil.copytree(STORED / "north", tmp_path / "north")
    (path / "secret.key").chmod(0o600)
    site = SiteFolder.open(path)
    Continuity(site).check()
    before = spent([site])
    (path / LEDGER).unlink()
    run_command("site", "recover", "--reason", "deleted", "--offline", "--dir", path)
    assert spent([site]) == before > 0
    assert Ledger(path).gap()


def test_a_new_key_returns_nothing_even_for_patients_that_it_does_not_know(tmp_path):
    sites = Federation(tmp_path).begin()
    site = sites.folders["A"]
    sites.ask("A", gradients(vectors(3)))
    before = used_up(site)
    (site.path / "secret.key").unlink()
    assert "Fingerprint" in run_command("site", "new-key", "--reason", "lost", "--dir", site.path)
    renewed = SiteFolder.open(site.path)
    assert renewed.card.identity_key != site.card.identity_key
    assert "key was replaced" in run_command("site", "audit", "--dir", site.path)

    assert used_up(renewed) == before
    allowance, _ = outlook(
        renewed, Policy(), Members.of(read_cohort(renewed.cohorts["a"]), renewed.keys.noise), "OS"
    )
    assert 1 - allowance.left == pytest.approx(before[1])


def test_a_bad_backup_or_another_sites_restores_nothing(lab):
    north, south = (lab.new_site(name).path for name in ("north", "south"))
    backup = lab.root / "north.zip"
    run_command("site", "backup", "--out", backup, "--dir", north)
    assert stat.S_IMODE(backup.stat().st_mode) == 0o600
    assert "another site" in run_command("site", "restore", backup, "--dir", south, status=2)
    whole = backup.read_bytes()
    with zipfile.ZipFile(lab.root / "other.zip", "w") as other:
        other.writestr("notes.txt", "")
    for contents in (
        b"",
        whole[:-50],
        whole[:200] + bytes(50) + whole[250:],
        (lab.root / "other.zip").read_bytes(),
    ):
        backup.write_bytes(contents)
        assert "is damaged" in run_command("site", "restore", backup, "--dir", lab.root / "new", status=2)
        assert not (lab.root / "new" / "secret.key").exists()


def test_a_running_federation_through_a_deleted_ledger_a_cut_log_a_copy_and_a_restore(tmp_path, background):
    def train(seed):
        return fedsurv.train(federation=lab.folder.path, plan={"seed": seed}, patience=60)

    def stops(name, finding):
        eventually(lambda: finding in lab.log(name))
        return True

    with closing(Lab(tmp_path, forks=True)) as lab:
        (site,) = sites = lab.simulated_sites(patients=60, genes=60, sites=1)
        lab.run_for_real(sites)
        approve_training(sites, fedsurv.Plan(seed=0))
        train(0)
        run_command("site", "backup", "--out", tmp_path / "backup.zip", "--dir", site.path)

        for seed, fault, finding in [
            (1, "ledger deleted", "ledger.sqlite was deleted"),
            (2, "log cut", "cut short"),
        ]:
            approve_training(sites, fedsurv.Plan(seed=seed))
            before = used_up(site)
            FAULTS[fault](site.path, None)
            study = background(train, seed)
            assert stops(site.name, finding)
            run_command("site", "recover", "--reason", fault, "--dir", site.path)
            assert used_up(site) == before
            approve_training(sites, fedsurv.Plan(seed=seed))
            study.result()

        copy = shutil.copytree(site.path, tmp_path / "copy")
        lab.start("copy", *FEDSURV, "site", "run", "--dir", copy)
        assert stops("copy", "is a copy")
        lab.kill("copy")

        # The backup is two studies old. Once it has answered in the original's place, the original stops.
        lab.kill(site.name)
        before = used_up(site)
        run_command("site", "restore", tmp_path / "backup.zip", "--dir", tmp_path / "restored")
        restored = SiteFolder.open(tmp_path / "restored")
        assert used_up(restored) == before
        lab.start("restored", *FEDSURV, "site", "run", "--dir", restored.path)
        approve_training([restored], fedsurv.Plan(seed=3))
        train(3)
        lab.start(site.name, *FEDSURV, "site", "run", "--dir", site.path)
        assert stops(site.name, "a copy of it has been running")
        run_command("site", "status", "--dir", site.path, status=1)
        run_command("site", "status", "--dir", restored.path)
