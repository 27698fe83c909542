"""An operator and two hospitals follow the guides and the runbooks, command by command."""

import json
import os
import re
import shutil
import stat
import subprocess

import fedsurv
from tests.federation.lab import FEDSURV, eventually
from tests.manual import blocks, commands, words_of

CODE = r"(?:[0-9a-f]{4}-){7}[0-9a-f]{4}"
STAND_IN_FOR_MAIL = '#!/bin/sh\necho "$* $(cat)" >> mailed\n'


class Reader:
    """Types these commands in order, in a folder of her own, with her own `words` for the page's."""

    def __init__(self, lab, name, lines, words):
        self.lab = lab
        self.left = list(lines)
        self.words = words
        self.home = lab.root / name
        self.home.mkdir(exist_ok=True)
        environment = {key: value for key, value in os.environ.items() if not key.startswith("FEDSURV_")}
        environment["PATH"] = f"{lab.root / 'programs'}{os.pathsep}{environment['PATH']}"
        self.place = {"cwd": self.home, "env": environment}

    def turns_to(self, lines):
        return Reader(self.lab, self.home.name, lines, self.words)

    def types(self, expected, *, again=False):
        return self.lab.run(*self._next(expected, again), **self.place)

    def starts(self, expected):
        """The first of its kind gets a new interpreter, which shows that it loads all that it needs."""
        is_first = not any(other.endswith(expected) for other in self.lab.processes)
        start = self.lab.start_afresh if is_first else self.lab.start
        name = f"{self.home.name} {expected}"
        start(name, *FEDSURV, *self._next(expected), **self.place)
        return name

    def _next(self, expected, again=False):
        line = self.left[0] if again else self.left.pop(0)
        assert line.startswith(f"fedsurv {expected}")
        return [self.words.get(word, word) for word in words_of(line, self.home)[1:]]


def stop(lab, name):
    lab.processes[name].terminate()
    assert lab.processes[name].wait(30) == 0
    assert "Traceback" not in lab.log(name)


def test_the_guides_lead_to_a_signature_and_the_runbooks_through_accidents(lab):
    cohorts = fedsurv.simulate(sites=2, patients=80, genes=200).write(lab.root / "data")
    address = {"fedsurv.example.org:443": f"localhost:{lab.port}"}
    operator = Reader(lab, "operator", commands("operator-guide.md"), address)
    _, south = sites = [
        Reader(lab, name, commands("site-guide.md"), {"/data/glioma": str(cohort), "North Hospital": name})
        for name, cohort in zip(("North Hospital", "South Hospital"), cohorts, strict=True)
    ]
    *accidents, without_north = commands("runbooks.md")

    operator.types("coordinator init")
    operator.types("coordinator invite")
    serve = operator.starts("coordinator serve")
    fingerprints = enrol(operator, sites)
    ask_for_mail(south)
    eventually(lambda: "is serving" in lab.log(serve))
    assert all("80 patients" in site.types("site doctor") for site in sites)
    running = [site.starts("site run") for site in sites]
    eventually(lambda: all("Connected" in lab.log(name) for name in running))
    for site in sites:
        site.types("site status")
    assert operator.types("coordinator status").count("Hospital  connected") == 2

    study_hash = train(operator, sites, "result")
    eventually(lambda: study_hash in (south.home / "fedsurv-site" / "mailed").read_text())
    assert study_hash in operator.types("coordinator propose")
    for site, fingerprint in zip(sites, fingerprints, strict=True):
        assert "is intact" in site.types("site audit")
        site.types("site revoke")
        assert fingerprint in site.types("site apply")
    operator.types("coordinator renew")

    # South's officer approves the study without North, by the page on privacy.
    officer = south.turns_to(commands("privacy.md"))
    operator.words["result"] = "second"
    assert train(operator.turns_to([without_north]), [officer], "second") != study_hash
    officer.types("site revoke")
    assert "is intact" in officer.types("site audit")
    assert '"NAME"' in (south.home / "fedsurv-site" / "audit.jsonl").read_text()

    operator.types("coordinator remove")
    eventually(lambda: "has removed it" in lab.log(running[0]))
    stop(lab, running[0])
    survive_accidents(south.turns_to(accidents), running[1], fingerprints[1])
    stop(lab, serve)
    assert not any(reader.left for reader in (operator, officer, *sites))


def enrol(operator, sites):
    """Returns the sites' fingerprints."""
    fingerprints = []
    for site in sites:
        shutil.copy(operator.home / "invitation.toml", site.home)
        site.types("check")
        fingerprints.append(re.search(CODE, site.types("site init"))[0])
        shutil.copy(site.home / "fedsurv-site" / "application.toml", operator.home)
        operator.words["FINGERPRINT"] = fingerprints[-1]
        operator.types("coordinator admit", again=site is not sites[-1])
    return fingerprints


def ask_for_mail(site):
    mail = site.lab.root / "programs" / "mail"
    mail.parent.mkdir()
    mail.write_text(STAND_IN_FOR_MAIL)
    mail.chmod(0o755)
    settings = site.home / "fedsurv-site" / "site.toml"
    settings.write_text("".join(blocks("site-guide.md", "toml")) + settings.read_text())


def train(operator, sites, out):
    """Returns the study's hash."""
    lab = operator.lab
    study = operator.starts("train")
    study_hash = eventually(lambda: re.search(CODE, lab.log(study)))[0]
    for site in sites:
        eventually(lambda site=site: f"{study_hash} awaits approval" in lab.log(f"{site.home.name} site run"))
        assert study_hash in site.types("site review")
        site.words["HASH"] = study_hash
        site.types("site approve")
    assert lab.processes[study].wait(180) == 0, lab.log(study)
    assert json.loads((operator.home / out / "signature.json").read_text())["weights"]
    (lab.root / f"{study}.log").unlink()  # The next study logs under the same name.
    return study_hash


def survive_accidents(site, running, fingerprint):
    site.words |= {"/backup/site.zip": "site.zip", "/var/lib/fedsurv/site": "restored"}
    site.types("site backup")
    stop(site.lab, running)
    assert "The site can go on" in site.types("site restore")
    (site.home / "fedsurv-site" / "ledger.sqlite").unlink()
    assert "ledger.sqlite was deleted" in site.types("site recover")
    assert re.search(f"Fingerprint: ({CODE})", site.types("site new-key"))[1] != fingerprint
    assert not site.left


def test_a_site_serves_a_stock_supernode_as_the_page_on_deployment_says(lab):
    socket = lab.root / "site.sock"
    lines = [line for line in commands("deployment.md") if line.startswith("fedsurv ")]
    site = Reader(lab, "north", lines, {"/run/fedsurv/site.sock": str(socket)})
    lab.new_site("north", folder="north/fedsurv-site")
    serving = site.starts("site serve")
    eventually(lambda: socket.exists() and stat.S_IMODE(socket.stat().st_mode) == 0o660)
    eventually((site.home / "fedsurv-site" / "last-alive").exists)
    assert "is running" in lab.run("site", "status", "--alive", **site.place)
    stop(lab, serving)
    assert not site.left


def test_a_wrong_fingerprint_admits_nobody(lab):
    path = lab.root / "application.toml"
    path.write_text(lab.new_site("north", admit=False).application.to_toml())
    command = [*FEDSURV, "coordinator", "admit", path, "--dir", lab.folder.path]
    done = subprocess.run(command, input="0000-1111\n", capture_output=True, text=True, timeout=60)
    assert (done.returncode, lab.folder.sites()) == (2, ())
    assert "not the fingerprint" in done.stderr
