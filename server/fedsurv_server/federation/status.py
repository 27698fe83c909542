"""The text of `fedsurv coordinator status`."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime, timedelta

from fedsurv_server.federation.certificates import expiry
from fedsurv_server.federation.folder import CERTIFICATE, CoordinatorFolder
from fedsurv_server.federation.frames import Note

_RENEWAL_NOTICE = timedelta(days=30)


def describe(folder: CoordinatorFolder, live: Note | None) -> str:
    lines = [*_coordinator(folder, live), "", *_sites(folder, live)]
    if live is not None:
        lines += ["", *_studies(live["studies"])]
    return "\n".join(lines)


def _coordinator(folder: CoordinatorFolder, live: Note | None) -> Iterator[str]:
    state = "is not running. Start `fedsurv coordinator serve`" if live is None else "is serving"
    yield f"{folder.invitation.coordinator} at {folder.invitation.address} {state}."
    until = expiry(folder.path / CERTIFICATE)
    soon = until - datetime.now(UTC) < _RENEWAL_NOTICE
    yield f"Its certificate is valid until {until:%Y-%m-%d}." + soon * " Run `fedsurv coordinator renew`."


def _sites(folder: CoordinatorFolder, live: Note | None) -> Iterator[str]:
    rows = []
    for site in folder.sites():
        seen = {} if live is None else live["sites"].get(site.card.name, {})
        state, version = seen.get("state", "-"), seen.get("version") or "-"
        rows.append((site.card.name, state, version, site.fingerprint, ", ".join(site.card.cohorts)))
    if rows:
        yield from _table([("Site", "State", "Version", "Fingerprint", "Cohorts"), *rows])
    else:
        yield "No site is admitted yet."


def _studies(studies: Sequence[Note]) -> Iterator[str]:
    rows = []
    for study in studies:
        awaited = f" (no reply yet from {', '.join(study['awaited'])})" if study["awaited"] else ""
        rows.append(
            (study["started"], "running" if study["running"] else "ended", study["progress"] + awaited)
        )
    if rows:
        yield from _table([("Study since", "State", "Progress"), *rows])
    else:
        yield "No study has run since the coordinator started."


def _table(rows: Sequence[Sequence[str]]) -> Iterator[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        yield "  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip()
