"""Pictures of a benchmark: SHD by scenario, SHD along a sweep, and accuracy against time."""

from collections.abc import Iterable
from itertools import cycle
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter, LogLocator, NullLocator

from mc2vae_benchmarks.reporting import statistics
from mc2vae_plugin.presentation.canvas import INK, PAPER, PLAIN, RULE, new_picture, tidy

_COLOURS = "#1f6fb2 #e08214 #1b9e77 #c51b7d #7b3294 #8c6d31 #56b4e9 #9a9a00 #8d96a3"
_MARKERS = "s^vDPX<>"
_AXIS_NAMES = {"n": "subjects"}

Styles = dict[str, dict[str, Any]]


def draw_all(results: pd.DataFrame) -> dict[str, Figure]:
    """Return the pictures that these results allow, by file name."""
    scored = results.dropna(subset="shd")
    if scored.empty:
        return {}
    styles = _styles(scored["method"].unique(), statistics.reference_method(scored))
    main = statistics.without_sweeps(scored)
    pictures = {
        "shd_by_scenario": _by_scenario(statistics.summarise(main), styles),
        "accuracy_against_time": _against_time(main, styles),
    }
    for key, runs in statistics.sweeps(scored).items():
        pictures[f"shd_against_{key}"] = _along_sweep(runs, _AXIS_NAMES.get(key, key), styles)
    return pictures


def _styles(methods: Iterable[str], reference: str) -> Styles:
    peers = [method for method in methods if method != reference]
    looks = zip(peers, cycle(_COLOURS.split()), cycle(_MARKERS))
    styles = {name: {"color": c, "marker": m, "markersize": 5} for name, c, m in looks}
    return {reference: {"color": INK, "marker": "o", "markersize": 7, "zorder": 3}, **styles}


def _by_scenario(summary: pd.DataFrame, styles: Styles) -> Figure:
    scenarios = list(summary["scenario"].unique())
    methods = [method for method in styles if method in set(summary["method"])]
    figure = new_picture(8, 1.3 + len(scenarios) * (0.2 + 0.03 * len(methods)))
    ax = figure.subplots()
    for k, method in enumerate(methods):
        own = summary[summary["method"] == method]
        y = np.array([scenarios.index(s) for s in own["scenario"]])
        offset = 0.8 * ((k + 0.5) / len(methods) - 0.5)
        ax.errorbar(own["shd"], y + offset, xerr=own["shd_margin"], ls="", lw=0.9, **styles[method])
    for row in range(0, len(scenarios), 2):
        ax.axhspan(row - 0.5, row + 0.5, color=PAPER, zorder=0)
    ax.set_yticks(range(len(scenarios)), scenarios, **PLAIN)
    ax.set_ylim(len(scenarios) - 0.5, -0.5)
    # Fifty channels give errors in the hundreds, which would flatten every other row.
    top = 1.15 * max(summary["shd"].max(), 2)
    ax.set_xscale("asinh", linear_width=5)
    ax.set_xticks([tick for tick in (0, 1, 2, 5, 10, 20, 50, 100, 200, 500, 1000) if tick <= top])
    ax.xaxis.set(major_formatter=FuncFormatter(_plain), minor_locator=NullLocator())
    ax.set_xlim(-0.2, top)
    ax.set_xlabel("SHD (lower is better): mean and 95% interval, compressed scale")
    return _finish(figure, [ax], {method: styles[method] for method in methods}, "x")


def _along_sweep(runs: pd.DataFrame, name: str, styles: Styles) -> Figure:
    families = list(runs["family"].unique())
    columns = min(len(families), 3)
    rows = -(-len(families) // columns)
    figure = new_picture(3.5 + 3.2 * columns, 0.8 + 3.2 * rows)
    axes = [figure.add_subplot(rows, columns, k + 1) for k in range(len(families))]
    for ax, family in zip(axes, families, strict=True):
        shown = runs[runs["family"] == family]
        for method, own in shown.groupby("method", sort=False):
            steps = {value: statistics.interval(shd) for value, shd in own.groupby("value")["shd"]}
            x, (mean, margin) = np.array(list(steps)), np.array(list(steps.values())).T
            style = styles[str(method)]
            ax.plot(x, mean, lw=1.4, **style)
            ax.fill_between(x, mean - margin, mean + margin, color=style["color"], alpha=0.1, lw=0)
        values = np.unique(shown["value"])
        if values[0] > 0 and values[-1] >= 8 * values[0]:
            ax.set_xscale("log")
        ax.set_xticks(values, [_plain(value) for value in values])
        ax.xaxis.set_minor_locator(NullLocator())
        ax.set_ylim(bottom=0)
        ax.set_xlabel(name)
        ax.set_title(family, fontsize=10, **PLAIN)
    figure.supylabel("SHD, mean and 95% interval", fontsize=10)
    return _finish(figure, axes, {m: s for m, s in styles.items() if m in set(runs["method"])}, "y")


def _against_time(results: pd.DataFrame, styles: Styles) -> Figure:
    """A point a method, over the scenarios that the most methods finished."""
    summary = statistics.summarise(results)
    coverage = summary.groupby("scenario")["method"].transform("size")
    shared = summary[coverage == coverage.max()]
    counts = shared.groupby("method")["scenario"].transform("size")
    shared = shared[counts == counts.max()]
    figure = new_picture(7, 4.2)
    ax = figure.subplots()
    shown = {method: style for method, style in styles.items() if method in set(shared["method"])}
    for method, style in shown.items():
        own = shared[shared["method"] == method]
        (point,) = ax.plot(own["seconds"].median(), own["shd"].mean(), **style)
        point.set_markersize(9)
    ax.set_xscale("log")
    ax.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    ax.xaxis.set(major_formatter=FuncFormatter(_plain), minor_locator=NullLocator())
    ax.margins(0.1)
    ax.set_ylim(bottom=0)
    ax.set_xlabel(f"seconds a fit, median over {counts.max()} scenarios")
    ax.set_ylabel("mean SHD (lower is better)")
    return _finish(figure, [ax], shown, "both")


def _finish(figure: Figure, axes: list[Axes], styles: Styles, grid: Any) -> Figure:
    for ax in axes:
        tidy(ax)
        ax.tick_params(labelsize=9)
        ax.grid(axis=grid, color=RULE, lw=0.6)
        ax.set_axisbelow(True)
    handles = [Line2D([], [], ls="", **style) for style in styles.values()]
    legend = figure.legend(handles, list(styles), loc="outside right upper", frameon=False)
    for text in legend.get_texts():
        text.set(fontsize=9, **PLAIN)
    return figure


def _plain(value: float, _: object = None) -> str:
    return f"{value:,g}"
