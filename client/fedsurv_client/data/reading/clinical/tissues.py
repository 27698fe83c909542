"""What tissue each sample is: a primary tumour, a later one, or normal tissue."""

import enum
import functools
import re
from collections.abc import Sequence

from fedsurv_client.data.reading.cells import examples, is_missing, squashed
from fedsurv_client.data.reading.clinical.clinical_table import ClinicalTable
from fedsurv_client.data.reading.clinical.headings import words_of
from fedsurv_client.data.reading.clinical.joining import BARCODE
from fedsurv_client.data.reading.clinical.statuses import YES_OR_NO, code
from fedsurv_client.data.reading.cohort_toml import Description
from fedsurv_client.data.reading.questions import Answer, Question


class Tissue(enum.IntEnum):
    """In the order in which a patient's samples are preferred."""

    PRIMARY = 0
    TUMOUR = 1  # Not said to be primary, nor later.
    UNKNOWN = 2
    LATER = 3  # A recurrence, a metastasis or a derived model.
    NORMAL = 4
    OTHER = 5  # Not among the values that cohort.toml calls primary.


_TISSUE_COLUMN = re.compile(
    "(sample|tissue|specimen|biopsy)(type|class|status|source|origin|category|description)"
    "|tissue|specimen|tumou?r(or|vs)?normal|tumou?rdescriptor|definition|shortlettercode"
)
# Free text, which says "normal" of other things too. It counts only where samples differ in it.
_DESCRIBING_COLUMN = re.compile(
    "source(name)?(ch1)?|(sample)?title|diseasestat(e|us)|timepoint|tumou?r(type|origin)"
)
_NO_TISSUE_COLUMN = re.compile(
    "subtype|pam50|ch2$|cause|result|response|history|prior|family|margin|cytolog|imaging|exam|finding"
)
_TUMOUR = (
    r"(tumou?r\w*|tumeur|cancer\w*|\w*(carcino|sarco|blasto|glio|melano|lympho)ma"
    r"|neoplas\w+|malignant|borderline|hcc|leuka?emia)"
)
_NORMAL = re.compile(
    rf"\b(normal(?! ?(like|karyo|cytogen|i[sz]))(s|es?|gewebe)?|no[nt] ?({_TUMOUR}|diseased|involved)"
    r"|healthy|gesund\w*|sain|sano|adj(acent)?(?! (organ|structure))|nat|ant|uninvolved"
    rf"|(peri|para) ?{_TUMOUR}|tumou?r free|surrounding|benign|germline)\b"
    r"|^(matched |paired )?(control|ctrl)( tissue| sample)?$"
)
# What a test or a follow-up found, as in "tumour free", and not what was sampled.
_FINDING = re.compile("free|with tumou?r|mutat|specific|marker|suspicio", re.IGNORECASE)
# After a word for a tumour, these words start a remark on something else.
_REMARK = re.compile(
    rf"(?<!non )\b({_TUMOUR}(?: \w+)*?) (invading|infiltrating|involving|extending|with|without"
    r"|vs|versus|from|adjacent to|matched to|paired with)\b.*"
)
_OF_ANOTHER_SAMPLE = re.compile(rf"{_TUMOUR} .*\b(available|removed|excluded|contamination)\b")
_LATER = re.compile(
    r"(?<!non )(?<!no )\b(metasta|mets?\b|recurr|relaps|additional|second|progress|post\b"
    r"|post ?treat|on treat|xenograft|pdx|cell line|organoid)"
)
_PRIMARY = re.compile(
    r"\b(primary|primaries|initial|diagnosis|diagnostic|baseline|de novo|pre|pre ?treatment)\b"
)
_INITIALS = {
    **dict.fromkeys(("n", "nt", "nb"), Tissue.NORMAL),
    **dict.fromkeys(("tr", "tm"), Tissue.LATER),
    **dict.fromkeys(("t", "ca"), Tissue.TUMOUR),
    "tp": Tissue.PRIMARY,
}
# For a column of yes and no: the tissue that no means, and the one that yes means.
_FLAGS = {
    **dict.fromkeys(("istumor", "istumour"), (Tissue.NORMAL, Tissue.TUMOUR)),
    **dict.fromkeys(("isnormal", "normaltissue"), (Tissue.TUMOUR, Tissue.NORMAL)),
    "isprimary": (Tissue.LATER, Tissue.PRIMARY),
}
_MOST_KINDS = 8


def tissues_of(
    samples: Sequence[str], rows: Sequence[Sequence[int]], table: ClinicalTable, description: Description
) -> tuple[list[Tissue], list[str]]:
    """For each sample, given its clinical rows. Also returns the columns that told."""
    columns = _read_columns(table, description)
    is_stated = description.tissue_column is not None
    by_name = {} if columns or is_stated else _kinds_of_names(samples)
    tissues = []
    for sample, own in zip(samples, rows, strict=True):
        barcode = BARCODE.match(sample)
        if barcode and barcode[2] and not is_stated:
            tissues.append(tissue_of_barcode(int(barcode[2])))
            continue
        if not columns:
            tissues.append(by_name.get(sample, Tissue.UNKNOWN))
            continue
        # A sample that is named by its patient finds the rows of all her samples, and is taken for the best.
        by_row = [
            _combined({name: kinds[row] for name, kinds in columns.items()}, sample, table) for row in own
        ]
        tissues.append(min(by_row, default=Tissue.UNKNOWN))
    return tissues, list(columns) or (["the samples' names"] if by_name else [])


def _kinds_of_names(samples: Sequence[str]) -> dict[str, Tissue]:
    """Names that spell it out, as P1_Normal does. A letter, as in P1-N, may stand for anything."""
    normal = [sample for sample in samples if "normal" in sample.lower()]
    kinds = {sample: tissue_named(re.sub("[0-9]+", " ", sample)) for sample in normal}
    normal = [sample for sample, kind in kinds.items() if kind is Tissue.NORMAL]
    return dict.fromkeys(normal, Tissue.NORMAL) if len(normal) < len(samples) else {}


@functools.lru_cache(maxsize=4096)
def tissue_named(cell: str) -> Tissue:
    text = _REMARK.sub(r"\1", " ".join(words_of(cell[:200])))
    if _NORMAL.search(text) and not _OF_ANOTHER_SAMPLE.search(text):
        return Tissue.NORMAL
    is_primary = _PRIMARY.search(text)
    later = _LATER.search(text)
    # "Primary tumour, later relapsed" is a primary tumour, but "Additional - New Primary" is not.
    if later and not (is_primary and is_primary.start() < later.start()):
        return Tissue.LATER
    if is_primary:
        return Tissue.PRIMARY
    return Tissue.TUMOUR if re.search(rf"\b{_TUMOUR}\b", text) else Tissue.UNKNOWN


def check_tissues(rows: Sequence[int], table: ClinicalTable, description: Description) -> None:
    """Asks where a column of tissues calls some of these rows tumours, and others something unknown."""
    if description.tissue_column is not None:
        return
    for name in table.cells.columns:
        if not _TISSUE_COLUMN.fullmatch(squashed(name)):
            continue
        kinds = _kinds(squashed(name), set(table.cells[name].take(list(rows))))
        unsure = sorted(cell for cell, kind in kinds.items() if kind is Tissue.UNKNOWN)
        if unsure and {Tissue.PRIMARY, Tissue.TUMOUR} & set(kinds.values()):
            tumours = sorted(kinds.keys() - set(unsure))
            raise Question(
                f"{table.source}: it is not clear whether samples whose {name!r} is {examples(unsure)} are "
                "tumours.",
                [
                    Answer("They are tumours too, and no other column need tell", {"tissue_column": name}),
                    Answer("They are no tumours", {"tissue_column": name, "primary_values": tumours}),
                ],
            )


def tissue_of_barcode(sample_type: int) -> Tissue:
    """By TCGA's sample type codes. 03 and 09 are primary cancers of the blood."""
    if 10 <= sample_type < 30:
        return Tissue.NORMAL
    return Tissue.PRIMARY if sample_type in (1, 3, 9) else Tissue.LATER


def _read_columns(table: ClinicalTable, description: Description) -> dict[str, list[Tissue]]:
    """What each column that tells of tissue says in each row."""
    cells = table.cells
    stated = description.tissue_column and table.column(description.tissue_column, "tissue_column")
    if stated and description.primary_values:
        primary = set(map(code, description.primary_values))
        return {stated: [Tissue.PRIMARY if code(cell) in primary else Tissue.OTHER for cell in cells[stated]]}
    found = {}
    for name in [stated] if stated else cells.columns:
        column = cells[name].tolist()
        kinds = _kinds("tissue" if stated else squashed(name), set(column))
        if set(kinds.values()) - {Tissue.UNKNOWN}:
            found[name] = [kinds.get(cell, Tissue.UNKNOWN) for cell in column]
    return found


def _kinds(heading: str, cells: set[str]) -> dict[str, Tissue]:
    """The tissue for each of a column's cells. It is empty if the column is about something else."""
    if heading in _FLAGS:
        return {
            cell: _FLAGS[heading][int(YES_OR_NO[code(cell)])] for cell in cells if code(cell) in YES_OR_NO
        }
    is_about_tissue = _TISSUE_COLUMN.fullmatch(heading)
    is_describing = _DESCRIBING_COLUMN.fullmatch(heading)
    may_tell = len(cells) <= _MOST_KINDS and not _NO_TISSUE_COLUMN.search(heading)
    if not (is_about_tissue or is_describing or may_tell):
        return {}
    kinds = {cell: tissue_named(cell) for cell in cells if not is_missing(cell)}
    initials = {cell: _INITIALS[cell.casefold()] for cell in kinds if cell.casefold() in _INITIALS}
    may_have_initials = is_about_tissue or heading in ("type", "group", "class", "tn")
    if may_have_initials and {Tissue.TUMOUR, Tissue.PRIMARY} & set(initials.values()):
        kinds |= initials
    distinct = set(kinds.values())
    if is_about_tissue or (is_describing and len(distinct) > 1):
        return kinds
    # Under any other name, "normal" may be a subtype or a test's result, unless "tumour" stands beside it.
    is_paired = Tissue.NORMAL in distinct and distinct & {Tissue.PRIMARY, Tissue.TUMOUR}
    is_ordered = distinct >= {Tissue.PRIMARY, Tissue.LATER}
    is_group = heading in ("type", "group", "class", "condition", "samplegroup")
    is_plain = (is_group or Tissue.UNKNOWN not in distinct) and not any(map(_FINDING.search, kinds))
    if heading.endswith("status"):  # Most such columns tell of the disease, and not of the sample.
        return kinds if is_plain and is_paired and all(map(str.isalpha, kinds)) else {}
    return kinds if is_plain and (is_paired or is_ordered) else {}


def _combined(kinds: dict[str, Tissue], sample: str, table: ClinicalTable) -> Tissue:
    """The most telling of what a row's columns say. "Lung cancer" may name the study, so "normal" wins."""
    said = set(kinds.values())
    if {Tissue.NORMAL, Tissue.PRIMARY} <= said:
        rivals = [name for name, kind in kinds.items() if kind in (Tissue.NORMAL, Tissue.PRIMARY)]
        varying = [
            name
            for name in rivals
            if _TISSUE_COLUMN.fullmatch(squashed(name)) and table.cells[name].nunique() > 1
        ]
        if len({kinds[name] for name in varying}) > 1:
            answers = [
                Answer(f"{name!r} holds {examples(table.cells[name], 4)}", {"tissue_column": name})
                for name in varying
            ]
            raise Question(
                f"{table.source}: {examples(varying)} disagree on whether {sample!r} is normal tissue.",
                answers,
            )
    order = (Tissue.OTHER, Tissue.NORMAL, Tissue.LATER, Tissue.PRIMARY, Tissue.TUMOUR)
    return next((kind for kind in order if kind in said), Tissue.UNKNOWN)
