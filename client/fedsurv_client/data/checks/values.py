"""What kind of values a matrix holds, and whether ranks within a patient mean anything in it."""

import numpy as np

from fedsurv_client.data.cohort import ValueKind
from fedsurv_common.arrays import Flags, Floats

# An excerpt of this size is enough to judge a matrix by.
_SAMPLES = 400
_GENES = 1000
_FEWEST_GENES = 20
CODES_FOR_GAPS = (-99, -999, -9999, -99999)

_KIND_WARNINGS: dict[ValueKind, str] = {
    "standardised": "The values are standardised per gene, which distorts ranks within a patient.",
    "log-ratios": "The values are centred on 0, as log-ratios are. Their ranks within a patient agree less "
    "with other platforms', but still carry signal.",
    "counts": "The values are whole numbers, as raw counts are. In RNA-seq counts long genes rank higher, "
    "so prefer TPM, unless all cohorts hold counts. NanoString's counts can stay as they are.",
}


def spread_out(count: int, most: int) -> slice:
    """At most `most` positions, evenly spaced."""
    return slice(0, count, -(-count // most) or 1)


def excerpt(values: Floats, genes: list[int]) -> Floats:
    """Enough of samples × genes to judge them by, without genes that are mostly gaps."""
    rows = values[spread_out(len(values), _SAMPLES)]
    part = rows[:, genes[spread_out(len(genes), _GENES)]].astype(np.float64)
    part = part[~np.isnan(part).all(axis=1)]
    return part[:, 2 * np.isnan(part).sum(axis=0) < len(part)]


def flat_profiles(values: Floats, genes: list[int]) -> list[int]:
    """The samples that have one value for all of these genes, if there are enough to tell."""

    def is_flat(part: Floats) -> Flags:
        flat: Flags = np.fmin.reduce(part, axis=-1) == np.fmax.reduce(part, axis=-1)
        return flat

    if len(genes) < _FEWEST_GENES:
        return []
    suspects = np.flatnonzero(is_flat(values[:, genes[spread_out(len(genes), 10)]])).tolist()
    columns = np.array(genes)
    return [row for row in suspects if is_flat(values[row, columns])]


def code_for_gaps(values: Floats, genes: list[int]) -> float | None:
    """The lowest value of these genes, if it is one such as -999 and no other comes near it."""
    if not np.fmin.reduce(values, axis=None) <= max(CODES_FOR_GAPS):
        return None
    columns = np.array(genes)
    lowest = float(np.fmin.reduce([np.fmin.reduce(row[columns]) for row in values]))
    if lowest not in CODES_FOR_GAPS:
        return None
    rows = (row[columns] for row in values)
    return None if any(((row > lowest) & (row < lowest / 2)).any() for row in rows) else lowest


def looks_like_cycles(part: Floats) -> bool:
    """Whether the values lie where qPCR's Ct values do. So do the log intensities of mass spectrometry."""
    known = part[~np.isnan(part)]
    if not known.size or not 18 < known.max() <= 50:
        return False
    low, median = np.quantile(known, [0.02, 0.5])
    return bool(low > 8 and 18 < median < 40)


def value_kind(part: Floats) -> ValueKind:
    known = part[~np.isnan(part)]
    if not known.size:
        return "log-intensities"
    if _is_standardised(part):
        return "standardised"
    low, high, top = np.quantile(known, [0.25, 0.75, 0.999])
    if known.min() >= 0 and top > 30 and (known == np.round(known)).all():
        return "counts"
    if top > 50:
        return "intensities"
    return "log-ratios" if low < 0 < high + 0.1 and high - low < 2.5 else "log-intensities"


def value_warnings(part: Floats, kind: ValueKind) -> list[str]:
    warnings = [_KIND_WARNINGS[kind]] if kind in _KIND_WARNINGS else []
    if part.shape[1] < _FEWEST_GENES:
        return warnings
    rows = part[spread_out(len(part), 30)]
    runs = [np.unique(row[~np.isnan(row)], return_counts=True)[1] for row in rows]
    tied = np.median([run.max() / run.sum() for run in runs if run.size])
    levels = np.median([len(run) for run in runs])
    if tied > 0.2:
        warnings.append(
            f"In a typical patient {tied:.0%} of the genes are tied at one value, as zeros, a floor or "
            "filled gaps are. Ranks cannot tell those genes apart."
        )
    elif levels < 0.15 * part.shape[1]:
        warnings.append(
            f"The values are coarsely rounded, so many ranks are tied: a typical patient has about "
            f"{levels:.0f} distinct values. Export more digits if you can."
        )
    return warnings


def _is_standardised(part: Floats) -> bool:
    """Measured genes differ in level and in spread. Scaling each gene makes them all alike."""
    part = part[:, np.nanmax(part, axis=0) > np.nanmin(part, axis=0)]
    samples, genes = part.shape
    if samples < 3 or genes < 3:
        return False
    means = np.nanmean(part, axis=0)
    spreads = np.nanstd(part, axis=0, ddof=1)
    spread = np.median(spreads)
    chance = samples**-0.5  # The standard error of a z-score's mean.
    level_gap = np.quantile(abs(means - np.median(means)), 0.68) / spread
    spread_gap = np.quantile(abs(np.log(spreads / spread)), 0.68)
    # Some of a standardised cohort's patients keep mean 0 and deviation 1, give or take chance.
    z_scores = samples >= 8 and abs(np.median(means)) < 0.1 + chance and 0.8 < spread < 1.15
    if z_scores and level_gap < 0.1 + 1.5 * chance and spread_gap < 0.1 + chance:
        return True
    same_range = np.ptp(np.nanmin(part, axis=0)) + np.ptp(np.nanmax(part, axis=0)) < 1e-6 * spread
    if same_range and len(np.unique(part[:, 0])) > samples / 2 > 2:
        return True
    are_alike = genes >= _FEWEST_GENES and level_gap < 0.3 * chance and spread_gap < 0.3 * chance
    # One saturated or otherwise failed sample with a far value also gives all genes one mean and one spread.
    # That spread is then far wider than the spread within the other samples.
    measured = part[~np.isnan(part).all(axis=1)]
    return bool(are_alike and np.median(np.nanstd(measured, axis=1)) > 0.2 * spread)
