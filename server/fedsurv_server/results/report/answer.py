"""The report's opening: what the study found, in plain words."""

from collections.abc import Mapping
from dataclasses import dataclass
from math import isnan
from typing import Literal

import pandas as pd

from fedsurv_server.results.evidence import OURS, RANDOM
from fedsurv_server.results.records import Results
from fedsurv_server.results.report.wording import (
    cohort_form,
    counted,
    listed,
    method_phrases,
    number,
    share,
    with_interval,
)

Verdict = Literal["better", "unproven", "worse", "untested"]

_NEARLY_ALL_GENES = 0.9
_FINDINGS: dict[Verdict, str] = {
    "better": "ordered patients by risk better than chance",
    "unproven": "was not shown to do better than chance",
    "worse": "did worse than chance",
}


@dataclass(frozen=True)
class Answer:
    verdict: Verdict
    headline: str
    paragraphs: tuple[str, ...]


def answer(results: Results, tables: Mapping[str, pd.DataFrame]) -> Answer:
    if not tables:
        return Answer(
            "untested",
            f"A signature of {counted(len(results.weights), 'gene')} was trained, and is not yet tested.",
            (
                "Nothing on this page says how well it orders new patients. To find out, run the same "
                "command with validate in place of train: it tests on cohorts that the model never saw.",
            ),
        )
    methods = tables["pooled.csv"].set_index("method")
    ours = {str(name): float(value) for name, value in methods.loc[OURS].items()}  # type: ignore[arg-type]
    if isnan(ours["c_index"]):
        remedy = (
            "A cohort needs some of its genes, and two patients of whom one is known to have failed first. "
            "Check the outcomes and the gene names."
        )
        return Answer("untested", "The signature could not be tested.", (remedy,))

    verdict: Verdict = "better" if ours["c_index_low"] > 0.5 else "unproven"
    verdict = "worse" if ours["c_index_high"] < 0.5 else verdict
    stratum = f" and with the same {results.plan.strata}" if results.plan.strata else ""
    paragraphs = [
        f"Of two patients in one cohort{stratum}, it gave the higher score to the one whose event came first "
        f"{ours['c_index']:.0%} of the time; a coin would manage 50%. That is a c-index of "
        f"{number(ours['c_index'])} (95% interval {number(ours['c_index_low'])} to "
        f"{number(ours['c_index_high'])})." + _outlook(ours["prediction_low"], ours["prediction_high"]),
        _comparison(methods.drop(index=OURS), ours, trained=results.training is not None),
        _what_was_tested(results, tables["validation.csv"]),
    ]
    cohorts = counted(int(ours["cohorts"]), "cohort")
    subject = " that it never saw, the signature" if results.training else ", the existing signature"
    return Answer(verdict, f"Over {cohorts}{subject} {_FINDINGS[verdict]}.", tuple(filter(None, paragraphs)))


def _outlook(low: float, high: float) -> str:
    if isnan(low):
        return ""
    caution = ", so it may be of no use there" if low <= 0.5 else ""
    return f" In a further cohort, its true c-index should lie between {low:.2f} and {high:.2f}{caution}."


def _what_was_tested(results: Results, validation: pd.DataFrame) -> str:
    if results.training is None:
        return "This is a test only if none of these patients trained the signature."
    ours = validation[validation["method"] == OURS]
    external = ours[~ours["cohort"].isin(results.held_out_in_turn)]
    if external.empty:
        return (
            "Each cohort tested a signature made in the same way without it. The final one is trained on all."
        )
    if len(external) == len(ours):
        return ""
    rows, form = external[["cohort", "c_index", "c_index_low", "c_index_high"]], cohort_form(results.mode)
    own = (f"{with_interval(c, low, high, form)} in {name}" for name, c, low, high in rows.to_numpy())
    return (
        "Each training cohort tested a signature made in the same way without it. The final one had a "
        f"c-index of {listed(own)}."
    )


def _comparison(others: pd.DataFrame, ours: Mapping[str, float], trained: bool) -> str:
    ahead, behind = others["difference_low"] > 0, others["difference_high"] < 0
    unknown = others["difference_low"].isna()
    sentences = []
    for opening, chosen in (
        ("It did worse than", behind),
        ("It did better than", ahead),
        ("It could not be told apart from", ~ahead & ~behind & ~unknown),
    ):
        if chosen.any():
            phrases = method_phrases(others.index[chosen]).items()
            names = (f"{phrase} ({_result(others.loc[each], ours, trained)})" for phrase, each in phrases)
            sentences.append(f"{opening} {listed(names)}.")
    if unknown.any():
        sentences.append(f"It could not be compared with {listed(method_phrases(others.index[unknown]))}.")
    return " ".join(sentences)


def _result(pooled: pd.DataFrame, ours: Mapping[str, float], trained: bool) -> str:
    """With all that would keep a reader from setting these c-indices beside ours."""
    ends = dict.fromkeys(number(end) for end in (pooled["c_index"].min(), pooled["c_index"].max()))
    parts = [("worst " if len(ends) > 1 else "") + ", best ".join(ends)]
    if pooled["cohorts"].min() < ours["cohorts"]:
        parts.append("in fewer cohorts")
    if (found := pooled["least_genes_found"].min()) < _NEARLY_ALL_GENES * ours["least_genes_found"]:
        parts.append(f"with as few as {share(found)} of its genes")
    if trained and RANDOM in pooled.index:
        parts.append("with directions from training")
    return ", ".join(parts)
