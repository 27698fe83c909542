"""Picks one measure for each sample, from tables that give several: TPM beside counts, or p-values."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from fedsurv_client.data.reading.cells import examples, squashed
from fedsurv_common.errors import FedsurvError

# The best first. Those that correct for a gene's length lead, as counts carry it into a patient's ranks.
_OF_EXPRESSION = (
    "tpm unstranded",
    "tpm",
    "scaled estimate",
    "fpkm unstranded",
    "fpkm",
    "rpkm",
    "avg signal",
    "signal",
    "normalized count",
    "cpm",
    "unstranded",
    "expected count",
    "num reads",
    "est counts",
    "raw counts",
    "raw count",
    "read count",
    "counts",
    "count",
)
_OF_QUALITY = (
    "detection( p( val(ue)?)?)?|p val(ue)?|bead std(err|ev)|avg nbeads|narrays|array stdev|(min|max) signal"
    "|abs call|stranded (first|second)|fpkm uq unstranded|median length normalized|fpkm conf (lo|hi)"
    "|base mean|log2? f(old)? c(hange)?|lfc se|padj|adj p val|ave expr"
)
_MEASURE = "|".join([_OF_QUALITY, *_OF_EXPRESSION]).replace(" ", "[ ._-]?")
# A quick test, since a table may have 60,000 headings.
_ANY_MEASURE = re.compile(
    "tpm|pkm|cpm|count|signal|stranded|reads|estimate|detection|p.?val|bead|call|array|mean|log|lfc|padj"
    "|expr|length"
)
_MOST_MEASURES = 30
# R and pandas number a repeated heading, as in "Detection Pval.2".
_AFTER_SAMPLE = re.compile(
    rf"(?:(?P<sample>.*?)[ ._:|-]+)??\(?(?P<measure>{_MEASURE})\)?(?:\.+[0-9]+)?", re.I
)
_BEFORE_SAMPLE = re.compile(rf"(?P<measure>{_MEASURE})[ ._:-]+(?P<sample>.+)", re.IGNORECASE)
_RANKS = {squashed(measure): rank for rank, measure in enumerate(_OF_EXPRESSION)}


@dataclass(frozen=True)
class Chosen:
    positions: list[int]
    names: list[str]  # One empty name, if the table is about one sample and does not name it.
    measure: str | None = None  # Set if there was a choice.


def is_measure(heading: str) -> bool:
    """Whether it names what a column measures and no sample, as the second line of TCGA's own files does."""
    sample, measure = _parts(heading)
    return bool(measure) and not sample


def choose_measure(
    source: str, names: Sequence[str], stated: str | None, measures: Sequence[str] | None = None
) -> Chosen:
    """Among columns of numbers with these headings. `measures` is a second row of them, if there is one."""
    if measures is not None:
        return _by_sample(list(names), list(measures), stated)
    if not _ANY_MEASURE.search("\n".join(names).lower()):
        return Chosen(list(range(len(names))), list(names))
    samples, measures = map(list, zip(*map(_parts, names), strict=True))
    kinds = set(map(squashed, set(measures))) - {""}
    measured = [
        sample
        for sample, measure in zip(samples, measures, strict=True)
        if measure and squashed(measure) in _RANKS
    ]
    if measured and not any(measured) and len(kinds) > 1 and len(names) <= _MOST_MEASURES:
        return _of_one_sample(source, names, measures, stated)
    # With one measure, "P1_TPM" may be just what the clinical table calls the sample.
    has_choice = len(kinds) > 1 or kinds == {"avgsignal"}
    if has_choice and any(measured) and 2 * measures.count("") < len(names):
        return _by_sample(samples, measures, stated)
    kept = [
        position for position, measure in enumerate(measures) if not measure or squashed(measure) in _RANKS
    ]
    return Chosen(kept, [names[position] for position in kept])


def _best(measures: list[str]) -> int:
    """The first position of the best measure."""
    ranks = [_RANKS.get(squashed(measure), len(_RANKS)) for measure in measures]
    return ranks.index(min(ranks))


def _by_sample(samples: list[str], measures: list[str], stated: str | None) -> Chosen:
    keys = list(map(squashed, measures))
    if not keys:
        return Chosen([], [])
    first = keys.index(squashed(stated)) if stated and squashed(stated) in keys else _best(measures)
    positions = [position for position, key in enumerate(keys) if key == keys[first]]
    return Chosen(positions, [samples[position] for position in positions], measures[first])


def _of_one_sample(source: str, names: Sequence[str], measures: list[str], stated: str | None) -> Chosen:
    """Any of its columns can be stated, such as RSEM's posterior estimates."""
    keys = list(map(squashed, names))
    if stated is not None and squashed(stated) not in keys:
        raise FedsurvError(
            f"{source} has no column {stated!r}, only {examples(names, 10)}. Correct expression_part."
        )
    position = _best(measures) if stated is None else keys.index(squashed(stated))
    return Chosen([position], [""], names[position])


def _parts(name: str) -> tuple[str, str]:
    """The sample and the measure that a heading names. Either may be empty."""
    if not _ANY_MEASURE.search(name.lower()):
        return name, ""
    match = _AFTER_SAMPLE.fullmatch(name) or _BEFORE_SAMPLE.fullmatch(name)
    return (match["sample"] or "", match["measure"]) if match else (name, "")
