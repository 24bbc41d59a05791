"""Find covariates whose numbers only name groups, such as clinics 1 to 6.

Adjusting for such a column by a straight line leaves most of the groups' differences in every
channel, where they pass for edges.
"""

from collections.abc import Sequence

import numpy as np

from mc2vae_plugin.arrays import Floats

_MOST_GROUPS = 20
_MEAN_SIZE = 5
#: The chance of taking a covariate for groups although all its effects are straight lines.
_LEVEL = 0.02


def names_groups(covariate: Floats, channels: Sequence[Floats]) -> bool:
    """Say whether a covariate's few whole values shift some column in a way no line explains."""
    seen = covariate[~np.isnan(covariate)]
    if (seen != np.rint(seen)).any():
        return False
    levels = np.unique(seen)
    if not 2 < len(levels) <= min(_MOST_GROUPS, len(seen) // _MEAN_SIZE):
        return False
    member = (levels[:, None] == covariate).astype(float)
    chances = np.concatenate([_lack_of_fit(member, levels, x) for x in channels])
    return bool((chances < _LEVEL / len(chances)).any())


def _lack_of_fit(member: Floats, levels: Floats, x: Floats) -> Floats:
    """Return each column's F-test p-value for k group means against a line; NaN if it has none."""
    from scipy.special import fdtrc

    observed = ~np.isnan(x)
    filled = np.where(observed, x, 0.0)
    sizes, sums = member @ observed, member @ filled  # (k, p)
    subjects, groups = sizes.sum(axis=0), (sizes > 0).sum(axis=0)
    with np.errstate(divide="ignore", invalid="ignore"):
        offsets = levels[:, None] - levels @ sizes / subjects
        by_line = sums.sum(axis=0) ** 2 / subjects
        by_line += (offsets * sums).sum(axis=0) ** 2 / (offsets**2 * sizes).sum(axis=0)
        by_groups = (sums**2 / np.maximum(sizes, 1)).sum(axis=0)
        within = member.sum(axis=0) @ filled**2 - by_groups
        ratio = (by_groups - by_line) / (groups - 2) / (within / (subjects - groups))
    return np.asarray(fdtrc(groups - 2, subjects - groups, ratio))
