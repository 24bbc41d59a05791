"""What all pictures share: colours, a figure that pyplot does not know of, and the heat map."""

import io
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure
from matplotlib.image import AxesImage

from mc2vae_plugin.arrays import Floats
from mc2vae_plugin.text import shortened

INK = "#1d2733"
MUTED = "#66717f"
RULE = "#d5dbe3"
PAPER = "#f3f6fa"
# Blue, orange and purple stay apart under the common kinds of colour blindness.
POSITIVE = "#1f6fb2"
NEGATIVE = "#d1561f"
CURVED = "#7b3294"

#: Keywords for every text that holds a user's name, so that `$` and `\` are not read as TeX.
PLAIN: dict[str, Any] = {"parse_math": False, "usetex": False}


class Picture(Figure):
    """A figure that a notebook can show although no pyplot backend was ever set up."""

    def _repr_png_(self) -> bytes:
        buffer = io.BytesIO()
        self.savefig(buffer, format="png")
        return buffer.getvalue()


def new_picture(width: float, height: float) -> Picture:
    """Return an empty picture of the given size in inches, which arranges its own panels."""
    return Picture(figsize=(width, height), facecolor="white", layout="constrained")


def tidy(ax: Axes) -> None:
    """Keep only the left and bottom rules, and make them and the ticks quiet."""
    ax.spines[["top", "right"]].set_visible(False)
    ax.spines[["left", "bottom"]].set_color(RULE)
    ax.tick_params(colors=INK, color=RULE, labelsize=8)


def draw_matrix(ax: Axes, values: Floats, names: Sequence[str], size: float) -> AxesImage:
    """Draw signed `values[cause, effect]` as a heat map, with names in a font of `size`."""
    limit = max(float(np.nanmax(np.abs(values), initial=0.0)), 1.0)
    colours = LinearSegmentedColormap.from_list("signed", [NEGATIVE, "white", POSITIVE])
    image = ax.imshow(
        values, cmap=colours.with_extremes(bad=RULE), vmin=-limit, vmax=limit, interpolation="none"
    )
    name_cells(ax, names, size)
    ax.set_xlabel("outcome", color=MUTED)
    ax.set_ylabel("cause", color=MUTED)
    return image


def name_cells(ax: Axes, names: Sequence[str], size: float) -> None:
    """Write `names` along the rows and the columns of a square heat map."""
    labels = [shortened(name, 24) for name in names]
    places = range(len(names))
    ax.set_xticks(places, labels, rotation=45, ha="right", rotation_mode="anchor", **PLAIN)
    ax.set_yticks(places, labels, **PLAIN)
    ax.tick_params(length=0, labelsize=size, colors=INK)
    ax.spines[:].set_color(RULE)
