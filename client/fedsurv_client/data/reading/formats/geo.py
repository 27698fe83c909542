"""GEO series matrices, whose samples' characteristics serve as the clinical table."""

import csv
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import pandas as pd

from fedsurv_client.data.reading.cells import squashed
from fedsurv_client.data.reading.description import Description
from fedsurv_client.data.reading.formats.delimited import read_below
from fedsurv_client.data.reading.layout import read_head, split_lines
from fedsurv_client.data.reading.matrix import Matrix
from fedsurv_client.data.reading.patients import TISSUE_COLUMN
from fedsurv_client.data.reading.streams import explained, lines_of, open_text
from fedsurv_client.data.reading.tables import table_from_rows
from fedsurv_common.errors import FedsurvError

_WANTED = ("!Sample_geo_accession", "!Sample_title", "!Sample_characteristics")


def read(path: Path, description: Description) -> Matrix:
    with explained(path, csv.Error), open_text(path) as text:
        lines, about, count = lines_of(text, path), [], 0
        for line in lines:
            count += 1
            if line.startswith("!series_matrix_table_begin"):
                break
            if line.startswith(_WANTED):
                about.append(line)
        head = read_head(lines, path)
        if len(head.rows) < 3:
            raise FedsurvError(
                f"{path} holds no values, as is usual for sequencing studies. Download the series' "
                "supplementary matrix, and state it as expression, and this file as clinical, in cohort.toml."
            )
        matrix = read_below(replace(head, first_line=head.first_line + count), text, path, description)
    return replace(
        matrix, format="GEO series matrix", genes_in="rows", clinical=_characteristics(about, path)
    )


def is_series_matrix(path: Path) -> bool:
    return "series_matrix" in path.name.lower()


def read_characteristics(path: Path) -> pd.DataFrame:
    with explained(path, csv.Error), open_text(path) as text:
        return _characteristics([line for line in lines_of(text, path) if line.startswith(_WANTED)], path)


def _characteristics(lines: list[str], path: Path) -> pd.DataFrame:
    """By key and not by line: a sample that lacks one characteristic has the later ones moved up."""
    samples: dict[int, dict[str, str]] = defaultdict(dict)
    for tag, *cells in split_lines(lines, "\t"):
        for position, cell in enumerate(cells):
            key, _, value = cell.partition(":")
            if not tag.startswith("!Sample_characteristics"):
                key, value = tag.removeprefix("!Sample_"), cell
            key, value, sample = key.strip().casefold(), value.strip(), samples[position]
            # The second channel is usually the reference, which must not pass for the patient's tissue.
            if tag.endswith("_ch2") and (key in sample or TISSUE_COLUMN.fullmatch(squashed(key))):
                key += " ch2"
            if key and value:
                sample[key] = value if sample.get(key, value) == value else f"{sample[key]}; {value}"
    keys = list(dict.fromkeys(key for sample in samples.values() for key in sample))
    rows = ([sample.get(key, "") for key in keys] for sample in samples.values())
    return table_from_rows(str(path), [keys, *rows])
