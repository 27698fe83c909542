"""Does a federation last? Name the parts to run, or none for all: faults, disk, crowd, memory, stock.

`faults` needs root and the programs in benchmarks/namespaces.py. `disk` needs root, and `memory` Linux.
"""

import os
import shutil
import sys
import tempfile
import time
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

import numpy as np

import fedsurv
from benchmarks import faults, full_disk, namespaces
from benchmarks.timing import print_table
from fedsurv_client.folder import SiteFolder
from tests.federation.lab import FEDSURV, Lab, approve_training
from tests.federation.stock import start_stock_flower


def survive_faults(root: Path) -> None:
    if os.geteuid() or not all(map(shutil.which, namespaces.PROGRAMS)):
        print(f"\nFaults were skipped: they need root, and {', '.join(namespaces.PROGRAMS)}.")
        return
    header = ["Fault", "Phases hit", "Same signature", "Budget spent once", "Audit logs verify", "Seconds"]
    print_table(header, faults.rows(root))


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
            _train(lab, sites, fedsurv.Plan(seed=study))
            if study in (1, 3, 5, 10, 15, 20):
                rows.append([study, megabytes(sites[0].name), megabytes("serve")])
    print_table(["Studies", "A site's memory (MB)", "The coordinator's (MB)"], rows)


def stock(root: Path) -> None:
    with closing(Lab(root)) as lab:
        sites = lab.simulated_sites(patients=100, genes=300)
        lab.run_for_real(sites)
        expected, own_seconds = _train(lab, sites, fedsurv.Plan())
        lab.close()

        sockets = [root / f"{site.name}.sock" for site in sites]
        for site, socket in zip(sites, sockets, strict=True):
            lab.start(site.name, *FEDSURV, "site", "serve", "--socket", socket, "--dir", site.path)
        start_stock_flower(lab, sockets)
        signature, seconds = _train(lab, sites, fedsurv.Plan())
    same = (signature.genes, signature.weights) == (expected.genes, expected.weights)
    rows = [["`site run`", own_seconds, "-"], ["Stock SuperNodes", seconds, same]]
    print_table(["Route, three sites", "Seconds", "Same signature"], rows)
    assert same


def _train(lab: Lab, sites: Sequence[SiteFolder], plan: fedsurv.Plan) -> tuple[fedsurv.Signature, float]:
    approve_training(sites, plan)
    start = time.monotonic()
    signature = fedsurv.train(federation=lab.folder.path, plan=plan, patience=300).signature
    return signature, time.monotonic() - start


PARTS = {
    "faults": survive_faults,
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
