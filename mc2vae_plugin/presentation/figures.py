"""Every kind of picture, by name."""

import io
import threading
import warnings
from collections.abc import Callable
from typing import TYPE_CHECKING

import matplotlib.style
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from mc2vae_plugin.errors import InputError
from mc2vae_plugin.presentation import design_plots, plots
from mc2vae_plugin.presentation.graph_plot import plot_graph
from mc2vae_plugin.presentation.support_plot import plot_supports
from mc2vae_plugin.spelling import unknown_name

if TYPE_CHECKING:
    from mc2vae_plugin.results.analysis import Analysis

KINDS: dict[str, Callable[["Analysis"], Figure]] = {
    "graph": plot_graph,
    "supports": plot_supports,
    "lagged": design_plots.plot_lagged,
    "conditions": design_plots.plot_conditions,
    "effects": plots.plot_effects,
    "curves": plots.plot_curves,
    "loadings": plots.plot_loadings,
    "gaps": plots.plot_gaps,
}
# SVG keeps text as text, for a browser to draw in any script, and is the same on every run.
_FILE_STYLE = {"svg.fonttype": "none", "svg.hashsalt": "mc2vae", "savefig.dpi": 150}
# A style and a warnings filter hold for the whole process, so threads take turns.
_STYLE_LOCK = threading.Lock()


def plot(result: "Analysis", kind: str = "graph", ax: Axes | None = None) -> Figure:
    """Return a new figure of one of the `KINDS`, or draw the graph in `ax`."""
    if kind not in KINDS:
        raise unknown_name("plot", kind, list(KINDS))
    if ax is not None and kind != "graph":
        raise InputError(
            f"Only the graph can be drawn in your own axes. Leave ax out for {kind!r}."
        )
    return KINDS[kind](result) if ax is None else plot_graph(result, ax)


def render(result: "Analysis", kind: str, format: str) -> tuple[bytes, float]:
    """Return a picture as "svg" or "png", whatever the user's style, and its width in inches."""
    buffer = io.BytesIO()
    with _STYLE_LOCK, matplotlib.style.context(["default", _FILE_STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        figure = plot(result, kind)
        figure.savefig(buffer, format=format, metadata={"Date": None})
    return buffer.getvalue(), figure.get_figwidth()
