"""What the values of a status column mean: 1 for the event, 0 for censored, NaN for unknown."""

import functools
import math
import re
from dataclasses import dataclass

import numpy as np

from fedsurv_client.data.reading.cells import as_text, folded, is_missing, squashed
from fedsurv_client.data.reading.clinical.headings import words_of
from fedsurv_client.data.reading.clinical.legends import is_legend, parse_legend
from fedsurv_client.data.reading.clinical.outcome_records import Column, Records
from fedsurv_common.arrays import Floats

Coding = dict[str, float]

_DEAD = (
    "dead|deceased|died|deaths?|expired|exitus|dod|doc|dooc|doo|duc|dwd|dwod|dned"
    "|tot|verstorben|gestorben|décédée?|overleden|fallecid[oa]|muert[oa]|decedut[oa]|mort[oa]?"
)
_ALIVE = "alive|living|survived|surviving|survivor|ned|awd|awod|lebt|lebend|vivante?|levend|in leven|viv[oa]"
_RELAPSE = "recurred|recurrence|relapsed?|progressed|progression|metastasis"
_OF_OTHER_CAUSE = re.compile(r"\b(other|unrelated|doc|dooc|doo|dwod|dned|(no|non|not|without)\b|free)")
_OF_THE_DISEASE = re.compile(r"\b(dod|dwd|disease|cancer|tumou?r)\b")
YES_OR_NO = {
    **dict.fromkeys(("1", "true", "t", "yes", "y", "checked", "ja", "oui", "wahr"), 1.0),
    **dict.fromkeys(("0", "false", "f", "no", "n", "unchecked", "nein", "non", "falsch"), 0.0),
}


@dataclass(frozen=True)
class Status:
    column: Column
    coding: Coding  # For the codes whose meaning is known.
    is_spelled_out: bool = False  # Whether words, a legend or the site tell it, and not just custom.

    @property
    def unclear(self) -> list[str]:
        return [value for value in codes_of(self.column) if value not in self.coding]

    @property
    def events(self) -> Floats:
        """One for each row."""
        meanings = {cell: self.coding.get(code(cell), math.nan) for cell in set(self.column.cells)}
        return np.array([meanings[cell] for cell in self.column.cells], dtype=float)

    def meaning(self, event: float) -> list[str]:
        return sorted(value for value, meant in self.coding.items() if meant == event)


def code(cell: object) -> str:
    """A value in one spelling: lower case, "1" for "1.0", and "" for a gap."""
    text = folded(as_text(cell))
    if re.fullmatch(r"[0-9]([.,]0*)?(e\+?0+)?", text):
        return text[0]
    return "" if is_missing(text) or text == "unk" else text


def codes_of(column: Column) -> list[str]:
    return sorted(set(map(code, column.values)) - {""})


def read_status(records: Records, column: Column, endpoint: str) -> Status:
    """As far as its words, its legends and the custom for its heading tell."""
    unknown = set(map(code, records.stated.unknown_values))
    codes = [value for value in codes_of(column) if value not in unknown]
    coding: Coding = {value: math.nan for value in codes_of(column) if value in unknown}
    for value in codes:
        numbered = re.fullmatch(r"([0-9]) ?[:=-] ?(\D.*)", value)  # As cBioPortal's "1:DECEASED".
        meaning = meaning_of(numbered[2] if numbered else value, endpoint)
        if meaning is None and numbered and numbered[2] in YES_OR_NO:
            meaning = _flag(column, numbered[2])
        elif meaning is None and numbered and numbered[1] in "01":
            meaning = float(numbered[1])
        if meaning is not None:
            coding[value] = meaning
    terms = column.heading.terms
    is_of_life = endpoint == "OS" and column.subject in ("", "OS", "contact", "death")
    if ("vital" in terms and set(codes) <= {"a", "l", "d"}) or (is_of_life and codes == ["a", "d"]):
        coding |= {value: float(value == "d") for value in codes}
    has_words = any(value in coding for value in codes)

    if legends := _legends(records, column, codes):
        return Status(column, coding | _by_legends(legends, column, codes, endpoint), is_spelled_out=True)
    if squashed(column.name) == "cnsr" and records.parameter is not None:
        # CDISC has 0 for the event, and a positive number for each reason of censoring.
        return Status(column, coding | {value: float(value == "0") for value in codes if value.isdigit()})
    if "2" not in codes or "0" in codes:  # Otherwise 1 may stand for either.
        coding |= {value: flag for value in codes if (flag := _flag(column, value)) is not None}
    return Status(column, coding, has_words)


def stated_status(records: Records, column: Column) -> Status:
    """By event_values and censored_values. One list is enough for a column with two values."""
    stated = records.stated
    events = set(map(code, stated.event_values))
    censored = set(map(code, stated.censored_values))
    if events & censored:
        raise records.ask(f"column {column.name!r} has a value that is stated as both an event and censored")
    coding = {
        **dict.fromkeys(map(code, stated.unknown_values), math.nan),
        **dict.fromkeys(events, 1.0),
        **dict.fromkeys(censored, 0.0),
    }
    rest = [value for value in codes_of(column) if value not in coding]
    occurs = (events | censored) & set(map(code, set(column.cells)))
    if len(rest) == 1 and occurs and not (events and censored):
        coding[rest[0]] = 0.0 if events else 1.0
    return Status(column, coding, is_spelled_out=True)


def meaning_of(phrase: str, endpoint: str) -> float | None:
    """1 if the words tell of this endpoint's event, 0 if of its absence, and None if they leave it open."""
    text = " ".join(words_of(phrase))
    if "censor" in text:
        return float(bool(re.search("(un|not |non )censor", text)))
    death = vital_meaning(text)
    if endpoint == "OS" and death is not None:
        return death
    if endpoint == "DSS" and death is not None:
        # Whether a death of unnamed cause counts depends on the study.
        if not death or _OF_OTHER_CAUSE.search(text):
            return 0.0
        return 1.0 if _OF_THE_DISEASE.search(text) else None
    if endpoint not in ("OS", "DSS"):
        if re.search(r"\b(disease ?free|ned|no(recurrence|relapse))\b", text) and not death:
            return 0.0
        if (relapse := _asserts(text, _RELAPSE)) is not None:
            return relapse
    return _asserts(text, "events?") if re.fullmatch("(no |non )?events?( free| occurred)?", text) else None


@functools.lru_cache(maxsize=4096)
def vital_meaning(phrase: str) -> float | None:
    """1 for words of death, 0 for words of life, and None for both or neither."""
    text = " ".join(words_of(phrase))
    dead = _asserts(text, _DEAD)
    # The dead, too, may have had no evidence of disease.
    alive = _asserts(re.sub(r"\bned\b", "", text) if dead else text, _ALIVE)
    if dead is None and alive is None and text == "no evidence of disease":
        return 0.0
    if alive is None:
        return dead
    return 1 - alive if dead is None or dead != alive else None


def _asserts(text: str, words: str) -> float | None:
    """1 if one of the words stands there, 0 if it is denied, and None if it is absent."""
    found = re.search(
        rf"(\b(?:no|non|not|never|without)(?: evidence of| distant)? ?)?(?:\b|(?<=no))(?:{words})( ?free)?\b",
        text,
    )
    return None if found is None else float(not (found[1] or found[2]))


def _flag(column: Column, value: str) -> float | None:
    """What yes and no, or 1 and 0, mean under this heading. None where people disagree."""
    if value not in YES_OR_NO:
        return None
    flag = YES_OR_NO[value]
    terms = column.heading.terms
    if "alive" in terms:
        return None if "death" in terms else 1 - flag
    if "censoring" in terms:  # Under "censor", 1 is the event in as many tables as not.
        return 1 - flag if "censored" in column.name.casefold() and not value.isdigit() else None
    if terms & {"death", "event"}:
        return flag
    speaks_of_survival = "survival" in terms or "free" in column.name.casefold()
    # A "survival status" of 1 is a death by custom, but one of "yes" may well mean that the patient lives.
    is_customary = "status" in terms and value.isdigit()
    return None if "vital" in terms or (speaks_of_survival and not is_customary) else flag


def _legends(records: Records, column: Column, codes: list[str]) -> list[dict[str, str]]:
    """Those in the heading and in the notes that define any of the column's codes."""
    notes = [parse_legend(note) for note in records.notes_on(column) if is_legend(note)]
    if column.subject in ("", "OS", "contact") or "vital" in column.heading.terms:
        general = (parse_legend(note) for note in records.notes_on(None) if is_legend(note))
        notes = notes or [
            legend
            for legend in general
            if any(vital_meaning(phrase) is not None or "censor" in phrase for phrase in legend.values())
        ]
    legends = [parse_legend(column.heading.legend), *notes]
    return [legend for legend in legends if legend.keys() & set(codes)]


def _by_legends(legends: list[dict[str, str]], column: Column, codes: list[str], endpoint: str) -> Coding:
    meanings: dict[str, set[float]] = {}
    for legend in legends:
        for value, phrase in legend.items():
            meaning = math.nan if is_missing(phrase) else meaning_of(phrase, endpoint)
            if meaning is None and phrase in YES_OR_NO:
                # "1 = yes" says no more than a 1 does, except that it shows which way a flag points.
                as_number = _flag(column, str(int(YES_OR_NO[phrase])))
                meaning = _flag(column, phrase) if as_number is None else as_number
            if meaning is None and endpoint == "OS" and _asserts(phrase, _RELAPSE) is not None:
                return {}
            if meaning is not None:
                meanings.setdefault(value, set()).add(meaning)
    if any(len(meant) > 1 for meant in meanings.values()):
        return {}
    coding = {value: meant.pop() for value, meant in meanings.items()}
    rest = [value for value in codes if value not in coding]
    told = {meaning for meaning in coding.values() if not math.isnan(meaning)}
    if len(rest) == len(told) == 1:
        coding[rest[0]] = 1 - told.pop()
    return coding
