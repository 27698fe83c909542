"""Whether the absolute risks were right in held-out cohorts, and whether they would help to decide."""

import numpy as np
import pandas as pd

from fedsurv_common.comparators import CLINICAL, COMBINED
from fedsurv_common.risk.horizon import duration
from fedsurv_server.results.clinical.calibration_tables import TRANSPORTED, TREAT_ALL, UPDATED
from fedsurv_server.results.clinical.table_one import OVERALL
from fedsurv_server.results.cohort_tables import rows_of
from fedsurv_server.results.drawing.colours import AMBER, BLUE, INK, MUTED
from fedsurv_server.results.drawing.plots import Line, Plot, Plots
from fedsurv_server.results.evidence import Tables
from fedsurv_server.results.records import Results
from fedsurv_server.results.report.building_blocks import Figure, Section

_MOST_POINTS = 10
_PATIENTS_PER_POINT = 70
_COLOURS = {CLINICAL: AMBER, COMBINED: BLUE, TREAT_ALL: MUTED}
_TITLES = {TRANSPORTED: "With the other cohorts' baseline", UPDATED: "With each cohort's own baseline"}


def risk_section(results: Results, tables: Tables) -> Section | None:
    if "calibration.csv" not in tables or not (results.clinical and results.clinical.models):
        return None
    models, plan = results.clinical.models, results.plan
    horizon = duration(plan.horizon, plan.time_unit)
    labels = {
        CLINICAL: "Clinical",
        COMBINED: "Combined" if models.variables else "Gene score",
        TREAT_ALL: "Treat all",
    }
    rows = rows_of(tables["calibration.csv"])
    figures = [_calibration_figure(tables["calibration_groups.csv"], labels, horizon)]
    if "decision_curves.csv" in tables:
        figures.append(_decision_figure(tables["decision_curves.csv"], labels))
    assessments = results.clinical.assessments.values()
    values = {
        "models": models,
        "horizon": horizon,
        "labels": labels,
        "overall": [row for row in rows if row["cohort"] == OVERALL],
        "cohorts": [
            row
            for row in rows
            if (row["method"], row["baseline"]) == (COMBINED, TRANSPORTED) and row["cohort"] != OVERALL
        ],
        "by_groups": any(each.combined.groups and not each.combined.net_benefit for each in assessments),
    }
    return Section("risk", f"The risk at {horizon}", figures, values)


def _calibration_figure(groups: pd.DataFrame, labels: dict[str, str], horizon: str) -> Figure:
    points = pd.concat(
        _pooled_groups(own, baseline).assign(method=method, baseline=baseline)
        for baseline in _TITLES
        for method, own in groups.groupby("method", sort=False)
    )
    end = min(1.05 * max(points["expected"].max(), points["high"].max()), 1)
    plots = []
    for baseline, title in _TITLES.items():
        lines = [Line([0, end], [0, end], "Perfect", MUTED, dashed=True)]
        for method, own in points[points["baseline"] == baseline].groupby("method", sort=False):
            x, y, low, high = (own[name].tolist() for name in ("expected", "observed", "low", "high"))
            lines.append(
                Line(x, y, labels[str(method)], _COLOURS[str(method)], joined=False, low=low, high=high)
            )
        axes = f"Predicted risk at {horizon}", "Observed risk"
        plots.append(Plot(lines, *axes, x_range=(0, end), y_range=(0, end), title=title))
    return Figure("calibration", Plots(plots, "Observed against predicted risk"), points)


def _pooled_groups(groups: pd.DataFrame, baseline: str) -> pd.DataFrame:
    """All cohorts' groups in order of predicted risk, gathered into points of about equal size."""
    groups = groups.sort_values(f"expected_{baseline}", kind="stable")
    middles = (groups["n"].cumsum() - groups["n"] / 2) / groups["n"].sum()
    points = np.clip(groups["n"].sum() // _PATIENTS_PER_POINT, 3, _MOST_POINTS)
    rows = []
    for _, own in groups.groupby((middles * points).astype(int)):
        shares = own["n"] / own["n"].sum()
        # Noise can take a group below zero. Clipping each before the mean would bias low risks upwards.
        observed = float(np.clip(shares @ own["observed_unclipped"], 0, 1))
        margin = 1.96 * float(np.linalg.norm(shares * own["observed_se"]))
        rows.append(
            {
                "n": own["n"].sum(),
                "expected": shares @ own[f"expected_{baseline}"],
                "observed": observed,
                "low": max(observed - margin, 0),
                "high": min(observed + margin, 1),
            }
        )
    return pd.DataFrame(rows)


def _decision_figure(curves: pd.DataFrame, labels: dict[str, str]) -> Figure:
    """Drawn up to a little past the last threshold at which any rule is clearly of use."""
    highest = max(float(curves["net_benefit"].max()), 0.01)
    useful = curves.loc[curves["net_benefit"] > 0.05 * highest, "threshold"]
    end = min(max(useful, default=0) + 0.1, 1)
    lines = [Line([0, end], [0, 0], "Treat none", INK, dashed=True)]
    for method, own in curves[curves["threshold"] <= end].groupby("method", sort=False):
        lines.append(
            Line(
                own["threshold"].tolist(),
                own["net_benefit"].tolist(),
                labels[str(method)],
                _COLOURS[str(method)],
            )
        )
    plot = Plot(
        lines,
        "Risk at which one would treat",
        "Net benefit",
        x_range=(0, end),
        y_range=(-0.15 * highest, highest),
    )
    return Figure("decision-curves", Plots([plot], "Decision curves"), curves)
