"""Legends, such as "1 = alive, 0 = dead", in a heading or in the notes around a table."""

import re
from collections.abc import Collection, Sequence

from fedsurv_client.data.reading.clinical.headings import words_of

_CODE = re.compile(r"(?<![\w.])([0-9])(?![0-9]|[.,/-][0-9]+[.,/-][0-9]|\.[0-9])")
_DEFINES = re.compile(
    r"(?<![\w.])[0-9]\W*(=|->|→|means|for\b|if\b|is\b|indicates|denotes)|(=|\bas|\bis)\W*[0-9](?![\w.])"
)
# One code and one word, as each line of a list has them.
_ONE_PAIR = re.compile(
    r"(?<![\w.])(?<!table )[0-9]\W+(WORD)\W*$|\b(WORD)\W+[0-9]\W*$".replace(
        "WORD", "dead|died|deceased|death|alive|living|censored"
    ),
    re.IGNORECASE,
)
_FILLER = re.compile(r"^(means|for|if|is|indicates|denotes|and|or) | (and|or|is|as|coded as)$")
_OPENS_CLAUSE = re.compile(r"(^|[;,./(]|\b(and|or))\s*$")
_SPELLED_CODES = ("zero", "one", "two")
_SPELLED = re.compile(
    r"\b(CODE)(?=\s*(=|means\b))|(?<==)\s*(CODE)\b".replace("CODE", "|".join(_SPELLED_CODES)), re.IGNORECASE
)
_LONGEST_NOTE = 2000


def is_legend(text: str) -> bool:
    """Whether a line of prose defines codes. One number in a title, as in "Table 1: deaths", does not."""
    text = _with_digits(text)
    return bool(_DEFINES.search(text) or _ONE_PAIR.search(text)) or len(parse_legend(text)) > 1


def parse_legend(text: str) -> dict[str, str]:
    """Each code's phrase, in lower case. The phrases may follow their codes, or precede them."""
    pieces = _CODE.split(_with_digits(text))
    codes = pieces[1::2]
    phrases = pieces[::2]
    ends_in_a_code = not words_of(re.split(r"[;,)]|\. ", phrases[-1])[0])
    # In "1, dead; 0, alive" each code opens a clause, and the comma ties it to its phrase.
    is_tied_by_comma = bool(
        codes and re.match(r"\s*,\s*\w", phrases[-1]) and _OPENS_CLAUSE.search(phrases[-2])
    )
    if ends_in_a_code and not is_tied_by_comma:
        phrases = [re.split(r"[:;,(](?=\s*\W?\w)", phrase)[-1] for phrase in phrases[:-1]]
    else:
        phrases = [re.split(r";|\. ", phrase)[0] for phrase in phrases[1:]]
    cleaned = [_FILLER.sub("", " ".join(words_of(phrase))) for phrase in phrases]
    return {code: phrase for code, phrase in zip(codes, cleaned, strict=True) if phrase}


def remarks_by_column(remarks: Sequence[str], columns: Collection[str]) -> dict[str, list[str]]:
    """Each stretch of text under the column that it opens with. Text that names none is under ""."""
    names = {" ".join(words_of(name)): name for name in columns if words_of(name)}
    spellings = "|".join(name.replace(" ", r"[\W_]*") for name in sorted(names, key=len, reverse=True))
    # A name opens a stretch where it starts a clause, or has a colon. Elsewhere, as in "1 = death" and
    # "death = 1", it may be a code's meaning.
    opening = re.compile(
        rf"(?:^\W*|[;.,]\s+)({spellings})\b(?!\W*=\W*[0-9]\s*([,;]|$))"
        rf"|(?<![=:] )(?<![=:])\b({spellings})\W?\s*[:(]",
        re.IGNORECASE,
    )
    by_spelling = {name.replace(" ", ""): column for name, column in names.items()}
    found: dict[str, list[str]] = {}
    for remark in remarks if names else ():
        text = remark[:_LONGEST_NOTE]
        column = ""
        start = 0
        for match in opening.finditer(text):
            found.setdefault(column, []).append(text[start : match.start()])
            column = by_spelling.get("".join(words_of(match[1] or match[3])), "")
            start = match.end()
        found.setdefault(column, []).append(text[start:])
    return found


def _with_digits(note: str) -> str:
    """The start of a note, with "zero = dead" as "0 = dead"."""
    return _SPELLED.sub(lambda code: str(_SPELLED_CODES.index(code[0].strip().lower())), note[:_LONGEST_NOTE])
