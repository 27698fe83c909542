"""panel.csv: the formula of a panel, worked through on made-up counts."""

import numpy as np
import pandas as pd

from fedsurv_common.signature import Signature


def panel_table(signature: Signature) -> pd.DataFrame:
    """A row for each gene, and a last one with the score."""
    size = len(signature.universe)
    table = pd.DataFrame({"gene": signature.all_genes, "weight": signature.all_weights})
    table["example_count"] = _example_counts(signature)
    table["example_rank"] = table["example_count"].rank()
    table["example_term"] = table["weight"] * table["example_rank"] / size
    table["formula"] = f"term = weight × rank ÷ {size}"
    total = {
        "gene": "Total",
        "example_term": table["example_term"].sum(),
        "formula": f"score = the sum of the terms. Ranks run from 1 for the least expressed gene, which has "
        f"the highest Ct, to {size}. Ties share their mean rank. A higher score means a higher risk",
    }
    return pd.concat([table, pd.DataFrame([total])], ignore_index=True).astype({"example_count": "Int64"})


def _example_counts(signature: Signature) -> list[int]:
    """In an order that `score` accepts, and with one tie."""
    usual_ranks = signature.landmarks.usual_ranks if signature.landmarks else {}
    levels = [usual_ranks.get(gene, 0.5) for gene in signature.all_genes]
    places = np.argsort(np.argsort(levels, kind="stable"))
    return [20 * int(place) ** 2 for place in np.maximum(places, 1)]
