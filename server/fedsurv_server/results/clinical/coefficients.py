"""coefficients.csv: every term of the clinical and combined models."""

from collections.abc import Iterator
from math import nan, sqrt
from typing import Any

import pandas as pd

from fedsurv_common.comparators import COMBINED
from fedsurv_common.risk.coding import GENE_SCORE
from fedsurv_common.statistics.estimate import Estimate
from fedsurv_server.results.clinical.clinical_findings import SharedModels
from fedsurv_server.results.cohort_tables import hazard_ratio_columns


def coefficients_table(models: SharedModels) -> pd.DataFrame:
    rows = []
    for method in models.in_use:
        equation = models.equations[method]
        for place, term in enumerate(_terms(models)):
            if term["variable"] == GENE_SCORE and method != COMBINED:
                continue
            variance = equation.covariance[place][place]
            estimate = Estimate(equation.coefficients[place], sqrt(variance) if variance > 0 else nan)
            correlation = {
                "correlation_with_gene_score": models.correlations[place] if models.correlations else nan
            }
            rows.append({"method": method} | term | hazard_ratio_columns(estimate) | correlation)
    return pd.DataFrame(rows)


def _terms(models: SharedModels) -> Iterator[dict[str, Any]]:
    for variable in models.variables:
        reference, *levels = variable.levels or ("", "")
        for level, mean in zip(levels, variable.means, strict=True):
            yield {"variable": variable.name, "level": level, "reference": reference, "mean": mean}
    yield {"variable": GENE_SCORE, "level": "", "reference": "", "mean": 0.0}
