"""Studies during which a site's records are deleted, cut, set back or copied."""

import shutil
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from pathlib import Path

import fedsurv
from fedsurv_client.folder import SiteFolder
from fedsurv_client.privacy.allowance import allowances
from fedsurv_client.privacy.audit import HEAD, LOG, AuditLog
from fedsurv_client.privacy.ledger import LEDGER
from fedsurv_client.privacy.policy import Policy
from tests.federation.lab import Lab, approve_training, audit_logs_verify, eventually, run_command, spent


def _delete_ledger(site: SiteFolder, earlier: Path) -> None:
    (site.path / LEDGER).unlink()


def _cut_log(site: SiteFolder, earlier: Path) -> None:
    (site.path / LOG).write_bytes((site.path / LOG).read_bytes()[:-2000])


def _set_back(site: SiteFolder, earlier: Path) -> None:
    """As when a virtual machine returns to a snapshot: the files agree with each other."""
    for name in (LEDGER, LOG, HEAD):
        shutil.copyfile(earlier / name, site.path / name)


def _swap_for_a_copy(site: SiteFolder, earlier: Path) -> None:
    shutil.copytree(site.path.rename(earlier.with_suffix(".original")), site.path)


_FAULTS = {
    "The ledger is deleted": _delete_ledger,
    "The audit log is cut": _cut_log,
    "All records are set back": _set_back,
    "A copy takes the folder's place": _swap_for_a_copy,
}


def _used_up(site: SiteFolder) -> tuple[int, float]:
    return spent([site]), max(each.read_back for each in allowances(site, Policy()).values())


def _replies(site: SiteFolder) -> int:
    return sum(entry["event"] == "release" for entry in AuditLog(site.path).salvage())


def _meet(fault: str, lab: Lab, sites: list[SiteFolder], plan: fedsurv.Plan) -> list[object]:
    def strike(line: str) -> None:
        if line.startswith("round 5:") and not at_the_fault:
            before = _used_up(site)
            _FAULTS[fault](site, earlier)
            at_the_fault.extend([*before, _replies(site)])

    site = sites[plan.seed % len(sites)]
    approve_training(sites, plan)
    earlier = shutil.copytree(site.path, lab.root / f"earlier-{plan.seed}")
    at_the_fault: list[float] = []
    stops = lab.log(site.name).count("site recover")
    train = partial(fedsurv.train, federation=lab.folder.path, plan=plan, patience=120)
    with ThreadPoolExecutor(1) as background:
        study = background.submit(train, progress=fedsurv.Progress(strike))
        eventually(lambda: lab.log(site.name).count("site recover") > stops)
        time.sleep(3)
        vectors, read_back, replies = at_the_fault
        replies_while_stopped = _replies(site) - replies
        run_command("site", "status", "--dir", site.path, status=1)
        run_command("site", "recover", "--reason", fault, "--dir", site.path)
        after = _used_up(site)
        approve_training(sites, plan)
        # After a loss of accounts the run cannot be resumed, and the same command starts another.
        result = train() if study.exception() else study.result()
    nothing_returned = after[0] >= vectors and after[1] >= read_back - 1e-9
    return [
        fault,
        replies_while_stopped,
        nothing_returned,
        any(result.signature.weights),
        audit_logs_verify(sites),
    ]


def rows(root: Path) -> Iterator[list[object]]:
    with closing(Lab(root)) as lab:
        sites = lab.simulated_sites(patients=100, genes=300)
        lab.run_for_real(sites)
        for seed, fault in enumerate(_FAULTS):
            row = _meet(fault, lab, sites, fedsurv.Plan(seed=seed))
            yield row
            assert row[1:] == [0, True, True, True]
