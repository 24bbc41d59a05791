"""Compiled code for matrices so small that a NumPy call costs more than its arithmetic.

The first fit after an install waits for the compiler. Numba compiles a callee again into each of
its callers, and each form of `np.zeros` or `np.dot` once more. So kernels are short, seldom call
each other, and where they can, write into arrays that Python hands them.
"""

import math
from collections.abc import Callable
from typing import ParamSpec, TypeVar, cast

import numba
from numba.extending import is_jitted

from mc2vae_plugin.arrays import Floats
from mc2vae_plugin.kernel_cache import keep_on_disk

P = ParamSpec("P")
R = TypeVar("R")


def kernel(function: Callable[P, R], allocates: bool = True) -> Callable[P, R]:
    """Compile `function` on first use and keep it on disk. It runs without the GIL."""
    options = {"nogil": True, "no_cfunc_wrapper": True, "error_model": "numpy", "_nrt": allocates}
    # Sums may be reordered, so that they vectorise; infinities and NaN keep their meaning.
    compiled = numba.njit(fastmath={"reassoc", "contract"}, **options)(function)
    if is_jitted(compiled):  # not under NUMBA_DISABLE_JIT
        keep_on_disk(compiled)
    return cast(Callable[P, R], compiled)


def in_place(function: Callable[P, R]) -> Callable[P, R]:
    """Compile a kernel that neither makes nor returns an array, and so counts no references."""
    return kernel(function, allocates=False)


@in_place
def cholesky(matrix: Floats, size: int) -> float:
    """Factor `matrix[:size, :size]` in its lower triangle.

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


@in_place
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


@in_place
def invert(root: Floats, size: int) -> None:
    """Overwrite a root from `cholesky` with `(root root')^-1`."""
    for i in range(size):  # root^-1
        root[i, i] = 1 / root[i, i]
        for k in range(i):
            factor = -root[i, k] * root[i, i]
            root[i, k] = 0.0
            for j in range(k + 1):
                root[i, j] += factor * root[k, j]
    for i in range(size):
        factor = root[i, i]
        for j in range(i + 1):
            root[i, j] *= factor
        for k in range(i + 1, size):
            factor = root[k, i]
            for j in range(i + 1):
                root[i, j] += factor * root[k, j]
        for j in range(i):
            root[j, i] = root[i, j]


@kernel
def inverse(root: Floats) -> Floats:
    """Return `(root root')^-1`, for a root from `cholesky`."""
    result = root.copy()
    invert(result, len(result))
    return result


@in_place
def quadratic_form(matrix: Floats, vector: Floats, first: int, last: int, work: Floats) -> float:
    """Return `x' M^-1 x` for the block `first:last`, by elimination in a larger matrix `work`."""
    size, total = last - first, 0.0
    for a in range(size):
        for b in range(size + 1):
            work[a, b] = matrix[first + a, first + b] if b < size else vector[first + a]
        for e in range(a):
            factor = work[a, e] / work[e, e]
            for b in range(e + 1, size + 1):
                work[a, b] -= factor * work[e, b]
        total += work[a, size] ** 2 / work[a, a]
    return total
