"""Brings symbols, old symbols, Entrez IDs and Ensembl IDs to one name for each human gene, offline."""

from collections.abc import Sequence

from fedsurv_client.data.genes.mapping import map_names
from fedsurv_client.data.genes.table import shipped_table


def map_gene_names(names: Sequence[str]) -> list[str]:
    """Each name as a cohort would have it: its current symbol, or itself if it is unknown or ambiguous."""
    return map_names([name.strip() for name in names], shipped_table()).names
