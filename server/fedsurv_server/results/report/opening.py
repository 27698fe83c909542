"""The report's first screen: what the study found, in words for a clinician."""

from dataclasses import dataclass
from math import isnan
from typing import Literal

import pandas as pd

from fedsurv_common.comparators import OURS, SIZE_LIMIT_PREFIX
from fedsurv_server.results.clinical.clinical_tables import without_models
from fedsurv_server.results.cohort_tables import IN_TURN, Row, rows_of
from fedsurv_server.results.evidence import Tables
from fedsurv_server.results.records import Results
from fedsurv_server.results.report.added_value import absolute_risk, added_value, within_subgroups
from fedsurv_server.results.report.sections.validation_section import our_summaries
from fedsurv_server.results.report.wording import (
    KeyNumber,
    counted,
    interval,
    listed,
    method_phrases,
    share,
)

Verdict = Literal["better", "unproven", "worse", "untested"]

_NEARLY_ALL_GENES = 0.9
_FINDINGS: dict[Verdict, str] = {
    "better": "ordered patients by risk better than chance",
    "unproven": "was not shown to do better than chance",
    "worse": "did worse than chance",
}


@dataclass(frozen=True)
class Opening:
    verdict: Verdict
    headline: str
    paragraphs: tuple[str, ...]
    numbers: tuple[KeyNumber, ...] = ()
    lead: str = ""  # What qualifies the headline, and must not be missed.


def opening(results: Results, tables: Tables) -> Opening:
    if "pooled.csv" not in tables:
        headline = (
            f"A signature of {counted(len(results.weights), 'gene')} was trained, and is not yet tested."
        )
        advice = (
            "Nothing on this page says how well it orders new patients. To find out, run the same command "
            "with validate in place of train: it tests on cohorts that the model never saw."
        )
        return Opening("untested", headline, (advice,))
    summaries = [summary for summary in our_summaries(tables) if not isnan(summary["c_index"])]
    if not summaries:
        remedy = (
            "A cohort needs some of its genes, and two patients of whom one is known to have failed first. "
            "Check the outcomes and the gene names."
        )
        return Opening("untested", "The signature could not be tested.", (remedy,))

    ours, *apart = summaries
    added = added_value(results, tables, ours["role"])
    pooled = without_models(tables["pooled.csv"], results).set_index("method")
    paragraphs = (
        _discrimination(results, ours),
        _hazard_ratio(ours),
        *map(_validation_only, apart),
        _comparison(pooled),
        size_cost(results, tables),
        added.paragraph,
        within_subgroups(tables),
        absolute_risk(results, tables),
    )
    numbers = [KeyNumber.of("C-index", ours, "c_index")]
    if not isnan(ours["hazard_ratio"]):
        numbers.append(KeyNumber.of("Hazard ratio per SD", ours, "hazard_ratio", ".2f"))
    return Opening(
        verdict=_verdict(ours),
        headline=_headline(results, summaries),
        paragraphs=tuple(filter(None, paragraphs)),
        numbers=(*numbers, *added.numbers),
        # The added value is of the headline's cohorts, so it comes before any word of the others.
        lead=" ".join(filter(None, [added.headline, *map(_other_verdict, apart)])),
    )


def size_cost(results: Results, tables: Tables) -> str:
    """What the plan's limit on the number of genes cost, if a model without it was tested too."""
    pooled = tables["pooled.csv"]
    unlimited = pooled[(pooled["method"] == f"{SIZE_LIMIT_PREFIX}none") & pooled["difference_low"].notna()]
    if unlimited.empty:
        return ""
    row = rows_of(unlimited)[0]
    finding = "cost accuracy" if row["difference_high"] < 0 else "was not shown to cost accuracy"
    return (
        f"Limiting it to {counted(len(results.weights), 'gene')} {finding}: against the same method with no "
        f"limit, the c-index changed by {interval(row, 'difference', '+.3f')}."
    )


def _verdict(summary: Row) -> Verdict:
    if summary["c_index_low"] > 0.5:
        return "better"
    return "worse" if summary["c_index_high"] < 0.5 else "unproven"


def _headline(results: Results, summaries: list[Row]) -> str:
    ours, *apart = summaries
    cohorts = counted(ours["cohorts"], "cohort")
    if results.training is None:
        return f"In {cohorts}, the existing signature {_FINDINGS[_verdict(ours)]}."
    which = "held out in turn" if apart else "that it never saw"
    return f"In {cohorts} {which}, the signature {_FINDINGS[_verdict(ours)]}."


def _other_verdict(summary: Row) -> str:
    cohorts = counted(summary["cohorts"], "cohort")
    return f"In {cohorts} kept for validation only, it {_FINDINGS[_verdict(summary)]}."


def _discrimination(results: Results, ours: Row) -> str:
    stratum = f" and with the same {results.plan.strata}" if results.plan.strata else ""
    sentences = [
        f"Of two patients in one cohort{stratum}, it gave the higher score to the one whose event came first "
        f"{ours['c_index']:.0%} of the time, where a coin would manage 50%. That share is the c-index."
    ]
    if not isnan(low := ours["prediction_low"]):
        caution = ", so it may be of no use there" if low <= 0.5 else ""
        sentences.append(
            f"In a new cohort, expect between {low:.0%} and {ours['prediction_high']:.0%}{caution}."
        )
    if results.training is None:
        sentences.append("This is a test only if none of these patients trained the signature.")
    elif ours["role"] == IN_TURN:
        sentences.append("Each cohort tested a signature that was made in the same way without it.")
    return " ".join(sentences)


def _hazard_ratio(ours: Row) -> str:
    if isnan(ours["hazard_ratio"]):
        return ""
    sentence = (
        "A score one standard deviation (SD) higher multiplied the rate of events by "
        f"{interval(ours, 'hazard_ratio', '.2f')}. That is the hazard ratio."
    )
    if ours["cohorts"] not in (2, 3):
        return sentence
    return (
        f"{sentence} Its range is wide because so few cohorts say little about others; for these alone it is "
        f"{interval(ours, 'fixed_hazard_ratio', '.2f')}."
    )


def _validation_only(summary: Row) -> str:
    return (
        f"The final signature itself was tested on the {counted(summary['n'], 'patient')} kept for "
        f"validation only. There it had a c-index of {interval(summary, 'c_index')}."
    )


def _comparison(pooled: pd.DataFrame) -> str:
    """Other size limits are not rivals, and have a sentence of their own."""
    others = pooled[(pooled.index != OURS) & ~pooled.index.str.startswith(SIZE_LIMIT_PREFIX)]
    ahead = others["difference_low"] > 0
    behind = others["difference_high"] < 0
    unknown = others["difference_low"].isna()
    sentences = []
    for start, chosen in (
        ("It did worse than", behind),
        ("It did better than", ahead),
        ("It could not be told apart from", ~ahead & ~behind & ~unknown),
    ):
        if chosen.any():
            phrases = method_phrases(others.index[chosen]).items()
            names = (phrase + _handicaps(others.loc[methods], pooled.iloc[0]) for phrase, methods in phrases)
            sentences.append(f"{start} {listed(names)}.")
    if unknown.any():
        sentences.append(f"It could not be compared with {listed(method_phrases(others.index[unknown]))}.")
    return " ".join(
        ["Other ways to score the same patients were tried too.", *sentences] if sentences else []
    )


def _handicaps(methods: pd.DataFrame, ours: "pd.Series[float]") -> str:
    """What would keep a reader from taking the comparison at face value."""
    found = methods["least_genes_found"].min()
    if found < _NEARLY_ALL_GENES * ours["least_genes_found"]:
        return f" (which had as few as {share(found)} of its genes)"
    return ""
