"""The data files of SPSS, Stata and SAS."""

from pathlib import Path

import pandas as pd

from fedsurv_client.data.reading import limits
from fedsurv_client.data.reading.tables.streams import explained, format_suffix

_READERS = {
    ".sav": "read_sav",
    ".zsav": "read_sav",
    ".por": "read_por",
    ".dta": "read_dta",
    ".sas7bdat": "read_sas7bdat",
    ".xpt": "read_xport",
}
SUFFIXES = set(_READERS)


def read_statistical_file(path: Path) -> tuple[pd.DataFrame, dict[str, str]]:
    """The table, with each value's label in place of its code, and the labels of its columns."""
    import pyreadstat

    read = getattr(pyreadstat, _READERS[format_suffix(path)])
    with explained(path, pyreadstat.ReadstatError, pyreadstat.PyreadstatError):
        _, about = read(str(path), metadataonly=True)
        limits.check_shape(str(path), about.number_rows or 0, about.number_columns, limits.MAX_TABLE_CELLS)
        limits.check_loaded_size(str(path), path.stat().st_size)
        frame, about = read(str(path))
    for name, meanings in about.variable_value_labels.items():
        frame[name] = [meanings.get(value, value) for value in frame[name].tolist()]
    return frame, {name: label for name, label in about.column_names_to_labels.items() if label}
