"""How far each patient's variables set her apart from the others."""

import numpy as np

from fedsurv_common.arrays import Floats


def leverages(terms: Floats) -> Floats:
    """For patients × terms: the diagonal of a linear regression's hat matrix, less the intercept's 1/n."""
    varying = terms[:, np.ptp(terms, axis=0) > 0]
    standardised = (varying - varying.mean(axis=0)) / varying.std(axis=0)
    directions, spreads, _ = np.linalg.svd(standardised, full_matrices=False)
    return np.asarray((directions[:, spreads > 1e-8] ** 2).sum(axis=1))
