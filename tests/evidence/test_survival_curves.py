"""Curves by risk group: pooled where they can be, and never drawn where they are not known."""

from dataclasses import replace

import numpy as np
import pytest
from lifelines import KaplanMeierFitter

from fedsurv_common.plan import Plan
from fedsurv_common.wire import fedsurv_pb2 as pb
from fedsurv_server.results.evidence import tables
from fedsurv_server.results.report.sections.risk_groups_section import risk_groups_section
from tests.evidence.cohorts import our_scores, ranked_cohort
from tests.evidence.studies import study, words

pytestmark = pytest.mark.filterwarnings("ignore::pandas.errors.Pandas4Warning")


@pytest.fixture(scope="module")
def high_risk():
    """The Kaplan-Meier curve of the upper halves of the four cohorts of `study`, in years."""
    time, event = [], []
    for seed in range(4):
        ranked = ranked_cohort(seed, 60 + 50 * seed)
        high = our_scores(ranked) > np.median(our_scores(ranked))
        time += list(ranked.cohort.time[high] / 12)
        event += list(ranked.cohort.event[high])
    return KaplanMeierFitter().fit(np.round(time, 10), event)


def high_risk_rows(results):
    return tables(results)["survival.csv"].query("group == 'High risk'")


def figures(results):
    return {figure.name: figure for figure in risk_groups_section(results, tables(results)).figures}


def test_a_local_curve_is_that_of_all_patients_together(high_risk):
    rows = high_risk_rows(study())
    assert rows.survival.tolist() == pytest.approx(
        high_risk.survival_function_at_times(rows.time).tolist(), abs=0.005
    )
    assert rows.at_risk.iloc[0] == rows.n.iloc[0] == pytest.approx(270, abs=2)


def test_the_curve_from_sites_is_fine_grained_and_close_to_it(high_risk):
    results = study(mode="federation")
    rows = high_risk_rows(results)
    exact = high_risk.survival_function_at_times(rows.time).to_numpy()
    assert rows.survival.nunique() > 10
    # Four roundings, each with a deviation of 2 patients, move a curve of 270 by about 0.015.
    assert np.abs(rows.survival - exact)[rows.at_risk >= 50].mean() < 0.02
    assert ((rows.survival_low <= exact) & (exact <= rows.survival_high)).all()
    followed = [np.sum(high_risk.durations > time) for time in rows.time]
    assert np.abs(rows.at_risk - followed).max() < 15
    assert rows.at_risk.is_monotonic_decreasing
    [plot] = figures(results)["survival"].chart.plots
    assert len(plot.bands) == len(plot.counts) == 2
    assert len(plot.counts[1].by_x) >= 3

    text = words(results)
    assert "tails, where fewer than 15 patients remain" in text
    assert f"high risk after {rows.time.max():g} years" in text
    assert "A: in the pooled curves only" in text
    assert [plot.title for plot in figures(results)["kaplan-meier"].chart.plots] == ["B", "C", "D"]


def test_the_points_of_a_first_release_site_are_not_joined_and_not_pooled():
    results = study(mode="federation")
    for group in results.evaluations["D"].risk_groups:
        group.CopyFrom(pb.RiskGroup(patients=group.patients, times=[2, 9], survival=[0.8, 0.4]))
    assert set(high_risk_rows(results).cohorts) == {3}
    assert not any(line.joined for line in figures(results)["kaplan-meier"].chart.plots[-1].lines)
    assert "D: not in the pooled curves, since the site runs fedsurv 0.1.0" in words(results)
    assert "they are not joined" in words(results)


@pytest.mark.parametrize("mode", ["local", "federation"])
def test_times_of_unknown_units_are_never_pooled(mode):
    results = study(mode=mode, time_unit=None)
    assert set(figures(results)) == {"kaplan-meier"}
    assert "A, B, C and D: not in the pooled curves, since the unit of time is unknown" in words(results)


def test_cohorts_kept_for_validation_have_curves_of_their_own():
    results = study()
    results = replace(
        results, cohorts=tuple(replace(c, validation_only=c.name == "D") for c in results.cohorts)
    )
    titles = [plot.title for plot in figures(results)["survival"].chart.plots]
    assert titles == ["3 cohorts, held out in turn", "1 cohort, validation only"]


def test_a_group_too_small_for_rounded_counts_is_named():
    results = study(["A"], "federation")
    for group in results.evaluations["A"].risk_groups:
        group.life_table.at_risk[:] = np.minimum(group.life_table.at_risk, 10).tolist()
    assert "Low risk: no pooled curve, since the group has fewer than 15 patients" in words(results)


def test_curves_of_an_endpoint_with_competing_deaths_do_not_pass_for_absolute_risks():
    assert "counts as censored" in words(study(["A"], plan=Plan(endpoint="DSS")))
    assert "counts as censored" not in words(study(["A"], plan=Plan()))
