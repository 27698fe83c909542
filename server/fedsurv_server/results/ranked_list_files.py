"""The files that `fedsurv agree` writes."""

import json

from fedsurv_common.agreement.any_lists import Agreement
from fedsurv_common.spreadsheet import to_csv
from fedsurv_server.results.drawing import draw
from fedsurv_server.results.drawing.colours import AMBER
from fedsurv_server.results.drawing.dendrogram import Dendrogram
from fedsurv_server.results.drawing.depth_curves import curve_band, curve_line, depth_marks
from fedsurv_server.results.drawing.plots import Line, Plot, Plots


def list_files(agreement: Agreement) -> dict[str, bytes | str]:
    summary = {
        "format": 1,
        "lists": agreement.lengths,
        "items": len(agreement.curve),
        "depth": agreement.depth,
        "agreed_items": len(agreement.agreed_items),
        "p_value": agreement.p_value,
        "options": agreement.options.model_dump(),
        "warnings": agreement.warnings,
    }
    pairs = agreement.pairs.stack().reset_index()
    curve = draw(_curve_chart(agreement))
    clusters = draw(_cluster_chart(agreement))
    return {
        "agreement.csv": to_csv(agreement.curve),
        "agreement.svg": curve.svg,
        "agreement.pdf": curve.pdf,
        "items.csv": to_csv(agreement.items),
        "pairs.csv": to_csv(pairs.set_axis(["first", "second", "sra"], axis="columns")),
        "clusters.csv": to_csv(agreement.clusters),
        "clusters.svg": clusters.svg,
        "clusters.pdf": clusters.pdf,
        "summary.json": json.dumps(summary, indent=2, ensure_ascii=False) + "\n",
    }


def _curve_chart(agreement: Agreement) -> Plots:
    listed = agreement.curve.head(max(agreement.lengths.values()))
    sra, lower, upper = (listed[name].to_numpy() for name in ("sra", "band_lower", "band_upper"))
    lines = [curve_line(sra, "The lists")]
    if threshold := agreement.options.threshold:
        lines.append(Line([1, len(sra)], [threshold, threshold], "Threshold", AMBER, dashed=True))
    plot = Plot(
        lines,
        "Depth",
        f"Spread of ranks ({agreement.options.form}; lower is better)",
        bands=[curve_band(lower, upper, "Random lists, 95%")],
        marks=depth_marks(agreement.depth),
        log_x=True,
    )
    return Plots([plot], "Sequential rank agreement by depth, against random lists")


def _cluster_chart(agreement: Agreement) -> Dendrogram:
    return Dendrogram(
        agreement.linkage,
        names=list(agreement.lengths),
        leaves=agreement.pairs.columns.tolist(),
        x_label="Spread of ranks between two lists",
        description="The lists, clustered by their agreement in pairs",
    )
