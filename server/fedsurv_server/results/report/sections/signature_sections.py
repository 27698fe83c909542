"""The signature's genes, and how it was trained."""

from collections.abc import Iterator
from dataclasses import asdict

import numpy as np
import pandas as pd

from fedsurv_common.study import Folds
from fedsurv_common.wire import fedsurv_pb2 as pb
from fedsurv_server.results.drawing.plots import Line, Plot, Plots
from fedsurv_server.results.evidence import Tables
from fedsurv_server.results.records import Results, Training
from fedsurv_server.results.report.building_blocks import Figure, Section

# The report gets passed around, and the z-scores of all genes would give away too much of the patients.
_MOST_GENES_IN_FULL = 100
_TOP_GENES = 20


def genes_section(results: Results, _: Tables) -> Section:
    genes = pd.DataFrame({"gene": list(results.weights), "weight": list(results.weights.values())})
    shown = len(genes) if len(genes) <= _MOST_GENES_IN_FULL else _TOP_GENES
    top = genes.loc[genes["weight"].abs().astype(float).nlargest(shown).index]
    if results.training is not None:
        top = top.merge(results.training.genes[["gene", "meta_z", "q"]], on="gene")
    is_centroid = results.table is not None and results.table.form == pb.Scorer.CENTROID
    values = {"genes": top.to_dict("records"), "is_centroid": is_centroid}
    return Section("genes", "The signature's genes", values=values)


def training_section(results: Results, _: Tables) -> Section | None:
    if results.training is None:
        return None
    figures = list(_training_figures(results.training, len(results.weights)))
    return Section("training", "How it was trained", figures, {"folds": Folds(results.training_cohorts)})


def _training_figures(training: Training, genes: int) -> Iterator[Figure]:
    if training.penalty_curve:
        data = pd.DataFrame(map(asdict, training.penalty_curve)).sort_values("penalty")
        marks = [(training.penalty, f"chosen: {training.penalty:.3g}")]
        plot = Plot([_dots(data)], "Penalty λ", "Held-out loss", marks=marks, log_x=True)
        yield _figure("penalty", plot, data.assign(chosen=data["penalty"] == training.penalty))
    if training.size_curve:
        data = pd.DataFrame(map(asdict, training.size_curve)).sort_values("genes")
        marks = [(genes, f"chosen: {genes:,}")]
        yield _figure("size", Plot([_dots(data)], "Genes", "Held-out c-index", marks=marks, log_x=True), data)
    # Of a fit that converged, the curve says no more than that word does.
    if (norms := training.convergence.gradient_norms) and not training.convergence.converged:
        data = pd.DataFrame({"round": np.arange(len(norms)) + 1, "relative_gradient_norm": norms})
        yield _figure("convergence", Plot([_dots(data)], "Round", "Relative gradient norm", log_y=True), data)


def _dots(data: pd.DataFrame) -> Line:
    return Line(data.iloc[:, 0].tolist(), data.iloc[:, 1].tolist(), dots=len(data) <= 40)


def _figure(name: str, plot: Plot, data: pd.DataFrame) -> Figure:
    return Figure(name, Plots([plot], f"{plot.y_label} by {plot.x_label}"), data)
