"""The whole analysis of any ranked lists: curve, band, test, depth of agreement and clusters."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from pydantic import Field
from scipy.cluster import hierarchy

from fedsurv_common.agreement.bands import FEWEST_CURVES, band, depth_under, p_value
from fedsurv_common.agreement.curves import curve, random_curves
from fedsurv_common.agreement.lists import Form, Measure, average_overlap, count_entered, entry_depths
from fedsurv_common.agreement.named_lists import NamedLists
from fedsurv_common.agreement.pairs import pairwise_agreement
from fedsurv_common.arrays import Floats
from fedsurv_common.errors import FedsurvError
from fedsurv_common.settings import Settings

_MOST_NULL_VALUES = 10**9  # Four bytes each.
_NULL_RANKS = 10**9  # About two seconds of shuffling.
_MOST_NULL_FILLS = 100


class Options(Settings):
    """docs/agreement.md explains each."""

    items: int | None = Field(ge=2, le=_MOST_NULL_VALUES // FEWEST_CURVES)
    form: Form
    epsilon: float = Field(ge=0, lt=1)
    curves: int = Field(ge=FEWEST_CURVES)
    fills: int = Field(ge=1)
    threshold: float | None = Field(gt=0)
    judge_from: int = Field(ge=1)
    cluster_depth: int | None = Field(ge=1)
    seed: int = Field(ge=0, lt=2**63)


@dataclass(frozen=True)
class Agreement:
    """How far down some ranked lists agree, by sequential rank agreement (Ekstrøm, Gerds and Jensen).

    An item's disagreement is the variance of its ranks over the lists. The curve at depth d is the root of
    the mean variance of the items that some list has in its top d. It is in ranks, and lower is better.
    """

    curve: pd.DataFrame  # By depth: depth, sra, band_lower, band_upper, items, average_overlap.
    items: pd.DataFrame  # By depth of entry: item, enters_at, agreed.
    depth: int  # How far the curve stays under the band of random lists, or under the threshold.
    p_value: float  # Two-sided, of the curve's largest distance from the mean curve of random lists.
    pairs: pd.DataFrame  # Lists × lists, with similar lists side by side.
    linkage: Floats  # Average linkage in SciPy's form, over the lists in the order of `lengths`.
    lengths: dict[str, int]
    options: Options
    warnings: tuple[str, ...]

    def __repr__(self) -> str:
        size = f"lists={len(self.lengths)} items={len(self.curve)}"
        return f"<Agreement {size} depth={self.depth} p_value={self.p_value:.3g}>"

    @property
    def agreed_items(self) -> list[str]:
        """Those within the depth of agreement, in order of entry."""
        return self.items["item"][self.items["agreed"]].tolist()

    @property
    def clusters(self) -> pd.DataFrame:
        """The merges, closest first: the lists on each side, and the mean agreement between the sides."""
        members = list(self.lengths)
        rows = []
        for first, second, height, _ in self.linkage:
            sides = members[int(first)], members[int(second)]
            members.append(" + ".join(sides))
            rows.append((*sides, height))
        return pd.DataFrame(rows, columns=["first", "second", "sra"])


def analyse(lists: NamedLists, options: Options) -> Agreement:
    """The null is that of independent, uniformly random lists of the same lengths."""
    ranked = lists.ranked
    measure = Measure(options.form, options.epsilon)
    longest = int(ranked.lengths.max())  # Further down, no list says anything.
    _require_feasible(options, ranked.items, longest)

    sra = curve(ranked, measure, options.fills, options.seed)
    # Null curves get fewer fills, which widens the band. To be exact, the test treats ours the same.
    fills = min(options.fills, _MOST_NULL_FILLS, max(_NULL_RANKS // (options.curves * ranked.ranks.size), 1))
    null = random_curves(ranked, measure, options.curves, fills, options.seed)
    limits = band(null)
    judged = slice(options.judge_from - 1, longest)
    p = p_value(curve(ranked, measure, fills, options.seed)[judged], null[:, judged])
    depth = depth_under(sra[:longest], options.threshold or limits.lower[:longest], options.judge_from)

    entries = entry_depths(ranked, measure)
    table = {
        "depth": np.arange(1, ranked.items + 1),
        "sra": sra,
        "band_lower": _blank_infinite(limits.lower),
        "band_upper": _blank_infinite(limits.upper),
        "items": count_entered(entries, ranked.items),
        "average_overlap": average_overlap(ranked),
    }
    distances = pairwise_agreement(ranked, options.cluster_depth or longest)
    linkage = hierarchy.linkage(distances[np.triu_indices(len(distances), 1)], "average")
    order = hierarchy.leaves_list(linkage)
    names = [lists.names[index] for index in order]
    return Agreement(
        curve=pd.DataFrame(table),
        items=_item_table(lists.items, entries[: len(lists.items)], depth),
        depth=depth,
        p_value=p,
        pairs=pd.DataFrame(distances[np.ix_(order, order)], index=names, columns=names),
        linkage=linkage,
        lengths=dict(zip(lists.names, ranked.lengths.tolist(), strict=True)),
        options=options,
        warnings=lists.warnings,
    )


def _require_feasible(options: Options, items: int, longest: int) -> None:
    if options.curves * items > _MOST_NULL_VALUES:
        raise FedsurvError(
            f"{options.curves:,} random curves of {items:,} items would take over 4 GB. "
            f"Ask for at most {_MOST_NULL_VALUES // items:,} (--curves)."
        )
    if options.judge_from > longest:
        raise FedsurvError(
            f"The longest list has {longest:,} items, so judging cannot start at depth "
            f"{options.judge_from:,}. Choose a smaller depth (--judge-from)."
        )


def _item_table(items: tuple[str, ...], entries: Floats, depth: int) -> pd.DataFrame:
    enters_at = pd.Series(_blank_infinite(entries)).astype("Int64")
    table = pd.DataFrame({"item": items, "enters_at": enters_at, "agreed": entries <= depth})
    return table.sort_values("enters_at", kind="stable", ignore_index=True)


def _blank_infinite(values: Floats) -> Floats:
    return np.where(np.isinf(values), np.nan, values)
