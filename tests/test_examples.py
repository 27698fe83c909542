"""Every fenced example of the manual is run by a test, which is here unless it needs a federation."""

import re
import shlex

import numpy as np
import pandas as pd
import pytest
import typer.main
import yaml

import fedsurv
from fedsurv.cli import app
from tests.federation.lab import Lab
from tests.manual import PAGES, ROOT, blocks, commands, fenced, run_example

pytestmark = pytest.mark.filterwarnings("ignore::fedsurv.FedsurvWarning")

GUIDES = "test_the_guides_lead_to_a_signature_and_the_runbooks_through_accidents"
# Each of these tests takes all of the page's blocks in these languages, and fails if it leaves one over.
RUN_BY = {
    ("README.md", "sh"): "test_the_readmes_commands",
    ("tutorial.md", "sh"): "test_the_tutorial_leads_to_one_patients_risk",
    ("agreement.md", "sh csv"): "test_the_agreement_example",
    ("validation.md", "toml"): "test_the_validations_plan",
    ("risk.md", "toml sh"): "test_the_plan_of_a_risk_model_and_one_patients_risk",
    ("differential-privacy.md", "toml sh"): "test_the_private_plan_and_its_forecast",
    ("cohorts.md", "csv console"): "test_the_manuals_first_cohort_is_checked_as_shown",
    ("cohorts.md", "toml"): "test_the_manuals_cohort_toml_works",
    ("operator-guide.md", "sh"): GUIDES,
    ("site-guide.md", "sh toml"): GUIDES,
    ("runbooks.md", "sh"): GUIDES,
    ("privacy.md", "sh"): GUIDES,
    ("deployment.md", "sh"): "test_the_deployments_commands_name_real_files_services_and_options",
}
DIAGRAMS = {"architecture.md": 2, "deployment.md": 2}


@pytest.mark.parametrize("page", PAGES)
def test_no_example_is_left_unrun(page):
    run = {"python"}.union(*(languages.split() for each, languages in RUN_BY if each == page))
    unrun = [language for language, _ in fenced(page) if language not in run]
    assert unrun == ["text"] * DIAGRAMS.get(page, 0), "Have a test run the new example, and add it to RUN_BY."


def test_the_tests_that_run_the_examples_exist():
    sources = "".join(path.read_text(encoding="utf-8") for path in (ROOT / "tests").rglob("test_*.py"))
    assert set(RUN_BY.values()) <= set(re.findall(r"^def (test_\w+)", sources, re.MULTILINE))


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "python")])
def test_python_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    scope = {}
    exec("".join(blocks(page, "python")), scope)
    assert scope["result"]


def test_the_readmes_commands(tmp_path):
    """`make test` is this suite, and .ci/install-check runs the demo from a fresh installation."""
    first, *_ = fedsurv.simulate(sites=2, patients=60, genes=100).write(tmp_path / "cohorts")
    (tmp_path / "new-patients.tsv").symlink_to(first / "expression.tsv")
    for command in commands("README.md"):
        if command.startswith("make "):
            assert f"\n{command.split()[1]}:" in (ROOT / "Makefile").read_text()
        else:
            run_example(command, tmp_path)
    assert len(pd.read_csv(tmp_path / "scores.csv")) == 60


def test_the_tutorial_leads_to_one_patients_risk(tmp_path):
    printed = [run_example(command, tmp_path) for command in commands("tutorial.md")]
    assert pd.read_csv(tmp_path / "scores.csv")["score"].count() == 200
    assert pd.read_csv(tmp_path / "external" / "validation.csv")["c_index"][0] > 0.55
    assert len(pd.read_csv(tmp_path / "validated" / "adjusted.csv")) == 3
    assert len(pd.read_csv(tmp_path / "external" / "calibration.csv")) == 8
    (patient,) = pd.read_csv(tmp_path / "risk.csv").itertuples()
    assert 0 < patient.risk_low < patient.risk < patient.risk_high < 1
    assert f"a risk of {patient.risk:.0%}" in printed[-1].splitlines()[-1]

    again = run_example("fedsurv score validated data/hospital-4 --out scores.csv", tmp_path, status=2)
    assert again == "Error: scores.csv exists. Choose another file, or pass --overwrite.\n"


def test_the_agreement_example(tmp_path):
    (lists,) = blocks("agreement.md", "csv")
    (tmp_path / "lists.csv").write_text(lists)
    for command in commands("agreement.md"):
        run_example(command, tmp_path)
    assert len(pd.read_csv(tmp_path / "agreement" / "agreement.csv")) == 3


@pytest.fixture(scope="module")
def cohorts():
    """With every clinical column that the manual's plans name."""
    simulated = fedsurv.simulate(2, 150, genes=80, causal_genes=10, missing_genes=0, clinical=True).cohorts
    rng = np.random.default_rng(0)
    for _, clinical in simulated.values():
        clinical["grade"] = rng.integers(1, 4, len(clinical))
        clinical["er"] = rng.choice(["positive", "negative"], len(clinical))
    return simulated


def validate_with_the_plan_of(page, cohorts, folder):
    (plan,) = blocks(page, "toml")
    (folder / "plan.toml").write_text(plan)
    return fedsurv.validate(cohorts, plan=folder / "plan.toml")


def test_the_validations_plan(cohorts, tmp_path):
    expression, _ = cohorts["hospital-1"]
    (tmp_path / "gene70.csv").write_text("\n".join(["gene", *expression.index[:70]]))
    result = validate_with_the_plan_of("validation.md", cohorts, tmp_path)
    assert {"fedsurv", "gene70", "combined"} <= set(result.pooled.method)
    assert result.tables["life_tables.csv"]["group"].nunique() == 3


def test_the_plan_of_a_risk_model_and_one_patients_risk(cohorts, tmp_path):
    result = validate_with_the_plan_of("risk.md", cohorts, tmp_path)
    (tmp_path / "model.json").write_text(result.model.to_json())
    expression, clinical = cohorts["hospital-1"]
    (tmp_path / "our-cohort").mkdir()
    expression.to_csv(tmp_path / "our-cohort" / "expression.csv")
    clinical.to_csv(tmp_path / "our-cohort" / "clinical.csv")
    expression.iloc[:, :1].to_csv(tmp_path / "patient.tsv", sep="\t")
    (tmp_path / "patient.csv").write_text(f"sample,age,stage,er\n{expression.columns[0]},58,II,positive\n")
    for command in commands("risk.md"):
        run_example(command, tmp_path)
    assert 0 < pd.read_csv(tmp_path / "risk.csv").risk.item() < 1


def test_the_private_plan_and_its_forecast(cohorts, tmp_path, monkeypatch):
    result = validate_with_the_plan_of("differential-privacy.md", cohorts, tmp_path)
    assert 0 < result.run["epsilon"] <= 4
    lab = Lab(tmp_path)
    for name in cohorts:
        lab.new_site(name)
    monkeypatch.setenv("FEDSURV_COORDINATOR", str(lab.folder.path))
    assert "ε" in "".join(run_example(command, tmp_path) for command in commands("differential-privacy.md"))


def parse(words):
    """Check a command's name, arguments and options, and run nothing."""
    command = typer.main.get_command(app)
    while hasattr(command, "commands"):
        name, *words = words
        command = command.commands[name]
    command.make_context(name, words).close()


def test_the_deployments_commands_name_real_files_services_and_options():
    """They need root, Docker or a cluster. tests/federation runs the two for stock Flower."""
    compose_file = "docker-compose.yml"
    for command in commands("deployment.md"):
        for path in re.findall(r"deploy/[\w/.-]+\.\w+|deploy/flower-app", command):
            assert (ROOT / path).exists()
        services = yaml.safe_load((ROOT / compose_file).read_text())["services"]
        match shlex.split(command):
            case ["export", assignment, *_]:
                compose_file = assignment.removeprefix("COMPOSE_FILE=")
            case ["docker", "compose", "exec", service, "fedsurv", *words] | [
                "docker", "compose", "run", "--rm", service, *words
            ]:  # fmt: skip
                assert service in services
                parse(words)
            case ["docker", "compose", "cp", *_]:
                assert re.search(r"([\w-]+):/", command)[1] in services
            case ["sudo", "-u", _, _, *words] | ["kubectl", "exec", _, "--", "fedsurv", *words]:
                parse(words)
            case ["cp", unit, _]:
                assert (ROOT / unit.replace("fedsurv-bundle", "deploy/systemd")).exists()
            case ["systemctl", *_, unit]:
                assert (ROOT / "deploy" / "systemd" / f"{unit}.service").exists()
            case _:
                assert command.startswith(RUN_ELSEWHERE + NEED_A_SERVER), f"No test checks: {command}"


# By .ci/offline-check, tests/federation/test_guides.py and tests/federation/stock.py.
RUN_ELSEWHERE = ("deploy/bundle.sh ", "fedsurv-bundle/install.sh ", "fedsurv ", "flwr run ")
NEED_A_SERVER = ("useradd ", "install -d ", "docker compose up ", "cd ", "kubectl create ", "kubectl apply ")
