"""Loads all that a study needs, so that its first rounds do not wait for that. It opens no cohort."""

import importlib

import numpy as np

from fedsurv_common.genes.table import shipped_table
from fedsurv_common.statistics.concordance import permutation_z
from fedsurv_common.statistics.cox import univariate_cox
from fedsurv_common.statistics.discrimination import harrell_c
from fedsurv_common.statistics.hinge import ROUNDING, hinge_loss
from fedsurv_common.statistics.outcomes import Outcomes

_IMPORTED_ON_USE = (
    "fedsurv_client.data.reading.assembly",
    "httpcore",
    "pandas.io.formats.csvs",
    "pyarrow.pandas_compat",
)


def warm_up() -> None:
    for module in _IMPORTED_ON_USE:
        importlib.import_module(module)
    shipped_table().find(["TP53"])

    # Numba loads a kernel at its first call, and compiles it if the installation is new.
    outcomes = Outcomes(np.arange(1.0, 6.0), np.ones(5, dtype=bool))
    ranks = np.array([[3, 1, 4, 2, 5]], dtype=np.uint16)
    scores = ranks.astype(float)
    permutation_z(ranks, outcomes)
    hinge_loss(scores, outcomes, ROUNDING)
    harrell_c(scores, outcomes)
    univariate_cox(scores, outcomes)
