"""Where the boxes and lines of a graph go. Lengths are in points, and the y axis points down."""

from dataclasses import dataclass

import numpy as np

from mc2vae_plugin.arrays import Floats

BOX_SPACING = 18.0


@dataclass(frozen=True)
class Placement:
    """What a layout returns."""

    #: (M, 2): each box's centre.
    centres: Floats
    #: For each joined pair, once, the control points (k, 4, 2) of cubic Bézier curves that lead
    #: from the side of the first box to the side of the second. Straight lines join the curves.
    routes: dict[tuple[int, int], Floats]

    def route(self, start: int, end: int) -> Floats:
        """Return a pair's curves, running from `start` to `end`."""
        if (start, end) in self.routes:
            return self.routes[start, end]
        return self.routes[end, start][::-1, ::-1]


def along(curves: Floats, t: Floats) -> Floats:
    """Return the points (..., len(t), 2) of the curves (..., 4, 2) at parameters `t`."""
    bernstein = np.column_stack([(1 - t) ** 3, 3 * t * (1 - t) ** 2, 3 * t**2 * (1 - t), t**3])
    return np.asarray(bernstein @ curves)


def shelved(widths: Floats, height: float, span: float) -> Floats:
    """Return centres for boxes without edges: a grid about x = 0, at least `span` wide if full."""
    widest = widths.max(initial=0.0)
    span = max(span, np.sqrt(6 * len(widths) * height * widest))
    pitch = widest + BOX_SPACING / 2
    across = max(min(int(span // pitch), len(widths)), 1)
    shelf, place = np.divmod(np.arange(len(widths)), across)
    y = shelf * (height + BOX_SPACING / 2) + height / 2
    return np.column_stack([(place - (across - 1) / 2) * pitch, y])
