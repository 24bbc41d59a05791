"""The picture of a graph: causes above effects, with each edge's sign, strength and support."""

import math
import textwrap
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.lines import Line2D
from matplotlib.patches import FancyBboxPatch, PathPatch, Polygon
from matplotlib.path import Path
from matplotlib.textpath import text_to_path

from mc2vae_plugin.arrays import Floats
from mc2vae_plugin.presentation import canvas
from mc2vae_plugin.presentation.canvas import INK, MUTED, PLAIN, Picture
from mc2vae_plugin.presentation.layout import lay_out
from mc2vae_plugin.presentation.tables import edge_kinds
from mc2vae_plugin.text import decimal, percent, shortened

if TYPE_CHECKING:
    from mc2vae_plugin.results.analysis import Analysis

# Lengths are in points.
NAME_SIZE = 10.5
LABEL_SIZE = 8.0
MARGIN = 14.0
LEGEND_HEIGHT = 40.0
LEAST_WIDTH = 330.0
LARGEST_SIDE = 60 * 72.0
#: With more edges than this, numbers would hide the lines.
MOST_LABELS = 50
#: With more edges than this, no line can be followed, and the graph is drawn as a matrix.
MOST_LINES = 400

COLOURS = {
    "positive": canvas.POSITIVE,
    "negative": canvas.NEGATIVE,
    "curved": canvas.CURVED,
    "several latents": MUTED,
}


class Edge(NamedTuple):
    """An edge as it is drawn. `kind` is a key of `COLOURS`; `support` is NaN if unknown."""

    source: int
    target: int
    directed: bool
    weight: float
    kind: str
    support: float = math.nan


def plot_graph(result: "Analysis", ax: Axes | None = None) -> Figure:
    """Draw the result's graph in a new figure of the size that it needs, or fit it into `ax`."""
    return draw_graph(result.graph.nodes, _edges(result), ax)


def draw_graph(names: Sequence[str], edges: Sequence[Edge], ax: Axes | None = None) -> Figure:
    """Draw boxes and edges, and return the figure that holds them."""
    if len(edges) > MOST_LINES:
        return _draw_as_matrix(names, edges, ax)
    adjacency = np.zeros((len(names), len(names)), dtype=bool)
    for edge in edges:
        adjacency[edge.source, edge.target] = True
        adjacency[edge.target, edge.source] = not edge.directed
    lines = [textwrap.wrap(shortened(name, 60), 24) or [""] for name in names]
    degrees = (adjacency | adjacency.T).sum(axis=0)
    widths = np.maximum([max(map(_width, name)) + 20 for name in lines], 30 + 7 * degrees)
    height = 14 + 1.2 * NAME_SIZE * max(map(len, lines))
    layout = lay_out(adjacency, widths, height)

    halves = np.column_stack([widths, np.full(len(names), height)]) / 2
    corners = [layout.centres - halves, layout.centres + halves, *layout.routes.values()]
    ax, scale = _framed(np.concatenate(corners), ax, LEGEND_HEIGHT if edges else 0.0)
    for name, centre, half, degree in zip(lines, layout.centres, halves, degrees, strict=True):
        _draw_box(ax, "\n".join(name), centre, half, INK if degree else MUTED, scale)
    paths = []
    for edge in edges:
        ends = (edge.source, edge.target)
        route = layout.routes[ends] if ends in layout.routes else layout.routes[ends[::-1]][::-1]
        paths.append(_draw_edge(ax, edge, route, scale))
    if 0 < len(edges) <= MOST_LABELS:
        _label_edges(ax, edges, paths, scale)
    if edges:
        _draw_legend(ax, edges, scale)
    return _figure_of(ax)


def _edges(result: "Analysis") -> list[Edge]:
    place = {name: m for m, name in enumerate(result.graph.nodes)}
    table = result.edges
    columns = (
        table["source"].map(place),
        table["target"].map(place),
        table["directed"],
        table["weight"],
        edge_kinds(result),
        table.get("support", [math.nan] * len(table)),
    )
    return [Edge(*values) for values in zip(*columns, strict=True)]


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


def _draw_box(ax: Axes, name: str, centre: Floats, half: Floats, ink: str, scale: float) -> None:
    (left, top), (width, height) = centre - half, 2 * half
    box = FancyBboxPatch((left, top), width, height, boxstyle="round,pad=0,rounding_size=5")
    box.set(facecolor=canvas.PAPER, edgecolor=ink, linewidth=0.9 * scale, zorder=3)
    ax.add_artist(box)
    style = {"ha": "center", "va": "center_baseline", "size": NAME_SIZE * scale, **PLAIN}
    if "\n" in name:
        style["va"] = "center"
    ax.text(centre[0], centre[1], name, color=ink, zorder=4, **style)


def _draw_edge(ax: Axes, edge: Edge, route: Floats, scale: float) -> Floats:
    """Draw one edge along `route`, and return the control points (k, 4, 2) of its bends."""
    # A strong U-shaped effect has an average slope of zero, so a curve's weight is not drawn.
    strength = 0.5 if edge.kind == "curved" else min(abs(np.nan_to_num(edge.weight)), 1.0)
    thickness = 0.9 + 2.4 * strength
    opacity = 0.25 + 0.75 * np.nan_to_num(edge.support, nan=1.0)
    style = {"alpha": opacity, "zorder": 2}
    route = route.copy()
    if edge.directed:
        tip = route[-1].copy()
        route[-1, 1] -= np.sign(tip[1] - route[-2, 1]) * (6 + thickness)
        wing = np.array([2.4 + 0.7 * thickness, 0.0])
        corners = np.array([tip, route[-1] + wing, route[-1] - wing])
        ax.add_artist(Polygon(corners, facecolor=COLOURS[edge.kind], linewidth=0, **style))
    # Each bend leaves and arrives vertically, so it joins the straight runs without a kink.
    bends = np.repeat(route.reshape(-1, 2, 2), 2, axis=1)
    bends[:, 1:3, 1] = bends[:, :, 1].mean(axis=1, keepdims=True)
    codes = [Path.LINETO, Path.CURVE4, Path.CURVE4, Path.CURVE4] * len(bends)
    line = PathPatch(Path(bends.reshape(-1, 2), [Path.MOVETO, *codes[1:]]), fill=False, **style)
    line.set(edgecolor=COLOURS[edge.kind], linewidth=thickness * scale)
    line.set_linestyle("solid" if edge.directed else (0, (5 / thickness, 3 / thickness)))
    ax.add_artist(line)
    return bends


def _label_edges(ax: Axes, edges: Sequence[Edge], bends: Sequence[Floats], scale: float) -> None:
    """Put each label on its edge, where it is clearest of other labels and other edges."""
    t = np.linspace(0.27, 0.73, 21)
    bernstein = np.column_stack([(1 - t) ** 3, 3 * t * (1 - t) ** 2, 3 * t**2 * (1 - t), t**3])
    spots = [(bernstein @ controls).reshape(-1, 2) for controls in bends]
    weights = ["curve" if edge.kind == "curved" else decimal(edge.weight) for edge in edges]
    texts = [f"{w}\n{percent(e.support)}".strip() for w, e in zip(weights, edges, strict=True)]
    reach = np.array([3.6, 2.6 if "\n" in texts[0] else 1.4]) * LABEL_SIZE  # of one label
    far = np.full((1, 2), np.inf)
    placed = far

    def clearance(points: Floats, others: Floats) -> Floats:
        return np.asarray(np.abs((points[:, None] - others) / reach).max(axis=2).min(axis=1))

    for i in sorted(range(len(edges)), key=lambda i: len(spots[i])):  # fewest choices first
        lines = np.concatenate([far, *spots[:i], *spots[i + 1 :]])
        merit = 4 * np.minimum(clearance(spots[i], placed), 1.05)
        merit += np.minimum(clearance(spots[i], lines), 0.7)
        merit -= 0.1 * np.abs(np.tile(t, len(bends[i])) - 0.5)
        x, y = spots[i][merit.argmax()]
        placed = np.vstack([placed, (x, y)])
        backing = {"boxstyle": "round,pad=0.12", "facecolor": "white", "linewidth": 0}
        style = {"ha": "center", "va": "center", "size": LABEL_SIZE * scale, "zorder": 5}
        ax.text(x, y, texts[i], style, color=COLOURS[edges[i].kind], bbox=backing, **PLAIN)


def _draw_legend(ax: Axes, edges: Sequence[Edge], scale: float) -> None:
    kinds = {edge.kind for edge in edges}
    keys = [
        Line2D([], [], color=colour, linewidth=2 * scale, label=kind)
        for kind, colour in COLOURS.items()
        if kind in kinds
    ]
    if not all(edge.directed for edge in edges):
        dashed = Line2D([], [], color=INK, linewidth=1.4 * scale, linestyle="dashed")
        dashed.set_label("direction unknown")
        keys.append(dashed)
    title = "width: weight"
    if not math.isnan(edges[0].support):
        title += "; depth of colour: bootstrap support"
    legend = ax.legend(
        handles=keys,
        title=title,
        loc="lower center",
        ncols=3 if len(keys) > 3 else len(keys),
        frameon=False,
        fontsize=LABEL_SIZE * scale,
        title_fontsize=LABEL_SIZE * scale,
        labelcolor=INK,
        labelspacing=0.3,
        borderaxespad=0.2,
    )
    legend.get_title().set_color(MUTED)


def _draw_as_matrix(names: Sequence[str], edges: Sequence[Edge], ax: Axes | None) -> Figure:
    weights = np.zeros((len(names), len(names)))
    for edge in edges:
        weights[edge.source, edge.target] = edge.weight
        weights[edge.target, edge.source] = 0.0 if edge.directed else edge.weight
    side = min(3 + 0.11 * len(names), LARGEST_SIDE / 72)
    ax = ax or canvas.new_picture(side + 1, side).add_subplot()
    image = canvas.draw_matrix(ax, weights, names, size=6)
    label = "weight (an undirected edge fills both of its cells)"
    ax.figure.colorbar(image, ax=ax, shrink=0.4, label=label)
    return _figure_of(ax)
