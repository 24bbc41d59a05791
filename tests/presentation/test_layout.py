from itertools import combinations, pairwise

import numpy as np
import pytest

from mc2vae_plugin.presentation.layered_layout import lay_out_in_layers
from mc2vae_plugin.presentation.placement import along
from mc2vae_plugin.presentation.stress_layout import lay_out_freely

HEIGHT = 26.0


def from_arrows(size, arrows):
    adjacency = np.zeros((size, size), dtype=bool)
    adjacency[tuple(np.array(arrows).T)] = True
    return adjacency


def boxes_of(layout, widths):
    half = np.column_stack([widths, np.full(len(widths), HEIGHT)]) / 2
    return list(zip(layout.centres - half, layout.centres + half, strict=True))


def overlap(first, second):
    return bool(np.all(first[0] < second[1] - 1e-6) and np.all(second[0] < first[1] - 1e-6))


@pytest.mark.parametrize("seed", range(20))
def test_no_box_meets_another_box_or_an_edge(seed):
    rng = np.random.default_rng(seed)
    size = rng.integers(2, 22)
    # Arrows, undirected edges, cycles and isolated nodes, all at random.
    adjacency = (rng.random((size, size)) < rng.uniform(0, 2.5) / size) & ~np.eye(size, dtype=bool)
    widths = rng.uniform(30, 160, size)
    layout = lay_out_in_layers(adjacency, widths, HEIGHT)
    boxes = boxes_of(layout, widths)

    assert not any(overlap(a, b) for a, b in combinations(boxes, 2))
    assert set(map(frozenset, layout.routes)) == set(map(frozenset, np.argwhere(adjacency)))
    for (upper, lower), curves in layout.routes.items():
        route = curves[:, [0, 3]].reshape(-1, 2)
        for start, end in pairwise(route):
            hull = np.minimum(start, end), np.maximum(start, end)  # it holds the whole bend
            assert not any(overlap(hull, box) for box in boxes)
        for point, node, side in ((route[0], upper, 1), (route[-1], lower, 0)):
            assert point[1] == pytest.approx(boxes[node][side][1])
            assert boxes[node][0][0] < point[0] < boxes[node][1][0]


@pytest.mark.parametrize("seed", range(10))
def test_causes_stand_above_their_effects(seed):
    rng = np.random.default_rng(seed)
    order = rng.permutation(15)
    dag = np.triu(rng.random((15, 15)) < 0.25, 1)[order][:, order]
    y = lay_out_in_layers(dag, np.full(15, 60.0), HEIGHT).centres[:, 1]
    assert all(y[cause] < y[effect] for cause, effect in np.argwhere(dag))


def test_a_late_cause_stands_just_above_its_effect():
    adjacency = from_arrows(5, [(0, 1), (1, 2), (2, 3), (4, 3)])
    y = lay_out_in_layers(adjacency, np.full(5, 60.0), HEIGHT).centres[:, 1]
    assert y[4] == y[2]


def test_a_zigzag_is_drawn_without_crossings():
    adjacency = from_arrows(7, [(0, 6), (0, 4), (1, 6), (1, 5), (2, 4), (3, 5)])
    routes = lay_out_in_layers(adjacency, np.full(7, 60.0), HEIGHT).routes.values()
    assert all(np.prod(a[0, [0, 3], 0] - b[0, [0, 3], 0]) > 0 for a, b in combinations(routes, 2))


@pytest.mark.parametrize("seed", range(12))
def test_without_layers_boxes_stay_apart_and_lines_pass_them(seed):
    rng = np.random.default_rng(seed)
    size = rng.integers(2, 16)
    joined = np.triu(rng.random((size, size)) < rng.uniform(0, 4) / size, 1)
    widths = rng.uniform(30, 160, size)
    layout = lay_out_freely(joined | joined.T, widths, HEIGHT)
    boxes = boxes_of(layout, widths)

    assert not any(overlap(a, b) for a, b in combinations(boxes, 2))
    assert set(layout.routes) == set(map(tuple, np.argwhere(joined)))
    for ends, (curve,) in layout.routes.items():
        points = along(curve, np.linspace(0, 1, 100))
        for low, high in boxes:
            assert not ((low + 1e-6 < points) & (points < high - 1e-6)).all(axis=1).any()
        for point, node in zip(curve[[0, 3]], ends, strict=True):
            reach = np.abs(point - layout.centres[node]) / [widths[node] / 2, HEIGHT / 2]
            assert reach.max() == pytest.approx(1)
