"""Made format-1/ with the first release, commit 31b1d38. Never replace that: later releases must open it.

    cd EMPTY-FOLDER && PYTHON-OF-THE-FIRST-RELEASE make_format_1.py

The cohorts are simulated, and the keys protect nothing. single-records/ is older than this script.
"""

import json
import re
import shutil
import socket
import subprocess
import sys
import warnings
from pathlib import Path

import fedsurv

FEDSURV = (sys.executable, "-m", "fedsurv")
SITES = {"north": "hospital-1", "south": "hospital-2"}
CODE = r"(?:[0-9a-f]{4}-){7}[0-9a-f]{4}"
PLAN = 'format = 1\nseed = {seed}\npenalty = "search"\nmin_genes = 1000\n'
COHORT_TOML = """\
format = 1
expression = "expression.tsv"
clinical = "clinical.tsv"
genes_in = "rows"
sample_column = "sample"
time = "os_months"
time_unit = "months"
event = "os_event"
event_values = [1]
censored_values = [0]
"""


def command(*words):
    return subprocess.run([*FEDSURV, *words], check=True, capture_output=True, text=True).stdout


def enrol():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        address = f"127.0.0.1:{listener.getsockname()[1]}"
    command("coordinator", "init", "--name", "Stored", "--address", address, "--dir", "coordinator")
    command("coordinator", "invite", "--dir", "coordinator")
    for site, cohort in SITES.items():
        printed = command(
            "site", "init", "invitation.toml", f"cohorts/{cohort}", "--name", site, "--dir", site
        )
        settings = Path(site, "site.toml")
        settings.write_text(settings.read_text().replace(str(Path.cwd()), ".."))
        fingerprint = re.search(CODE, printed)[0]
        application = f"{site}/application.toml"
        command("coordinator", "admit", application, "--fingerprint", fingerprint, "--dir", "coordinator")


def propose(name, seed, *decisions):
    Path(f"{name}.toml").write_text(PLAN.format(seed=seed))
    options = ("--plan", f"{name}.toml", "--out", f"{name}.json", "--dir", "coordinator")
    printed = command("coordinator", "propose", *options)
    for decision in decisions:
        for site in SITES:
            command("site", decision, f"{name}.json", "--dir", site)
    return re.search(CODE, printed)[0]


def interrupt(line):
    if line.startswith("round 6"):
        raise KeyboardInterrupt


def run_studies():
    studies = {
        "finished": propose("finished", 1, "approve"),
        "unfinished": propose("unfinished", 2, "approve"),
        "revoked": propose("revoked", 3, "approve", "revoke"),
        "pending": propose("pending", 4),
    }
    command("train", "--federation", "coordinator", "--plan", "finished.toml", "--out", "result")
    Path("result/signature.json").rename("signature.json")
    shutil.rmtree("result")
    try:
        fedsurv.train(federation="coordinator", plan="unfinished.toml", progress=fedsurv.Progress(interrupt))
    except KeyboardInterrupt:
        print("Left one study unfinished.")
    try:
        fedsurv.train(federation="coordinator", plan="pending.toml", patience=1)
    except fedsurv.FedsurvError as error:
        print(error)
    return studies


def main():
    warnings.simplefilter("ignore", fedsurv.FedsurvWarning)
    fedsurv.simulate(sites=2, patients=60, genes=60, causal_genes=10).write("cohorts")
    Path("cohorts/hospital-1/cohort.toml").write_text(COHORT_TOML)
    enrol()
    services = [subprocess.Popen([*FEDSURV, "coordinator", "serve", "--dir", "coordinator"])]
    services += [subprocess.Popen([*FEDSURV, "site", "run", "--dir", site]) for site in SITES]
    try:
        studies = run_studies()
    finally:
        for service in services:
            service.terminate()
            service.wait()
    Path("coordinator/studies.sock").unlink(missing_ok=True)  # Git cannot hold a socket.
    command("score", "signature.json", "cohorts/hospital-1", "--out", "scores.csv")
    audits = {site: command("site", "audit", "--dir", site) for site in SITES}
    Path("facts.json").write_text(json.dumps({"studies": studies, "audits": audits}, indent=1) + "\n")


if __name__ == "__main__":
    main()
