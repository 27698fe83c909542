"""Sequential rank agreement of any ranked lists."""

from collections.abc import Iterable, Mapping
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from fedsurv_client.data.reading import read_table
from fedsurv_common.agreement.any_lists import Agreement, Options, analyse
from fedsurv_common.agreement.lists import Form
from fedsurv_common.agreement.named_lists import from_columns
from fedsurv_common.storage import publish, require_free
from fedsurv_server.results.ranked_list_files import list_files

Lists = str | PathLike[str] | pd.DataFrame | Mapping[Any, Iterable[Any]] | Iterable[Iterable[Any]]


def agree(
    lists: Lists,
    out: str | PathLike[str] | None = None,
    *,
    items: int | None = None,
    form: Form = "sd",
    epsilon: float = 0.0,
    curves: int = 1000,
    fills: int = 1000,
    threshold: float | None = None,
    judge_from: int = 1,
    cluster_depth: int | None = None,
    seed: int = 0,
    overwrite: bool = False,
) -> Agreement:
    """How far down ranked lists agree, and whether that is more than chance.

    Args:
        lists: A file or DataFrame with a list in each column, a mapping from names to lists, or a
            sequence of lists. Each holds items' names, best first, and may stop early.
        out: A folder for the tables and plots. Without it, nothing is written.
        items: How many items were ranked in all. By default, as many as the lists name.
        form: An item's disagreement: the standard or the median absolute deviation of its ranks.
        epsilon: An item counts once more than this fraction of the lists have named it.
        curves: How many sets of random lists make the band and the test.
        fills: How many times partial lists are completed at random.
        threshold: The depth of agreement ends where the curve reaches this. By default, the band.
        judge_from: The first depth that counts for the test and for the depth of agreement.
        cluster_depth: Cluster the lists on their items down to this depth. By default, all.
        seed: The same seed gives the same result.
        overwrite: Replace an earlier result in `out`.
    """
    given = {
        "items": items,
        "form": form,
        "epsilon": epsilon,
        "curves": curves,
        "fills": fills,
        "threshold": threshold,
        "judge_from": judge_from,
        "cluster_depth": cluster_depth,
        "seed": seed,
    }
    options = Options.parse(given, source="Options")
    if out is not None:
        require_free(Path(out), overwrite)
    agreement = analyse(from_columns(_columns(lists), options.items), options)
    if out is not None:
        publish(Path(out), list_files(agreement), overwrite=overwrite)
    return agreement


def _columns(lists: Lists) -> Iterable[tuple[object, object]]:
    if isinstance(lists, str | PathLike):
        return read_table(Path(lists)).items()
    if isinstance(lists, pd.DataFrame | Mapping):
        return lists.items()
    return ((f"list {number}", each) for number, each in enumerate(lists, 1))
