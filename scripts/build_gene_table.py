"""Builds the shipped table of human gene identifiers from NCBI Gene, as packaged in org.Hs.eg.db.

apt-get install r-bioc-org.hs.eg.db
python scripts/build_gene_table.py [org.Hs.eg.sqlite]
"""

import gzip
import sqlite3
import sys
from collections import defaultdict
from contextlib import closing
from pathlib import Path

from fedsurv_client.data.genes.table import SHIPPED_TABLE

DEBIAN_DATABASE = Path("/usr/lib/R/site-library/org.Hs.eg.db/extdata/org.Hs.eg.sqlite")

# Regulatory regions have Entrez IDs too, but no assay measures their expression.
GENES = """
    SELECT _id, symbol, gene_id FROM genes JOIN gene_info USING (_id) JOIN genetype USING (_id)
    WHERE gene_type != 'biological-region' ORDER BY symbol, CAST(gene_id AS INTEGER)
"""
# NCBI's own link comes first. Ensembl's often adds a neighbour or a read-through transcript.
ENSEMBL = """
    SELECT _id, ensembl_id FROM ncbi2ensembl
    UNION SELECT _id, ensembl_id FROM ensembl WHERE ensembl_id NOT IN (SELECT ensembl_id FROM ncbi2ensembl)
"""
ALIASES = "SELECT _id, alias_symbol FROM alias JOIN gene_info USING (_id) WHERE alias_symbol != symbol"


def names_by_gene(database: sqlite3.Connection, query: str) -> dict[int, str]:
    names = defaultdict(set)
    for gene, name in database.execute(query):
        if "|" not in name:
            names[gene].add(name)
    return {gene: "|".join(sorted(group)) for gene, group in names.items()}


def build(path: Path) -> str:
    with closing(sqlite3.connect(f"{path.resolve().as_uri()}?mode=ro", uri=True)) as database:
        date = dict(database.execute("SELECT name, value FROM metadata"))["EGSOURCEDATE"]
        ensembl, aliases = names_by_gene(database, ENSEMBL), names_by_gene(database, ALIASES)
        lines = [f"# format 1: NCBI Gene of {date}", "symbol\tentrez_id\tensembl_gene_id\talias_symbol"]
        for gene, symbol, entrez in database.execute(GENES):
            lines.append("\t".join([symbol, entrez, ensembl.get(gene, ""), aliases.get(gene, "")]))
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    table = build(Path(sys.argv[1]) if sys.argv[1:] else DEBIAN_DATABASE)
    SHIPPED_TABLE.write_bytes(gzip.compress(table.encode(), mtime=0))
