"""A site that is very large, and one that is very old."""

import time
from contextlib import closing
from statistics import median

import fedsurv
from benchmarks.reading import new_cohort, write_large_parquet
from benchmarks.sites import Sites
from benchmarks.speed.measuring import command, process_cost
from benchmarks.timing import print_table
from fedsurv_client.node.responder import Responder
from fedsurv_common.study import StudyDraft
from fedsurv_server.federation.link import live_status
from fedsurv_server.study.run import run_study
from tests.federation.lab import Lab, approve_training, eventually

_STUDIES = 1000
_TIMED_STUDIES = 15


def large_site(folder):
    """`site run`, the coordinator and the study are three processes. The time includes reading the cohort."""
    cohort = new_cohort(folder, 50_000)
    write_large_parquet(cohort / "expression.parquet", 20_000, 50_000, "columns")
    print_table(
        ["50,000 × 20,000: study", "`train` (s)", "The site's CPU (s)", "Its peak GB"],
        train_twice(folder, cohort),
    )


def train_twice(folder, cohort):
    with closing(Lab(folder)) as lab:
        site = lab.new_site("hospital", cohort=cohort)
        lab.run_for_real([site])
        eventually(lambda: live_status(lab.folder).sites[site.name] == "connected")
        for study in (1, 2):
            (folder / "plan.toml").write_text(f"seed = {study}\n")
            approve_training([site], fedsurv.Plan(seed=study))
            options = "--federation", lab.folder.path, "--plan", folder / "plan.toml"
            cost = command("train", *options, "--out", folder / str(study))
            yield [study, cost.seconds, *process_cost(lab.processes[site.name].pid)]


class _TimedSite(Sites):
    """One site, which checks its records around each request as a running one does."""

    def restart(self):
        super().restart()
        ((self.name, folder),) = self.folders.items()
        self.responder = Responder(folder, self.gatekeepers[self.name].respond)
        self.bookmark = ""

    def exchange(self, requests, reply_limit):
        start = time.perf_counter()
        reply, self.bookmark = self.responder.respond(requests[self.name], self.bookmark)
        self.seconds.append(time.perf_counter() - start)
        return {self.name: reply}

    def seconds_per_request(self, seed):
        """Each study picks another number of genes, so that its gradients are new to the accounts."""
        self.seconds = []
        plan = fedsurv.Plan(seed=seed, genes=2000 - seed)
        run_study(self.consortium(StudyDraft("train", plan)), "federation", fedsurv.Progress())
        return sum(self.seconds) / len(self.seconds)


def old_site(folder):
    """The old site takes turns with a new one on the same cohort, so that both meet the same machine."""
    (cohort,) = fedsurv.simulate(1, 167, 2000, missing_genes=0, seed=2028).write(folder)
    sites = {}
    for age in ("new", "old"):
        (folder / age).mkdir()
        sites[age] = _TimedSite(folder / age, {"hospital": cohort})
    for seed in range(_STUDIES):
        sites["old"].seconds_per_request(seed)
    seconds = {age: [] for age in sites}
    for seed in range(_STUDIES, _STUDIES + _TIMED_STUDIES):
        for age, site in sites.items():
            seconds[age].append(site.seconds_per_request(seed))
    new, old = (1000 * median(each) for each in seconds.values())
    header = ["A request on the first day (ms)", f"After {_STUDIES:,} studies (ms)", "Ratio"]
    print_table(header, [[new, old, old / new]])
