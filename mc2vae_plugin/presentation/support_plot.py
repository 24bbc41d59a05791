"""The supports of all pairs, drawn or not, as heat maps."""

from typing import TYPE_CHECKING

import numpy as np
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure

from mc2vae_plugin.presentation import canvas
from mc2vae_plugin.presentation.canvas import INK, MUTED, RULE
from mc2vae_plugin.presentation.edges import support_matrix
from mc2vae_plugin.presentation.plots import WIDTH, NothingToPlotError

if TYPE_CHECKING:
    from mc2vae_plugin.results.analysis import Analysis

_TITLES = {
    "support": "A link of any kind",
    "direction_support": "An arrow from row to column",
    "hidden_support": "A hidden common cause",
}
#: Inches: a cell that holds a number, and the room for names.
CELL, NAMES = 0.27, 1.2
#: With more channels than this, cells are too small for numbers.
MOST_NUMBERED = 30


def plot_supports(result: "Analysis") -> Figure:
    """Draw a panel for each kind of support. Hidden causes get one only if they have any."""
    if "support" not in result.edges:
        raise NothingToPlotError("This result has no supports to plot. Fit again with a bootstrap.")
    names = result.graph.nodes
    panels = {title: 100 * support_matrix(result, column) for column, title in _TITLES.items()}
    if np.nanmax(panels[_TITLES["hidden_support"]], initial=0.0) < 0.5:  # all would read 0
        del panels[_TITLES["hidden_support"]]
    side = float(np.clip(CELL * len(names), 2.0, CELL * MOST_NUMBERED))
    across = len(panels) if len(panels) * side < WIDTH else 1
    down = len(panels) // across
    figure = canvas.new_picture(across * side + NAMES, down * (side + NAMES) + 0.2)
    colours = LinearSegmentedColormap.from_list("support", ["white", canvas.POSITIVE])
    for place, (title, percents) in enumerate(panels.items()):
        ax = figure.add_subplot(down, across, place + 1)
        ax.imshow(
            percents, cmap=colours.with_extremes(bad=RULE), vmin=0, vmax=100, interpolation="none"
        )
        ax.set_title(title, size=9.5, color=INK)
        canvas.name_cells(ax, names, min(8.0, 0.9 * 72 * side / len(names)))
        ax.tick_params(labelleft=place % across == 0)
        for i, j in np.argwhere(percents >= 0.5) if len(names) <= MOST_NUMBERED else ():
            ink = "white" if percents[i, j] > 65 else INK
            style = {"ha": "center", "va": "center_baseline", "size": 7}
            ax.text(j, i, f"{percents[i, j]:.0f}", style, color=ink, in_layout=False)
    figure.supxlabel("support, from 0% (white) to 100%", size=9, color=MUTED)
    return figure
