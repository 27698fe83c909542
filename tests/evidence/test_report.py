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
from fedsurv_common.agreement.within_cohort import Curve
from fedsurv_common.plan import Plan
from fedsurv_common.wire import fedsurv_pb2 as pb
from fedsurv_server.results.evidence import tables
from fedsurv_server.results.records import Convergence
from tests.evidence.studies import render, study, training, undrawn, words

HOSTILE = (
    "<script>window.ran=1</script>",
    '"><img src=x onerror=alert(1)>',
    "=HYPERLINK(1)",
    "</svg>{{ 7*7 }}&amp;\x1b",
    "_$x^$ 北京",
    "Universitätsklinikum " * 4,
)


@pytest.fixture(scope="module")
def results():
    return study(mode="federation")


@pytest.fixture(scope="module")
def hostile():
    plan = Plan(covariates=("age", *HOSTILE), endpoint=HOSTILE[0])
    results = study(HOSTILE, "federation", plan, HOSTILE)
    z = dict(zip(HOSTILE, np.random.default_rng(0).normal(size=(len(HOSTILE), 200)), strict=True))
    agreement = study_agreement(z, seed=0, stability=dict.fromkeys(HOSTILE, Curve((10, 20), (0.1, 0.2))))
    return render(replace(results, agreement=agreement, name=HOSTILE[1]))


def test_it_opens_with_the_answer_and_its_limits(results):
    opening = words(results).partition("Cohorts and genes")[0]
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


def test_the_first_lines_say_whether_it_adds_to_the_covariates():
    def opening(results):
        return words(results).partition("Of two patients")[0]

    results = study(plan=Plan(covariates=("age",)))
    assert "It still predicted risk after allowing for age" in opening(results)
    for evaluation in results.evaluations.values():
        evaluation.adjustment.log_hazard_ratio = 0.05
    assert "better than chance. It was not shown to add to age" in opening(results)
    assert tables(results)["pooled_adjusted.csv"].hazard_ratio[0] == pytest.approx(np.exp(0.05))
    assert "Adjusted hazard ratio 1.05" in opening(results)
    assert "such as age or stage, was not tested" in words(study(plan=Plan()))


def test_a_gain_on_the_patients_who_were_fitted_stays_out_of_the_report():
    results = study(plan=Plan(covariates=("age",)))
    assert tables(results)["adjusted.csv"].gain.notna().all()
    text = words(results)
    assert "Adjusted hazard ratio p Proportional hazards" in text
    assert not re.search(r"\bgains?\b", text, re.IGNORECASE)


def test_random_genes_with_arbitrary_signs_are_not_claimed_as_a_rival():
    results = replace(study(), training=None)
    assert "goes with this signature's score" in words(results)
    for evaluation in results.evaluations.values():
        evaluation.random.follows_score = False
    assert "random genes" not in words(results).lower()


def test_a_small_signature_is_listed_in_full_with_what_its_size_cost():
    results = study()
    for evaluation in results.evaluations.values():
        evaluation.performances.append(evaluation.performances[0])
        unlimited = evaluation.performances[-1]
        unlimited.MergeFrom(
            pb.Performance(method="max-genes-none", c_index=unlimited.c_index + 0.04, difference_se=0.01)
        )
    text = words(results)
    assert len(results.weights) > 20
    assert set(results.weights) <= set(text.split())
    assert "signature.json" in text
    assert "genes cost accuracy: against the same method with no limit, the c-index changed by −0.040" in text


def test_it_says_when_sites_held_patients_back_or_estimated_their_events(results):
    first, *others = results.cohorts
    changed = replace(first, patients=first.patients + 7, events_estimated=True)
    text = words(replace(results, cohorts=(changed, *others)))
    assert "Sites held back 7 patients" in text
    assert f"about {first.events}" in text
    assert "held back" not in words(results)


def test_the_methods_say_what_was_left_out_and_how_the_run_was_protected():
    methods = words(study(mode="rehearsal")).partition("Methods, for a manuscript")[2]
    for phrase in (
        "The run was a rehearsal",
        "no survival time (28); duplicate (at least 4)",
        "2 groups of equal size",
        "200 most significant genes",
        "Genes that a cohort lacked were left out there, which at worst left 2",
        "withheld any count below",
    ):
        assert phrase in methods


def test_the_opening_counts_a_family_of_comparators():
    results = study()
    for evaluation in results.evaluations.values():
        for place in (1, 2):
            evaluation.performances.append(evaluation.performances[2])
            evaluation.performances[-1].method = f"single-gene-{place}"
    opening, _, rest = words(results).partition("Cohorts and genes")
    assert "2 single genes" in opening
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
    assert "Hazard ratio per SD" in text.partition("Cohorts and genes")[0]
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


def test_only_the_top_genes_are_listed(results):
    fitted = training([f"GENE{n}" for n in range(500)])
    weights = dict(fitted.genes[["gene", "weight"]].to_numpy())
    files = undrawn(replace(results, training=fitted, weights=weights))
    assert set(re.findall(r"GENE\d+", "".join(map(str, files.values())))) == {f"GENE{n}" for n in range(20)}


def test_each_figure_is_valid_svg_with_a_csv_that_starts_no_formula(hostile):
    names = {name.removesuffix(".svg") for name in hostile if name.endswith(".svg")}
    assert len(names) >= 6
    for name in names:
        assert ElementTree.fromstring(hostile[f"{name}.svg"]).tag.endswith("svg")
        assert not re.search(r"\b(nan|inf)\b", hostile[f"{name}.svg"])
        assert hostile[f"{name}.pdf"].startswith(b"%PDF")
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


WIDER_THAN_THE_PAGE = """[...document.querySelectorAll('main *:not(svg *)')].filter(element =>
    element.getBoundingClientRect().right > document.querySelector('main').getBoundingClientRect().right + 1
    || (element.clientWidth && element.scrollWidth > element.clientWidth + 1)
).map(element => element.outerHTML.slice(0, 80))"""
SHOWN_LABELS = "[...document.querySelectorAll('svg text')].filter(text => text.checkVisibility())"
CUT_OFF_LABELS = f"""{SHOWN_LABELS}.filter(text => {{
    const inner = text.getBoundingClientRect(), outer = text.closest('svg').getBoundingClientRect();
    return inner.left < outer.left - 2 || inner.right > outer.right + 2
        || inner.top < outer.top - 2 || inner.bottom > outer.bottom + 2;
}}).map(text => text.textContent)"""
SMALLEST_LABEL = f"""Math.min(...{SHOWN_LABELS}.map(text =>
    parseFloat(getComputedStyle(text).fontSize)
    * Math.hypot(text.getScreenCTM().a, text.getScreenCTM().b)))"""
A4_LESS_MARGINS = 680


@pytest.mark.parametrize(
    ("media", "width"), [("screen", 390), ("screen", 730), ("screen", 1200), ("print", A4_LESS_MARGINS)]
)
def test_in_a_browser_names_stay_text_and_all_can_be_read(browser, hostile, tmp_path, media, width):
    path = tmp_path / "report.html"
    path.write_text(hostile["report.html"], encoding="utf-8")
    page = browser.new_page(viewport={"width": width, "height": 800})
    page.emulate_media(media=media)
    requests, messages = [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("console", lambda message: messages.append(message.text))
    page.goto(path.as_uri())

    assert (requests, messages) == ([path.as_uri()], [])
    assert page.locator("script, img").count() == 0
    for section in ("#cohorts", "#genes", "#covariates", "#consensus"):
        assert all(name in page.locator(section).text_content() for name in HOSTILE[:3])
    for figure in ("#forest", "#kaplan-meier", "#agreement-stability"):
        assert all(name in page.locator(figure).text_content() for name in (HOSTILE[2], HOSTILE[4]))
    assert page.evaluate("document.documentElement.scrollWidth") == width
    assert page.evaluate(WIDER_THAN_THE_PAGE) == []
    assert page.evaluate(CUT_OFF_LABELS) == []
    assert 11 <= page.evaluate(SMALLEST_LABEL) < 14


def test_figures_and_tables_are_numbered_and_name_their_files(hostile):
    page = hostile["report.html"]
    for kind, tag in (("Figure", "<figure"), ("Table", "<table")):
        assert re.findall(rf"<b>{kind} (\d+)\.", page) == [str(n + 1) for n in range(page.count(tag))]
    named = set(re.findall(r"<code>(figures/.*?)</code>", page))
    assert named == {name for name in hostile if name.endswith(".pdf")}
    anchors = re.findall(r' id="([^"]*)"', re.sub("<svg.*?</svg>", "", page, flags=re.DOTALL))
    assert len(set(anchors)) == len(anchors)
    assert set(re.findall(r'<a href="#([^"]*)"', page)) <= set(anchors)
    assert page.partition("</nav>")[0].count("<li>") == page.count("<section")
