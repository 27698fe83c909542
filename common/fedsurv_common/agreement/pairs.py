"""Agreement between each two lists."""

import numpy as np

from fedsurv_common.agreement.lists import RankedLists
from fedsurv_common.arrays import Floats


def pairwise_agreement(lists: RankedLists, depth: int) -> Floats:
    """Lists × lists: the sd form for each pair, over the items that either names in its top `depth`.

    A rank that a partial list leaves open is uniform on the places left, so the average over all
    ways to fill it in has a closed form, and all pairs together are a few matrix products.
    """
    lengths = lists.lengths[:, None].astype(np.float64)
    is_listed = lists.ranks < lengths
    means = np.where(is_listed, lists.ranks, (lengths + lists.items - 1) / 2)
    squares = means**2 + np.where(is_listed, 0.0, ((lists.items - lengths) ** 2 - 1) / 12)
    below = (lists.ranks >= np.minimum(lengths, depth)).astype(np.float64)

    # Sums over the items in either top are sums over all items, less those below in both.
    own_squares = squares.sum(axis=1)[:, None] - (squares * below) @ below.T
    means_below = means * below
    products = means @ means.T - means_below @ means_below.T
    variances = (own_squares + own_squares.T - 2 * products) / (2 * (lists.items - below @ below.T))
    np.fill_diagonal(variances, 0.0)
    return np.sqrt(np.maximum(variances, 0.0))  # type: ignore[no-any-return]
