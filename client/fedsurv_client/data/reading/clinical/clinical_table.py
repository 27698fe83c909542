"""The clinical table, brought from the shapes that exports have to a column for each variable."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace

import pandas as pd

from fedsurv_client.data.reading.cells import examples, is_missing, is_number, squashed
from fedsurv_client.data.reading.clinical.headings import names_outcome, parse_heading, unit_named
from fedsurv_client.data.reading.clinical.legends import is_legend
from fedsurv_client.data.reading.naming import TOTALS
from fedsurv_client.data.reading.tables.string_tables import table_from_rows
from fedsurv_common.errors import FedsurvError

_CHARACTERISTICS = re.compile(
    r"!?(?:sample_)?characteristics(?:[_ .]?ch([12]))?(?:[._ ]+[0-9]+)?", re.IGNORECASE
)
_CHANNEL = re.compile(r"[:.]ch1$", re.IGNORECASE)
_OUTSIDE_BRACKETS = r"(?![^()\[\]]*[)\]])"
# A key ends at its first colon outside brackets, as a legend may hold colons of its own.
_KEY_AND_VALUE = re.compile(rf"(.+?)\s*:{_OUTSIDE_BRACKETS}\s*(.*)|(.+?)\s*={_OUTSIDE_BRACKETS}\s*(.*)", re.S)
_NEXT_PAIR = re.compile(rf"[;,|]{_OUTSIDE_BRACKETS}\s*(?=[A-Za-z](?:[^;,|:=(]|\([^)]*\))*[:=])")
# GEO once put a general key before the submitter's own, as in "Clinical info: Follow up status: DEAD".
_SECTION = re.compile(r"^(clinical|patient|sample)( (info|information|data))?: (?=[^:(]+: )", re.IGNORECASE)
_LONGEST_CHARACTERISTIC = 5000  # A longer cell is prose, and slow to search.
_ROWS_OF_NOTES = 20


@dataclass(frozen=True)
class ClinicalTable:
    cells: pd.DataFrame  # Stripped strings, with "" for an empty cell.
    source: str
    delimiter: str = ""  # It helps to tell what a comma in a number means.
    labels: dict[str, str] = field(default_factory=dict)  # What the file says about single columns.
    remarks: tuple[str, ...] = ()  # Its other lines of text, which may hold legends.

    @classmethod
    def of(cls, table: pd.DataFrame, source: str) -> "ClinicalTable":
        """From what `read_table` returns."""
        if table.empty:
            raise FedsurvError(f"{source} has a header but no patients. Export it again.")
        cells = table.copy(deep=False)
        cells.attrs = {}
        about = table.attrs
        found = cls(cells, source, about.get("delimiter", ""), about.get("labels", {}))
        return found.with_notes(about.get("notes", ()))

    def column(self, name: str, key: str) -> str:
        """The column that cohort.toml names under `key`, in any letter case."""
        if name in self.cells.columns:
            return name
        alike = [column for column in self.cells.columns if _spelling(column) == _spelling(name)]
        if len(alike) != 1:
            raise FedsurvError(
                f"{self.source} has no column {name!r}, only {examples(self.cells.columns, 30)}. Correct "
                f"{key} in cohort.toml."
            )
        return alike[0]

    def with_notes(self, rows: Iterable[Sequence[str]]) -> "ClinicalTable":
        """A row that is as wide as the table labels its columns. Any other is a remark."""
        labels = dict(self.labels)
        remarks = list(self.remarks)
        for row in rows:
            text = ", ".join(filter(None, row))
            if len(row) != len(self.cells.columns) or is_legend(row[0]) or not any(row[1:]):
                remarks.append(text)
                continue
            for name, cell in zip(self.cells.columns, row, strict=True):
                labels[name] = f"{labels.get(name, '')}\n{cell}".strip()
            if row[0] and sum(map(bool, row)) <= 3:  # The delimiter may have cut one sentence into cells.
                remarks.append(text)
        return replace(self, labels=labels, remarks=tuple(remarks))


def tidied(table: ClinicalTable, samples: Collection[str] = ()) -> ClinicalTable:
    """`samples` holds the names on the matrix's axes, which show a table with a column for each patient."""
    cells = table.cells
    is_turned = 2 * sum(name in samples for name in cells.columns) > len(cells.columns)
    if not any(map(names_outcome, cells.columns)) and (is_turned or _lists_outcomes(cells)):
        cells = table_from_rows(table.source, ([name, *column] for name, column in cells.items()))  # type: ignore[list-item]
        if cells.empty:
            raise FedsurvError(f"{table.source} has a header but no patients. Export it again.")
        cells = cells.rename(columns={} if "sample" in cells else {cells.columns[0]: "sample"})
    if TOTALS.fullmatch(str(cells.iat[-1, 0])) and len(cells) > 1:
        cells = cells.iloc[:-1]
    cells = _with_spellings_merged(_unpacked(cells))
    return replace(table, cells=_with_censoring_marks_split(cells))


def with_rows_of_notes(table: ClinicalTable, joined: Collection[int]) -> ClinicalTable:
    """Finds legends and units just below the header, at the foot or in a margin. Their rows are emptied."""
    count = len(table.cells)
    near_an_end = {*range(min(3, count)), *range(max(count - _ROWS_OF_NOTES, 0), count)}
    candidates = sorted(row for row in near_an_end if row not in joined)
    contents = table.cells.iloc[candidates].to_numpy().tolist() if candidates else []
    rows = dict(zip(candidates, contents, strict=True))
    notes = {position: row for position, row in rows.items() if _is_note(row)}
    margins = [name for name in table.cells.columns if re.fullmatch("column [0-9]+", name)]
    in_margins = [
        [cell] for name in margins for cell in table.cells[name][:_ROWS_OF_NOTES] if is_legend(cell)
    ]
    if notes:
        cells = table.cells.copy()
        cells.iloc[list(notes)] = ""
        table = replace(table, cells=cells)
    return table.with_notes([*notes.values(), *in_margins])


def _is_note(row: list[str]) -> bool:
    if any(map(is_number, row[1:])):
        return False
    text = ", ".join(row)
    names_unit = any(unit_named(cell) for cell in row if len(cell) > 1) or re.search(
        r"\bin (days|weeks|months|years)", text
    )
    return is_legend(text) or bool(names_unit)


def _lists_outcomes(cells: pd.DataFrame) -> bool:
    """Whether the first column holds headings, as in a table with a column for each patient."""
    first = cells.iloc[:, 0]
    return (
        len(cells.columns) > 3
        and len(first) < 1000
        and first.is_unique
        and sum(map(names_outcome, first)) > 1
    )


def _unpacked(cells: pd.DataFrame) -> pd.DataFrame:
    """GEO's characteristics, by key and not by place: where a sample lacks one, the later ones move up."""
    channels = {name: found[1] for name in cells.columns if (found := _CHARACTERISTICS.fullmatch(name))}
    if not channels:
        return cells
    columns: dict[str, dict[int, str]] = defaultdict(dict)
    for name, channel in channels.items():
        for row, cell in enumerate(cells[name].tolist()):
            for key, value in _pairs(cell):
                # The second channel is usually the reference, which must not pass for the patient's tissue.
                is_taken = row in columns.get(key, ())
                if channel == "2" and (is_taken or (not names_outcome(key) and "tissue" in key)):
                    key += " ch2"
                known = columns[key].setdefault(row, value)
                if known != value:
                    columns[key][row] = f"{known}; {value}"
    unpacked = pd.DataFrame(columns, index=range(len(cells)), dtype=str).fillna("")
    # GEOquery adds its own reading of the same keys, which legends and packed cells defeat.
    replaced = [name for name in cells.columns if name in channels or re.search("[:.]ch[12]$", name)]
    if len(unpacked.columns) < len(replaced) - len(channels):
        replaced = list(channels)
    others = cells.drop(columns=replaced).rename(
        columns=lambda name: f"{name} of GEO" if name in columns else name
    )
    return others.join(unpacked)


def _pairs(cell: str) -> list[tuple[str, str]]:
    if len(cell) > _LONGEST_CHARACTERISTIC:
        return []
    parts = (_SECTION.sub("", part.strip(" ;")) for part in _NEXT_PAIR.split(cell))
    matches = map(_KEY_AND_VALUE.fullmatch, parts)
    pairs = [((match[1] or match[3]).casefold(), match[2] or match[4]) for match in matches if match]
    return [(key, value) for key, value in pairs if value]


def _spelling(name: str) -> str:
    return squashed(_CHANNEL.sub("", name))


def _with_spellings_merged(cells: pd.DataFrame) -> pd.DataFrame:
    """Batches may spell one variable in two ways, so that each column is empty where the other is filled."""
    first_names: dict[object, str] = {}
    for name in cells.columns:
        heading = parse_heading(name)
        is_outcome = heading.is_understood and heading.subject and heading.measure
        key = (
            (heading.subject, heading.measure, heading.unit, heading.legend)
            if is_outcome
            else _spelling(name)
        )
        first = first_names.setdefault(key, name)
        if first == name:
            continue
        if _spelling(first) != _spelling(name) and heading.measure != "duration":
            continue
        is_gap = cells[first].map(is_missing)
        has_value = ~cells[name].map(is_missing)
        if has_value.any() and not is_gap.all() and (is_gap | ~has_value).all():
            cells = cells.assign(**{first: cells[first].mask(is_gap, cells[name])}).drop(columns=name)
    short = {name: _CHANNEL.sub("", name) for name in cells.columns}
    renamed = {name: new for name, new in short.items() if new not in short}
    return cells.rename(columns=renamed) if renamed else cells


def _with_censoring_marks_split(cells: pd.DataFrame) -> pd.DataFrame:
    """R's Surv, and many a paper, writes a censored time as 12+."""
    for name in cells.columns:
        heading = parse_heading(name)
        may_be_time = (
            heading.is_understood and heading.bears_on_outcome and heading.measure in ("duration", None)
        )
        if not may_be_time or not any(cell.endswith("+") for cell in cells[name].tolist()):
            continue
        is_marked = cells[name].str.fullmatch(r"[0-9.,]+ ?\+")
        if is_marked.any():
            times = cells[name].str.rstrip("+ ")
            status = is_marked.map({True: "censored", False: "event"}).mask(times.map(is_missing), "")
            cells = cells.assign(**{name: times, f"{heading.subject} event flag".strip(): status})
    return cells
