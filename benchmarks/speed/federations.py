"""Studies over Flower: on slow links, with many sites, and what their masks cost."""

import json
import socket
import struct
import time
from contextlib import ExitStack, closing
from itertools import pairwise
from unittest import mock

import fedsurv
from benchmarks import namespaces
from benchmarks.sites import across_sites, real_cohorts
from benchmarks.speed.measuring import PAPER_SIZE, command, process_cost
from benchmarks.timing import print_table
from fedsurv.rehearsal import rehearsal
from fedsurv_client.privacy import consent
from fedsurv_common.masking import Masks
from fedsurv_common.parallel import CORES
from fedsurv_common.study import StudyDraft
from fedsurv_server.federation.coordinator_folder import SOCKET
from fedsurv_server.federation.link import live_status
from tests.federation.lab import FEDSURV, Lab, eventually

_GLIOMA = ("Ducray", "Freije", "Joo", "Nutt", "Phillips")  # The five largest.
_DELAY_MILLISECONDS = 100
_BYTES_PER_SECOND = 10_000_000 // 8


def _approve(sites, task, plan):
    study = StudyDraft(task, plan).on_sites(sites[0].coordinator, [site.card for site in sites])
    for site in sites:
        consent.approve(site, study)


def slow_links(folder):
    """Real TCP and TLS between network namespaces. The first study meets sites that have just started."""
    if not namespaces.are_available("slow_links"):
        return
    with ExitStack() as cleanup:
        network = namespaces.Network(cleanup)
        lab = cleanup.enter_context(closing(Lab(folder, f"{network.add_host('coordinator')}:443")))
        network.delay("coordinator", _DELAY_MILLISECONDS, folder)
        serve = *FEDSURV, "coordinator", "serve", "--dir", lab.folder.path
        lab.start("serve", *network.inside("coordinator"), *serve)
        sites = [lab.new_site(name, cohort=real_cohorts("glioma")[name]) for name in _GLIOMA]
        for site in sites:
            network.add_host(site.name)
            network.throttle(site.name, _BYTES_PER_SECOND, both_ways=True)
            lab.start(site.name, *network.inside(site.name), *FEDSURV, "site", "run", "--dir", site.path)
        lab.wait_until_serving()

        def rows():
            for seed in range(3):
                (folder / "plan.toml").write_text(f"seed = {seed}\n")
                _approve(sites, "validate", fedsurv.Plan(seed=seed))
                eventually(lambda: _is_idle(lab))
                options = "--federation", lab.folder.path, "--plan", folder / "plan.toml"
                cost = command("validate", *options, "--out", folder / str(seed))
                run = json.loads((folder / str(seed) / "run.json").read_text())
                yield [seed + 1, cost.seconds, run["rounds"], run["bytes"] / len(sites) / 1e6]

        print_table(["`validate` at 100 ms and 10 Mbit/s: study", "Seconds", "Rounds", "MB a site"], rows())


def _is_idle(lab):
    """Every site is connected, and has the last study's result."""
    is_connected = set(live_status(lab.folder).sites.values()) == {"connected"}
    return is_connected and not any((lab.folder.path / "outbox").glob("*/*"))


def many_sites(folder):
    """All sites share this machine, so the study's seconds are mostly theirs."""

    def row(count):
        cohorts = fedsurv.simulate(count, 60, 2000, missing_genes=0, seed=2028).write(folder / str(count))
        with rehearsal({path.name: path for path in cohorts}, seed=0, policy=None) as stage:
            _approve(stage.sites, "train", fedsurv.Plan())
            study = command("train", "--federation", stage.federation, "--out", folder / f"out-{count}")
            service = process_cost(_serving_process(stage.federation))
        return [count, study.seconds, study.cpu_seconds, study.gigabytes, *service]

    header = ["Sites of 60 × 2,000", "`train` (s)", "Its CPU (s)", "Its GB", "`serve`: CPU (s)", "Its GB"]
    print_table(header, map(row, (25, 50, 100, 200)))


def masking(folder):
    """The sites' own time in masks, against the rounds of the same study over Flower."""
    cohorts = {path.name: path for path in fedsurv.simulate(**PAPER_SIZE).write(folder)}
    spent, apply = [], Masks.apply

    def timed(*arguments):
        start = time.thread_time()
        apply(*arguments)
        spent.append(time.thread_time() - start)

    rows = []
    for task in ("train", "validate"):
        spent.clear()
        with mock.patch.object(Masks, "apply", timed):
            across_sites(task, cohorts)
        marks = []
        progress = fedsurv.Progress(step=lambda line, marks=marks: marks.append((time.perf_counter(), line)))
        getattr(fedsurv, task)(cohorts, rehearse=True, progress=progress)
        fitting = [end - start for (start, line), (end, _) in pairwise(marks) if line.endswith("fitting")]
        masks = sum(spent) / CORES
        rows.append([task, sum(fitting), masks, f"{masks / (sum(fitting) - masks):.1%}"])
    print_table(
        ["Nine sites over Flower", "Seconds in fitting rounds", "In masks, all rounds", "Masks add"], rows
    )


def _serving_process(federation):
    """Linux tells who listens on a Unix socket."""
    with socket.socket(socket.AF_UNIX) as connection:
        connection.connect(str(federation / SOCKET))
        process, _, _ = struct.unpack("3i", connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))
    return process
