"""Whiten series with gaps. Those with one pattern of gaps share one Cholesky factor."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.linalg.lapack import dtrtri

from mc2vae_plugin.arrays import Floats, Ints

_CELLS_AT_ONCE = 1_000_000


class Whitened(NamedTuple):
    """G patterns of R series each, none of which has a score after its first W."""

    rows: Ints  # (G, R)
    #: The inverse Cholesky factors, with zeros in gaps: (G, W, W).
    whiten: Floats
    #: `z = whiten (y - mean)` and `whiten' z`: (G, R, W).
    z: Floats
    pulls: Floats


class Patterns:
    """`level`, (N, T, D), and `errors` are as in `Scores`. Callers spend `cost` cells a score."""

    def __init__(self, level: Ints, errors: Floats, cost: int) -> None:
        steps, size = level.shape[1:]
        same_step = np.kron(np.eye(steps), np.ones((size, size)))
        self._errors = np.tile(errors, (1, steps, steps)) * same_step
        kinds, kind, counts = np.unique(
            level.reshape(len(level), -1), axis=0, return_inverse=True, return_counts=True
        )
        order, starts = np.argsort(kind.ravel(), kind="stable"), np.cumsum(counts) - counts
        last = (kinds >= 0).reshape(-1, steps, size).any(axis=2) * np.arange(steps)
        shapes = np.column_stack([size * (last.max(axis=1) + 1), counts])
        self._parts: list[tuple[Ints, Ints]] = []
        for width, count in np.unique(shapes, axis=0):
            alike = np.flatnonzero((shapes == (width, count)).all(axis=1))
            room = max(_CELLS_AT_ONCE // (width * max(width, cost)), 1)
            for some in np.split(alike, range(0, len(alike), max(room // count, 1))[1:]):
                rows = order[starts[some, None] + np.arange(count)]
                pieces = np.split(rows, range(room, count, room), axis=1)
                self._parts += [(piece, kinds[some, :width]) for piece in pieces]

    def whiten(self, covariance: Floats, centred: Floats) -> Iterator[Whitened]:
        """Yield all the `centred` series, (N, T, D), given their covariance without error."""
        centred = np.where(np.isnan(centred), 0, centred).reshape(len(centred), -1)
        for rows, level in self._parts:
            width, both = level.shape[1], (level >= 0)[:, :, None] & (level >= 0)[:, None]
            total = covariance[:width, :width] + self._errors[level, np.arange(width), :width]
            roots = np.linalg.cholesky(np.where(both, total, np.eye(width)))
            whiten = np.array([dtrtri(root.T)[0].T for root in roots]) * both
            z = centred[rows, :width] @ whiten.swapaxes(1, 2)
            yield Whitened(rows, whiten, z, z @ whiten)
