"""The manual's examples run, and its tables say what the product does."""

import os
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pandas as pd
import pytest
import typer.main

import fedsurv
from fedsurv.cli import app
from fedsurv_client.data.reading.cohort_toml import Description

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)


def table(page, heading):
    """The rows of the first table under this heading."""
    section = (ROOT / "docs" / page).read_text(encoding="utf-8").split(f"## {heading}\n")[1]
    lines = re.search(r"(?:^\|.*\n)+", section, re.MULTILINE)[0].splitlines()[2:]
    return [[cell.strip() for cell in line.split("|")[1:-1]] for line in lines]


def names(cell):
    return set(re.findall(r"`([\w-]+)`", cell))


def shell(script, folder):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    return subprocess.run(
        ["bash", "-ec", script], cwd=folder, env=os.environ | {"PATH": path}, capture_output=True, text=True
    )


def test_the_tutorial_leads_to_one_patients_risk(tmp_path):
    done = shell("".join(blocks(ROOT / "docs" / "tutorial.md", "sh")), tmp_path)
    assert done.returncode == 0, done.stderr
    assert pd.read_csv(tmp_path / "scores.csv")["score"].count() == 200
    assert pd.read_csv(tmp_path / "external" / "validation.csv")["c_index"][0] > 0.55
    assert len(pd.read_csv(tmp_path / "validated" / "adjusted.csv")) == 3
    assert len(pd.read_csv(tmp_path / "external" / "calibration.csv")) == 8
    (patient,) = pd.read_csv(tmp_path / "risk.csv").itertuples()
    assert 0 < patient.risk_low < patient.risk < patient.risk_high < 1
    assert f"a risk of {patient.risk:.0%}" in done.stdout.splitlines()[-1]

    again = shell("fedsurv score validated data/hospital-4 --out scores.csv", tmp_path)
    assert again.returncode == 2
    assert again.stderr == "Error: scores.csv exists. Choose another file, or pass --overwrite.\n"


def test_the_agreement_example_runs(tmp_path):
    command, lists = re.findall(
        r"```(?:sh|text)\n(.*?)```", (ROOT / "docs" / "agreement.md").read_text(), re.DOTALL
    )[:2]
    (tmp_path / "lists.csv").write_text(lists)
    assert shell(command, tmp_path).returncode == 0
    assert len(pd.read_csv(tmp_path / "agreement" / "agreement.csv")) == 3


@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page, "python")], ids=lambda page: page.name
)
def test_python_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    scope = {}
    exec("".join(blocks(page, "python")), scope)
    assert scope["result"]


def test_toml_examples_are_valid():
    for page, model in (
        ("validation.md", fedsurv.Plan),
        ("risk.md", fedsurv.Plan),
        ("differential-privacy.md", fedsurv.Plan),
        ("cohorts.md", Description),
    ):
        examples = blocks(ROOT / "docs" / page, "toml")
        assert examples and all(model.parse(tomllib.loads(each), source=page) for each in examples)


def test_the_reference_has_every_plan_key_with_its_default():
    listed = {key.strip("`"): default for key, default, _ in table("reference.md", "The plan")}
    values = {
        key: None if text == "none" else tomllib.loads(f"v = {text.strip('`')}")["v"]
        for key, text in listed.items()
    }
    assert values == {"format": 1, "name": ""} | fedsurv.Plan().model_dump(mode="json")


def test_the_method_page_has_the_papers_settings():
    paper, default = (fedsurv.Plan(method=method).model_dump() for method in ("paper", "default"))
    listed = {row[0].strip("`") for row in table("method.md", "The default and the paper's")}
    assert listed == {key for key in paper if paper[key] != default[key]} - {"method"}


def test_the_reference_has_every_command_and_public_name():
    commands, rows = typer.main.get_command(app).commands, dict(table("reference.md", "Commands"))
    assert {key.strip("`") for key in rows} == set(commands)
    for group in ("coordinator", "site"):
        assert names(rows[f"`{group}`"]) == set(commands[group].commands)
    assert set().union(*(names(row[0]) for row in table("reference.md", "Python"))) == set(fedsurv.__all__)
    assert all(getattr(fedsurv, name) for name in fedsurv.__all__)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings]
