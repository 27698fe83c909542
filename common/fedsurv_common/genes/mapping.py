"""Decides whether a list of names holds genes at all, and renames those that are beyond doubt."""

import itertools
import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from fedsurv_common.genes.table import IDENTIFIER_COLUMNS, MISNAMED, GeneTable, Match

_ENSEMBL = re.compile(r"(?:[^|_ ]++[|_ ]\(?)?(ENSG[0-9]{11})(?:\.[0-9]+)?\)?(?:[|_ ](?!PAR_Y).*)?")
# Also as "X7157" (R), "7157.0" (pandas), "7157_at" (Brainarray), "TP53|7157" (TCGA) and "TP53 (7157)".
_ENTREZ = re.compile(r"(?:(?:ENTREZ|GENE|NCBI)[A-Z_ ]*[:_.]|X|[^|]++\||\S++ \()?([0-9]{1,10})(?:_AT|\.0|\))?")
_PHOSPHOSITE = re.compile(r"[_.-]p[STY][0-9]+")


@dataclass(frozen=True)
class Renaming:
    names: list[str]  # One for each name given.
    applied: bool
    ambiguous: tuple[str, ...] = ()
    unknown: tuple[str, ...] = ()


def map_names(
    names: Sequence[str], table: GeneTable, *, are_genes: bool = False, keep: Collection[str] = ()
) -> Renaming:
    """Unless `are_genes`, names that look like miRNAs, proteins or row numbers all stay as they are."""
    distinct = dict.fromkeys(names)
    others = list(itertools.filterfalse(table.symbols.__contains__, distinct))
    keys = _keys(others)
    hyphenated = {name: key.replace(".", "-") for name, key in keys.items() if "." in key}  # As R's HLA.A.
    found = table.find({*keys.values(), *hyphenated.values()})
    # A few aliases are bare numbers, which must not stand in for a retired Entrez ID.
    found = {key: match for key, match in found.items() if key.isdigit() == (match.column == "entrez_id")}
    matches = {name: found[key] for name, key in keys.items() if key in found}
    matches |= {name: found[key] for name, key in hyphenated.items() if key in found and name not in matches}
    if not are_genes:
        matches = _without_chance_numbers(matches, keys, len(distinct))
        if not _look_like_genes(len(distinct), others, matches):
            return Renaming(list(names), applied=False)

    settled = set(keep).intersection(others)
    for name in settled:
        matches.pop(name, None)
    new = {name: match.symbols[0] for name, match in matches.items() if len(match.symbols) == 1}
    # An alias beside its gene, or beside another alias of it, probably stood for something else.
    claims = Counter(new.values())
    for name, match in matches.items():
        is_alias = match.column not in IDENTIFIER_COLUMNS and name in new
        if is_alias and (claims[new[name]] > 1 or new[name] in distinct):
            del new[name]
    ambiguous = tuple(name for name in matches if name not in new)
    unknown = tuple(name for name in others if name not in matches and name not in settled)
    # Sites with different releases of Ensembl have different versions of one ID.
    new |= {name: ensembl[1] for name in unknown if (ensembl := _ENSEMBL.fullmatch(name))}
    return Renaming(list(map(new.get, names, names)), True, ambiguous, unknown)


def as_signature_names(
    genes: Sequence[str], wanted: Collection[str], table: GeneTable, labels: Sequence[str] = ()
) -> list[str]:
    """A cohort's current symbols, with those that a signature knows by an earlier name changed to that.

    A signature keeps the names of its day: COX1 for MT-CO1, or an Ensembl ID in place of a symbol. It may
    have both, from two rows of one gene, which `labels`, the rows' names in the file, tell apart.
    """
    lacking = sorted(set(wanted).difference(genes)) if wanted else []
    if not lacking:
        return list(genes)
    free = set(genes).difference(wanted)
    current = map_names(lacking, table, are_genes=True).names
    earlier = {symbol: name for name, symbol in zip(lacking, current, strict=True) if symbol in free}
    unmatched = {name.upper(): name for name in set(lacking) - set(earlier.values())}
    for key, match in sorted(table.find(unmatched, [MISNAMED]).items()):
        candidates = free.intersection(match.symbols) - earlier.keys()
        if len(candidates) == 1:
            earlier[candidates.pop()] = unmatched[key]
    names = [earlier.get(gene, gene) for gene in genes]
    as_written = set(wanted).intersection(labels)
    second = {symbol: name for name, symbol in zip(lacking, current, strict=True) if symbol in as_written}
    for row, label in enumerate(labels if second else ()):
        if label != genes[row]:
            names[row] = second.get(genes[row], names[row])
    return names


def _keys(names: list[str]) -> dict[str, str]:
    """The form under which the table may know each name: the ID in it, else the name in capitals."""
    capitals = list(map(str.upper, names))
    ids = {match[0]: match[1] for match in filter(None, map(_ENTREZ.fullmatch, capitals))}
    ids |= {name: match[1] for name in capitals if "ENSG" in name and (match := _ENSEMBL.fullmatch(name))}
    return dict(zip(names, map(ids.get, capitals, capitals), strict=True))


def _without_chance_numbers(
    matches: dict[str, Match], keys: Mapping[str, str], count: int
) -> dict[str, Match]:
    """Most small numbers are some gene's Entrez ID. A real list has nearly all right, and has gaps."""
    numbered = {name: int(key) for name, key in keys.items() if key.isdecimal()}
    if not numbered:
        return matches
    numbers = set(numbered.values())
    counts_up = len(numbers) > 2 and max(numbers) - min(numbers) < 1.1 * len(numbers)
    has_probes = sum(name.endswith("_at") and name not in numbered for name in keys) > len(numbers) / 20
    if counts_up or has_probes or sum(name in matches for name in numbered) < 0.9 * len(numbered):
        doubtful = set(numbered)
    else:  # Among symbols, "X11" is a name and not a number that R has prefixed.
        doubtful = {name for name in numbered if re.fullmatch("X[0-9]+", name) and 2 * len(numbered) < count}
    return {name: match for name, match in matches.items() if name not in doubtful}


def _look_like_genes(count: int, others: list[str], matches: dict[str, Match]) -> bool:
    """Whether most names are human genes' identifiers, and few are a protein's phosphorylated forms."""
    if len(list(filter(_PHOSPHOSITE.search, others))) > 0.02 * count:
        return False
    votes = count - len(others)
    votes += sum(
        match.column in IDENTIFIER_COLUMNS or _is_spelled_as_a_symbol(name) for name, match in matches.items()
    )
    votes += sum(1 for name in others if "ENSG" in name and name not in matches and _ENSEMBL.fullmatch(name))
    return 2 * votes >= count


def _is_spelled_as_a_symbol(alias: str) -> bool:
    """The aliases "p53", "hsa-mir-21" and "G7" more likely name a protein, a miRNA and a numbered feature."""
    return alias.replace("orf", "").isupper() and not alias[1:].isdigit()
