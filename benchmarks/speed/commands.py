"""Commands as a user starts them, each a whole process."""

import json
from contextlib import closing
from statistics import median

import fedsurv
from benchmarks.speed.measuring import PAPER_SIZE, command, glmnet_seconds
from benchmarks.timing import print_table
from fedsurv_client.data.reading import read_cohort
from fedsurv_client.privacy import consent
from fedsurv_common.study import StudyDraft
from tests.federation.lab import Lab

_REPEATS = 3
_CLINICAL_PLAN = 'covariates = ["age", "sex", "stage"]\nhorizon = 5\ntime_unit = "years"\n'


def _seconds(*arguments):
    return median(command(*arguments).seconds for _ in range(_REPEATS))


def studies(folder):
    """The peer is given the 500 genes that our screen chose, already read and ranked, and draws nothing."""
    cohorts = fedsurv.simulate(**PAPER_SIZE, clinical=True).write(folder)
    (folder / "clinical.toml").write_text(_CLINICAL_PLAN)
    (folder / "panel.toml").write_text("panel = 50\n")
    (folder / "private.toml").write_text("epsilon = 4.0\n")
    warm_up = fedsurv.simulate(3, 60, 200).write(folder / "warm")
    command("validate", *warm_up, "--out", folder / "warm" / "out")
    strongest = fedsurv.train(cohorts).genes["gene"][:500]
    peer = glmnet_seconds(folder, [read_cohort(cohort) for cohort in cohorts], strongest)

    def row(task, *options):
        out = "--out", folder / "out", "--overwrite"
        plan = [folder / option if option.endswith(".toml") else option for option in options]
        seconds = _seconds(task, *cohorts, *plan, *out)
        rounds = json.loads((folder / "out" / "run.json").read_text())["rounds"]
        return [f"`{' '.join([task, *options])}`", seconds, seconds / peer, rounds]

    def rows():
        yield ["R's `cv.glmnet`", peer, 1, ""]
        seconds = _seconds("check", *cohorts)
        yield ["`check`", seconds, seconds / peer, ""]
        yield row("train")
        yield row("train", "--rehearse")
        yield row("validate")
        yield row("validate", "--rehearse")
        for plan in ("clinical.toml", "panel.toml", "private.toml"):
            yield row("validate", "--rehearse", "--plan", plan)

    print_table(["Nine cohorts, 1,503 × 12,000", "Seconds", "Over `cv.glmnet`'s", "Rounds"], rows())


def scaling(folder):
    base, rows, first = {"sites": 4, "patients": 200, "genes": 5000}, [], None
    for grown in (None, *base):
        size = {key: value * (10 if key == grown else 1) for key, value in base.items()}
        cohorts = fedsurv.simulate(**size, missing_genes=0, seed=2027).write(folder / str(grown))
        for _ in range(1 if grown else 2):
            cost = command("train", *cohorts, "--out", folder / "out", "--overwrite")
        first = first or cost
        name = f"Ten times the {grown}" if grown else "4 sites × 200 patients × 5,000 genes"
        rows.append(
            [
                name,
                cost.seconds,
                cost.gigabytes,
                cost.seconds / first.seconds,
                cost.gigabytes / first.gigabytes,
            ]
        )
    print_table(["`train`, whole process", "Seconds", "GB", "Times the time", "Times the memory"], rows)


def starting(folder):
    cohorts = fedsurv.simulate(3, 100, 12_000, missing_genes=0, seed=2028).write(folder)
    rows = []
    for task in ("validate", "train"):
        arguments = task, *cohorts, "--out", folder / "out", "--overwrite"
        cold, warm = (command(*arguments, NUMBA_CACHE_DIR=str(folder / task)).seconds for _ in range(2))
        rows.append([f"The first `{task}` after installing, beyond a later one", cold - warm])
    rows.append(["`--help`", _seconds("--help")])
    print_table(["Whole process", "Seconds"], rows)


def approving(folder):
    """At a running site that has answered one study, and is proposed the next."""
    with closing(Lab(folder)) as lab:
        sites = lab.simulated_sites(patients=167, genes=12_000, sites=2)
        lab.run_for_real(sites)
        cards = [site.card for site in sites]
        for site in sites:
            consent.approve(site, StudyDraft("train", fedsurv.Plan()).on_sites(site.coordinator, cards))
        fedsurv.train(federation=lab.folder.path)
        proposal = folder / "proposal.json"
        command("coordinator", "propose", "--validate", "--out", proposal, "--dir", lab.folder.path)
        at_site = "--dir", sites[0].path
        rows = [
            ["`site status`", _seconds("site", "status", *at_site)],
            [
                "The first `site review`, which reads the cohort",
                command("site", "review", proposal, *at_site).seconds,
            ],
            ["`site review`", _seconds("site", "review", proposal, *at_site)],
            ["`site approve`", _seconds("site", "approve", proposal, *at_site)],
            ["`site revoke`", _seconds("site", "revoke", proposal, *at_site)],
            ["`site audit`", _seconds("site", "audit", *at_site)],
            ["`coordinator status`", _seconds("coordinator", "status", "--dir", lab.folder.path)],
        ]
    print_table(["A site of 167 × 12,000, whole process", "Seconds"], rows)
