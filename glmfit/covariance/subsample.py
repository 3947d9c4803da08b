"""A sample in proportion to size, for sums that are too long to take whole."""

import numpy as np

from glmfit.arrays import Array


def proportional_sample(sizes: Array, count: int) -> tuple[Array, Array]:
    """About `count` positions, with chances in proportion to their sizes, and the inverse of each one's chance.

    It is systematic in order of size, so it needs no random numbers and does not depend on the order of the data.
    """
    if len(sizes) <= count:
        return np.arange(len(sizes)), np.ones(len(sizes))
    order = np.argsort(sizes)
    chances = np.clip(np.nan_to_num(sizes[order] * (count / sizes.sum()), nan=count / len(sizes)), 0, 1)
    is_taken = (chances == 1) | (np.diff(np.rint(np.cumsum(chances)), prepend=0) > 0)
    return order[is_taken], 1 / chances[is_taken]
