"""The manual's tables say what the product does, and its links lead somewhere."""

import re
import tomllib

import pytest
import typer.main

import fedsurv
from fedsurv.cli import app
from tests.manual import PAGES, ROOT


def table(page, heading):
    """The rows of the first table under this heading."""
    section = (ROOT / "docs" / page).read_text(encoding="utf-8").split(f"## {heading}\n")[1]
    lines = re.search(r"(?:^\|.*\n)+", section, re.MULTILINE)[0].splitlines()[2:]
    return [[cell.strip() for cell in line.split("|")[1:-1]] for line in lines]


def names(cell):
    return set(re.findall(r"`([\w-]+)`", cell))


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


@pytest.mark.parametrize("page", PAGES.values(), ids=PAGES)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings]
