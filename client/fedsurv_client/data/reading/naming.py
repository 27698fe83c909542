"""Turns a matrix's row names into the names under which sites compare their genes."""

import re
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path

import pyarrow as pa

from fedsurv_client.data.reading.cells import examples, is_missing
from fedsurv_client.data.reading.cohort_toml import Description
from fedsurv_client.data.reading.column_roles import CONTROL_ROW
from fedsurv_client.data.reading.probes import read_probe_map
from fedsurv_client.data.reading.tables.string_tables import read_table
from fedsurv_common.errors import FedsurvError
from fedsurv_common.genes.mapping import as_signature_names, map_names
from fedsurv_common.genes.table import COLUMNS, GeneTable, shipped_table
from fedsurv_common.plan import GeneIds

# The counters that HTSeq and STAR list among the genes, and a spreadsheet's last row.
TOTALS = re.compile(
    r"__\w+|N_(unmapped|multimapping|noFeature|ambiguous)|(?i:(grand )?totals?|sum|mean|average)"
)
# NanoString's controls, ERCC spike-ins, and the control probes of Affymetrix and Agilent.
_CONTROL = re.compile(
    rf"{CONTROL_ROW}|(POS|NEG)_[A-H](\(.*\))?|ERCC[-._]00[0-9]{{3}}|AFFX[-._].+"
    r"|DarkCorner.?|GE_BrightCorner|NegativeControl|\([-+]\)(3xSLv1|E1A_r60_\w+)"
)
_MONTH = "(jan|feb|mar|mrz|mär|apr|sep|sept|oct|okt|nov|dec|dez)"
_DATE = re.compile(
    rf"[0-9]{{1,2}}[-. ]+{_MONTH}([-. ][0-9]{{2,4}})?|{_MONTH}[- ][0-9]{{2}}"
    r"|[0-9]{4}-[0-9]{2}-[0-9]{2}( 00:00:00)?|[0-9]{1,2}[/.][0-9]{1,2}[/.][0-9]{2,4}",
    re.IGNORECASE,
)
_DAY_NUMBER = re.compile("(3[6-9]|4[0-9])[0-9]{3}")  # As Excel counts them, from 1998 to 2036.
_MAY_BE_NO_GENE = re.compile(r"(?![A-Z]++[0-9][A-Z0-9]*+(\.[0-9]+)?$)")
_PROBE = re.compile("_at$|^ILMN_|^A_[0-9]+_P")


@dataclass
class GeneNames:
    names: list[str]  # "" for a row to leave out. Names may repeat.
    how: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)  # Of what nearly every matrix needs.

    def leave_out(self, unwanted: Collection[str], labels: list[str]) -> None:
        """The rows whose label in the file is among `unwanted`."""
        if unwanted:
            self.names = [
                "" if label in unwanted else name for label, name in zip(labels, self.names, strict=True)
            ]


def name_genes(
    labels: list[str], folder: Path, description: Description, gene_ids: GeneIds, keep: Collection[str] = ()
) -> GeneNames:
    """`keep` holds a signature's genes, which end under the names that it has for them."""
    genes = GeneNames(list(labels))
    if description.probe_map is not None:
        _name_probes(genes, folder / description.probe_map)
        genes.how.append(f"probes named by {description.probe_map}")
    _drop_other_rows(genes, gene_ids, keep, has_probes=description.probe_map is not None)
    are_all_kept = bool(keep) and set(keep).issuperset(genes.names)  # Then no table need be loaded.
    if gene_ids == "as-is" or description.features == "other" or are_all_kept:
        genes.how.append("names as written")
    else:
        table = (
            read_gene_table(folder / description.gene_table) if description.gene_table else shipped_table()
        )
        _use_current_symbols(genes, table, description.features == "genes", keep)
    return genes


def read_gene_table(path: Path) -> GeneTable:
    """HGNC's complete set, or a table with the same column names."""
    table = read_table(path)
    if "symbol" not in table.columns:
        raise FedsurvError(f"{path} has no column 'symbol'. Use HGNC's hgnc_complete_set.txt.")
    columns = {name: pa.array(table[name].tolist(), pa.string()) for name in COLUMNS if name in table.columns}
    return GeneTable(path.name, pa.table(columns))


def _remark(found: Collection[str], what: str) -> list[str]:
    return [f"{what} ({len(found):,}): {examples(found)}."] if found else []


def _name_probes(genes: GeneNames, path: Path) -> None:
    probes = genes.names
    known = read_probe_map(path)
    if 2 * sum(probe in known for probe in probes) < min(len(probes), len(known)):
        raise FedsurvError(
            f"{path} lacks most of the matrix's probes, such as "
            f"{examples(probe for probe in probes if probe not in known)}. "
            "Use the table of the right platform."
        )
    genes.names = [known.get(probe, "") for probe in probes]
    genes.notes += _remark(
        [probe for probe in probes if not known.get(probe)], "Probes without a gene were left out"
    )


def _drop_other_rows(genes: GeneNames, gene_ids: GeneIds, keep: Collection[str], *, has_probes: bool) -> None:
    """Those without a name, totals, controls, and symbols that a spreadsheet took for dates."""
    names = list(filter(None, genes.names)) if has_probes else genes.names
    unusual = list(filter(_MAY_BE_NO_GENE.match, names))  # One quick pass, before several slow ones.
    unnamed = list(filter(is_missing, unusual))
    totals = list(filter(TOTALS.fullmatch, unusual))
    controls = [name for name in filter(_CONTROL.fullmatch, unusual) if name not in keep]
    dates = list(filter(_DATE.fullmatch, unusual))
    if 2 * sum(map(str.isdigit, unusual)) < len(names):
        dates += filter(_DAY_NUMBER.fullmatch, unusual)

    genes.notes += _remark(unnamed, "Rows with no name, or named NA, were left out")
    if controls:
        genes.notes.append(f"Controls of the assay were left out ({len(controls):,}).")
    genes.notes += _remark(
        [name for name in unusual if "///" in name], "Rows name several genes, and match only the same name"
    )
    genes.warnings += _remark(
        [name for name in totals if "_" not in name], "Rows that sum up the others were left out"
    )
    fate = "kept as they are" if gene_ids == "as-is" else "left out"
    genes.warnings += _remark(
        dates, f"Gene names that a spreadsheet turned into dates were {fate}; export the names as text"
    )
    if dropped := {*unnamed, *totals, *controls, *(() if gene_ids == "as-is" else dates)}:
        genes.names = ["" if name in dropped else name for name in genes.names]


def _use_current_symbols(genes: GeneNames, table: GeneTable, are_genes: bool, keep: Collection[str]) -> None:
    names = list(filter(None, genes.names))
    renaming = map_names(names, table, are_genes=are_genes, keep=keep)
    if not renaming.applied:
        genes.how.append("names as written, as most are not human gene identifiers")
        probes = list(filter(_PROBE.search, names))
        genes.warnings += _remark(probes, "Rows are probes, which need a probe_map to meet other platforms")
        return
    renamed = as_signature_names(renaming.names, keep, table, names)
    changes = {old: new for old, new in zip(names, renamed, strict=True) if old != new}
    genes.names = list(map(changes.get, genes.names, genes.names))
    genes.notes += _remark(renaming.ambiguous, "Ambiguous gene names were kept as they are")
    genes.how.append(
        f"current symbols by {table.version}: {len(changes):,} renamed, "
        f"{len(renaming.unknown):,} unknown and kept"
    )
