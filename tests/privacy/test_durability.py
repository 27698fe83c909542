"""What a site and a coordinator keep between requests, and across a power cut."""

import os
import sqlite3
import stat

import pytest

import fedsurv
from fedsurv_client.data import cache
from fedsurv_client.privacy.accounts import Accounts
from fedsurv_client.privacy.ledger import Ledger
from fedsurv_common.plan import Plan
from fedsurv_common.storage import publish, write_atomically
from tests.privacy.federation import Federation, cohorts, screen


def test_a_cohort_is_read_once_for_each_of_two_plans_that_alternate(sites, monkeypatch):
    readings, read_cohort = [], cache.read_cohort
    monkeypatch.setattr(cache, "read_cohort", lambda *a, **k: readings.append(k) or read_cohort(*a, **k))
    cohorts = cache.CohortCache(sites.folders["A"].cohorts)
    for gene_ids in ("symbols", "as-is") * 3:
        cohorts.get("a", Plan(gene_ids=gene_ids))
    assert len(readings) == 2


@pytest.mark.parametrize(
    "write",
    [
        lambda path: write_atomically(path, "x"),
        lambda path: publish(path.parent, {path.name: "x"}, overwrite=True),
    ],
)
def test_a_rename_is_followed_by_a_sync_of_its_folder(tmp_path, monkeypatch, write):
    synced_after_rename = []

    def fsync(descriptor):
        status = os.fstat(descriptor)
        if stat.S_ISDIR(status.st_mode) and (tmp_path / "file").exists():
            synced_after_rename.append(status.st_ino)

    monkeypatch.setattr(os, "fsync", fsync)
    write(tmp_path / "file")
    assert tmp_path.stat().st_ino in synced_after_rename


def test_the_ledger_has_sqlite_sync_the_folder_at_each_commit(tmp_path, monkeypatch):
    levels = set()

    class Watched(sqlite3.Connection):
        def close(self):
            levels.add(self.execute("PRAGMA synchronous").fetchone()[0])
            super().close()

    connect = sqlite3.connect
    monkeypatch.setattr(sqlite3, "connect", lambda *a, **k: connect(*a, **k, factory=Watched))
    Ledger(tmp_path).set_once("run", "fact", b"value")
    assert levels == {3}  # EXTRA, as https://sqlite.org/pragma.html#pragma_synchronous names it.


def test_confidential_results_are_readable_by_their_owner_only(tmp_path):
    umask = os.umask(0o022)
    try:
        fedsurv.train(cohorts(), tmp_path)
    finally:
        os.umask(umask)
    shared = {path.name for path in tmp_path.rglob("*.*") if path.stat().st_mode & 0o077}
    assert "report.html" in shared
    assert not any(name.endswith(".csv") for name in shared)


def test_a_commit_that_fails_loses_no_charge(sites, monkeypatch):
    """A full disk shows only at the commit, once the accounts have handed over all their changes."""

    def commit_to_a_full_disk(accounts, database):
        commit(accounts, database)
        raise sqlite3.OperationalError("database or disk is full")

    def stored_exposures(sites):
        site = sites.folders["A"]
        return Accounts(Ledger(site.path), site.keys.noise).exposure.of_patients.tolist()

    commit = Accounts.commit
    undisturbed = Federation(sites.root / "undisturbed").begin()
    sites.begin()
    with monkeypatch.context() as patch, pytest.raises(OSError, match="disk is full"):
        patch.setattr(Accounts, "commit", commit_to_a_full_disk)
        sites.ask("A", screen())
    answer, undisturbed_answer = sites.ask("A", screen()), undisturbed.ask("A", screen())
    assert stored_exposures(sites) == stored_exposures(undisturbed)
    assert answer == undisturbed_answer
