"""The files that `fedsurv agree` writes."""

import json

from fedsurv_common.agreement.any_lists import Agreement
from fedsurv_common.spreadsheet import to_csv
from fedsurv_server.results.report.agreement_plots import curve_band, curve_line, dendrogram, depth_marks
from fedsurv_server.results.report.charts import Line, Plot, line_chart
from fedsurv_server.results.report.drawing import AMBER


def list_files(agreement: Agreement) -> dict[str, str]:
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
    return {
        "agreement.csv": to_csv(agreement.curve),
        "agreement.svg": _curve_chart(agreement),
        "items.csv": to_csv(agreement.items),
        "pairs.csv": to_csv(pairs.set_axis(["first", "second", "sra"], axis="columns")),
        "clusters.csv": to_csv(agreement.clusters),
        "clusters.svg": dendrogram(
            list(agreement.lengths), agreement.pairs.columns.tolist(), agreement.linkage
        ),
        "summary.json": json.dumps(summary, indent=2, ensure_ascii=False) + "\n",
    }


def _curve_chart(agreement: Agreement) -> str:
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
    return line_chart(plot, "Sequential rank agreement by depth, against random lists", height=400)
