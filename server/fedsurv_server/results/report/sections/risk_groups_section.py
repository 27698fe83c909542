"""Survival in groups of patients with low and high scores."""

from collections.abc import Iterator
from dataclasses import replace
from math import log10

import numpy as np
import pandas as pd

from fedsurv_common.wire import fedsurv_pb2 as pb
from fedsurv_server.results.cohort_tables import Row, role_of, rows_of
from fedsurv_server.results.drawing.colours import AMBER, BLUE, GREEN, PURPLE, RED
from fedsurv_server.results.drawing.plots import Band, Counts, Line, Plot, Plots
from fedsurv_server.results.evidence import Tables
from fedsurv_server.results.records import Results
from fedsurv_server.results.report.building_blocks import Figure, Section
from fedsurv_server.results.report.wording import counted, duration, listed
from fedsurv_server.results.survival_tables import (
    LEAST_AT_RISK_IN_ROUNDINGS,
    can_be_pooled,
    curves,
    group_labels,
    has_life_tables,
)

_COLOURS = {
    2: (BLUE, RED),
    3: (BLUE, AMBER, RED),
    4: (BLUE, GREEN, AMBER, RED),
    5: (PURPLE, BLUE, GREEN, AMBER, RED),
}
_MOST_TICKS = 6
# A cohort's own curves are drawn if its groups are this many times the rounding, which then matters little.
_LEAST_GROUP_IN_ROUNDINGS = 10
_LEAST_SHARE_AT_RISK = 0.1  # At the time for which the text quotes survival.


def risk_groups_section(results: Results, tables: Tables) -> Section | None:
    if not results.evaluations:
        return None
    pooled = tables.get("survival.csv")
    by_cohort = _cohort_curves(results)
    figures = [] if pooled is None else [_pooled_figure(pooled, results)]
    if by_cohort:
        figures.append(_cohort_figure(by_cohort, results))
    rounded_to = max(map(_rounding, results.evaluations.values()))
    values = {
        "rounded_to": rounded_to,
        "least_at_risk": LEAST_AT_RISK_IN_ROUNDINGS * rounded_to,
        "quoted": [] if pooled is None else _quoted(pooled, results.plan.horizon),
        "withheld": list(_withheld(results, pooled, by_cohort)),
    }
    return Section("risk-groups", "Survival by risk group", figures, values)


def _rounding(evaluation: pb.Evaluation) -> int:
    return max((group.life_table.rounded_to for group in evaluation.risk_groups), default=0)


def _is_too_coarse(evaluation: pb.Evaluation) -> bool:
    smallest = min(group.patients for group in evaluation.risk_groups)
    return _rounding(evaluation) > 1 and smallest < _LEAST_GROUP_IN_ROUNDINGS * _rounding(evaluation)


def _cohort_curves(results: Results) -> dict[str, pd.DataFrame]:
    """The curves of each cohort, unless the pooled ones say all that they would."""
    found = {}
    for cohort, evaluation in results.evaluations.items():
        if not has_life_tables(evaluation):
            found[cohort] = _released_points(evaluation)
            continue
        adds_nothing = len(results.evaluations) == 1 or _is_too_coarse(evaluation)
        if not (can_be_pooled(evaluation) and adds_nothing):
            found[cohort] = curves([evaluation], results).drop(columns="cohorts")
    return {cohort: rows for cohort, rows in found.items() if len(rows)}


def _released_points(evaluation: pb.Evaluation) -> pd.DataFrame:
    """What a site of 0.1.0 sends."""
    rows = [
        (label, group.patients, time, evaluation.time_unit, survival)
        for label, group in zip(
            group_labels(len(evaluation.risk_groups)), evaluation.risk_groups, strict=False
        )
        for time, survival in zip(group.times, group.survival, strict=True)
    ]
    return pd.DataFrame(rows, columns=["group", "n", "time", "time_unit", "survival"])


def _pooled_figure(pooled: pd.DataFrame, results: Results) -> Figure:
    plots = []
    for role, rows in pooled.groupby("role"):
        ticks = _ticks(rows)
        counts = []
        for label, group in rows[rows["time"].isin(ticks)].groupby("group", sort=False):
            at_risk = dict(zip(group["time"], group["at_risk"], strict=True))
            counts.append(Counts(f"{label}, number at risk", at_risk, _colour(str(label), results)))
        cohorts = counted(rows["cohorts"].iloc[0], "cohort")
        title = f"{cohorts}, {role}" if pooled["role"].nunique() > 1 else ""
        plots.append(replace(_plot(rows, results, with_bands=True), counts=counts, title=title))
    return Figure("survival", Plots(plots, "Kaplan-Meier curves by risk group, over cohorts"), pooled)


def _cohort_figure(by_cohort: dict[str, pd.DataFrame], results: Results) -> Figure:
    plots = [
        replace(_plot(rows, results, with_bands=results.mode != "local"), title=cohort)
        for cohort, rows in by_cohort.items()
    ]
    data = pd.concat(by_cohort, names=["cohort"]).reset_index("cohort")
    return Figure("kaplan-meier", Plots(plots, "Kaplan-Meier estimates by risk group in each cohort"), data)


def _plot(rows: pd.DataFrame, results: Results, with_bands: bool) -> Plot:
    """Dots mark where a site's curve is known. Those with no numbers at risk lie too far apart to join."""
    is_curve = "at_risk" in rows
    is_exact = results.mode == "local"
    lines = []
    bands = []
    for label, group in rows.groupby("group", sort=False):
        colour = _colour(str(label), results)
        time = group["time"].tolist()
        survival = group["survival"].tolist()
        lines.append(Line(time, survival, str(label), colour, dots=not is_exact, joined=is_curve, steps=True))
        if is_curve and with_bands:
            # Between two dots, the curve may already have fallen as far as it has at the second.
            low = group["survival_low"] if is_exact else group["survival_low"].shift(-1).ffill()
            bands.append(Band(time, low.tolist(), group["survival_high"].tolist(), colour=colour, steps=True))
    x_label = rows["time_unit"].iloc[0].capitalize() or "Time, unit not stated"
    x_range = 0, 1.03 * rows["time"].max() or 1
    return Plot(lines, x_label, "Share with no event", bands, x_range=x_range, y_range=(0, 1))


def _colour(group: str, results: Results) -> str:
    count = results.plan.risk_groups
    return _COLOURS[count][group_labels(count).index(group)]


def _ticks(rows: pd.DataFrame) -> list[float]:
    """A few evenly spaced times that the curves have, as round as can be."""
    times = set(rows["time"])
    end = max(times)
    fallback: list[float] = []
    for step in sorted(time for time in times if time > 0 and end / time < _MOST_TICKS + 1):
        ticks: list[float] = np.round(np.arange(0, end + step / 1000, step), 9).tolist()
        if times.issuperset(ticks):
            leading = round(10 ** (log10(step) % 1), 9)
            is_calendar_step = rows["time_unit"].iloc[0] == "months" and step in (3, 6, 12, 24, 60, 120)
            if (is_calendar_step or leading in (1, 2, 5)) and len(ticks) >= 3:
                return ticks
            fallback = fallback or ticks
    return fallback or [0]


def _quoted(pooled: pd.DataFrame, horizon: float | None) -> list[Row]:
    """The first role's groups at the plan's horizon, or else at the last tick that enough of each reach."""
    rows = pooled[pooled["role"] == pooled["role"].iloc[0]]
    followed = rows[(rows["at_risk"] >= _LEAST_SHARE_AT_RISK * rows["n"]) & (rows["time"] > 0)]
    for time in [horizon, *reversed(_ticks(rows))]:
        if len(at_time := followed[followed["time"] == time]) == rows["group"].nunique():
            return rows_of(at_time)
    return []


def _withheld(results: Results, pooled: pd.DataFrame | None, drawn: dict[str, pd.DataFrame]) -> Iterator[str]:
    """A sentence for each cohort, group or tail that the figures lack, with the reason."""
    reasons: dict[str, list[str]] = {}
    for cohort, evaluation in results.evaluations.items():
        if reason := _why_missing(evaluation, cohort in drawn, len(results.evaluations)):
            reasons.setdefault(reason, []).append(cohort)
    for reason, cohorts in reasons.items():
        yield f"{listed(cohorts)}: {reason}."

    poolable = {role_of(name, results) for name, each in results.evaluations.items() if can_be_pooled(each)}
    rounded_to = max(map(_rounding, results.evaluations.values()))
    too_few = f"fewer than {LEAST_AT_RISK_IN_ROUNDINGS * rounded_to} patients"
    ends = []
    for role in sorted(poolable) if rounded_to > 1 else ():
        for label in group_labels(results.plan.risk_groups):
            name = f"{label} ({role})" if len(poolable) > 1 else label
            rows = None if pooled is None else pooled[(pooled["role"] == role) & (pooled["group"] == label)]
            if rows is None or rows.empty:
                yield f"{name}: no pooled curve, since the group has {too_few}, too few for rounded counts."
            else:
                ends.append(f"{name.lower()} after {duration(rows['time'].max(), rows['time_unit'].iloc[0])}")
    if ends:
        yield f"The pooled curves' tails, where {too_few} remain, too few for rounded counts: {listed(ends)}."


def _why_missing(evaluation: pb.Evaluation, is_drawn: bool, cohorts: int) -> str:
    if not evaluation.risk_groups:
        return "no curves, since a group would have had too few patients, or too many have the same score"
    if not has_life_tables(evaluation):
        return (
            "not in the pooled curves, since the site runs fedsurv 0.1.0. That sends only a few points of "
            "each curve, and none for a group with very few events"
        )
    if not evaluation.time_unit:
        return "not in the pooled curves, since the unit of time is unknown. Set time_unit in cohort.toml"
    if not is_drawn and cohorts > 1:
        return "in the pooled curves only, since in groups this small the rounding would move a curve too far"
    return ""
