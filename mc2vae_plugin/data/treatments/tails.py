"""Pull in far tails smoothly, so that a slip of the keyboard cannot outweigh a whole column."""

from dataclasses import dataclass

import numpy as np

from mc2vae_plugin.arrays import Floats

#: Values within this many standard deviations stay as they are; no normal sample goes further.
REACH = 6.0
#: The share of a column, at each end, that has no say in where its tails begin.
OUTER = 0.025
#: In a normal column, that share lies beyond this many standard deviations.
OUTER_SCORE = 1.96
#: Stands for no bound, and leaves room for the difference of two.
OPEN = 1e300


@dataclass(frozen=True)
class Tails:
    """Beyond a bound b, x becomes b + w u / (1 + |u|), with u = (x - b) / w.

    The map is increasing and has slope 1 at b. The width w is a sixth of the distance between
    the two bounds, so that a normal column ends 8 standard deviations out.
    """

    #: (2, p), in the columns' own units.
    bounds: Floats

    def forward(self, x: Floats) -> Floats:
        """Return (n, p) values with their tails pulled in: `x` itself if none is that far out."""
        low, high = self.bounds
        far = (x < low) | (x > high)
        if not far.any():
            return x
        rows, columns = far.nonzero()
        bound, width = np.clip(x[far], low[columns], high[columns]), (high - low)[columns] / 6
        excess, pulled = x[far] - bound, np.array(x, dtype=float)
        pulled[rows, columns] = bound + width * (excess / (width + np.abs(excess)))
        return pulled
