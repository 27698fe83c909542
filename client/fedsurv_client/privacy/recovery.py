"""`fedsurv site recover`: the recorded way back from lost, cut or copied records. It gives nothing back."""

import hashlib
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from pathlib import Path

from fedsurv_client.folder import SECRET, SiteFolder
from fedsurv_client.privacy.accounts import Accounts
from fedsurv_client.privacy.audit import HEAD, LOG, AuditLog, BrokenRecords, Entry
from fedsurv_client.privacy.bookmark import Bookmark, Spending
from fedsurv_client.privacy.continuity import (
    FOREIGN_BOOKMARK,
    Continuity,
    LogSummary,
    is_copy,
    is_damaged_database,
    kept_bookmark,
    mark_as_original,
)
from fedsurv_client.privacy.ledger import LEDGER, Ledger
from fedsurv_client.privacy.privacy_loss import PrivacyLosses
from fedsurv_common.storage import write_atomically

SET_ASIDE = "damaged-"
"""Begins the name of each file that a recovery has replaced. None is ever deleted."""


@dataclass(frozen=True)
class Recovery:
    finding: str
    accounts_were_lost: bool
    spending: Spending
    set_aside: dict[str, str]  # Each file's new name, and its SHA-256.
    withdrawn: list[str]  # The studies that must be approved again.


def recover(site: SiteFolder, by: str, reason: str, sealed_bookmark: str | None) -> Recovery | None:
    """None if nothing is wrong. The bookmark is the coordinator's, or None if that keeps none."""
    try:
        Continuity(site).check(sealed_bookmark or "")
    except BrokenRecords as broken:
        finding = broken.finding
    else:
        return None

    log = AuditLog(site.path)
    sealed = [sealed_bookmark or "", kept_bookmark(site.path)]
    bookmarks = [bookmark for each in sealed if (bookmark := Bookmark.unseal(each, site.keys))]
    with log.lock:
        entries = [entry for entry in log.salvage() if entry.get("event", "request") != "request"]
        summary = LogSummary()
        for entry in entries:
            with suppress(KeyError, TypeError, ValueError):  # The line may be the damaged one.
                summary.add(entry)
        is_log_intact = _is_intact(log)
        ledger, set_aside = _open_ledger(site)

        spending = summary.spending
        for bookmark in bookmarks:
            spending = spending.at_least(bookmark.spending)
        is_ledger_behind = summary.is_ahead_of(ledger) or ledger.revision() < spending.revision
        if is_ledger_behind and not summary.spending.revision:
            spending = spending.at_least(_spent_by_first_release(entries))
        # A twin may have released other things under the same revisions.
        is_log_whole = is_log_intact and not summary.is_behind(ledger)
        has_twin = is_log_whole and not all(summary.holds(bookmark, log) for bookmark in bookmarks)
        is_unwitnessed_copy = is_copy(site.path) and sealed_bookmark is None
        accounts_were_lost = is_ledger_behind or has_twin or is_unwitnessed_copy

        # The ledger comes first: after a crash in between, it is ahead of the log, which stops the site.
        withdrawn = _withdraw_approvals(ledger, summary.revoked)
        if accounts_were_lost or is_copy(site.path):  # The coordinator could hand back an old bookmark.
            PrivacyLosses(ledger).close_earlier_studies()
        if has_twin:  # Each may have spent on studies of its own.
            spending = spending.model_copy(update={"rho": spending.rho + PrivacyLosses(ledger).largest})
        spending = _charge(site, ledger, spending, accounts_were_lost)
        if not is_log_intact:
            set_aside |= _set_aside(site.path, LOG, HEAD)
        recovery = Recovery(finding, accounts_were_lost, spending, set_aside, withdrawn)
        accepted = summary.accepted | {bookmark.position.hash for bookmark in bookmarks}
        _record(log, recovery, by, reason, accepted)
        mark_as_original(site.path)
        (site.path / FOREIGN_BOOKMARK).unlink(missing_ok=True)
    return recovery


def replace_key(site: SiteFolder, by: str, reason: str) -> Recovery:
    """Store the new keys that `site` has. The accounts knew patients by the old ones, so they are lost."""
    Continuity(site).check()
    ledger = Ledger(site.path)
    withdrawn = _withdraw_approvals(ledger, set())
    log = AuditLog(site.path)
    log.append("request", purpose="a new key")  # So that a crash after the next line leaves the two agreeing.
    spending = _charge(site, ledger, Spending(), accounts_were_lost=True)
    recovery = Recovery("The site's key was replaced.", True, spending, {}, withdrawn)
    _record(log, recovery, by, reason, set())
    write_atomically(site.path / SECRET, site.keys.secret, private=True)
    return recovery


def _record(log: AuditLog, recovery: Recovery, by: str, reason: str, accepted: set[str]) -> None:
    log.append(
        "recovery",
        by=by,
        reason=reason,
        finding=recovery.finding,
        accounts_were_lost=recovery.accounts_were_lost,
        set_aside=recovery.set_aside,
        withdrawn=recovery.withdrawn,
        accepted=sorted(accepted),
        revision=recovery.spending.revision,
        spent=recovery.spending.vectors,
        exposure=recovery.spending.exposure,
        outcome_exposure=recovery.spending.outcome_exposure,
        rho=asdict(recovery.spending.rho),
    )


def _is_intact(log: AuditLog) -> bool:
    try:
        for _ in log.verified():
            pass
    except BrokenRecords:
        return False
    return True


def _open_ledger(site: SiteFolder) -> tuple[Ledger, dict[str, str]]:
    """The site's ledger, or else a new one, with the damaged one set aside."""
    try:
        ledger = Ledger(site.path)
        if ledger.select("PRAGMA quick_check") == [("ok",)]:
            return ledger, {}
    except OSError as error:
        if not is_damaged_database(error):
            raise
    set_aside = _set_aside(site.path, LEDGER, f"{LEDGER}-journal")
    return Ledger(site.path), set_aside


def _spent_by_first_release(entries: Iterable[Entry]) -> Spending:
    """Its entries give one number for all the cohorts of a reply, so each of them is charged with that."""
    replies = {entry.get("request"): entry for entry in entries if entry["event"] == "release"}
    vectors: Counter[str] = Counter()
    for entry in replies.values():
        vectors.update(dict.fromkeys(entry.get("cohorts", ()), entry.get("vectors", 0)))
    return Spending(vectors=vectors)


def _withdraw_approvals(ledger: Ledger, revoked: set[str]) -> list[str]:
    """A revocation may be among what was lost, and so may the part of an approval that was used up."""
    approved = [proposal.hash for proposal in ledger.proposals() if proposal.decision == "approved"]
    for study in approved:
        ledger.withdraw(study, "revoked" if study in revoked else "pending")
    return [study for study in approved if study not in revoked]


def _charge(site: SiteFolder, ledger: Ledger, known: Spending, accounts_were_lost: bool) -> Spending:
    """Raise the ledger to all that is known to be spent. Returns what it then holds."""
    accounts = Accounts(ledger, site.keys.noise)
    own = Spending(
        revision=ledger.revision() + 1,
        vectors=ledger.spent(),
        exposure=accounts.exposure.largest,
        outcome_exposure=accounts.outcomes.largest,
        rho=accounts.losses.largest,
    )
    spending = own.at_least(known.model_copy(update={"revision": known.revision + 1}))
    if accounts_were_lost:
        accounts.write_off(spending.exposure)
        accounts.outcomes.write_off(spending.outcome_exposure)
        accounts.losses.write_off(spending.rho)
    with ledger.transaction() as database:
        accounts.commit(database)
        ledger.raise_to(database, spending.revision, spending.vectors)
    return spending


def _set_aside(folder: Path, *names: str) -> dict[str, str]:
    digests = {}
    for path in (folder / name for name in names):
        if path.exists():
            kept = path.rename(folder / f"{SET_ASIDE}{datetime.now(UTC):%Y%m%dT%H%M%S%f}-{path.name}")
            with kept.open("rb") as file:
                digests[kept.name] = hashlib.file_digest(file, "sha256").hexdigest()
    return digests
