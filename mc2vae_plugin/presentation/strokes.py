"""How an edge is drawn: its line, the marks at its ends, its label, and the legend of these."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb
from matplotlib.lines import Line2D
from matplotlib.patches import Circle, PathPatch, Polygon
from matplotlib.path import Path

from mc2vae_plugin.arrays import Floats
from mc2vae_plugin.presentation import canvas
from mc2vae_plugin.presentation.canvas import INK, MUTED, PLAIN
from mc2vae_plugin.presentation.placement import along
from mc2vae_plugin.text import decimal, percent

# Lengths are in points.
LABEL_SIZE = 8.0
CIRCLE_RADIUS = 3.2
#: The form of a line from a hidden cause to one of its channels.
HIDDEN = "hidden"

COLOURS = {
    "positive": canvas.POSITIVE,
    "negative": canvas.NEGATIVE,
    "curved": canvas.CURVED,
    "several latents": MUTED,
    HIDDEN: MUTED,
}
_DASHES = {"direction unknown": (5.0, 3.0), "hidden cause": (1.6, 2.2)}


class Stroke(NamedTuple):
    """An edge as it is drawn. `form` is a key of `COLOURS`; a support is NaN if unknown."""

    source: int
    target: int
    #: As `Graph.symbol` writes it.
    symbol: str
    weight: float
    form: str
    support: float = math.nan
    #: The support of the marks: of the direction for `->`, and of a hidden cause for `<->`.
    marks_support: float = math.nan

    @property
    def doubt(self) -> str | None:
        """Why the line is broken, as a key of `_DASHES`; None for a sound arrow."""
        if self.symbol == "<->" or self.form == HIDDEN:
            return "hidden cause"
        return "direction unknown" if self.symbol != "->" or self.marks_support < 0.5 else None

    @property
    def label(self) -> str:
        """The weight, over the supports. A narrow label hides less of the other edges."""
        weight = "curve" if self.form == "curved" else decimal(self.weight)
        supports = "\n".join(filter(None, map(percent, (self.support, self.marks_support))))
        return "" if self.form == HIDDEN else f"{weight}\n{supports}".strip()


def draw_stroke(ax: Axes, stroke: Stroke, curves: Floats, scale: float) -> None:
    """Draw one edge along `curves` (k, 4, 2), which run from its source to its target."""
    # A strong U-shaped effect has an average slope of zero, so a curve's weight is not drawn.
    strength = 0.5 if stroke.form == "curved" else min(abs(np.nan_to_num(stroke.weight)), 1.0)
    thickness = 0.9 + 2.4 * strength
    ink = _tint(COLOURS[stroke.form], 0.25 + 0.75 * np.nan_to_num(stroke.support, nan=1.0))
    # A head is hollow at even odds or worse, and solid at certainty.
    filling = _tint(ink, max(2 * np.nan_to_num(stroke.marks_support, nan=1.0) - 1, 0.0))
    outline: dict[str, Any] = {"edgecolor": ink, "linewidth": 0.9 * scale, "zorder": 3.5}
    points = curves.reshape(-1, 2).copy()
    for mark, (tip, control) in (
        (stroke.symbol[0], points[:2]),
        (stroke.symbol[-1], points[:-3:-1]),
    ):
        back = (control - tip) / np.linalg.norm(control - tip)
        if mark == "o":
            step = 2 * CIRCLE_RADIUS * back
            ax.add_artist(Circle(tuple(tip + step / 2), CIRCLE_RADIUS, fc="white", **outline))
        elif mark in "<>":
            step = (7.5 + thickness) * back
            wing = (2.8 + 0.6 * thickness) * np.array([-back[1], back[0]])
            corners = np.array([tip, tip + step + wing, tip + step - wing])
            ax.add_artist(Polygon(corners, facecolor=filling, **outline))
        else:
            continue
        tip += step  # views of `points`: the line stops short of its mark
        control += step
    codes = [Path.LINETO, Path.CURVE4, Path.CURVE4, Path.CURVE4] * len(curves)
    line = PathPatch(Path(points, [Path.MOVETO, *codes[1:]]), fill=False, zorder=2)
    line.set(edgecolor=ink, linewidth=thickness * scale, linestyle=_style(stroke.doubt, thickness))
    ax.add_artist(line)


def label_strokes(
    ax: Axes, strokes: Sequence[Stroke], routes: Sequence[Floats], scale: float
) -> None:
    """Put each label on its edge, where it is clearest of other labels and other edges."""
    t = np.linspace(0.27, 0.73, 21)
    spots = [along(curves, t).reshape(-1, 2) for curves in routes]
    lines = [stroke.label.splitlines() or [""] for stroke in strokes]
    longest = max(len(line) for label in lines for line in label)
    reach = np.array([0.6 * longest + 0.6, 1.2 * max(map(len, lines)) + 0.2]) * LABEL_SIZE
    far = np.full((1, 2), np.inf)
    placed = far

    def clearance(points: Floats, others: Floats) -> Floats:
        return np.asarray(np.abs((points[:, None] - others) / reach).max(axis=2).min(axis=1))

    labelled = [i for i, stroke in enumerate(strokes) if stroke.label]
    for i in sorted(labelled, key=lambda i: np.ptp(spots[i], axis=0).sum()):  # fewest choices first
        merit = 4 * np.minimum(clearance(spots[i], placed), 1.05)
        others = np.concatenate([far, *spots[:i], *spots[i + 1 :]])
        merit += np.minimum(clearance(spots[i], others), 0.7)
        merit -= 0.1 * np.abs(np.tile(t, len(routes[i])) - 0.5)
        x, y = spots[i][merit.argmax()]
        placed = np.vstack([placed, (x, y)])
        backing = {"boxstyle": "round,pad=0.12", "facecolor": "white", "linewidth": 0}
        style = {"ha": "center", "va": "center", "size": LABEL_SIZE * scale, "zorder": 5}
        ax.text(
            x, y, strokes[i].label, style, color=COLOURS[strokes[i].form], bbox=backing, **PLAIN
        )


def legend_lines(strokes: Sequence[Stroke], labelled: bool) -> list[str]:
    """Return what the legend says in words."""
    lines = ["width: weight"]
    if not all(math.isnan(stroke.support) for stroke in strokes):
        lines[0] += "; pale line: doubtful link; hollow head: doubtful direction"
        if labelled:
            lines.append("labels: weight, support of the link, support of its arrowheads")
    if any("o" in stroke.symbol for stroke in strokes):
        lines.append("a circle may be a tail or an arrowhead")
    return lines


def draw_legend(ax: Axes, strokes: Sequence[Stroke], words: Sequence[str], scale: float) -> None:
    """Explain the colours and dashes that occur, under `words`."""
    forms, doubts = {s.form for s in strokes} - {HIDDEN}, {s.doubt for s in strokes}
    keys = [
        Line2D([], [], color=colour, linewidth=2 * scale, label=form)
        for form, colour in COLOURS.items()
        if form in forms
    ] + [
        Line2D([], [], color=INK, linewidth=1.4 * scale, linestyle=_style(doubt, 1.4), label=doubt)
        for doubt in _DASHES
        if doubt in doubts
    ]
    legend = ax.legend(
        handles=keys,
        title="\n".join(words),
        loc="lower center",
        ncols=min(len(keys), 3),
        frameon=False,
        fontsize=LABEL_SIZE * scale,
        title_fontsize=LABEL_SIZE * scale,
        labelcolor=INK,
        labelspacing=0.3,
        borderaxespad=0.2,
    )
    legend.get_title().set(color=MUTED, multialignment="center")


def _style(doubt: str | None, thickness: float) -> Any:
    """Matplotlib scales dashes by the line's width, which is undone here."""
    return (0, tuple(length / thickness for length in _DASHES[doubt])) if doubt else "solid"


def _tint(colour: str | tuple[float, float, float], depth: float) -> tuple[float, float, float]:
    """Return `colour` at depth 1, and white at depth 0."""
    red, green, blue = (1 - depth * (1 - part) for part in to_rgb(colour))
    return red, green, blue
