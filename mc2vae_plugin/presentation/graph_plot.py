"""The picture of a graph, with each edge's marks, sign, strength and supports."""

import math
import textwrap
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.patches import FancyBboxPatch
from matplotlib.textpath import text_to_path

from mc2vae_plugin.arrays import Floats
from mc2vae_plugin.presentation import canvas
from mc2vae_plugin.presentation.canvas import INK, MUTED, PLAIN, Picture
from mc2vae_plugin.presentation.edges import shown_edges
from mc2vae_plugin.presentation.layered_layout import lay_out_in_layers
from mc2vae_plugin.presentation.placement import Placement, along
from mc2vae_plugin.presentation.stress_layout import lay_out_freely
from mc2vae_plugin.presentation.strokes import (
    HIDDEN,
    LABEL_SIZE,
    Stroke,
    draw_legend,
    draw_stroke,
    label_strokes,
    legend_lines,
)
from mc2vae_plugin.text import percent, shortened

if TYPE_CHECKING:
    from mc2vae_plugin.results.analysis import Analysis

# Lengths are in points.
NAME_SIZE = 10.5
MARGIN = 14.0
LEAST_WIDTH = 330.0
LARGEST_SIDE = 60 * 72.0
#: With more edges than this, numbers would hide the lines.
MOST_LABELS = 40
#: With more edges than this, no line can be followed, and the graph is drawn as a matrix.
MOST_LINES = 400


def plot_graph(result: "Analysis", ax: Axes | None = None) -> Figure:
    """Draw the result's graph in a new figure of the size that it needs, or fit it into `ax`."""
    names = list(result.graph.nodes)
    place = {name: m for m, name in enumerate(names)}
    edges, groups = shown_edges(result)
    strokes = []
    for edge in edges.to_dict("records"):
        ends = place[edge["source"]], place[edge["target"]]
        marks = {"->": "direction_support", "<->": "hidden_support"}.get(edge["symbol"])
        supports = edge.get("support", math.nan), edge.get(marks, math.nan)
        strokes.append(Stroke(*ends, edge["symbol"], edge["weight"], edge["form"], *supports))
    for group in groups:
        strokes += [Stroke(len(names), place[name], "->", 0.0, HIDDEN) for name in group.channels]
        names.append(f"hidden cause {percent(group.support)}".strip())
    return draw_graph(names, strokes, ax)


def draw_graph(names: Sequence[str], strokes: Sequence[Stroke], ax: Axes | None = None) -> Figure:
    """Draw boxes and edges, and return the figure that holds them."""
    if len(strokes) > MOST_LINES:
        return _draw_as_matrix(names, strokes, ax)
    lines = [textwrap.wrap(shortened(name, 60), 24) or [""] for name in names]
    ends = np.array([stroke[:2] for stroke in strokes], dtype=np.int64)
    degrees = np.bincount(ends.ravel(), minlength=len(names))
    widths = np.maximum([max(map(_width, name)) + 20 for name in lines], 30 + 7 * degrees)
    height = 14 + 1.2 * NAME_SIZE * max(map(len, lines))
    placement = _place(strokes, widths, height)
    centres, routes = placement.centres, [placement.route(*stroke[:2]) for stroke in strokes]

    labelled = sum(bool(stroke.label) for stroke in strokes) <= MOST_LABELS
    words = legend_lines(strokes, labelled)
    halves = np.column_stack([widths, np.full(len(names), height)]) / 2
    bends = [along(curves, np.linspace(0, 1, 9)).reshape(-1, 2) for curves in routes]
    footer = 1.3 * LABEL_SIZE * (len(words) + 3) if strokes else 0.0
    ax, scale = _framed(np.concatenate([centres - halves, centres + halves, *bends]), ax, footer)
    unmeasured = {stroke.source for stroke in strokes if stroke.form == HIDDEN}
    for m, name in enumerate(lines):
        ink = INK if degrees[m] and m not in unmeasured else MUTED
        box = _draw_box(ax, "\n".join(name), centres[m], halves[m], ink, scale)
        if m in unmeasured:
            box.set(facecolor="white", linestyle="dashed")
    for stroke, curves in zip(strokes, routes, strict=True):
        draw_stroke(ax, stroke, curves, scale)
    if strokes and labelled:
        label_strokes(ax, strokes, routes, scale)
    if strokes:
        draw_legend(ax, strokes, words, scale)
    return _figure_of(ax)


def _place(strokes: Sequence[Stroke], widths: Floats, height: float) -> Placement:
    """Rows would suggest an order, so they are used only if most edges are sound arrows."""
    adjacency = np.zeros((len(widths), len(widths)), dtype=bool)
    for stroke in strokes:
        adjacency[stroke.source, stroke.target] = True
        adjacency[stroke.target, stroke.source] = stroke.symbol != "->"
    doubts = [stroke.doubt for stroke in strokes if stroke.form != HIDDEN]
    if 2 * doubts.count(None) > len(doubts):
        return lay_out_in_layers(adjacency, widths, height)
    return lay_out_freely(adjacency | adjacency.T, widths, height)


def _width(text: str) -> float:
    font = FontProperties(size=NAME_SIZE)
    return float(text_to_path.get_text_width_height_descent(text, font, ismath=False)[0])


def _framed(points: Floats, ax: Axes | None, footer: float) -> tuple[Axes, float]:
    """Return axes that show all `points`, and how many of the page's points make one of ours."""
    low = points.min(axis=0) - MARGIN
    high = points.max(axis=0) + MARGIN + np.array([0.0, footer])
    padding = np.array([max(LEAST_WIDTH - (high - low)[0], 0.0) / 2, 0.0])
    low, high = low - padding, high + padding
    if ax is None:
        width, height = (high - low) * min(1.0, LARGEST_SIDE / (high - low).max()) / 72
        ax = Picture(figsize=(width, height), facecolor="white").add_axes((0, 0, 1, 1))
    ax.set(xlim=(low[0], high[0]), ylim=(high[1], low[1]), aspect="equal")
    ax.set_axis_off()
    return ax, float(np.min(ax.bbox.size / (high - low))) * 72 / ax.figure.dpi


def _figure_of(ax: Axes) -> Figure:
    return ax.figure.figure  # the first may be a subfigure


def _draw_box(
    ax: Axes, name: str, centre: Floats, half: Floats, ink: str, scale: float
) -> FancyBboxPatch:
    (left, top), (width, height) = centre - half, 2 * half
    box = FancyBboxPatch((left, top), width, height, boxstyle="round,pad=0,rounding_size=5")
    box.set(facecolor=canvas.PAPER, edgecolor=ink, linewidth=0.9 * scale, zorder=3)
    ax.add_artist(box)
    style = {"ha": "center", "va": "center_baseline", "size": NAME_SIZE * scale, **PLAIN}
    if "\n" in name:
        style["va"] = "center"
    ax.text(centre[0], centre[1], name, color=ink, zorder=4, **style)
    return box


def _draw_as_matrix(names: Sequence[str], strokes: Sequence[Stroke], ax: Axes | None) -> Figure:
    weights = np.zeros((len(names), len(names)))
    for source, target, symbol, weight, form, *_ in strokes:
        weights[source, target] = math.nan if form == HIDDEN else weight
        weights[target, source] = 0.0 if symbol == "->" else weight
    side = min(3 + 0.11 * len(names), LARGEST_SIDE / 72)
    ax = ax or canvas.new_picture(side + 1, side).add_subplot()
    image = canvas.draw_matrix(ax, weights, names, size=6)
    label = "weight (any edge but an arrow fills both of its cells)"
    ax.figure.colorbar(image, ax=ax, shrink=0.4, label=label)
    return _figure_of(ax)
