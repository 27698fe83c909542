"""python -m benchmarks.speed [PART]... runs those parts, or all. R's peers need Rscript on the PATH."""

import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.speed.commands import approving, scaling, starting, studies
from benchmarks.speed.federations import many_sites, masking, slow_links
from benchmarks.speed.kernels import kernels
from benchmarks.speed.one_site import large_site, old_site
from benchmarks.speed.scoring import scoring


def features(folder):
    for benchmark, *options in (["reading", "--large"], ["cox"], ["agreement"], ["rounds"]):
        subprocess.run([sys.executable, "-m", f"benchmarks.{benchmark}", *options], check=True)


PARTS = (
    studies,
    approving,
    scoring,
    starting,
    scaling,
    slow_links,
    many_sites,
    masking,
    large_site,
    old_site,
    kernels,
    features,
)

if __name__ == "__main__":
    by_name = {part.__name__: part for part in PARTS}
    for name in sys.argv[1:] or by_name:
        with tempfile.TemporaryDirectory() as scratch:
            by_name[name](Path(scratch))
