"""The study's figures, each with the numbers that it shows."""

from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass
from math import nan

import numpy as np
import pandas as pd

from fedsurv_common.wire import fedsurv_pb2 as pb
from fedsurv_server.results.evidence import OURS
from fedsurv_server.results.records import Results, Training
from fedsurv_server.results.report import charts
from fedsurv_server.results.report.charts import Interval, Line, Plot
from fedsurv_server.results.report.drawing import AMBER, BLUE, GREEN, PURPLE, RED
from fedsurv_server.results.report.wording import cohort_form, method_name, with_interval

_HALF_WIDTH = charts.WIDTH // 2 - 12
_GROUP_COLOURS = {2: (BLUE, RED), 3: (BLUE, AMBER, RED), 4: (BLUE, GREEN, AMBER, RED)}


@dataclass(frozen=True)
class Figure:
    name: str  # Of its files.
    svg: str
    data: pd.DataFrame


def validation_figures(results: Results, validation: pd.DataFrame, pooled: pd.DataFrame) -> Iterator[Figure]:
    yield _forest(validation[validation["method"] == OURS], pooled.iloc[0], cohort_form(results.mode))
    if len(pooled) > 1:
        yield _heat_map(validation)
        yield _differences(pooled.iloc[1:])
    curves = {name: e for name, e in results.evaluations.items() if any(g.times for g in e.risk_groups)}
    if curves:
        yield _kaplan_meier(curves)


def training_figures(training: Training, genes: int) -> Iterator[Figure]:
    if training.penalty_curve:
        data = pd.DataFrame(map(asdict, training.penalty_curve)).sort_values("penalty")
        marks = [(training.penalty, f"chosen: {training.penalty:.3g}")]
        plot = Plot([_dots(data)], "Penalty λ", "Held-out loss", marks=marks, log_x=True)
        yield _small_figure("penalty", plot, data.assign(chosen=data["penalty"] == training.penalty))
    if norms := training.convergence.gradient_norms:
        data = pd.DataFrame({"round": np.arange(len(norms)) + 1, "relative_gradient_norm": norms})
        yield _small_figure(
            "convergence", Plot([_dots(data)], "Round", "Relative gradient norm", log_y=True), data
        )
    if training.size_curve:
        data = pd.DataFrame(map(asdict, training.size_curve)).sort_values("genes")
        marks = [(genes, f"chosen: {genes:,}")]
        yield _small_figure(
            "size", Plot([_dots(data)], "Genes", "Cross-validated c-index", marks=marks, log_x=True), data
        )


def _dots(data: pd.DataFrame) -> Line:
    return Line(data.iloc[:, 0].tolist(), data.iloc[:, 1].tolist(), dots=len(data) <= 40)


def _small_figure(name: str, plot: Plot, data: pd.DataFrame) -> Figure:
    return Figure(name, charts.line_chart(plot, f"{plot.y_label} by {plot.x_label}", _HALF_WIDTH, 250), data)


def _interval(
    label: str, value: float, low: float, high: float, weight: float = nan, form: str = ".3f"
) -> Interval:
    return Interval(label, value, low, high, with_interval(value, low, high, form), weight)


def _forest_figure(name: str, rows: list[Interval], reference: float, x_label: str) -> Figure:
    data = pd.DataFrame(map(asdict, rows)).drop(columns=["text", "weight"])
    return Figure(name, charts.forest_plot(rows, reference, x_label, f"Forest plot: {x_label}"), data)


def _forest(ours: pd.DataFrame, pooled: "pd.Series[float]", form: str) -> Figure:
    columns = ours[["cohort", "c_index", "c_index_low", "c_index_high"]].assign(
        weight=ours["n"] / ours["n"].max()
    )
    rows = [_interval(name, c, low, high, weight, form) for name, c, low, high, weight in columns.to_numpy()]
    if len(ours) > 1:
        for label, column in (("Mean, weighted by size", "c_index"), ("Random effects", "random_effects")):
            rows.append(_interval(label, pooled[column], pooled[f"{column}_low"], pooled[f"{column}_high"]))
    if not np.isnan(low := pooled["prediction_low"]):
        high = pooled["prediction_high"]
        rows.append(Interval("Prediction for a new cohort", nan, low, high, f"{low:.3f} to {high:.3f}"))
    return _forest_figure("forest", rows, 0.5, "Harrell's c-index, with 95% interval")


def _differences(others: pd.DataFrame) -> Figure:
    rows = [
        _interval(
            method_name(row["method"]),
            row["difference"],
            row["difference_low"],
            row["difference_high"],
            0.3,
            "+.3f",
        )
        for _, row in others.iterrows()
    ]
    return _forest_figure(
        "differences", rows, 0, "This signature's c-index minus the other's, with 95% interval"
    )


def _heat_map(validation: pd.DataFrame) -> Figure:
    table = validation.pivot(index="method", columns="cohort", values="c_index")
    table = table.reindex(index=validation["method"].unique(), columns=validation["cohort"].unique())
    svg = charts.heat_map(table.rename(index=method_name), 0.5, 0.3, "C-index of each method in each cohort")
    return Figure("methods", svg, validation[["method", "cohort", "c_index"]])


def _kaplan_meier(evaluations: Mapping[str, pb.Evaluation]) -> Figure:
    plots, rows = {}, []
    for cohort, evaluation in evaluations.items():
        groups = evaluation.risk_groups
        labels = ["Low risk", *(f"Group {place}" for place in range(2, len(groups))), "High risk"]
        colours = _GROUP_COLOURS.get(len(groups), (PURPLE, *_GROUP_COLOURS[4]))
        lines = [_curve(*each) for each in zip(groups, labels, colours, strict=True)]
        x_label = evaluation.time_unit.capitalize() or "Time, unit not stated"
        plots[cohort] = Plot(lines, x_label, "Share without an event", y_range=(0, 1))
        for group, label in zip(groups, labels, strict=True):
            at_risk = group.at_risk or [None] * len(group.times)
            for time, survival, remaining in zip(group.times, group.survival, at_risk, strict=True):
                rows.append((cohort, label, group.patients, time, evaluation.time_unit, survival, remaining))
    data = pd.DataFrame(rows, columns=["cohort", "group", "n", "time", "time_unit", "survival", "at_risk"])
    return Figure("kaplan-meier", charts.small_multiples(plots, "Kaplan-Meier curves by risk group"), data)


def _curve(group: pb.RiskGroup, label: str, colour: str) -> Line:
    """Steps if the curve is whole. Between the few points that a site releases, its course is unknown."""
    times, survival = [0, *group.times], [1, *group.survival]
    if group.at_risk:
        return Line(np.repeat(times, 2)[1:].tolist(), np.repeat(survival, 2)[:-1].tolist(), label, colour)
    return Line(times, survival, label, colour, dots=True)
