"""A drawing with no top or bottom, for a graph whose directions are mostly unknown.

Distances on the page follow those in the graph (Kamada and Kawai 1989). An edge is straight, or
bows just enough to pass the boxes in its way.
"""

import networkx as nx
import numpy as np
from scipy.sparse.csgraph import shortest_path

from mc2vae_plugin.arrays import Bools, Floats
from mc2vae_plugin.presentation.placement import BOX_SPACING, Placement, along, shelved

#: The least gap, across or down, between two joined boxes: room for a label and two arrowheads.
EDGE_ROOM = np.array([92.0, 78.0])
#: How far a line keeps from a box that it passes.
CLEARANCE = 7.0
NUDGES = 40
#: Sideways shifts of a curve's inner control points, as shares of its length, least first.
BOWS = np.array([0.0, *(side * step / 20 for step in range(1, 15) for side in (1, -1))])


def lay_out_freely(joined: Bools, widths: Floats, height: float) -> Placement:
    """Place boxes of the given widths, with the drawing's longest axis across the page."""
    halves = np.column_stack([widths, np.full(len(widths), height)]) / 2
    linked = joined.any(axis=0)
    centres, span, below = np.zeros_like(halves), 0.0, 0.0
    if linked.any():
        among = joined[np.ix_(linked, linked)]
        centres[linked] = _apart(_least_stress(among), among, halves[linked])
    routes = {
        (a, b): _route(centres[[a, b]], halves[[a, b]], centres[others], halves[others])
        for a, b in np.argwhere(np.triu(joined, 1)).tolist()
        for others in [np.setdiff1d(np.flatnonzero(linked), [a, b])]
    }
    if routes:
        points = np.concatenate([centres + halves, *(curves[0] for curves in routes.values())])
        span, below = float(np.ptp(points[:, 0])), points[:, 1].max() + 1.5 * BOX_SPACING
    centres[~linked] = shelved(widths[~linked], height, span) + np.array([0.0, below])
    return Placement(centres, routes)


def _least_stress(joined: Bools) -> Floats:
    """Return centred points (M, 2), on their principal axes."""
    steps = shortest_path(joined, directed=False, unweighted=True)
    apart = np.isinf(steps)
    steps[apart] = steps[~apart].max() / 2 + 1  # components lie near each other
    # Classical scaling is the start. A small circle parts the nodes that it puts on one spot.
    centring = np.eye(len(steps)) - 1 / len(steps)
    values, vectors = np.linalg.eigh(-centring @ steps**2 @ centring / 2)
    angles = 2 * np.pi * np.arange(len(steps)) / len(steps)
    start = vectors[:, -2:] * np.sqrt(np.abs(values[-2:]))
    start += 0.1 * np.column_stack([np.cos(angles), np.sin(angles)])
    distances = {m: dict(enumerate(row)) for m, row in enumerate(steps)}
    found = nx.kamada_kawai_layout(nx.empty_graph(len(steps)), distances, dict(enumerate(start)))
    points = np.array(list(found.values()))
    points -= points.mean(axis=0)
    return np.asarray(points @ np.linalg.svd(points, full_matrices=False)[2].T)


def _apart(points: Floats, joined: Bools, halves: Floats) -> Floats:
    """Move the points so that every two boxes leave room, across or down."""
    needed = halves[:, None] + halves + np.where(joined[..., None], EDGE_ROOM, BOX_SPACING)

    def room(points: Floats) -> Floats:
        """Return each pair's distance, as a share of what it needs."""
        shares = (np.abs(points[:, None] - points) / needed).max(axis=2)
        return np.where(np.eye(len(points), dtype=bool), np.inf, shares)

    points = points * np.array([1.4, 1.0])  # boxes and pages are wider than tall
    points /= np.quantile(room(points)[joined], 0.25)
    # Crowded pairs part first, or the closest one would set the scale of the whole drawing.
    for _ in range(NUDGES):
        push = np.clip(1 / room(points) - 1, 0, 1) / 4
        points += (push[..., None] * (points[:, None] - points)).sum(axis=1)
    return np.asarray((points - points.mean(axis=0)) / room(points).min())


def _route(ends: Floats, end_halves: Floats, centres: Floats, halves: Floats) -> Floats:
    """Return the least bowed curve (1, 4, 2) between two boxes that best avoids the others."""
    chord = ends[1] - ends[0]
    shifts = BOWS[:, None, None] * np.array([-chord[1], chord[0]])
    inner = ends[0] + np.array([[1 / 3], [2 / 3]]) * chord + shifts  # (bows, 2, 2)
    # Each end lies where the ray from its box's centre to the nearer control point leaves the box.
    rays = inner - ends
    tips = ends + rays / (np.abs(rays) / end_halves).max(axis=2, keepdims=True)
    span = tips[:, 1:] - tips[:, :1]
    inner = tips[:, :1] + np.array([[1 / 3], [2 / 3]]) * span
    inner += BOWS[:, None, None] * span[..., ::-1] * np.array([-1.0, 1.0])
    curves = np.concatenate([tips[:, :1], inner, tips[:, 1:]], axis=1)
    points = along(curves, np.linspace(0, 1, 60))
    inside = (np.abs(points[:, :, None] - centres) < halves + CLEARANCE).all(axis=3)
    return np.asarray(curves[[inside.sum(axis=(1, 2)).argmin()]])
