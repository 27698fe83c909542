"""Turns a matrix's row names into the names under which sites compare their genes."""

import itertools
import re
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
import pyarrow as pa

from fedsurv_client.data.genes.mapping import map_names
from fedsurv_client.data.genes.table import COLUMNS, GeneTable, shipped_table
from fedsurv_client.data.reading.cells import examples, is_missing, squashed
from fedsurv_client.data.reading.description import Description
from fedsurv_client.data.reading.matrix import SYMBOL_HEADER
from fedsurv_client.data.reading.streams import lines_of, open_text
from fedsurv_client.data.reading.tables import read_table, table_from_rows
from fedsurv_common.errors import FedsurvError
from fedsurv_common.plan import GeneIds

# The counters that HTSeq and STAR list among the genes, and a spreadsheet's last row.
TOTALS = re.compile(
    r"__\w+|N_(unmapped|multimapping|noFeature|ambiguous)|(?i:(grand )?totals?|sum|mean|average)"
)
_MONTH = "(jan|feb|mar|mrz|mär|apr|sep|sept|oct|okt|nov|dec|dez)"
_DATE = re.compile(
    rf"[0-9]{{1,2}}[-. ]+{_MONTH}([-. ][0-9]{{2,4}})?|{_MONTH}[- ][0-9]{{2}}"
    r"|[0-9]{4}-[0-9]{2}-[0-9]{2}( 00:00:00)?|[0-9]{1,2}[/.][0-9]{1,2}[/.][0-9]{2,4}",
    re.IGNORECASE,
)
_DAY_NUMBER = re.compile("(3[6-9]|4[0-9])[0-9]{3}")  # As Excel counts them, from 1998 to 2036.
_MAY_BE_NO_GENE = re.compile(r"(?![A-Z]+[0-9]+[A-Z0-9]*$)")
_PROBE = re.compile("_at$|^ILMN_|^A_[0-9]+_P")
_PROBE_TARGETS = (SYMBOL_HEADER, re.compile("genes?"), re.compile("(entrez|ensembl)(gene)?(id)?|geneid"))


@dataclass(frozen=True)
class GeneNames:
    names: list[str]  # "" for a row to leave out. Names may repeat.
    how: str
    warnings: list[str]


def name_genes(
    labels: list[str], folder: Path, description: Description, gene_ids: GeneIds, keep: Collection[str] = ()
) -> GeneNames:
    names, how, warnings = labels, [], []

    def report(found: Collection[str], what: str) -> None:
        if found:
            warnings.append(f"{what} ({len(found):,}): {examples(found)}.")

    if description.probe_map is not None:
        genes = read_probe_map(folder / description.probe_map)
        if 2 * sum(label in genes for label in labels) < min(len(labels), len(genes)):
            raise FedsurvError(
                f"{folder / description.probe_map} lacks most of the matrix's probes, such as "
                f"{examples(label for label in labels if label not in genes)}. Use the table of the "
                "right platform."
            )
        report([label for label in labels if not genes.get(label)], "Probes without a gene were left out")
        names = [genes[label] for label in labels if genes.get(label)]
        how.append(f"probes named by {description.probe_map}")

    odd = list(filter(_MAY_BE_NO_GENE.match, names))  # One quick pass, before several slow ones.
    unnamed, dates = list(filter(is_missing, odd)), list(filter(_DATE.fullmatch, odd))
    if 2 * sum(map(str.isdigit, odd)) < len(names):
        dates += filter(_DAY_NUMBER.fullmatch, odd)
    totals = list(filter(TOTALS.fullmatch, odd))
    report(unnamed, "Rows with no name, or named NA, were left out")
    report([name for name in totals if "_" not in name], "Rows that sum up the others were left out")
    report([name for name in names if "///" in name], "Rows name several genes, and match only the same name")
    fate = "kept as they are" if gene_ids == "as-is" else "left out"
    report(dates, f"Gene names that a spreadsheet turned into dates were {fate}; export the names as text")
    dropped = {*unnamed, *totals, *(() if gene_ids == "as-is" else dates)}
    kept = [name for name in names if name not in dropped]

    renamed = kept
    if gene_ids == "as-is" or description.features == "other":
        how.append("names as written")
    else:
        table = (
            read_gene_table(folder / description.gene_table) if description.gene_table else shipped_table()
        )
        renaming = map_names(kept, table, are_genes=description.features == "genes", keep=keep)
        renamed = renaming.names
        report(renaming.ambiguous, "Ambiguous gene names were kept as they are")
        changed = sum(old != new for old, new in zip(kept, renamed, strict=True))
        how.append(
            f"current symbols by {table.version}: {changed:,} renamed, {renaming.unknown:,} unknown and kept"
            if renaming.applied
            else "names as written, as most are not human gene identifiers"
        )
        if not renaming.applied:
            report(
                list(filter(_PROBE.search, kept)),
                "Rows are probes, which need a probe_map to meet other platforms",
            )
    new = dict(zip(kept, renamed, strict=True))
    if description.probe_map is not None:
        names = [genes.get(label, "") for label in labels]
    return GeneNames([new.get(name, "") for name in names], "; ".join(how), warnings)


def read_probe_map(path: Path) -> dict[str, str]:
    """Each probe's gene, or "". The file is a GEO platform table, or any table of probes and genes."""
    table = _platform_table(path)
    table = read_table(path) if table is None else table
    targets = [
        name for pattern in _PROBE_TARGETS for name in table.columns if pattern.fullmatch(squashed(name))
    ]
    if not targets and len(table.columns) != 2:
        raise FedsurvError(
            f"{path} has no column of genes, only {examples(table.columns, 20)}. Call one of them symbol."
        )
    target = targets[0] if targets else table.columns[1]
    probes = next((name for name in table.columns if name != target), target)
    genes = (
        "" if is_missing(cell) else "///".join(dict.fromkeys(part.strip() for part in cell.split("///")))
        for cell in table[target].tolist()
    )
    by_probe: dict[str, str] = {}
    for probe, gene in zip(table[probes].tolist(), genes, strict=True):
        known = by_probe.get(probe) or gene
        by_probe[probe] = (
            known if not gene or gene in known.split("///") or gene == known else f"{known}///{gene}"
        )
    return by_probe


def read_gene_table(path: Path) -> GeneTable:
    """HGNC's complete set, or a table with the same column names."""
    table = read_table(path)
    if "symbol" not in table.columns:
        raise FedsurvError(f"{path} has no column 'symbol'. Use HGNC's hgnc_complete_set.txt.")
    columns = {name: pa.array(table[name].tolist(), pa.string()) for name in COLUMNS if name in table.columns}
    return GeneTable(path.name, pa.table(columns))


def _platform_table(path: Path) -> pd.DataFrame | None:
    """GEO does not quote cells, and its descriptions hold stray quotation marks."""
    with open_text(path) as text:
        lines = lines_of(text, path)
        if not next(lines, "").startswith(("^", "#ID", "!")):
            return None
        body = itertools.dropwhile(lambda line: line.startswith(("^", "#", "!")) or not line.strip(), lines)
        rows = (line.split("\t") for line in itertools.takewhile(lambda line: not line.startswith("!"), body))
        header = [name.strip() for name in next(rows, [])]
        wanted = [
            0,
            *(
                at
                for at, name in enumerate(header)
                if any(p.fullmatch(squashed(name)) for p in _PROBE_TARGETS)
            ),
        ]
        if len(wanted) < 2:
            raise FedsurvError(
                f"{path} has no column of genes, only {examples(header, 20)}. Call one of them symbol."
            )
        cells = (
            [row[at].strip() if at < len(row) else "" for at in wanted]
            for row in itertools.chain([header], rows)
        )
        return table_from_rows(str(path), cells)
