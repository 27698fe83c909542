"""What the report says, and how it behaves in a real browser."""

import csv
import io
import re
import shutil
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pytest

from fedsurv_common.agreement.in_study import study_agreement
from fedsurv_common.plan import Plan
from fedsurv_server.results.records import Convergence
from fedsurv_server.results.report import render
from tests.evidence.studies import study, training, words

HOSTILE = (
    "<script>window.ran=1</script>",
    '"><img src=x onerror=alert(1)>',
    "=HYPERLINK(1)",
    "</svg>{{ 7*7 }}&amp;\x1b",
    "Universitätsklinikum " * 4,
)


@pytest.fixture(scope="module")
def results():
    return study(mode="federation")


@pytest.fixture(scope="module")
def hostile():
    return render(
        study(HOSTILE, "federation", Plan(covariates=("age", *HOSTILE), endpoint=HOSTILE[0]), HOSTILE)
    )


def test_it_opens_with_the_answer_and_its_limits(results):
    opening = words(results).partition("Patients and cohorts")[0]
    for phrase in (
        "by risk better than chance",
        "better than noise",
        "66% of its genes",
        "no absolute risk",
        "two sites",
    ):
        assert phrase in opening


def test_it_says_when_the_signature_is_no_better_than_chance_or_worse():
    assert "was not shown to do better than chance" in words(study(effect=0))
    assert "did worse than chance" in words(study(effect=-1))


def test_the_opening_counts_a_family_of_comparators():
    results = study()
    for evaluation in results.evaluations.values():
        for place in (1, 2):
            evaluation.performances.append(evaluation.performances[2])
            evaluation.performances[-1].method = f"single-gene-{place}"
    opening, _, rest = words(results).partition("Patients and cohorts")
    assert "2 single genes (" in opening
    assert "Top gene 2" in rest


def test_training_alone_claims_nothing_and_admits_a_failed_fit(results):
    failed = replace(results.training, convergence=Convergence(False, (1, 0.0, np.nan)))
    text = words(replace(results, evaluations={}, training=failed))
    assert "not yet tested" in text
    assert "The fit did not converge" in text
    assert "The optimisation did not converge" in text
    assert "Harrell" not in text


def test_an_existing_signature_on_one_cohort():
    text = words(replace(study(["A"]), training=None))
    assert "applied without refitting" in text
    assert "held out in turn" not in text
    assert "never saw" not in text
    assert "only if none of these patients trained" in text
    assert "Hazard ratio per SD" in text.partition("Patients and cohorts")[0]
    assert not re.search(r"\bnan\b", text)


def test_a_comparator_with_none_of_its_genes_is_named_and_not_claimed():
    results = study()
    for evaluation in results.evaluations.values():
        absent = evaluation.performances[2]
        absent.genes_found, absent.c_index, absent.difference_se = 0, np.nan, np.nan
    opening, _, methods = words(results).partition("Methods, for a manuscript")
    assert "could not be compared with noise" in opening
    assert "compared with Riester's score and random genes" in methods


def test_it_says_that_masked_sums_can_be_told_apart(results):
    assert "the difference is that cohort's own part" in words(results)


def test_an_unknown_unit_is_asked_for():
    text = words(study(plan=Plan(horizon=5, time_unit="years"), time_unit=None))
    assert "Set time_unit in the cohort.toml of A, B, C and D" in text
    assert "Uno" not in text.partition("Methods, for a manuscript")[2]


def test_a_cohort_without_comparable_pairs_has_no_result():
    assert "could not be tested" in words(study(["A"], time=np.ones(60), event=np.ones(60, bool)))


def test_agreement_has_its_section_and_its_figure(results):
    z = dict(zip("ABCD", np.random.default_rng(0).normal(size=(4, 200)), strict=True))
    files = render(replace(results, agreement=study_agreement(z, seed=0)))
    assert '<section id="rank-agreement">' in files["report.html"]
    assert files["figures/agreement.svg"] in files["report.html"]


def test_only_the_top_genes_are_listed(results):
    fitted = training([f"GENE{n}" for n in range(500)])
    weights = dict(fitted.genes[["gene", "weight"]].to_numpy())
    files = render(replace(results, training=fitted, weights=weights))
    assert set(re.findall(r"GENE\d+", "".join(files.values()))) == {f"GENE{n}" for n in range(20)}


def test_each_figure_is_valid_svg_with_a_csv_that_starts_no_formula(hostile):
    names = {name.removesuffix(".svg") for name in hostile if name.endswith(".svg")}
    assert len(names) >= 7
    for name in names:
        assert ElementTree.fromstring(hostile[f"{name}.svg"]).tag.endswith("svg")
        assert not re.search(r"\b(nan|inf)\b", hostile[f"{name}.svg"])
        cells = [cell for row in csv.reader(io.StringIO(hostile[f"{name}.csv"])) for cell in row]
        assert not any(cell.startswith("=") for cell in cells)
    assert "'=HYPERLINK(1)" in hostile["figures/forest.csv"]


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("Chromium is not installed")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.mark.parametrize("width", [390, 1200])
def test_in_a_browser_names_stay_text_and_nothing_is_fetched_or_cut_off(browser, hostile, tmp_path, width):
    path = tmp_path / "report.html"
    path.write_text(hostile["report.html"], encoding="utf-8")
    page = browser.new_page(viewport={"width": width, "height": 800})
    requests, messages = [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("console", lambda message: messages.append(message.text))
    page.goto(path.as_uri())

    assert (requests, messages) == ([path.as_uri()], [])
    assert page.locator("script, img").count() == 0
    for section in ("#cohorts", "#genes", "#covariates", "#forest", "#kaplan-meier"):
        assert all(name in page.locator(section).text_content() for name in HOSTILE[:3])
    assert page.evaluate("document.documentElement.scrollWidth") == width
    cut_off = """[...document.querySelectorAll('svg text')].filter(text => {
        const inner = text.getBoundingClientRect(), outer = text.closest('svg').getBoundingClientRect();
        return inner.left < outer.left - 2 || inner.right > outer.right + 2 || inner.top < outer.top - 2;
    }).map(text => text.textContent)"""
    assert page.evaluate(cut_off) == []
