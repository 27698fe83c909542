"""What staff and operators see of a real federation: status, logs, the notifier, pages and results."""

import json
import os
import re
import shutil
import subprocess
import sys
import time
from contextlib import closing, contextmanager
from datetime import date, timedelta

import pytest
from prometheus_client.parser import text_string_to_metric_families

import fedsurv
from fedsurv_client.folder import SiteFolder
from fedsurv_client.node.fleet import CALL_FAILURES, Fleet
from fedsurv_client.privacy import consent
from fedsurv_common.study import StudyDraft
from fedsurv_common.version import VERSION
from fedsurv_server.federation import certificates
from fedsurv_server.federation.housekeeping import remove_old_studies
from tests.federation.lab import FEDSURV, Lab, eventually, run_command

pytestmark = pytest.mark.filterwarnings("ignore::fedsurv.FedsurvWarning")

SOUTH = '<b>south</b> & "co"'
NOTIFIER = ["sh", "-c", 'echo "$FEDSURV_EVENT $FEDSURV_STUDY $(cat)" >> notices']


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    """North offers hospital-1 and hospital-2, south hospital-3, and the third site never runs."""
    with closing(Lab(tmp_path_factory.mktemp("operations"), forks=True)) as lab:
        first, second, third, fourth = fedsurv.simulate(sites=4, patients=60, genes=60).write(
            lab.root / "data"
        )
        lab.north = lab.new_site("north", cohorts={first.name: first, second.name: second}, notify=NOTIFIER)
        lab.south = lab.new_site(SOUTH, cohorts={third.name: third}, folder="south")
        lab.new_site("lost", cohorts={fourth.name: fourth})
        lab.start("serve", *FEDSURV, "coordinator", "serve", "--json", "--dir", lab.folder.path)
        for site in (lab.north, lab.south):
            lab.start(site.path.name, *FEDSURV, "site", "run", "--json", "--dir", site.path)
        for site in (lab.north, lab.south):
            eventually((site.path / "last-contact").exists)
        yield lab


def events(lab, name, study=None):
    entries = [json.loads(line) for line in lab.log(name).splitlines()]
    return [entry.get("event") for entry in entries if entry.get("study") == study]


def status(role, folder, exit_status=0):
    return json.loads(run_command(role, "status", "--json", "--dir", folder.path, status=exit_status))


def metrics(role, folder):
    families = text_string_to_metric_families(
        run_command(role, "status", "--prometheus", "--dir", folder.path)
    )
    return {(each.name, *each.labels.values()): each.value for family in families for each in family.samples}


@contextmanager
def replaced(path, contents):
    original = path.read_bytes()
    path.write_bytes(contents)
    try:
        yield
    finally:
        path.write_bytes(original)


@pytest.fixture(scope="module")
def study(lab):
    """Of one of north's two cohorts: it is proposed, approved, finished, revoked and then refused."""

    def train(**options):
        plan = {"cohorts": ["hospital-2", "hospital-3", "hospital-4"]}
        return fedsurv.train(federation=lab.folder.path, plan=plan, **options)

    with pytest.raises(fedsurv.FedsurvError, match="add --without lost"):
        train(patience=0.5)
    with pytest.raises(fedsurv.FedsurvError, match="lacks the approval") as waiting:
        train(without=["lost"], patience=1.5)
    study_hash = re.search(r"study (\S+)", str(waiting.value))[1]
    lab.while_pending = status("site", lab.north)
    run_command("site", "review", study_hash, "--out", lab.root / "review.html", "--dir", lab.north.path)
    for site in (lab.north, lab.south):
        run_command("site", "approve", study_hash, "--by", "The officer", "--dir", site.path)
    result = train(without=["lost"], patience=60, out=lab.root / "result")
    eventually(lambda: events(lab, "serve", study_hash).count("result_sent") == 2)
    run_command("site", "revoke", study_hash, "--dir", lab.north.path)
    with pytest.raises(fedsurv.FedsurvError, match="revoked"):
        train(without=["lost"], patience=60)
    return result


def test_a_plan_takes_one_of_a_sites_cohorts_and_leaves_out_a_lost_site(lab, study):
    assert study.study.cohorts == ("hospital-2", "hospital-3")
    assert study.run["site_versions"] == {"north": VERSION, SOUTH: VERSION}
    left = {cohort["name"]: cohort["vectors_left"] for cohort in status("site", lab.north)["cohorts"]}
    assert left["hospital-2"] < left["hospital-1"]
    (lab.root / "plan.toml").write_text('cohorts = ["hospital-2", "hospital-3", "hospital-4"]')
    options = (
        "--plan",
        lab.root / "plan.toml",
        "--out",
        lab.root / "proposal.json",
        "--dir",
        lab.folder.path,
    )
    assert "sites are" in run_command("coordinator", "propose", "--without", "nobody", *options, status=2)
    assert study.study.hash in run_command("coordinator", "propose", "--without", "lost", *options)


def test_a_choice_of_whole_sites_needs_no_upgrade_and_a_wrong_one_is_named(lab):
    def on_sites(*cohorts):
        draft = StudyDraft("train", fedsurv.Plan(cohorts=cohorts))
        return draft.on_sites("Lab", [lab.north.card, lab.south.card])

    assert "cohorts" not in json.loads(on_sites("hospital-3").text)["plan"]
    assert on_sites("hospital-3").sites == (lab.south.card,)
    with pytest.raises(fedsurv.FedsurvError, match="names the cohort 'hospital-9'"):
        on_sites("hospital-9")
    widened = on_sites("hospital-1", "hospital-3").model_copy(
        update={"cohorts": ("hospital-1", "hospital-2")}
    )
    with pytest.raises(fedsurv.FedsurvError, match="cohorts are not those"):
        consent.approve(lab.north, widened)


def test_each_site_receives_the_result(lab, study):
    for site in (lab.north, lab.south):
        (folder,) = (site.path / "results" / study.study.hash).iterdir()
        assert fedsurv.Signature.load(folder / "signature.json") == study.signature
        assert (
            (folder / "report.html").read_bytes().endswith((lab.root / "result" / "report.html").read_bytes())
        )
    assert not list((lab.folder.path / "outbox").glob("*/*"))


def test_a_site_tells_of_each_step_of_a_study_once(lab, study):
    study_hash = study.study.hash
    steps = ["pending", "approved", "running", "finished", "revoked", "refused"]
    assert events(lab, "north", study_hash) == [f"study_{step}" for step in steps]
    assert {"hash": study_hash, "standing": "pending", "last_day": None} in lab.while_pending["studies"]
    notices = lab.north.path / "notices"
    eventually(lambda: "study_refused" in notices.read_text())
    own = [line for line in notices.read_text().splitlines() if study_hash in line]
    assert [line.split()[0] for line in own] == ["study_pending", "study_finished", "study_refused"]
    assert f"north: Study {study_hash} awaits approval" in own[0]


def test_the_coordinator_tells_how_each_study_ended(lab, study):
    studies = status("coordinator", lab.folder)["studies"]
    assert [each["state"] for each in studies] == ["failed", "failed", "finished", "refused"]
    assert "north refused" in studies[-1]["reason"]
    assert {"study_failed", "study_finished", "study_refused"} < set(events(lab, "serve", study.study.hash))
    gauges = metrics("coordinator", lab.folder)
    assert gauges["fedsurv_coordinator_studies", "finished"] == 1
    assert gauges["fedsurv_coordinator_site_up", SOUTH, VERSION] == 1
    assert gauges["fedsurv_coordinator_site_up", "lost", ""] == 0


def test_a_refused_key_is_logged_once(lab):
    with closing(Fleet(lab.new_site("stranger", admit=False))) as node:
        for _ in range(3):
            with pytest.raises(CALL_FAILURES):
                node.activate()
    assert events(lab, "serve").count("key_refused") == 1
    assert status("coordinator", lab.folder)["refused_calls"] == 3


@pytest.mark.parametrize(
    ("policy", "problem"),
    [
        (f"expires = {date.today() - timedelta(1)}", "The policy expired"),
        ("min_patients = many", "not valid TOML"),
        ("gradient_budget = 7", "The budget of hospital-3 is spent"),
        ("max_read_back = 0.4", "The allowance of hospital-3 is spent"),
    ],
)
def test_a_site_that_can_run_no_study_is_not_healthy(lab, study, policy, problem):
    assert status("site", lab.south)["healthy"]
    with replaced(lab.south.path / "policy.toml", policy.encode()):
        (found,) = status("site", lab.south, 1)["problems"]
        assert problem in found
        assert metrics("site", lab.south)["fedsurv_site_healthy", SOUTH] == 0
        run_command("site", "status", "--alive", "--dir", lab.south.path)


def test_a_missing_cohort_is_not_healthy(lab):
    cohort = SiteFolder.open(lab.south.path).cohorts["hospital-3"]
    moved = cohort.rename(lab.root / "moved")
    try:
        assert "hospital-3 cannot be read" in run_command("site", "status", "--dir", lab.south.path, status=1)
    finally:
        moved.rename(cohort)
    run_command("site", "status", "--alive", "--dir", lab.root / "lost", status=1)


def test_an_expired_certificate_is_not_healthy(lab):
    expired = certificates.issue((lab.folder.path / "authority.pem").read_bytes(), "127.0.0.1", days=-0.5)
    with replaced(lab.folder.path / "server.pem", expired):
        assert "certificate has expired" in status("coordinator", lab.folder, 1)["problems"][0]


@pytest.mark.skipif(not shutil.which("chromium"), reason="chromium is not installed")
def test_the_officers_pages_and_a_received_report_in_a_browser(lab, study):
    from playwright.sync_api import sync_playwright

    run_command("site", "audit", "--out", lab.root / "audit.html", "--dir", lab.north.path)
    (report,) = (lab.north.path / "results").glob("*/*/report.html")
    with report.open("a") as file:
        file.write("<script>document.body.textContent = 'it ran'</script>")
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        texts = []
        for path in (lab.root / "review.html", lab.root / "audit.html", report):
            page.goto(path.as_uri())
            texts.append(page.inner_text("body"))
    review, audit, received = texts
    assert all(SOUTH in text and study.study.hash in text for text in (review, audit))
    assert "Nothing leaves of this site's hospital-1" in review
    assert "By: The officer" in audit and "REVOKED" in audit
    assert "hospital-2" in received


def test_only_old_and_idle_studies_are_cleaned_up(lab, tmp_path):
    from fedsurv_server.exchange.checkpoint import open_checkpoint

    studies = lab.folder.path / "studies"
    for name, days in {"abandoned": 91, "waiting": 80, "running": 91}.items():
        (studies / name).mkdir(parents=True)
        for path in (studies / f"{name}.lock", studies / name):
            path.touch()
            os.utime(path, (time.time() - days * 86400,) * 2)
    with open_checkpoint(lab.folder.path, "running"):
        os.utime(studies / "running.lock", (0, 0))
        remove_old_studies(lab.folder, 90)
        assert [(studies / name).exists() for name in ("abandoned", "waiting", "running")] == [
            False,
            True,
            True,
        ]
    assert not (studies / "abandoned.lock").exists()


def test_the_version_is_printed():
    assert run_command("--version") == f"fedsurv {VERSION}\n"


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the limit")
def test_a_lack_of_memory_gets_a_message(tmp_path):
    options = "--out", tmp_path, "--patients", "50000", "--genes", "20000"
    done = subprocess.run(
        ["prlimit", f"--data={2**30}", *FEDSURV, "simulate", *options],
        capture_output=True,
        text=True,
    )
    assert (done.returncode, done.stderr[:37]) == (2, "Error: This machine ran out of memory")
