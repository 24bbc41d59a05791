"""Compiled code for matrices so small that a NumPy call costs more than its arithmetic."""

import math
from collections.abc import Callable
from typing import ParamSpec, TypeVar, cast

import numba
import numpy as np
from numba.extending import is_jitted

from mc2vae_plugin.arrays import Floats
from mc2vae_plugin.kernel_cache import keep_on_disk

P = ParamSpec("P")
R = TypeVar("R")


def kernel(function: Callable[P, R], inline: str = "never") -> Callable[P, R]:
    """Compile `function` on first use and keep it on disk. It runs without the GIL."""
    options = {"nogil": True, "no_cfunc_wrapper": True, "error_model": "numpy", "inline": inline}
    # Sums may be reordered, so that they vectorise; infinities and NaN keep their meaning.
    compiled = numba.njit(fastmath={"reassoc", "contract"}, **options)(function)
    if is_jitted(compiled):  # not under NUMBA_DISABLE_JIT
        keep_on_disk(compiled)
    return cast(Callable[P, R], compiled)


def inlined(function: Callable[P, R]) -> Callable[P, R]:
    """Compile `function` into its callers, where passing it arrays would cost more than it does."""
    return kernel(function, "always")


@kernel
def cholesky(matrix: Floats, size: int) -> float:
    """Factor `matrix[:size, :size]` in place, in its lower triangle.

    Returns the log-determinant, or infinity if the matrix is not positive definite.
    """
    log_det, product = 0.0, 1.0
    for i in range(size):
        for j in range(i + 1):
            value = matrix[i, j]
            for k in range(j):
                value -= matrix[i, k] * matrix[j, k]
            if j < i:
                matrix[i, j] = value / matrix[j, j]
            elif value > 0:
                matrix[i, i] = math.sqrt(value)
                product *= value
                if not 1e-100 < product < 1e100:  # logarithms cost more than the rest
                    log_det, product = log_det + math.log(product), 1.0
            else:
                return math.inf
    return log_det + math.log(product)


@kernel
def solve(root: Floats, vector: Floats) -> None:
    """Overwrite `vector` with `(root root')^-1 vector`, for a root from `cholesky`."""
    size = len(vector)
    for i in range(size):
        value = vector[i]
        for k in range(i):
            value -= root[i, k] * vector[k]
        vector[i] = value / root[i, i]
    for i in range(size - 1, -1, -1):
        value = vector[i] / root[i, i]
        vector[i] = value
        for k in range(i):
            vector[k] -= root[i, k] * value


@kernel
def inverse(root: Floats) -> Floats:
    """Return `(root root')^-1`, for a root from `cholesky`."""
    size = len(root)
    lower = np.zeros((size, size))
    for i in range(size):
        lower[i, i] = 1.0
        for k in range(i):
            factor = root[i, k]
            for j in range(k + 1):
                lower[i, j] -= factor * lower[k, j]
        factor = 1.0 / root[i, i]
        for j in range(i + 1):
            lower[i, j] *= factor
    result: Floats = np.dot(lower.T, lower)
    return result
