"""Pictures of lagged edges, and of each edge's weight by condition."""

from typing import TYPE_CHECKING

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure

from mc2vae_plugin.presentation import canvas, design
from mc2vae_plugin.presentation.canvas import INK, MUTED, NEGATIVE, PLAIN, POSITIVE
from mc2vae_plugin.presentation.plots import MOST_ROWS, WIDTH, NothingToPlotError
from mc2vae_plugin.text import decimal, shortened

if TYPE_CHECKING:
    from mc2vae_plugin.results.analysis import Analysis

_COLOURS = colormaps["tab10"]


def plot_lagged(result: "Analysis") -> Figure:
    """Draw the channels at one visit and at the next, with an arrow for each lagged edge."""
    edges = result.lagged_edges.assign(form=design.lagged_forms(result))
    if edges.empty:
        raise NothingToPlotError("There is no lagged edge to plot. They need id= and time=.")
    names = [x for x in result.graph.nodes if x in {*edges["source"], *edges["target"]}]
    figure = canvas.new_picture(0.8 * WIDTH, 0.9 + 0.62 * len(names))
    figure.set_layout_engine("constrained", w_pad=0.25)  # text is measured without its box
    ax = figure.add_subplot()
    ax.set(xlim=(0, 1), ylim=(len(names) - 0.6, -0.9))
    ax.set_axis_off()
    box = {"boxstyle": "round,pad=0.45", "facecolor": canvas.PAPER, "edgecolor": MUTED}
    for x, side, title in ((-0.025, "right", "one visit"), (1.025, "left", "the next")):
        ax.text(x, -0.7, title, ha=side, color=MUTED, size=9)
        for y, name in enumerate(names):
            style = {"ha": side, "va": "center", "size": 10, "color": INK, "bbox": box, **PLAIN}
            ax.text(x, y, shortened(name, 26), **style)
    crossings = np.zeros(len(names))
    for source, target, weight, _, support, form in edges.itertuples(index=False):
        i, j = names.index(source), names.index(target)
        colour = POSITIVE if weight >= 0 else NEGATIVE
        colour = MUTED if i == j else canvas.CURVED if form else colour
        line = {"color": colour, "lw": 0.8 + 3 * min(abs(weight), 1) * (i != j)}
        line |= {"arrowstyle": "-|>", "linestyle": "-" if support >= 0.9 else "--"}
        ax.annotate("", (1, j + 0.07 * np.sign(i - j)), (0, i), arrowprops=line)
        # A label lies between its source's row and the next, where few arrows cross.
        x = 0.2 if i == j else (0.35 + 0.15 * (crossings[i] % 3)) / abs(i - j)
        crossings[i] += i != j
        ground = {"facecolor": "white", "edgecolor": "none", "pad": 1}
        label = {"ha": "center", "va": "center", "size": 8, "color": colour, "bbox": ground}
        ax.text(x, i + x * (j - i), decimal(weight), label, zorder=5)
    key = "blue raises, orange lowers, grey is persistence"
    key += ", purple joins several latents" * bool((edges["form"] == "several latents").any())
    key += "; dashed has under 90% support" * bool((edges["support"] < 0.9).any())
    figure.supxlabel(key, size=8.5, color=MUTED)
    return figure


def plot_conditions(result: "Analysis") -> Figure:
    """Draw each edge's weight in each condition, starting with the edges that differ most."""
    table, levels = result.edges_by_condition, result.schema.design.conditions
    if table["weight"].isna().all():
        raise NothingToPlotError("There is no weight by condition to plot. It needs conditions=.")
    every = table.sort_values("p_value", kind="stable").groupby(["source", "target"], sort=False)
    edges, few = list(every)[:MOST_ROWS], len(levels) <= _COLOURS.N
    height = 0.2 + 0.045 * len(levels) if few else 0.3
    figure = canvas.new_picture(0.8 * WIDTH, 1.2 + height * len(edges))
    if len(edges) < every.ngroups:
        figure.suptitle(f"{len(edges)} of {every.ngroups:,} edges", size=9, color=MUTED)
    ax = figure.add_subplot()
    canvas.tidy(ax)
    weights, errors = (np.array([own[x] for _, own in edges]) for x in ("weight", "std_error"))
    places = np.arange(len(edges))[:, None] + np.linspace(-0.25, 0.25, len(levels))
    if few:
        handles = [
            ax.errorbar(x, y, xerr=1.96 * se, fmt="o", ms=3, lw=1, color=_COLOURS(k)).lines[0]
            for k, (x, y, se) in enumerate(zip(weights.T, places.T, errors.T, strict=True))
        ]
        names = [shortened(level, 24) for level in levels]
        legend = figure.legend(handles, names, loc="outside lower center", ncols=4, frameon=False)
        for text in legend.get_texts():
            text.set(size=8, **PLAIN)
    else:
        ax.scatter(weights, places, s=7, color=POSITIVE, alpha=0.5, linewidths=0)
    for y in range(0, len(edges), 2):
        ax.axhspan(y - 0.5, y + 0.5, color=canvas.PAPER, zorder=0)
    ax.axvline(0, color=MUTED, linewidth=0.8)
    labels = [
        shortened(design.edge_label(result, *own.iloc[0][["source", "target"]]), 50)
        + (" *" if own["differs"].any() else "")
        for _, own in edges
    ]
    ax.set_yticks(range(len(edges)), labels, **PLAIN)
    ax.set_ylim(len(edges) - 0.5, -0.5)
    ax.tick_params(axis="y", length=0)
    shown = "weight and 95% interval" if few else "weight, a dot a condition"
    ax.set_xlabel(f"{shown}; * differs between conditions", size=9, color=MUTED)
    return figure
