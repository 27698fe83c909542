"""Values that would stop a cohort's reading, and in scoring stop only their own sample."""

import numpy as np

from fedsurv_client.data.checks.values import CODES_FOR_GAPS, code_for_gaps
from fedsurv_client.data.reading.cohort_toml import Description
from fedsurv_client.data.reading.preparation import bound_infinities
from fedsurv_client.data.reading.profiles import Profiles

CODED = "a code such as -999"
INFINITE = "infinite values"


def take_out_faults(
    profiles: Profiles, genes: list[int], description: Description
) -> tuple[dict[str, str], list[str]]:
    """Makes gaps of them, in place. Returns the samples that had any among `genes`, and warnings."""
    values = profiles.values
    faults = {}
    warnings: list[str] = []
    if description.scale != "ct":  # An infinite cycle is a gene that was not detected.
        for row in np.flatnonzero(np.fmax.reduce(values, axis=1) == np.inf):
            if np.isposinf(values[row, genes]).any():
                faults[profiles.samples[row]] = INFINITE
            values[row, np.isposinf(values[row])] = np.nan
    for row in np.flatnonzero(np.fmin.reduce(values, axis=1) <= max(CODES_FOR_GAPS)):
        own = values[row : row + 1]
        is_lowest = np.isneginf(own)
        if description.gap_values is None and genes:
            code = code_for_gaps(np.where(is_lowest, np.nan, own), genes)
            if code is not None:
                faults[profiles.samples[row]] = CODED
                own[own == code] = np.nan
        if is_lowest.any() and description.scale != "ct":
            warnings = bound_infinities(own, profiles.source)
        elif is_lowest.any():
            faults[profiles.samples[row]] = INFINITE
            own[is_lowest] = np.nan
    return faults, warnings
