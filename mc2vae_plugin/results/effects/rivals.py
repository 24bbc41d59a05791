"""What the graphs that fit almost as well say about an effect."""

from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np

from mc2vae_plugin.arrays import Floats, Ints
from mc2vae_plugin.results.effects.linear import LinearEffects
from mc2vae_plugin.results.effects.orientations import (
    MOST_PARENT_SETS,
    parent_sets,
    possible_descendants,
)

#: Rounding may put an answer this far outside an interval of no width.
_ROUNDING = 1e-9


def dissent(
    rivals: Sequence[LinearEffects], cause: int, outcomes: Ints, bounds: Floats, step: float
) -> Iterator[tuple[Ints, Floats, Floats]]:
    """Yield the rivals' estimates that lie outside `bounds`, the outcomes' intervals (2, k).

    Each item has their places in `outcomes`, the estimates and their variances. An estimate
    inside is left out, so that a rival which differs elsewhere does not widen an interval.
    """
    for rival in rivals:
        marks, node = rival.nodes.marks, int(rival.nodes.owner[cause])
        choices = list(islice(parent_sets(marks, node), MOST_PARENT_SETS + 1))
        if len(choices) > MOST_PARENT_SETS:
            places = np.flatnonzero(possible_descendants(marks, node)[rival.nodes.owner[outcomes]])
            yield places, np.zeros(len(places)), np.full(len(places), np.inf)
            continue
        for parents in choices:
            slopes = rival.slopes_given(cause, outcomes, parents)
            estimates = slopes * step
            outside = (estimates < bounds[0] - _ROUNDING) | (estimates > bounds[1] + _ROUNDING)
            if len(places := np.flatnonzero(outside)):
                variances = rival.variances_given(cause, outcomes[places], parents)
                yield places, estimates[places], variances * (slopes[places] != 0) * step**2
