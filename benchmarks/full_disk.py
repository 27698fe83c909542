"""Studies during which a small disk really fills up, and which are resumed once it has room. Needs root."""

import subprocess
from collections.abc import Iterator
from contextlib import ExitStack, closing, suppress
from functools import partial
from pathlib import Path

import fedsurv
from fedsurv_common.errors import FedsurvError
from tests.federation.lab import Lab, approve_training, audit_logs_verify, spent, undisturbed

_DISKS = {"a site's folder": "hospital-1", "the coordinator's folder": "coordinator", "`--out`": "results"}
_DISK_BYTES = 2**23


def rows(root: Path) -> Iterator[list[object]]:
    with ExitStack() as cleanup:
        for disk in (root / name for name in _DISKS.values()):
            disk.mkdir()
            subprocess.run(["mount", "-t", "tmpfs", "-o", f"size={_DISK_BYTES}", "tmpfs", disk], check=True)
            cleanup.callback(subprocess.run, ["umount", disk])
        lab = cleanup.enter_context(closing(Lab(root)))
        sites = lab.simulated_sites(patients=60, genes=150)
        lab.run_for_real(sites)
        for seed, (label, name) in enumerate(_DISKS.items()):
            plan = fedsurv.Plan(seed=seed)
            expected, budget = undisturbed(sites, plan)
            approve_training(sites, plan)
            train = partial(fedsurv.train, federation=lab.folder.path, plan=plan)
            filler = root / name / "filler"
            out = root / "results" / name
            with suppress(FedsurvError, OSError):
                train(out=out, patience=15, progress=fedsurv.Progress(partial(_fill_midway, filler)))
            left = out.exists()
            filler.unlink()
            same = train(out=out).signature.weights == expected.weights
            once = spent(sites) == budget
            intact = audit_logs_verify(sites)
            yield [label, left, same, once, intact]
            assert same and once and intact and not left


def _fill_midway(filler: Path, progress: str) -> None:
    if progress.startswith("round 5:"):
        with suppress(OSError):
            filler.write_bytes(bytes(_DISK_BYTES))
