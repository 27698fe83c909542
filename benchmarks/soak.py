"""Does a federation last? Name the parts to run, or none for all. PARTS lists them.

`faults` and `uplink` need root and the programs in benchmarks/namespaces.py. `disk` needs root, `memory`
Linux, and `upgrade` the project's Git history.
"""

import os
import secrets
import sys
import tempfile
import time
from collections.abc import Sequence
from contextlib import ExitStack, closing
from pathlib import Path

import numpy as np

import fedsurv
from benchmarks import faults, full_disk, lost_records, namespaces, upgrade
from benchmarks.timing import print_table
from fedsurv_client.folder import SiteFolder
from fedsurv_client.privacy import consent
from fedsurv_client.privacy.ledger import Ledger
from fedsurv_common.study import StudyDraft, Task
from fedsurv_server.federation import connect
from fedsurv_server.federation.link import live_status
from tests.federation.lab import FEDSURV, RESPONDERS, Lab, eventually
from tests.federation.stock import start_stock_flower


def survive_faults(root: Path) -> None:
    if namespaces.are_available("faults"):
        header = ["Fault", "Phases hit", "Same signature", "Budget spent once", "Logs verify", "Seconds"]
        print_table(header, faults.rows(root))


def slow_uplink(root: Path) -> None:
    """One reply that takes longer than a signature's time may be off, at 25 kB/s."""
    if not namespaces.are_available("uplink"):
        return
    with ExitStack() as cleanup:
        network = namespaces.Network(cleanup)
        lab = cleanup.enter_context(closing(Lab(root, f"{network.add_host('coordinator')}:443")))
        site = lab.new_site("slow")
        network.add_host("slow")
        network.throttle("slow", 25_000)
        serve = (*FEDSURV, "coordinator", "serve", "--dir", lab.folder.path)
        lab.start("serve", *network.inside("coordinator"), *serve)
        lab.start("slow", *network.inside("slow"), sys.executable, RESPONDERS, site.path)
        lab.wait_until_serving()
        request = secrets.token_bytes(8_000_000)
        told: list[str] = []
        start = time.monotonic()
        with connect(lab.folder.path, patience=30, notify=told.append) as link:
            assert link.exchange({"slow": request}, 2 * len(request)) == {"slow": b"slow:" + request}
    row = [len(request) / 1e6, time.monotonic() - start, " ".join(dict.fromkeys(told))]
    print_table(["Reply at 25 kB/s (MB)", "Seconds", "The study said"], [row])


def survive_lost_records(root: Path) -> None:
    header = ["In mid-study", "Replies while stopped", "Nothing returned", "Study finishes", "Logs verify"]
    print_table(header, lost_records.rows(root))


def survive_an_upgrade(root: Path) -> None:
    print_table(["Upgraded so far", "Sites' versions", "A training", "The default plan"], upgrade.rows(root))


def survive_full_disks(root: Path) -> None:
    if os.geteuid():
        print("\nFull disks were skipped: mounting them needs root.")
        return
    header = ["Full disk under", "Partial result", "Same signature", "Budget spent once", "Audit logs verify"]
    print_table(header, full_disk.rows(root))


def crowd(root: Path) -> None:
    cohorts = fedsurv.simulate(sites=50, patients=60, genes=500).write(root)
    local = fedsurv.train(cohorts).signature
    (lenient := root / "policy.toml").write_text("gradient_noise = 0\n")
    rows = []
    for noise, policy in (("default", None), ("off", lenient)):
        start = time.monotonic()
        federated = fedsurv.train(cohorts, rehearse=True, policy=policy).signature
        assert federated.genes == local.genes
        gap = float(np.abs(np.subtract(federated.weights, local.weights)).max())
        rows.append([noise, time.monotonic() - start, federated.penalty / local.penalty, gap])
    print_table(["Noise, 50 sites", "Seconds", "Penalty over a local run's", "Largest gap in a weight"], rows)


def memory(root: Path) -> None:
    def megabytes(name: str) -> int:
        return int(Path(f"/proc/{lab.processes[name].pid}/statm").read_text().split()[1]) * page // 10**6

    page = os.sysconf("SC_PAGESIZE")
    with closing(Lab(root)) as lab:
        sites = lab.simulated_sites(patients=150, genes=2000)
        lab.run_for_real(sites)
        rows = []
        for study in range(1, 21):
            _study("train", lab, sites, fedsurv.Plan(seed=study))
            if study in (1, 3, 5, 10, 15, 20):
                rows.append([study, megabytes(sites[0].name), megabytes("serve")])
    print_table(["Studies", "A site's memory (MB)", "The coordinator's (MB)"], rows)


def stock(root: Path) -> None:
    """Whole studies on Flower's own programs. Each must come out alike when repeated on `site run`."""
    plan = fedsurv.Plan()
    with closing(Lab(root)) as lab:
        sites = lab.simulated_sites(patients=100, genes=300)
        sockets = [root / f"{site.name}.sock" for site in sites]
        for site, socket in zip(sites, sockets, strict=True):
            lab.start(site.name, *FEDSURV, "site", "serve", "--socket", socket, "--dir", site.path)
        start_stock_flower(lab, sockets)
        eventually(lambda: set(live_status(lab.folder).sites.values()) == {"connected"}, 120)
        on_stock = {task: _study(task, lab, sites, plan) for task in ("train", "validate")}
        lab.close()

        lab.run_for_real(sites)
        rows = []
        for task, (result, seconds) in on_stock.items():
            again, own_seconds = _study(task, lab, sites, plan)
            rows.append(
                [task, result.run["rounds"], seconds, own_seconds, again.signature == result.signature]
            )
    print_table(["Three sites", "Rounds", "Stock SuperNodes (s)", "`site run` (s)", "Same signature"], rows)
    assert all(row[-1] for row in rows)


def _study(
    task: Task, lab: Lab, sites: Sequence[SiteFolder], plan: fedsurv.Plan
) -> tuple[fedsurv.StudyResult, float]:
    study = StudyDraft(task, plan).on_sites(sites[0].coordinator, [site.card for site in sites])
    for site in sites:
        if Ledger(site.path).proposal(study.hash) is None:
            consent.approve(site, study)
    start = time.monotonic()
    result = getattr(fedsurv, task)(federation=lab.folder.path, plan=plan, patience=300)
    return result, time.monotonic() - start


PARTS = {
    "faults": survive_faults,
    "uplink": slow_uplink,
    "records": survive_lost_records,
    "upgrade": survive_an_upgrade,
    "disk": survive_full_disks,
    "crowd": crowd,
    "memory": memory,
    "stock": stock,
}


def main(parts: Sequence[str] = tuple(PARTS)) -> None:
    for part in parts:
        with tempfile.TemporaryDirectory(prefix="fedsurv-soak-") as root:
            PARTS[part](Path(root))


if __name__ == "__main__":
    main(sys.argv[1:] or tuple(PARTS))
