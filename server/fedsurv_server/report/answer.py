"""The report's opening: what the study found, in plain words."""

from dataclasses import dataclass
from math import isnan
from typing import Literal

import pandas as pd

from fedsurv_server.evidence import OURS
from fedsurv_server.report.wording import counted, listed, method_phrases, number
from fedsurv_server.results import Results

Verdict = Literal["better", "unproven", "worse", "untested"]

_NEARLY_ALL_GENES = 0.9
_HEADLINES: dict[Verdict, str] = {
    "better": "Over {cohorts} that it never saw, the signature ordered patients by risk better than chance.",
    "unproven": "Over {cohorts} that it never saw, the signature was not shown to do better than chance.",
    "worse": "Over {cohorts} that it never saw, the signature did worse than chance.",
}


@dataclass(frozen=True)
class Answer:
    verdict: Verdict
    headline: str
    paragraphs: tuple[str, ...]


def answer(results: Results, pooled: pd.DataFrame | None) -> Answer:
    if pooled is None:
        return Answer(
            "untested",
            f"A signature of {counted(len(results.weights), 'gene')} was trained, and is not yet tested.",
            (
                "Nothing on this page says how well it orders new patients. To find out, run the same "
                "command with validate in place of train: it tests on cohorts that the model never saw.",
            ),
        )
    methods = pooled.set_index("method")
    ours = {name: float(value) for name, value in methods.loc[OURS].items()}  # type: ignore[arg-type]
    if isnan(ours["c_index"]):
        remedy = "No cohort has two patients of whom one is known to have failed first. Check the outcomes."
        return Answer("untested", "The signature could not be tested.", (remedy,))

    verdict: Verdict = "better" if ours["c_index_low"] > 0.5 else "unproven"
    verdict = "worse" if ours["c_index_high"] < 0.5 else verdict
    paragraphs = [
        f"Of two patients in one cohort, it gave the higher score to the one whose event came first "
        f"{ours['c_index']:.0%} of the time; a coin would manage 50%. That is a c-index of "
        f"{number(ours['c_index'])} (95% interval {number(ours['c_index_low'])} to "
        f"{number(ours['c_index_high'])})." + _outlook(ours["prediction_low"], ours["prediction_high"]),
        _comparison(methods.drop(index=OURS)),
    ]
    headline = _HEADLINES[verdict].format(cohorts=counted(int(ours["cohorts"]), "cohort"))
    return Answer(verdict, headline, tuple(filter(None, paragraphs)))


def _outlook(low: float, high: float) -> str:
    if isnan(low):
        return ""
    caution = ", so it may be of no use there" if low <= 0.5 else ""
    return f" In a further cohort, its true c-index should lie between {low:.2f} and {high:.2f}{caution}."


def _comparison(others: pd.DataFrame) -> str:
    others = others.dropna(subset="difference_low")
    ahead, behind = others["difference_low"] > 0, others["difference_high"] < 0
    sentences = []
    for opening, chosen in (
        ("It did worse than", behind),
        ("It did better than", ahead),
        ("It could not be told apart from", ~ahead & ~behind),
    ):
        if chosen.any():
            phrases = method_phrases(others.index[chosen]).items()
            names = (f"{phrase} ({_result(others.loc[methods])})" for phrase, methods in phrases)
            sentences.append(f"{opening} {listed(names)}.")
    return " ".join(sentences)


def _result(pooled: pd.DataFrame) -> str:
    """Beating a signature that lacks many of its genes is no great feat, so that is said too."""
    ends = dict.fromkeys(number(end) for end in (pooled["c_index"].min(), pooled["c_index"].max()))
    found = pooled["least_genes_found"].min()
    handicap = f", with as few as {found:.0%} of its genes" if found < _NEARLY_ALL_GENES else ""
    return ("worst " if len(ends) > 1 else "") + ", best ".join(ends) + handicap
