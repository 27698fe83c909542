"""The table of gene identifiers: the one shipped, or a newer one in HGNC's layout."""

import functools
import gzip
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

SHIPPED_TABLE = Path(__file__).with_name("human_genes.tsv.gz")

# A name that stands in an earlier column means that gene, whatever the later ones say.
COLUMNS = ("symbol", "entrez_id", "ensembl_gene_id", "prev_symbol", "alias_symbol")


@dataclass(frozen=True)
class Match:
    column: str
    symbols: frozenset[str]  # Several, if the name is ambiguous.


@dataclass(frozen=True)
class GeneTable:
    version: str
    rows: pa.Table  # Strings in some of COLUMNS. A cell parts several names with "|".

    @functools.cached_property
    def symbols(self) -> frozenset[str]:
        return frozenset(self.rows["symbol"].to_numpy(zero_copy_only=False))

    @functools.cached_property
    def _names(self) -> dict[str, tuple[pa.Array, pa.Array]]:
        """For each column, every name in upper case and its row."""
        present = [column for column in COLUMNS if column in self.rows.column_names]
        cells = {c: pc.split_pattern(pc.ascii_upper(self.rows[c].combine_chunks()), "|") for c in present}
        return {column: (lists.flatten(), pc.list_parent_indices(lists)) for column, lists in cells.items()}

    def find(self, keys: Collection[str]) -> dict[str, Match]:
        """What the table knows of these upper-case names."""
        wanted = pa.array([key for key in keys if key], pa.string())
        found: dict[str, Match] = {}
        for column, (names, rows) in self._names.items() if keys else ():
            hits = pc.is_in(names, wanted)
            genes = self.rows["symbol"].take(rows.filter(hits))
            symbols = defaultdict(set)
            for name, symbol in zip(names.filter(hits).to_pylist(), genes.to_pylist(), strict=True):
                symbols[name].add(symbol)
            found = {name: _match(column, group) for name, group in symbols.items()} | found
        return found


def _match(column: str, symbols: set[str]) -> Match:
    """NCBI links some Ensembl IDs to their gene, as TMPRSS2, and also to an unnamed locus within it."""
    named = {symbol for symbol in symbols if column != "ensembl_gene_id" or not symbol.startswith("LOC")}
    return Match(column, frozenset(named or symbols))


@functools.cache
def shipped_table() -> GeneTable:
    version, _, text = gzip.decompress(SHIPPED_TABLE.read_bytes()).partition(b"\n")
    rows = pyarrow.csv.read_csv(
        pa.py_buffer(text),
        parse_options=pyarrow.csv.ParseOptions(delimiter="\t", quote_char=False),
        convert_options=pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(COLUMNS, pa.string())),
    )
    return GeneTable(version.decode().partition(": ")[2], rows)
