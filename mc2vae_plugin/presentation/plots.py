"""Plots of loadings, total effects, gaps and fitted curves."""

import math
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from mc2vae_plugin.errors import InputError
from mc2vae_plugin.graph.posterior import LINK_BAR
from mc2vae_plugin.presentation import canvas
from mc2vae_plugin.presentation.canvas import INK, MUTED, NEGATIVE, PLAIN, POSITIVE, RULE
from mc2vae_plugin.text import counted, decimal, shortened

if TYPE_CHECKING:
    from mc2vae_plugin.results.analysis import Analysis

WIDTH = 9.0  # inches
ROW_HEIGHT = 0.22
MOST_PANELS = 36
MOST_ROWS = 40
TOP_COLUMNS = 8


class NothingToPlotError(InputError):
    """The result has nothing of the kind that was asked for."""


def plot_loadings(result: "Analysis") -> Figure:
    """Draw, for each latent, its correlation with the columns that follow it most closely."""
    loadings = result.diagnostics.loadings.dropna(subset="loading")
    if loadings.empty:
        raise NothingToPlotError(f"Method {result.method!r} gave no loadings to plot.")
    latents = loadings.groupby("latent", sort=False)
    rows = min(int(latents.size().max()), TOP_COLUMNS)
    figure, panels = _panels(latents.ngroups, 0.45 + 0.2 * rows, "latents")
    for ax, (latent, table) in zip(panels, latents, strict=False):
        top = table.sort_values("loading", key=abs, ascending=False, kind="stable").head(rows)
        ax.set(xlim=(-0.17, 1), ylim=(rows - 0.5, -1.6))
        ax.set_axis_off()
        part = f" (top {len(top)} of {len(table):,})" if len(top) < len(table) else ""
        ax.text(0, -0.8, shortened(latent, 34 - len(part)) + part, size=9.5, color=INK, **PLAIN)
        colours = _sign_colours(top["loading"])
        ax.barh(range(len(top)), top["loading"].abs(), color=colours, alpha=0.28, height=0.86)
        style = {"size": 8, "color": INK, "va": "center_baseline", "in_layout": False, **PLAIN}
        for y, (column, loading) in enumerate(zip(top["column"], top["loading"], strict=True)):
            ax.text(0.015, y, shortened(column, 34), **style)
            ax.text(-0.02, y, decimal(loading), ha="right", **style)
    _caption(figure, "correlation of each column with the latent")
    return figure


def plot_effects(result: "Analysis") -> Figure:
    """Draw the largest total effects: 95% intervals, or ranges where a direction is unknown."""
    if result.fit.lagged and not result.fit.panel:
        raise NothingToPlotError(f"With time=, method {result.method!r} has no total effects.")
    effects = result.effects()
    randomised = effects["cause"].isin(result.knowledge.randomised)
    effects = effects[randomised | (effects["path_support"] > LINK_BAR)]
    bounded = np.isfinite(effects["high"] - effects["low"])
    effects, unknown = effects[bounded], int((~bounded).sum())
    if effects.empty:
        raise NothingToPlotError("There is no total effect to plot: no path gives a bounded one.")
    reach = effects[["low", "high"]].abs().max(axis=1)
    effects = effects.assign(size=effects["estimate"].abs().fillna(reach))
    shown = effects.sort_values(["identified", "size"], ascending=False).head(MOST_ROWS)
    figure, ax = _rows(len(shown), len(effects), "effects")
    y, known = np.arange(len(shown)), shown["identified"].to_numpy(bool)
    if known.any():
        sure = shown[known]
        colours = _sign_colours(sure["estimate"])
        ax.hlines(y[known], sure["low"], sure["high"], colours)
        ax.plot([], [], "o-", color=INK, markersize=4, label="estimate and 95% interval")
        ax.scatter(sure["estimate"], y[known], s=18, c=colours, zorder=3)
    if not known.all():
        open_ = shown[~known]
        label = "range over the readings that the data leave open"
        ax.hlines(y[~known], open_["low"], open_["high"], "#b4bcc7", linewidth=6, label=label)
    ax.axvline(0, color=MUTED, linewidth=0.8)
    ax.grid(axis="y", color=canvas.PAPER)
    ax.set_axisbelow(True)
    _label_rows(ax, list(map(_arrow, shown["cause"], shown["outcome"])), len(shown))
    left_out = f"\nLeft out: {counted(unknown, 'effect')} that the data cannot bound" * bool(
        unknown
    )
    ax.set_xlabel(f"total effect, in latent standard deviations{left_out}", size=9, color=MUTED)
    figure.legend(loc="outside lower center", ncols=2, frameon=False, fontsize=8)
    return figure


def plot_gaps(result: "Analysis") -> Figure:
    """Draw how much of each channel is missing: whole subjects, and single cells."""
    channels = result.diagnostics.channels.query("absent > 0 or gaps > 0")
    if channels.empty:
        raise NothingToPlotError("There are no gaps to plot: every value was observed.")
    shown = channels.sort_values(["absent", "gaps"], ascending=False).head(MOST_ROWS)
    figure, ax = _rows(len(shown), len(channels), "channels", 1.5 * ROW_HEIGHT)
    kinds = (
        ("absent", -0.19, POSITIVE, "subjects who lack the channel"),
        ("gaps", 0.19, "#9cc3e4", "cells missing among the other subjects"),
    )
    for column, offset, colour, label in kinds:
        y = np.arange(len(shown)) + offset
        bars = ax.barh(y, shown[column], height=0.38, color=colour, label=label)
        shares = [f"{share:.1%}" if share else "" for share in shown[column]]
        ax.bar_label(bars, shares, padding=3, size=7.5, color=INK)
    ax.margins(x=0.1)
    ax.xaxis.set_major_formatter(lambda share, _: f"{100 * share:g}%")
    _label_rows(ax, [shortened(name, 30) for name in shown.index], len(shown))
    figure.legend(loc="outside lower center", ncols=2, frameon=False, fontsize=8)
    return figure


def plot_curves(result: "Analysis") -> Figure:
    """Draw each curved edge's fitted contribution to its effect."""
    curves = result.curves()
    if curves.empty:
        raise NothingToPlotError("There is no curve to plot: every edge is a straight line.")
    edges = curves.groupby(["source", "target"], sort=False)
    figure, panels = _panels(edges.ngroups, 2.1, "curves")
    reach = 1.05 * max(curves["y"].abs().max(), 1.0)  # one scale, so that a slight curve looks it
    for ax, ((source, target), curve) in zip(panels, edges, strict=False):
        canvas.tidy(ax)
        ax.set(ylim=(-reach, reach), xticks=[-2, 0, 2])
        ax.locator_params(axis="y", nbins=4)
        ax.axhline(0, color=RULE, linewidth=0.8)
        ax.plot(curve["x"], curve["y"], color=canvas.CURVED, linewidth=2)
        ax.set_xlabel(shortened(source, 30), size=9, color=INK, **PLAIN)
        ax.set_ylabel(shortened(target, 22), size=9, color=INK, **PLAIN)
    _caption(figure, "both axes in latent standard deviations")
    return figure


def _panels(count: int, height: float, noun: str) -> tuple[Figure, list[Axes]]:
    shown = min(count, MOST_PANELS)
    across = 2 if shown == 4 else min(shown, 3)
    down = math.ceil(shown / across)
    figure = canvas.new_picture(max(across, 1.4) * WIDTH / 3, 0.3 + down * height)
    if shown < count:
        figure.suptitle(f"The first {shown} of {count:,} {noun}", size=9, color=MUTED)
    grid = figure.add_gridspec(down, across, wspace=0.08)
    panels = [figure.add_subplot(grid[divmod(place, across)]) for place in range(shown)]
    return figure, panels


def _rows(shown: int, count: int, noun: str, height: float = ROW_HEIGHT) -> tuple[Figure, Axes]:
    figure = canvas.new_picture(0.8 * WIDTH, 1.0 + height * shown)
    if shown < count:
        figure.suptitle(f"{shown} of {count:,} {noun}, largest first", size=9, color=MUTED)
    ax = figure.add_subplot()
    canvas.tidy(ax)
    return figure, ax


def _label_rows(ax: Axes, labels: list[str], rows: int) -> None:
    ax.set_yticks(range(len(labels)), labels, **PLAIN)
    ax.set_ylim(rows - 0.4, -0.6)
    ax.tick_params(axis="y", length=0)


def _caption(figure: Figure, text: str) -> None:
    figure.supxlabel(text, size=9, color=MUTED)


def _arrow(cause: str, outcome: str) -> str:
    return f"{shortened(cause, 24)} → {shortened(outcome, 24)}"


def _sign_colours(values: "pd.Series[float]") -> list[str]:
    return [POSITIVE if value >= 0 else NEGATIVE for value in values]
