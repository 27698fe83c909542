"""The table of gene identifiers: the one shipped, or a newer one in HGNC's layout."""

import functools
import itertools
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

SHIPPED_TABLE = Path(__file__).with_name("human_genes.tsv.gz")

IDENTIFIER_COLUMNS = ("symbol", "entrez_id", "ensembl_gene_id")
_ENSEMBL_NAME_COLUMNS = ("ensembl_100", "ensembl_93", "ensembl_84", "ensembl_75")  # Each release's names.
# A name that stands in an earlier column means that gene, whatever the later ones say.
COLUMNS = (*IDENTIFIER_COLUMNS, "ncbi_symbol", *_ENSEMBL_NAME_COLUMNS, "prev_symbol", "alias_symbol")
# The symbol of another gene, which a stored signature may have given to this one.
MISNAMED = "misnamed_as"


class Match(NamedTuple):
    column: str
    symbols: tuple[str, ...]  # Several, if the name is ambiguous.


@dataclass(frozen=True)
class GeneTable:
    version: str
    rows: pa.Table  # Strings in some of COLUMNS. A cell parts several names with "|".
    _split: dict[str, tuple[pa.Array, pa.Array]] = field(default_factory=dict, repr=False)

    @functools.cached_property
    def symbols(self) -> frozenset[str]:
        return frozenset(self.rows["symbol"].to_numpy(zero_copy_only=False))

    def find(self, keys: Collection[str], columns: Sequence[str] = COLUMNS) -> dict[str, Match]:
        """What the table knows of these upper-case names, each by the first of `columns` that has it."""
        wanted = pa.array(list(filter(None, keys)), pa.string())
        present = [column for column in columns if len(wanted) and column in self.rows.column_names]
        if not pc.or_(pc.utf8_is_digit(wanted), pc.starts_with(wanted, "ENSG")).true_count:
            present = [column for column in present if column not in IDENTIFIER_COLUMNS[1:]]
        # Ensembl has reused some names, so the release that knows most of this list speaks first.
        releases = [column for column in present if column in _ENSEMBL_NAME_COLUMNS]
        # One search of all columns, as most of its cost is in hashing what is wanted.
        names = pa.chunked_array([self._names(column)[0] for column in present], pa.string())
        all_hits = pc.index_in(names, wanted)
        ends = itertools.accumulate(len(chunk) for chunk in names.chunks)
        hits = {
            column: all_hits[end - len(chunk) : end].combine_chunks()
            for column, chunk, end in zip(present, names.chunks, ends, strict=True)
        }
        by_fit = iter(sorted(releases, key=lambda column: hits[column].null_count - len(hits[column])))

        found: dict[str, Match] = {}
        is_open = np.ones(len(wanted), dtype=bool)
        for column in [next(by_fit) if column in releases else column for column in present]:
            positions = hits[column].drop_null().to_numpy()
            rows = self._names(column)[1].filter(hits[column].is_valid()).to_numpy()
            is_new = is_open[positions]
            newly_found = wanted.take(positions[is_new]).to_pylist()
            symbols = self.rows["symbol"].take(rows[is_new]).to_pylist()
            for name, symbol in zip(newly_found, symbols, strict=True):
                if name not in found:
                    found[name] = Match(column, (symbol,))
                elif symbol not in found[name].symbols:
                    found[name] = Match(column, (*found[name].symbols, symbol))
            is_open[positions] = False
        return found

    def _names(self, column: str) -> tuple[pa.Array, pa.Array]:
        """Every name of the column in upper case, and its row."""
        if column not in self._split:
            lists = pc.split_pattern(pc.ascii_upper(self.rows[column].combine_chunks()), "|")
            self._split[column] = lists.flatten(), pc.list_parent_indices(lists)
        return self._split[column]


@functools.cache
def shipped_table() -> GeneTable:
    with pa.input_stream(SHIPPED_TABLE) as stream:
        version, _, text = stream.read().partition(b"\n")
    types = dict.fromkeys((*COLUMNS, MISNAMED), pa.string())
    rows = pyarrow.csv.read_csv(
        pa.py_buffer(text),
        parse_options=pyarrow.csv.ParseOptions(delimiter="\t", quote_char=False),
        convert_options=pyarrow.csv.ConvertOptions(
            column_types=types, strings_can_be_null=True, null_values=[""]
        ),
    )
    return GeneTable(version.decode().partition(": ")[2], rows)
