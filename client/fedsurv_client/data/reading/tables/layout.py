"""Finds the delimiter and the header of a table as people save it, with titles and notes above."""

import csv
import itertools
from collections import Counter, deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from fedsurv_client.data.reading import limits
from fedsurv_client.data.reading.cells import is_number, without_numbers
from fedsurv_common.errors import FedsurvError

HEAD_ROWS = 60
_HEAD_CHARACTERS = 20_000
_HEAD_CELLS = 80
_COMMENT_MARKS = ("#", "!", "^", "```", "sep=")
END_MARKS = ("!series_matrix_table_end", '"!series_matrix_table_end', "!platform_table_end", "```")

Row = Sequence[str]


@dataclass(frozen=True)
class Head:
    """The start of a text table, from its header on."""

    delimiter: str
    lines: list[str]
    rows: list[list[str]]
    first_line: int  # The header's line number, from 1.
    notes: list[list[str]]  # The comments and the rows above the header.

    @property
    def data(self) -> list[list[str]]:
        return [row for row in self.rows[1:] if any(row) and not row[0].startswith(END_MARKS)]

    @property
    def lacks_corner(self) -> bool:
        """R leaves out the name above the row names."""
        is_short = all(len(row) == len(self.rows[0]) + 1 for row in self.data)
        return is_short and any(row[-1] for row in self.data)


def split_lines(lines: Iterable[str], delimiter: str) -> list[list[str]]:
    """One row of stripped cells for each line."""
    rows = (next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), []) for line in lines)
    return [[cell.strip() for cell in row] for row in rows]


def read_head(lines: Iterator[str], path: Path) -> Head:
    """Takes from `lines` only those that it returns, and those above the header."""
    skipped = 0
    comments: deque[str] = deque([""], maxlen=HEAD_ROWS)
    head = []
    for line in lines:
        if line.strip() and not line.lstrip('"').startswith(_COMMENT_MARKS):
            head.append(line)
            break
        skipped += 1
        comments.append(line)
    if not head:
        raise FedsurvError(f"{path} is empty. Export it again.")
    for line in itertools.islice(lines, HEAD_ROWS):
        head.append(line)
        if len(head) > 5 and sum(map(len, head[:-3])) > _HEAD_CHARACTERS:
            break
    if "\0" in head[0]:
        raise FedsurvError(f"{path} is not text. Save it as UTF-8, or give it its format's suffix.")
    limits.check_shape(str(path), len(head), max(line.count(mark) for line in head for mark in "\t;, "))
    delimiter = _find_delimiter(head)
    if comments[-1].startswith("#") and _is_header_of(*split_lines([comments[-1], head[0]], delimiter)):
        head.insert(0, comments.pop().lstrip("# "))
        skipped -= 1
    rows = split_lines(head, delimiter)
    start = find_header(rows)
    notes = split_lines(
        [line.lstrip("# ")[:_HEAD_CHARACTERS] for line in comments if line.strip()], delimiter
    )
    return Head(delimiter, head[start:], rows[start:], skipped + start + 1, notes + rows[:start])


def find_header(rows: Sequence[Row]) -> int:
    """The position of the header among a table's first rows: as a rule, the first with the most names."""
    rows = [row[:_HEAD_CELLS] for row in rows]
    filled = [position for position, row in enumerate(rows) if any(row)]
    if not filled:
        return 0
    filled = _below_title(rows, filled)
    name_counts = {position: _count_names(rows[position]) for position in filled}
    width = max(name_counts.values())
    wide = [position for position in filled if 2 * name_counts[position] > width]
    if len(wide) == 1 and len(filled) > 2 and wide != filled[-1:]:
        return filled[0]  # One long row is a fault in a narrow table, not a header.
    widest = next(position for position in wide if name_counts[position] == width)
    if not _has_numbers(rows[widest]):
        has_data_below = any(_has_numbers(rows[position]) for position in filled if position > widest)
        return widest if has_data_below else wide[0]
    # Numbers mark a row of data, whose header may be short or repeat its names.
    above = [position for position in filled if position < wide[0] and _count_cells(rows[position]) > 1]
    return above[-1] if above and wide[0] == widest and all(rows[above[-1]]) else wide[0]


def _has_numbers(row: Row) -> bool:
    return any(map(is_number, row))


def _count_cells(row: Row) -> int:
    """Those that are not empty."""
    return sum(map(bool, row))


def _count_names(row: Row) -> int:
    """An empty corner counts as a name. Repeated words count once, as in a row of group names."""
    words = without_numbers(row)
    return len(row) - len(words) + len(set(words) - {""}) + (not row[0])


def _below_title(rows: Sequence[Row], filled: list[int]) -> list[int]:
    """Drops a few short lines of prose that an empty row parts from the table."""
    for count, (last, following) in enumerate(itertools.pairwise(filled[:12]), start=1):
        if following > last + 1:
            widest = max(_count_cells(rows[position]) for position in filled[:count])
            is_prose = count == 1 and " " in "".join(rows[last])
            is_narrow = widest < _count_cells(rows[following]) and (count > 1 or widest == 1)
            is_title = widest <= 2 and (is_prose or is_narrow) and not _has_numbers(rows[following])
            return filled[count:] if is_title else filled
    return filled


def _is_header_of(comment: Row, first: Row) -> bool:
    """A header may itself start with "#", which shows when data follows at once."""
    is_as_wide = len(comment) == len(first) > 1 and all(comment[1:])
    return is_as_wide and not _has_numbers(comment) and _has_numbers(first)


def _find_delimiter(head: list[str]) -> str:
    """The one that splits most lines alike. On a tie the comma loses, as it may be a decimal mark."""
    lines = [line for line in head if line.strip()]

    def regularity(delimiter: str) -> int:
        rows = split_lines((line for line in lines if delimiter in line), delimiter)
        widths = Counter(len(row) for row in rows if len(row) > 1)
        return sum(widths.values()) + max(widths.values(), default=0)

    if sum("\t" in line for line in lines) > len(lines) / 2:
        return "\t"
    scores = {delimiter: regularity(delimiter) for delimiter in "\t;,"}
    best = max(scores, key=scores.__getitem__)
    # R's write.table parts cells with spaces. So does prose, which does not end in numbers.
    if scores[best] < len(lines) and regularity(" ") >= 2 * len(lines) - 1 > 1:
        ends = [_has_numbers(line.split()[1:]) for line in lines]
        return " " if all(ends[1:]) else best
    return best
