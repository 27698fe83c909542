"""A site that is very large, and one that is very old."""

import time
from statistics import median

import fedsurv
from benchmarks.sites import Sites
from benchmarks.timing import print_table
from fedsurv_client.node.responder import Responder
from fedsurv_common.study import StudyDraft
from fedsurv_server.study.run import run_study

_STUDIES = 1000
_TIMED_STUDIES = 15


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
