import numpy as np
import pytest
from scipy.stats import rankdata

import fedsurv

SEARCH = {"penalty": "search"}
NO_NOISE = "gradient_noise = 0\nexact_hinge = true\ncox_gradients = true\n"


@pytest.fixture(scope="session")
def hospitals():
    return fedsurv.simulate(sites=3, patients=80, genes=300, missing_genes=0, seed=1)


@pytest.fixture(scope="session")
def trained(hospitals):
    return fedsurv.train(hospitals.cohorts)


def pair_differences(frames, signature, genes, *, censored_ties=True, strata=None):
    """x_i − x_j for every comparable pair, the slow way."""
    expression, clinical = frames
    ranks = expression.loc[list(signature.universe), clinical.index].apply(rankdata) / len(signature.universe)
    x = ranks.loc[list(genes)].to_numpy().T
    time, event = clinical["os_months"].to_numpy(), clinical["os_event"].to_numpy() == 1
    before = (time[:, None] < time) | ((time[:, None] == time) & ~event & censored_ties)
    if strata:
        before &= clinical[strata].to_numpy()[:, None] == clinical[strata].to_numpy()
    first, second = np.nonzero(before & event[:, None])
    return x[first] - x[second]
