"""An operator and two hospitals follow the two guides, command by command."""

import json
import os
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import fedsurv
from tests.federation.lab import FEDSURV, eventually, run_command

DOCS = Path(__file__).parents[2] / "docs"
CODE = r"(?:[0-9a-f]{4}-){7}[0-9a-f]{4}"


class Reader:
    def __init__(self, guide, home, words):
        blocks = re.findall(r"```sh\n(.*?)```", (DOCS / guide).read_text(encoding="utf-8"), re.DOTALL)
        self.left = "".join(blocks).splitlines()
        self.home, self.words = home, words
        self.environment = {key: value for key, value in os.environ.items() if not key.startswith("FEDSURV_")}
        home.mkdir()

    def next(self, expected):
        line = self.left.pop(0)
        assert line.startswith(f"fedsurv {expected}")
        return [*FEDSURV, *(self.words.get(word, word) for word in shlex.split(line)[1:])]

    def types(self, expected, *, again=False):
        line = self.left[0]
        done = subprocess.run(
            self.next(expected),
            cwd=self.home,
            env=self.environment,
            capture_output=True,
            text=True,
            timeout=120,
        )
        assert done.returncode == 0, done.stdout + done.stderr
        if again:
            self.left.insert(0, line)
        return done.stdout

    def starts(self, expected, lab):
        name = f"{self.home.name} {expected}"
        lab.start(name, *self.next(expected), cwd=self.home, env=self.environment)
        return name


def test_the_guides_lead_to_a_signature(lab, background):
    def at_each_site(command):
        return [typing.result() for typing in [background(site.types, command) for site in sites]]

    cohorts = fedsurv.simulate(sites=2, patients=80, genes=200).write(lab.root / "data")
    names = ["North Hospital", "South Hospital"]
    words = {"fedsurv.example.org:443": f"localhost:{lab.port}"}
    operator = Reader("operator-guide.md", lab.root / "operator", words)
    sites = [
        Reader("site-guide.md", lab.root / name, {"/data/glioma": str(cohort), "North Hospital": name})
        for name, cohort in zip(names, cohorts, strict=True)
    ]

    operator.types("coordinator init")
    operator.types("coordinator invite")
    serve = operator.starts("coordinator serve", lab)
    for site in sites:
        shutil.copy(operator.home / "invitation.toml", site.home)
    at_each_site("check")
    for site, printed in zip(sites, at_each_site("site init"), strict=True):
        shutil.copy(site.home / "fedsurv-site" / "application.toml", operator.home)
        site.fingerprint = operator.words["FINGERPRINT"] = re.search(CODE, printed)[0]
        operator.types("coordinator admit", again=site is not sites[-1])

    eventually(lambda: "is serving" in lab.log(serve))
    assert all("80 patients" in report for report in at_each_site("site doctor"))
    running = [site.starts("site run", lab) for site in sites]
    eventually(lambda: all("Connected" in lab.log(name) for name in running))
    at_each_site("site status")
    assert operator.types("coordinator status").count("Hospital  connected") == 2

    study = operator.starts("train", lab)
    study_hash = eventually(lambda: re.search(CODE, lab.log(study)))[0]
    for site, review in zip(sites, at_each_site("site review"), strict=True):
        assert study_hash in review
        site.words["HASH"] = study_hash
    at_each_site("site approve")
    assert lab.processes[study].wait(180) == 0, lab.log(study)
    assert json.loads((operator.home / "result" / "signature.json").read_text())["weights"]

    assert study_hash in operator.types("coordinator propose")
    assert all("is intact" in audit for audit in at_each_site("site audit"))
    at_each_site("site revoke")
    assert [re.search(CODE, printed)[0] for printed in at_each_site("site apply")] == [
        site.fingerprint for site in sites
    ]
    operator.types("coordinator renew")
    operator.types("coordinator remove")
    eventually(lambda: "has removed it" in lab.log(running[0]))
    assert not any(reader.left for reader in (operator, *sites))

    for name in (serve, *running):
        lab.processes[name].terminate()
        assert lab.processes[name].wait(30) == 0
        assert "Traceback" not in lab.log(name)


def test_the_runbooks_commands_exist():
    for line in re.findall(r"(?m)^fedsurv (.*)", (DOCS / "runbooks.md").read_text(encoding="utf-8")):
        assert "Usage:" in run_command(*shlex.split(line), "--help")


def test_a_wrong_fingerprint_admits_nobody(lab):
    path = lab.root / "application.toml"
    path.write_text(lab.new_site("north", admit=False).application.to_toml())
    command = [*FEDSURV, "coordinator", "admit", path, "--dir", lab.folder.path]
    done = subprocess.run(command, input="0000-1111\n", capture_output=True, text=True, timeout=60)
    assert (done.returncode, lab.folder.sites()) == (2, ())
    assert "not the fingerprint" in done.stderr
