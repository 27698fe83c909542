import errno
import hashlib
import json
import os
import sqlite3
from contextlib import suppress

import pytest

from fedsurv_client.privacy import audit, consent
from fedsurv_client.privacy.audit import AuditLog, BrokenRecords
from fedsurv_common.errors import FedsurvError
from tests.privacy.federation import evaluate, gradients, screen, vectors


@pytest.fixture
def log(tmp_path):
    log = AuditLog(tmp_path)
    for size in range(4):
        log.append("request", size=size)
    return log


def sizes(log):
    return [entry["size"] for entry, _ in log.verified()]


def full_disk(*_, **__):
    raise OSError(errno.ENOSPC, "No space left on device")


TAMPERING = {
    "an edit": lambda lines: [lines[0], lines[1].replace(b'"size": 1', b'"size": 9'), *lines[2:]],
    "an edit of the last line": lambda lines: [*lines[:3], lines[3].replace(b'"size": 3', b'"size": 9')],
    "a line removed": lambda lines: [lines[0], *lines[2:]],
    "the first line removed": lambda lines: lines[1:],
    "two lines swapped": lambda lines: [lines[0], lines[2], lines[1], lines[3]],
    "a line repeated": lambda lines: [*lines, lines[3]],
    "a line of rubbish": lambda lines: [*lines[:2], b"\xff[]\n", *lines[2:]],
    "a cut": lambda lines: lines[:3],
    "a cut within a line": lambda lines: [*lines[:3], lines[3][:20]],
    "all removed": lambda lines: [],
}


@pytest.mark.parametrize("tamper", TAMPERING.values(), ids=TAMPERING)
def test_a_change_is_found_and_later_entries_do_not_heal_it(log, tamper):
    log.path.write_bytes(b"".join(tamper(log.path.read_bytes().splitlines(keepends=True))))
    for _ in range(2):
        with pytest.raises(FedsurvError, match=r"was changed|was cut short"):
            sizes(log)
        with suppress(BrokenRecords):
            log.append("request", size=4)


def test_nothing_is_added_to_a_log_that_was_cut(log):
    log.path.write_bytes(log.path.read_bytes()[:-1])
    with pytest.raises(BrokenRecords, match="cut short"):
        log.append("request", size=4)


@pytest.mark.parametrize("head", [None, "", '{"format": 1}', '{"format": 2}'])
def test_a_lost_head_is_not_made_anew(log, tmp_path, head):
    path = tmp_path / "audit.head"
    path.unlink() if head is None else path.write_text(head)
    for use in (lambda: log.append("request"), lambda: sizes(log)):
        with pytest.raises(OSError, match=r"site recover|newer fedsurv"):
            use()


def test_a_line_torn_by_a_crash_is_dropped(log):
    with log.path.open("ab") as file:
        file.write(b'{"format": 1, "numb')
    assert sizes(log) == [0, 1, 2, 3]
    log.append("request", size=4)
    assert sizes(log) == [0, 1, 2, 3, 4]


def test_lines_whose_head_could_not_be_written_stay_in_the_chain(log, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(audit, "write_atomically", full_disk)
        for size in (4, 5):
            with pytest.raises(OSError):
                log.append("request", size=size)
    log.append("request", size=6)
    assert sizes(log) == list(range(7))


def test_each_request_is_logged_with_its_release_or_refusal(sites):
    request = sites.begin().request(screen(), gradients(vectors(3)))
    reply = sites.gatekeepers["A"].respond(request)
    sites.ask("A", evaluate())
    approval, _, _, asked, released, _, refused = sites.log("A")
    assert approval["proposal"] == json.loads(sites.study.text)
    assert asked["request"] == released["request"] == hashlib.sha256(request).hexdigest()
    assert (released["reply"], released["size"]) == (hashlib.sha256(reply).hexdigest(), len(reply))
    assert (released["answers"], released["vectors"]) == ({"screen": 1, "gradients": 1}, 3)
    assert (refused["event"], refused["study"]) == ("refusal", sites.study.hash)


@pytest.mark.parametrize("good_writes", range(4))
def test_nothing_is_sent_unless_it_is_on_disk_first(sites, monkeypatch, good_writes):
    """A request takes four writes: its line and the head, then its release's line and the head."""
    sites.begin()
    writes = iter([os.fsync] * good_writes)
    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space"):
        patch.setattr(os, "fsync", lambda file: next(writes, full_disk)(file))
        sites.ask("A", gradients(vectors(3)))
    assert sites.code("A", gradients(vectors(3))) == "NONE"
    assert sites.log("A")[-1]["event"] == "release"
    assert sites.spent() == {"a": 3}


def test_nothing_is_sent_without_the_ledger(sites):
    (sites.begin().folders["A"].path / "ledger.sqlite").write_bytes(b"damaged" * 1000)
    with pytest.raises(OSError, match=r"ledger\.sqlite") as failure:
        sites.ask("A", gradients(vectors()))
    assert isinstance(failure.value.__cause__, sqlite3.DatabaseError)


def test_a_full_disk_stops_an_approval_but_not_a_revocation(sites, monkeypatch):
    site = sites.begin().folders["A"]
    with monkeypatch.context() as patch:
        patch.setattr(AuditLog, "append", full_disk)
        with pytest.raises(OSError):
            consent.revoke(site, consent.find(site, sites.study.hash))
        with pytest.raises(OSError):
            consent.approve(site, sites.study)
    assert sites.code("A", screen()) == "REVOKED"
