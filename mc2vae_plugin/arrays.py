"""Array types, and sums by group.

In every matrix over nodes or latents, `[i, j] != 0` means that i causes j.
"""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

Floats: TypeAlias = NDArray[np.floating[Any]]
Ints: TypeAlias = NDArray[np.integer[Any]]
Bools: TypeAlias = NDArray[np.bool_]


def group_sums(values: Floats | Bools, group: Ints, count: int | None = None) -> Floats:
    """Add up the rows of each group, numbered from 0: (n, k) to (`count` of groups, k)."""
    n = len(group)
    shape = None if count is None else (count, n)
    return np.asarray(csr_array((np.ones(n), (group, np.arange(n))), shape) @ values)
