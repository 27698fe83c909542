"""What the values of a status column mean: 1 for the event, 0 for censored, NaN for unknown."""

import math
import re
from collections import Counter

from fedsurv_client.data.reading.cells import as_text, is_missing, squashed
from fedsurv_client.data.reading.description import Endpoint, is_overall

CENSORING = "(cens|censor|censored|censoring|censorship|cnsr|sor)(flag|status)?"
_GDC_SECTION = re.compile(r"^(demographic|diagnoses)\.|\.(demographic|diagnoses)$")
_LEGEND = re.compile(r"[(\[][^)\]]*[01][^)\]]*[)\]]")
_LEGEND_OF_EVENT = re.compile(
    r"1\s*[=:]\s*(dead|death|died|deceased|event)(?!\W*free)"
    r"|(?<!no.)(?<!no[nt].)\b(dead|death|died|deceased|event)\s*[=:]\s*1",
    re.IGNORECASE,
)
_NEUTRAL_LEGEND = re.compile(r"[(\[]\W*((0\W*(no)?|1\W*(yes)?)\W*){1,2}[)\]]", re.IGNORECASE)

VITAL_WORDS = {
    **dict.fromkeys(("dead", "deceased", "died", "death", "expired", "dod", "dead of disease"), 1.0),
    **dict.fromkeys(("alive", "living", "ned", "awd", "alive with disease"), 0.0),
}
_EVENT_WORDS = {"event": 1.0, "no event": 0.0, "censored": 0.0, "censor": 0.0}
_RELAPSE_WORDS = {
    **dict.fromkeys(("recurred", "recurrence", "relapse", "relapsed", "progressed", "progression"), 1.0),
    **dict.fromkeys(("diseasefree", "disease free", "norecurrence", "no recurrence", "no relapse"), 0.0),
    "recurred/progressed": 1.0,
}
FLAGS = {
    **dict.fromkeys(("1", "true", "t", "yes", "y"), 1.0),
    **dict.fromkeys(("0", "false", "f", "no", "n"), 0.0),
}


class Unclear(ValueError):
    """Completes a sentence that starts with the column's name."""


def code(cell: object) -> str:
    """A value in one spelling: lower case, "1" for "1.0", and "" for a gap."""
    text = as_text(cell).casefold()
    if re.fullmatch(r"[0-9]([.,]0*)?(e\+?0+)?", text):
        return text[0]
    return "" if is_missing(text) else text


def plain(name: str) -> str:
    """A column's name without case, punctuation, a legend such as "(1=dead)", or the GDC's section."""
    return squashed(_GDC_SECTION.sub("", _LEGEND.sub("", name)))


def meanings(counts: Counter[str], name: str, endpoint: str, stated: Endpoint) -> dict[str, float]:
    found = {"": math.nan, **dict.fromkeys(map(code, stated.unknown_values), math.nan)}
    codes = [value for value in counts if value not in found]
    held = ", ".join(f"{value[:40]!r} ({count})" for value, count in counts.most_common(8) if value)
    if stated.event_values or stated.censored_values:
        return found | _stated_meanings(codes, stated, held)
    words, may_censor = _words(endpoint), _may_flag_censoring(name, codes)
    for value in codes:
        if numbered := re.fullmatch(r"([01]) ?: ?(.+)", value):  # As cBioPortal's "1:DECEASED".
            found[value] = words.get(numbered[2], float(numbered[1]))
        elif value in words:
            found[value] = words[value]
        elif value in FLAGS and not may_censor:
            found[value] = FLAGS[value]
    if set(codes) <= set(found):
        return found
    if set(codes) <= set(FLAGS):
        raise Unclear(f"holds {held}, and by its name may flag censoring rather than the event")
    if set(codes) <= {"1", "2"}:
        raise Unclear(f"is coded {held}, and either may be the event")
    raise Unclear(
        f"holds {held}, and it is not clear which are events. List any to leave out as unknown_values"
    )


def _may_flag_censoring(name: str, codes: list[str]) -> bool:
    """Nobody agrees whether 1 means alive or dead under "vital status", or under "overall survival"."""
    legend = _LEGEND.search(name)
    if legend and not _NEUTRAL_LEGEND.fullmatch(legend[0]):
        return not _LEGEND_OF_EVENT.search(legend[0])
    # A "survival status" of 1 is a death by custom, but one of "yes" may well mean that the patient lives.
    ending = "" if set(codes) <= {"0", "1"} else "(status)?"
    doubtful = f"{CENSORING}$|^cens|alive|^vital|^(?!(e|event|status)surv).*(surv|survival|free){ending}$"
    return re.search(doubtful, plain(name)) is not None


def _words(endpoint: str) -> dict[str, float]:
    if is_overall(endpoint):
        return _EVENT_WORDS | VITAL_WORDS
    # Whether a death of any cause counts depends on the study, so plain "dead" is asked about.
    if re.fullmatch("dss|css|bcss|.*specific.*", squashed(endpoint)):
        return _EVENT_WORDS | {"alive": 0.0, "living": 0.0, "dod": 1.0, "dead of disease": 1.0}
    return _EVENT_WORDS | _RELAPSE_WORDS


def _stated_meanings(codes: list[str], stated: Endpoint, held: str) -> dict[str, float]:
    events, censored = set(map(code, stated.event_values)), set(map(code, stated.censored_values))
    rest = set(codes) - events - censored
    if events & censored:
        raise Unclear("has a value that is stated as both an event and censored")
    # One list is enough for a column with two values, if it names one of them.
    if rest and (len(rest) > 1 or (events and censored) or rest == set(codes)):
        raise Unclear(f"holds {held}, not all of which are stated. List any to leave out as unknown_values")
    return (
        dict.fromkeys(rest, 0.0 if events else 1.0)
        | dict.fromkeys(events, 1.0)
        | dict.fromkeys(censored, 0.0)
    )
