"""Tables of each probe's or transcript's gene: GEO's platform tables, Affymetrix's, or a plain list."""

import itertools
import re
from pathlib import Path

import pandas as pd

from fedsurv_client.data.reading.cells import examples, is_missing, squashed
from fedsurv_client.data.reading.column_roles import SYMBOL_HEADER
from fedsurv_client.data.reading.tables.streams import lines_of, open_text
from fedsurv_client.data.reading.tables.string_tables import read_table
from fedsurv_common.errors import FedsurvError

TRANSCRIPT = re.compile("ENST[0-9]{11}|[NX][MR]_[0-9]+")
# The columns that may name the genes, the best first.
_GENE_COLUMNS = (
    SYMBOL_HEADER,
    re.compile("genes?|geneassignment|ilmngene"),
    re.compile("(entrez|ensembl)(gene)?(id)?|geneid"),
)


def read_probe_map(path: Path) -> dict[str, str]:
    """Each probe's gene, or "". Several genes are joined by "///"."""
    table = _platform_table(path)
    table = read_table(path) if table is None else table
    if table.empty:
        raise FedsurvError(f"{path} has a header but no probes. Export it again.")
    pairs = []
    if TRANSCRIPT.match(table.columns[0]) and len(table.columns) > 1:  # Such a list often has no header.
        table = table.iloc[:, :2]
        pairs.append((table.columns[0], table.columns[1]))
    targets = _gene_columns(list(table.columns))
    if not targets and len(table.columns) != 2:
        raise _no_genes(path, list(table.columns))
    target = targets[0] if targets else table.columns[1]
    probes = next((name for name in table.columns if name != target), target)
    pairs += zip(table[probes].tolist(), table[target].tolist(), strict=True)

    genes: dict[str, str] = {}
    for probe, cell in pairs:
        names = _genes_in(cell)
        if genes.get(probe):  # A probe may have a row for each of its genes.
            names = [*genes[probe].split("///"), *names]
        genes[probe] = "///".join(dict.fromkeys(names) if names[1:] else names)
    return genes


def _genes_in(cell: str) -> list[str]:
    """Affymetrix's gene_assignment has "accession // symbol // title // ..." for each transcript."""
    if "//" not in cell:
        return [] if is_missing(cell) else [cell]
    fields = (part.split("//") for part in cell.split("///"))
    names = (field[1 if len(field) > 1 else 0].strip() for field in fields)
    return [name for name in names if not is_missing(name)]


def _gene_columns(header: list[str]) -> list[str]:
    return [name for pattern in _GENE_COLUMNS for name in header if pattern.fullmatch(squashed(name))]


def _no_genes(path: Path, header: list[str]) -> FedsurvError:
    return FedsurvError(
        f"{path} has no column of genes, only {examples(header, 20)}. Call one of them symbol."
    )


def _platform_table(path: Path) -> pd.DataFrame | None:
    """GEO does not quote cells, and its descriptions hold stray quotation marks."""
    with open_text(path) as text:
        lines = lines_of(text, path)
        if not next(lines, "").startswith(("^", "#ID", "!")):
            return None
        marks = []

        def is_row(line: str) -> bool:
            if line.startswith("!platform_table_"):
                marks.append(line)
            return line[0] not in "^#!" and not line.isspace()

        before_samples = itertools.takewhile(lambda line: not line.startswith("^SAMPLE"), lines)
        body = filter(is_row, before_samples)
        header = [name.strip() for name in next(body, "").split("\t")]
        if not (targets := _gene_columns(header)):
            raise _no_genes(path, header)
        position = header.index(targets[0])
        # The long descriptions after the gene's column are left whole.
        rows = (line.split("\t", position + 1) for line in body)
        pairs = [(row[0].strip(), row[position].strip() if position < len(row) else "") for row in rows]
        table = pd.DataFrame(pairs, columns=["probe", "symbol"], dtype=object)
    if len(marks) == 1:
        raise FedsurvError(f"{path} is cut short: it has no line !platform_table_end. Download it again.")
    return table
