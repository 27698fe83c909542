"""What a clinical column's heading says that it holds.

A heading is read as a set of terms in any order, so `OS.time`, `time_os` and `overall survival time` are
one. A heading with a word that is no term is never read as an outcome, though it may bear on one.
"""

import functools
import itertools
import re
import unicodedata
from dataclasses import dataclass
from typing import Literal

from fedsurv_client.data.reading.cells import squashed
from fedsurv_common.plan import TimeUnit

Measure = Literal["duration", "date", "status", "calendar", "cause", "unit"]

ENDPOINTS = {
    "OS": "os|overall",
    "DSS": "dss|css|bcss|(disease|(breast )?cancer|cause) specific",
    "RFS": "rfs|(relapse|recurrence) free",
    "DFS": "dfs|disease free(?! interval)",
    "PFS": "pfs|progression free(?! interval)",
    "PFI": "pfi|progression free interval",
    "DFI": "dfi|disease free interval",
    "EFS": "efs|event free",
    "DMFS": "dmfs|distant (metastasis|mets?) free",
    "MFS": "mfs|metastasis free",
    "DRFS": "drfs|distant (relapse|recurrence) free",
    "TTP": "ttp",
    "TTR": "ttr",
}
UNITS: dict[TimeUnit, str] = {
    "days": r"days|day|\bd\b",
    "weeks": r"weeks|week|wks|wk|\bw\b",
    "months": r"months|month|mths|mth|mons|mon|mos|mo|\bm\b",
    "years": r"years|year|yrs|yr|\by\b",
}
# A space in a pattern stands for any punctuation, or none. Single letters count only as whole words.
_TERMS: dict[str, str] = {
    **ENDPOINTS,
    "survival": "survival|survived|surv|srv",
    "contact": "(last (known )?)?(follow up|followed|fup|fu|observation)"
    "|last (known |seen |date )?alive|last (known )?(contact|seen|visit|news)"
    "|(visit|contact)(?= (date|days|months))|last known(?= date)|lfu|lstalv",
    "death": "deaths|death|dead|died|deceased|mortality|exitus|dth|dod|sterbe|todes|décès",
    "alive": "alive|living",
    "vital": "vital|life",
    "relapse": "relapsed?|recurrence|recurred|recur|progression|progressed|new tumou?r event",
    "start": "(initial |first |primary )?(pathologic )?(diagnosis|diagnosed|diag|dx|surgery|operation"
    "|resection)|randomi[sz]ation|rand|enroll?ment|inclusion|registration|entry|baseline|index"
    "|(treatment |therapy )?start",
    "censoring": "censorship|censoring|censored|censor|cens|cnsr|sor",
    "event": r"events|event|evt|\be\b",
    "status": "status|state|stat|indicator|ind|flag|binary|bin|code",
    "any cause": "(any|all) causes?",
    "cause": "causes?|cod|reason (of|for)",
    "competing": "competing( risk)?",
    "date": "dates?|dt|datum",
    "calendar": "(year|month|day) of|age at",
    "unit": "units?",
    "time": r"times|time|duration|length|interval|period|delay|tte|\bt\b",
    **{str(unit): pattern for unit, pattern in UNITS.items()},
    "": r"patient|donor|observed|current|total|last|known|since|from|after|before|until|the"
    r"|\b(is|has|or|and|de)\b|to|of|in|at",
}
_PATTERNS = {term: re.compile(f"(?:{pattern.replace(' ', ' ?')}) ?") for term, pattern in _TERMS.items()}
_ANY_TERM = re.compile("|".join(pattern.pattern for pattern in _PATTERNS.values()))
_LONGEST_HEADING = 100

_GDC_SECTION = re.compile(r"^(demographic|diagnoses|follow_ups|cases)\.|\.(demographic|diagnoses)$")
# GEOquery's channel, and the marks that R and pandas add to a repeated or merged column.
_SUFFIX = re.compile(r"([:._ ][Cc][Hh]1|\.[xy]|_x|\.[0-9])+$")
_BRACKETS = re.compile(r"[(\[]([^)\]]*)[)\]]")
_CODE = r"(?<![0-9a-z])[0-2](?![0-9]|\W*(years?|yrs?)\b)"
_MEANING = "(dead|death|died|deceased|alive|living|event|censored|yes|no)(?![a-z])"
_BARE_LEGEND = re.compile(
    rf"(?<=[a-z])[\W_]+(({_CODE}[\W_]*{_MEANING}|{_MEANING} ?= ?[0-2]).*)", re.IGNORECASE
)
_WORD_AND_CODE = re.compile(r"(dead|death|died|deceased|alive|living) ?\(([0-2])\)", re.IGNORECASE)
_COURSE = re.compile(r"outcome|last known|(tumou?r|cancer) status|new tumou?r")
_NOT_AN_OUTCOME = re.compile(r"\b(prior|previous|history|family|risk|score|predicted|expected)\b")
_STRONG_TERMS = {
    *ENDPOINTS,
    "survival",
    "contact",
    "death",
    "alive",
    "vital",
    "relapse",
    "censoring",
    "competing",
}


@dataclass(frozen=True)
class Heading:
    terms: frozenset[str]
    is_understood: bool  # Whether every word is a term.
    legend: str  # Such as "1=dead, 0=alive", or "".

    @property
    def subject(self) -> str:
        """An endpoint, "death", "contact", "relapse" or "start". A plain `time` or `status` has ""."""
        terms = self.terms
        if endpoints := [name for name in ENDPOINTS if name in terms]:
            return endpoints[-1]
        if "relapse" in terms:
            return "relapse"
        ends_either_way = "death" in terms and bool(terms & {"contact", "censoring", "alive"})
        if "survival" in terms or ends_either_way:
            return "OS"
        if "censoring" in terms and self.measure in ("date", "duration"):
            return "contact"
        if terms & {"death", "vital", "alive", "cause"}:
            return "contact" if "alive" in terms and self.measure == "date" else "death"
        if "contact" in terms:
            return "contact"
        return "start" if "start" in terms else ""

    @property
    def measure(self) -> Measure | None:
        """None where only the values can tell, as under a bare `OS`."""
        terms = self.terms
        if "unit" in terms:
            return "unit"
        if "cause" in terms:
            return "cause"
        if "date" in terms:
            return "date"
        if "calendar" in terms:
            return "calendar"
        if "time" in terms or self.unit:
            return "duration"
        return "status" if terms & {"status", "event", "censoring", "vital", "alive"} else None

    @property
    def unit(self) -> TimeUnit | None:
        return next((unit for unit in UNITS if unit in self.terms), None)

    @property
    def bears_on_outcome(self) -> bool:
        if self.terms & {*_STRONG_TERMS, "course"}:
            return True
        if "cause" in self.terms and self.is_understood:
            return True
        if "event" in self.terms and (self.is_understood or "time" in self.terms):
            return True
        is_plain = self.is_understood and not self.subject
        return is_plain and self.measure in ("duration", "status")


@functools.lru_cache(maxsize=4096)
def parse_heading(name: str) -> Heading:
    name, legend = _without_legend(_SUFFIX.sub("", _GDC_SECTION.sub("", name[:_LONGEST_HEADING])))
    words = words_of(name)
    text = " ".join(words)
    terms = _terms(text)
    if terms is not None and len(text) > 1:
        return Heading(terms, True, legend)
    if _NOT_AN_OUTCOME.search(text):
        return Heading(frozenset(), False, legend)
    phrases = [*words, *map(" ".join, itertools.pairwise(words))]
    known = [_terms(phrase) or () for phrase in phrases if len(phrase) > 1]
    course = {"course"} if _COURSE.search(text) else set()
    return Heading(frozenset(course).union(*known), False, legend)


def names_outcome(name: str) -> bool:
    """Whether the heading is plainly some endpoint's time or status. It is quick on a list of genes."""
    if not _ANY_TERM.match(name.lower().lstrip("_")):
        return False
    heading = parse_heading(name)
    return heading.is_understood and heading.bears_on_outcome


def endpoint_name(endpoint: str) -> str:
    """One spelling for each endpoint that is known: "RFS" for "relapse-free survival"."""
    heading = parse_heading(endpoint)
    return heading.subject if heading.is_understood and heading.subject in ENDPOINTS else squashed(endpoint)


def unit_named(text: str) -> TimeUnit | None:
    """The unit, if the text is just a word for one, as "mo" and "(in days)" are."""
    word = " ".join(words_of(text[:20])).removeprefix("in ")
    return next((unit for unit, pattern in UNITS.items() if re.fullmatch(pattern, word)), None)


def words_of(text: str) -> list[str]:
    """In lower case, parted at punctuation and in camelCase."""
    return re.findall(
        r"[^\W_]+", re.sub("(?<=[a-z])(?=[A-Z])", " ", unicodedata.normalize("NFKC", text)).casefold()
    )


def _without_legend(name: str) -> tuple[str, str]:
    """The heading without its legend, and the legend."""
    if pairs := _WORD_AND_CODE.findall(name):  # As in "dead(1)/alive(0)".
        return f"{_WORD_AND_CODE.sub(' ', name)} status", ", ".join(f"{code}={word}" for word, code in pairs)
    for brackets in _BRACKETS.finditer(name):
        if re.search(
            f"{_CODE}|(dd|mm|yy)\\W?(mm|dd)|yes.{{1,3}}no|y/n|dead.{{1,3}}alive|alive.{{1,3}}dead",
            brackets[1],
            re.I,
        ):
            return name.replace(brackets[0], " "), brackets[1]
    bare = _BARE_LEGEND.search(name)
    return (name[: bare.start()], re.sub("[._]", " ", bare[1])) if bare else (name, "")


def _terms(text: str) -> frozenset[str] | None:
    """The terms that make up the whole text, if there are such."""

    @functools.cache
    def starting_at(position: int) -> frozenset[str] | None:
        if position == len(text):
            return frozenset()
        if not _ANY_TERM.match(text, position):
            return None
        for term, pattern in _PATTERNS.items():
            match = pattern.match(text, position)
            if match and (rest := starting_at(match.end())) is not None and term not in rest:
                return rest | {term} if term else rest
        return None

    return starting_at(0)
