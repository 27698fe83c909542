"""The report's section on rank agreement."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import cycle

import jinja2
import pandas as pd
from markupsafe import Markup

from fedsurv_common.agreement.between_cohorts import CONSENSUS_SHARE, FIRST_JUDGED_DEPTH
from fedsurv_common.agreement.coarse import Curve
from fedsurv_common.agreement.in_study import StudyAgreement
from fedsurv_server.results.report import agreement_plots as plots
from fedsurv_server.results.report.charts import Line, Plot, small_multiples
from fedsurv_server.results.report.drawing import AMBER, BLUE, GREEN, PURPLE, RED
from fedsurv_server.results.report.figures import Figure

_SPREAD = "Spread of ranks"


@dataclass(frozen=True)
class Section:
    html: Markup  # One <section>, with its figures inside.
    figures: tuple[Figure, ...]  # The same figures, for the folder of figures.


def agreement_section(agreement: StudyAgreement, templates: jinja2.Environment) -> Section:
    """`templates` is the report's own, which escapes text and has the filters and macros."""
    figures = tuple(_figures(agreement))
    html = templates.get_template("agreement.html").render(
        agreement=agreement,
        figures={figure.name: figure for figure in figures},
        first_depth=FIRST_JUDGED_DEPTH,
        consensus_percent=round(100 * CONSENSUS_SHARE),
    )
    return Section(Markup(html), figures)


def _figures(agreement: StudyAgreement) -> Iterator[Figure]:
    if agreement.ends:
        yield _cohorts(agreement)
    if agreement.methods:
        yield _methods(agreement)
    if agreement.stability:
        yield _coarse("agreement-stability", agreement.stability, "Depth, in genes", log_x=True)
    if agreement.models:
        yield _coarse("agreement-models", agreement.models, "Depth, in patients", log_x=False)


def _cohorts(agreement: StudyAgreement) -> Figure:
    panels = {}
    for end in agreement.ends:
        bands = [plots.curve_band(end.random_band.lower, end.random_band.upper, "Random lists, 95%")]
        if permuted := end.permuted_band:
            bands.append(plots.curve_band(permuted.lower, permuted.upper, "Permuted outcomes, 95%", AMBER))
        lines = [plots.curve_line(end.sra, "The cohorts")]
        marks = plots.depth_marks(end.depth)
        panels[end.end.capitalize()] = Plot(lines, "Depth, in genes", _SPREAD, bands, marks, log_x=True)
    table = agreement.table()
    drawn = table[table["depth"].isin(plots.drawn_depths(len(agreement.ends[0].sra)))]
    return Figure("agreement", small_multiples(panels, "Agreement between the cohorts on the genes"), drawn)


def _methods(agreement: StudyAgreement) -> Figure:
    pairs = dict.fromkeys(pair.methods for pair in agreement.methods)
    colours = dict(zip(pairs, cycle((BLUE, GREEN, PURPLE, AMBER, RED))))
    lines: dict[str, list[Line]] = {}
    rows: list[tuple[object, ...]] = []
    for pair in agreement.methods:
        line = plots.curve_line(pair.sra, ", ".join(pair.methods), colours[pair.methods])
        lines.setdefault(pair.end.capitalize(), []).append(line)
        rows += [(*pair.methods, pair.end, *point) for point in zip(line.x, line.y, strict=True)]
    panels = {end: Plot(each, "Depth, in genes", _SPREAD, log_x=True) for end, each in lines.items()}
    data = pd.DataFrame(rows, columns=["first", "second", "end", "depth", "sra"])
    return Figure("agreement-methods", small_multiples(panels, "Agreement between methods"), data)


def _coarse(name: str, curves: Mapping[str, Curve], x_label: str, log_x: bool) -> Figure:
    y_range = (0, max(0.3, *(max(curve.values) for curve in curves.values())))
    panels, rows = {}, []
    for cohort, curve in curves.items():
        line = Line(curve.depths, curve.values, dots=True)
        panels[cohort] = Plot([line], x_label, "Spread, as a share", log_x=log_x, y_range=y_range)
        rows += [(cohort, *point) for point in zip(curve.depths, curve.values, strict=True)]
    data = pd.DataFrame(rows, columns=["cohort", "depth", "sra_share"])
    return Figure(name, small_multiples(panels, f"Agreement within each cohort. {x_label}"), data)
