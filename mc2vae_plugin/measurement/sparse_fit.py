"""Forward selection of the cells of a sparse matrix X, seen as `A X B` plus noise."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from mc2vae_plugin.arrays import Floats

#: A cell that correlates less than this harms no score, however large the study.
_LEAST_CORRELATION = 0.03
#: A cell is told from those already chosen only if this share of its image is its own.
_LEAST_FREE = 0.01


class Image(NamedTuple):
    """`observed = left @ X @ right + noise`, with both sides symmetric."""

    observed: Floats  # (p, q)
    left: Floats  # (p, p)
    right: Floats  # (q, q)
    #: The noise's variance in each cell, (p, q). Its correlations are those of the two sides.
    variance: Floats
    #: The value of each cell of X that stands for a correlation of 1: (p, q).
    unit: Floats


def select_cells(image: Image, prices: Callable[[list[int], list[int], Floats], Floats]) -> Floats:
    """Return `X / unit`, by generalised least squares on the cells whose z^2 passes a price.

    `prices(rows, columns, z)` gives every cell's price, once those cells have been chosen. It
    rises steeply past a correlation of 1, so of cells that look alike the plausible one is chosen.
    """
    observed, left, right, variance, unit = image
    curvature = np.outer(left.diagonal(), right.diagonal()) + 1e-12
    fitted, free, slope = np.zeros(observed.shape), np.ones(observed.shape), observed
    rows: list[int] = []
    columns: list[int] = []
    while True:
        z = slope / np.sqrt(variance * np.maximum(free, _LEAST_FREE) + 1e-24)
        squares = (slope / (curvature * np.maximum(free, _LEAST_FREE) * unit)) ** 2
        gains = z**2 / prices(rows, columns, z) * np.exp(-(squares**2) / 10)
        gains *= (free > _LEAST_FREE) & (squares > _LEAST_CORRELATION**2)
        j, k = divmod(int(gains.argmax()), gains.shape[1])
        if gains[j, k] <= 1:
            return np.asarray(np.clip(fitted / unit, -1, 1))
        rows, columns = [*rows, j], [*columns, k]
        images = left[rows, :, None] * right[columns, None, :]  # of each chosen cell: (c, p, q)
        inverse = np.linalg.inv(images[:, rows, columns])
        fitted[rows, columns] = inverse @ observed[rows, columns]
        slope = observed - left @ fitted @ right
        flat = images.reshape(len(rows), -1)
        free = 1 - (flat * (inverse @ flat)).sum(axis=0).reshape(curvature.shape) / curvature
