"""The genes of an assay, as a plan's `universe` gives them."""

from pathlib import Path

from fedsurv_client.data.reading import read_table
from fedsurv_common.errors import FedsurvError
from fedsurv_common.genes import map_gene_names
from fedsurv_common.plan import Plan
from fedsurv_server.study.published import is_gene_heading


def assay_genes(plan: Plan, folder: Path) -> tuple[str, ...] | None:
    """Sorted, and named as the cohorts' genes will be. A file is looked for in `folder`."""
    if plan.universe is None:
        return None
    names = _read(folder / plan.universe) if isinstance(plan.universe, str) else list(plan.universe)
    genes = set(names if plan.gene_ids == "as-is" else map_gene_names(names)) - {""}
    if len(genes) < 2:
        raise FedsurvError("The plan's `universe` has fewer than two genes. Give it one gene a line.")
    return tuple(sorted(genes))


def _read(path: Path) -> list[str]:
    """One gene a line, or a table with a column of genes."""
    table = read_table(path)
    headings = [heading for heading in table.columns if is_gene_heading(heading)]
    if len(headings) == 1:
        return list(table[headings[0]])
    if len(table.columns) == 1:
        return [table.columns[0], *table.iloc[:, 0]]
    raise FedsurvError(
        f"It is not clear which column of {path} has the genes. Head exactly one of them 'gene'."
    )
