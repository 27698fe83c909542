"""`fedsurv site doctor`: tries all that a site needs, in order, and names the fix for each failure."""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import httpx

from fedsurv_client.data.reading import read_cohort
from fedsurv_client.folder import POLICY, SiteFolder
from fedsurv_client.node import presence
from fedsurv_client.node.failures import Failure, Stage, explain
from fedsurv_client.node.fleet import CALL_FAILURES, Fleet
from fedsurv_client.privacy.continuity import Continuity
from fedsurv_client.privacy.policy import Policy
from fedsurv_common.errors import FedsurvError
from fedsurv_common.flower import APPLICATION_HEADER, VERSION_HEADER
from fedsurv_common.identity import fingerprint
from fedsurv_common.storage import storage_trouble
from fedsurv_common.version import VERSION, release

_CLOCK_NOTICE_SECONDS = 30


@dataclass(frozen=True)
class Finding:
    verdict: Literal["ok", "warning", "FAILED", "skipped"]
    subject: str
    text: str


def examine(folder: SiteFolder, endpoint: str = "OS") -> Iterator[Finding]:
    """Yields each finding as soon as it is made, since reading a large cohort takes a while."""
    trouble = storage_trouble(folder.path)
    yield Finding("FAILED" if trouble else "ok", "folder", trouble or f"{folder.path} is writable.")
    try:
        Continuity(folder).check()
    except (FedsurvError, OSError) as error:
        yield Finding("FAILED", "records", str(error))
    else:
        yield Finding("ok", "records", "The audit log is intact, and agrees with the ledger.")
    try:
        policy = Policy.load(folder.path / POLICY)
    except FedsurvError as error:
        yield Finding("FAILED", "policy", str(error))
    else:
        yield Finding("ok", "policy", f"{folder.path / POLICY} is valid.")
        for name, path in folder.cohorts.items():
            yield _cohort(name, path, endpoint, policy)
    if presence.is_relaying(folder.path):
        yield Finding("skipped", "network", "This site answers through a SuperNode, and dials nobody itself.")
        return
    try:
        yield from _network(folder)
    except FedsurvError as error:
        yield Finding("FAILED", "settings", str(error))


def _cohort(name: str, path: Path, endpoint: str, policy: Policy) -> Finding:
    subject = f"cohort {name}"
    try:
        cohort = read_cohort(path, endpoint=endpoint)
    except (FedsurvError, OSError) as error:
        return Finding("FAILED", subject, str(error))
    patients = len(cohort.event)
    events = int(cohort.event.sum())
    if shortfalls := policy.shortfalls(patients, events):
        return Finding("FAILED", subject, f"{'; '.join(shortfalls)}. `fedsurv check` shows who is left out.")
    return Finding("ok", subject, f"{patients} patients, {events} events. `fedsurv check` tells more.")


def _network(folder: SiteFolder) -> Iterator[Finding]:
    """One real call, as `site run` makes it. How far it gets tells which stages work."""
    headers = httpx.Headers()
    with closing(Fleet(folder)) as fleet:
        route = fleet.route
        try:
            headers = fleet.activate()
            failure = _check_application(headers, folder)
        except CALL_FAILURES as error:
            failure = explain(error, route)
    stages: dict[Stage, str] = {
        "name resolution": "The proxy's name resolves." if route.proxy else f"{route.address} resolves.",
        "proxy": "It passes the connection on." if route.proxy else "None is used.",
        "connection": f"{route.address} answers.",
        "TLS": f"The certificate is that of {folder.coordinator}.",
        "admission": f"{folder.name} is admitted.",
    }
    failed = False
    for stage, success in stages.items():
        if failed:
            yield Finding("skipped", stage, "Mend the failure above first.")
        elif failure is not None and failure.stage == stage:
            failed = True
            yield Finding("FAILED", stage, failure.advice)
        else:
            yield Finding("ok", stage, success)
    if failure is None:
        yield _signatures(fleet.trust.pinned_key)
        yield _clock(fleet.clock_ahead)
        yield _versions(headers.get(VERSION_HEADER, ""))
    elif failure.stage == "signatures":
        yield Finding("FAILED", failure.stage, failure.advice)


def _signatures(key: str | None) -> Finding:
    if key is None:
        return Finding("warning", "signatures", "The coordinator does not sign its requests. Upgrade it.")
    return Finding("ok", "signatures", f"The coordinator signs with the key {fingerprint(key.encode())}.")


def _clock(ahead: float) -> Finding:
    if abs(ahead) < _CLOCK_NOTICE_SECONDS:
        return Finding("ok", "clock", "It agrees with the coordinator's.")
    return Finding(
        "warning",
        "clock",
        f"This machine's clock is {abs(ahead):.0f} s {'ahead of' if ahead > 0 else 'behind'} the "
        "coordinator's. Studies run, but the two sides' logs will disagree. Set both clocks by NTP.",
    )


def _check_application(headers: httpx.Headers, folder: SiteFolder) -> Failure | None:
    if headers.get(APPLICATION_HEADER) == folder.application.fingerprint:
        return None
    return Failure(
        "admission",
        "The site's name, cohorts or invitation have changed since it was admitted. "
        "Run `fedsurv site apply`, and have the operator admit it again.",
    )


def _versions(theirs: str) -> Finding:
    if theirs == VERSION:
        return Finding("ok", "versions", f"Both sides run fedsurv {VERSION}.")
    older = "this site" if release(VERSION) < release(theirs) else "the coordinator"
    return Finding(
        "warning",
        "versions",
        f"This site runs fedsurv {VERSION}, the coordinator {theirs!a}. Upgrade {older}.",
    )
