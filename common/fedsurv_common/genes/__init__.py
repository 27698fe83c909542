"""Brings symbols, old symbols, Entrez IDs and Ensembl IDs to one name for each human gene, offline."""

from collections.abc import Collection, Sequence

from fedsurv_common.genes.mapping import as_signature_names, map_names
from fedsurv_common.genes.table import shipped_table


def map_gene_names(names: Sequence[str]) -> list[str]:
    """Each name as a cohort would have it: its current symbol, or itself if it is unknown or ambiguous."""
    return map_names([name.strip() for name in names], shipped_table()).names


def named_as_in_signature(genes: Sequence[str], signature_genes: Collection[str]) -> list[str]:
    """A cohort's genes, with those that the signature knows by an earlier name changed to that name."""
    if set(genes).issuperset(signature_genes):
        return list(genes)  # The table need not be loaded.
    return as_signature_names(genes, signature_genes, shipped_table())
