"""Whether the cohorts, the methods and the models agree in their rankings."""

from collections.abc import Iterator, Mapping
from itertools import cycle

import pandas as pd

from fedsurv_common.agreement.between_cohorts import (
    FIRST_JUDGED_DEPTH,
    TESTED_DEPTHS,
    TOP_SHARE,
    CohortAgreement,
)
from fedsurv_common.agreement.between_methods import MethodPair
from fedsurv_common.agreement.in_study import StudyAgreement
from fedsurv_common.agreement.within_cohort import Curve
from fedsurv_server.results.drawing.colours import SERIES
from fedsurv_server.results.drawing.depth_curves import curve_band, curve_line, depth_marks, drawn_depths
from fedsurv_server.results.drawing.plots import Line, Plot, Plots
from fedsurv_server.results.evidence import Tables
from fedsurv_server.results.records import Results
from fedsurv_server.results.report.building_blocks import Figure, Section

_SPREAD = "Spread of ranks"
_GENES = "Depth, in genes"


def agreement_section(results: Results, tables: Tables) -> Section | None:
    if results.agreement is None:
        return None
    values = {"first_depth": FIRST_JUDGED_DEPTH, "tested_depths": TESTED_DEPTHS, "top_share": TOP_SHARE}
    figures = list(_figures(results.agreement, tables["agreement.csv"]))
    return Section("rank-agreement", "Do the cohorts agree on the genes?", figures, values)


def _figures(agreement: StudyAgreement, table: pd.DataFrame) -> Iterator[Figure]:
    if agreement.cohorts:
        yield _between_cohorts(agreement.cohorts, table)
    if agreement.methods:
        yield _between_methods(agreement.methods)
    if agreement.stability:
        yield _within_cohorts("agreement-stability", agreement.stability, _GENES)
    if agreement.models:
        yield _within_cohorts("agreement-models", agreement.models, "Depth, in patients")


def _between_cohorts(agreement: CohortAgreement, table: pd.DataFrame) -> Figure:
    plots = []
    for end in agreement.ends:
        lines = [curve_line(end.sra, "The cohorts")]
        bands = [curve_band(end.band.lower, end.band.upper, f"Chance ({agreement.null}), 95%")]
        title = f"From the {end.end} end"
        plots.append(Plot(lines, _GENES, _SPREAD, bands, depth_marks(end.depth), log_x=True, title=title))
    drawn = table[table["depth"].isin(drawn_depths(len(agreement.ends[0].sra)))]
    return Figure("agreement", Plots(plots, "Agreement between the cohorts on the genes"), drawn)


def _between_methods(pairs: tuple[MethodPair, ...]) -> Figure:
    colours = dict(zip(dict.fromkeys(pair.methods for pair in pairs), cycle(SERIES)))
    lines: dict[str, list[Line]] = {}
    rows: list[tuple[object, ...]] = []
    for pair in pairs:
        line = curve_line(pair.sra, " and ".join(pair.methods), colours[pair.methods])
        lines.setdefault(pair.end, []).append(line)
        rows += [(*pair.methods, pair.end, *point) for point in zip(line.x, line.y, strict=True)]
    plots = [
        Plot(each, _GENES, _SPREAD, log_x=True, title=f"From the {end} end") for end, each in lines.items()
    ]
    data = pd.DataFrame(rows, columns=["first", "second", "end", "depth", "sra"])
    return Figure("agreement-methods", Plots(plots, "Agreement between methods"), data)


def _within_cohorts(name: str, curves: Mapping[str, Curve], x_label: str) -> Figure:
    lines = []
    rows = []
    for place, (cohort, curve) in enumerate(curves.items()):
        lap, colour = divmod(place, len(SERIES))
        lines.append(Line(curve.depths, curve.values, cohort, SERIES[colour], dots=True, dashed=lap % 2 == 1))
        rows += [(cohort, *point) for point in zip(curve.depths, curve.values, strict=True)]
    data = pd.DataFrame(rows, columns=["cohort", "depth", "sra_share"])
    plot = Plot(lines, x_label, "Spread, as a share", log_x=True, y_range=(0, max(0.3, *data["sra_share"])))
    return Figure(name, Plots([plot], f"Agreement within each cohort. {x_label}"), data)
