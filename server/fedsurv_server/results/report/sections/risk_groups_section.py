"""Survival in groups of patients with low and high scores."""

from collections.abc import Mapping

import pandas as pd

from fedsurv_common.wire import fedsurv_pb2 as pb
from fedsurv_server.results.drawing.colours import AMBER, BLUE, GREEN, PURPLE, RED
from fedsurv_server.results.drawing.plots import Line, Plot, Plots
from fedsurv_server.results.evidence import Tables
from fedsurv_server.results.records import Results
from fedsurv_server.results.report.parts import Figure, Section

_COLOURS = {
    2: (BLUE, RED),
    3: (BLUE, AMBER, RED),
    4: (BLUE, GREEN, AMBER, RED),
    5: (PURPLE, BLUE, GREEN, AMBER, RED),
}
_EVENT_FREE = "Share without an event"


def risk_groups_section(results: Results, tables: Tables) -> Section | None:
    if not results.evaluations:
        return None
    drawn = {name: e for name, e in results.evaluations.items() if any(g.times for g in e.risk_groups)}
    figures = [_by_cohort(drawn)] if drawn else []
    undrawn = [name for name in results.evaluations if name not in drawn]
    return Section("risk-groups", "Survival by risk group", figures, {"undrawn": undrawn})


def group_labels(count: int) -> list[str]:
    middle = ["Middle risk"] if count == 3 else [f"Group {place}" for place in range(2, count)]
    return ["Low risk", *middle, "High risk"]


def _by_cohort(evaluations: Mapping[str, pb.Evaluation]) -> Figure:
    plots = []
    rows = []
    for cohort, evaluation in evaluations.items():
        groups = evaluation.risk_groups
        labels = group_labels(len(groups))
        lines = [_cohort_curve(*each) for each in zip(groups, labels, _COLOURS[len(groups)], strict=True)]
        x_label = evaluation.time_unit.capitalize() or "Time, unit not stated"
        plots.append(Plot(lines, x_label, _EVENT_FREE, y_range=(0, 1), title=cohort))
        for group, label in zip(groups, labels, strict=True):
            at_risk = group.at_risk or [None] * len(group.times)
            for time, survival, remaining in zip(group.times, group.survival, at_risk, strict=True):
                rows.append((cohort, label, group.patients, time, evaluation.time_unit, survival, remaining))
    data = pd.DataFrame(rows, columns=["cohort", "group", "n", "time", "time_unit", "survival", "at_risk"])
    return Figure("kaplan-meier", Plots(plots, "Kaplan-Meier estimates by risk group in each cohort"), data)


def _cohort_curve(group: pb.RiskGroup, label: str, colour: str) -> Line:
    """Steps if the curve is whole. Between the few points that a site releases, its course is unknown."""
    is_whole = bool(group.at_risk)
    return Line([0, *group.times], [1, *group.survival], label, colour, joined=is_whole, steps=is_whole)
