"""Factors of a channel too wide for a columns x columns matrix."""

import math
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from mc2vae_plugin.arrays import Floats

#: Weaker factors than the strongest this many count as noise.
MAX_FACTORS = 30
_SPARE_DIRECTIONS = 3


class WideFit(NamedTuple):
    """Factors of p columns, strongest first."""

    loadings: Floats  # L: (p, k)
    noise: Floats  # psi: (p,)
    #: The subjects' factor scores, uncorrelated and at unit variance: (n, k).
    scores: Tensor
    #: The share of each score's variance that is its factor: (k,).
    fidelity: Floats


def fit_wide(x: Tensor, n: float, unseen_variance: Tensor | float, least: int) -> WideFit:
    """Factor-analyse centred columns `x`, with n degrees of freedom, by subspace iteration.

    A factor counts if its eigenvalue passes the Marchenko-Pastur edge. `unseen_variance` is what
    each column's variance lacks because its gaps hold expectations.
    """
    rows, p = x.shape
    squares = x.square()
    variance = squares.sum(dim=0) / n + unseen_variance
    # Dealing the random start out by row length makes it independent of the rows' order.
    rank = (squares @ (1 / variance)).argsort().argsort()
    limit = max(least, min(MAX_FACTORS, int(n) // 4, p // 3))
    width = min(limit + _SPARE_DIRECTIONS, p, rows)
    draws = np.random.default_rng(0).standard_normal((rows, width))
    start = torch.as_tensor(draws, device=x.device)[rank]
    block = start[:, : least + 2 * _SPARE_DIRECTIONS]
    noise, edge, previous = variance, _noise_edge(n, p), torch.zeros(0)
    for _ in range(30):
        basis = torch.linalg.qr(block).Q
        cross = basis.T @ x / math.sqrt(n)  # (b, p)
        spectrum, turn = torch.linalg.eigh((cross / noise) @ cross.T)
        spectrum, turn = spectrum.flip(0), turn.flip(1)
        cross = turn.T @ cross
        k = min(max(int((spectrum > edge).sum()), least), limit)
        top = spectrum[:k].clamp_min(1.01)
        loadings = cross[:k].T * (1 - 1 / top).sqrt()
        block = x @ (cross / noise).T
        if k + _SPARE_DIRECTIONS > block.shape[1]:
            block = torch.cat([block, start[:, block.shape[1] : 2 * k]], dim=1)
        elif _settled(spectrum[: k + 1], previous, edge):
            break
        previous = spectrum[: k + 1]
        # The factors took k degrees of freedom from every column's noise.
        noise = (variance - loadings.square().sum(dim=1)).clamp_min(0) * n / max(n - k, 1)
        noise = noise + variance * (noise / variance).mean() / n + 1e-8 * variance
    scores = basis @ turn[:, :k] * math.sqrt(rows)
    fidelity = _fidelity(top.cpu().numpy(), p / n)
    return WideFit(loadings.cpu().numpy(), noise.cpu().numpy(), scores, fidelity)


def _settled(spectrum: Tensor, previous: Tensor, edge: float) -> bool:
    """Whether the factors have stopped moving, and the next eigenvalue is not nearing the edge."""
    if len(spectrum) != len(previous):
        return False
    change = (spectrum - previous).abs()
    steady = bool((change[:-1] < 0.01 * spectrum[:-1]).all())
    return steady and bool(change[-1] < max(0.01 * edge, (edge - float(spectrum[-1])) / 3))


def _noise_edge(n: float, p: int) -> float:
    """Return the largest eigenvalue of white noise, plus three Tracy-Widom scale units."""
    root = math.sqrt(n) + math.sqrt(p)
    return float(root * (root + 3 * (n**-0.5 + p**-0.5) ** (1 / 3)) / n)


def _fidelity(spectrum: Floats, ratio: float) -> Floats:
    """Return each score's squared correlation with its factor, when columns / rows = `ratio`.

    A factor of strength `theta` shows the eigenvalue `(1 + theta) (1 + ratio / theta)`, and its
    scores keep `(1 - ratio / theta^2) / (1 + 1 / theta)` of it (the spiked covariance model).
    """
    excess = np.maximum(spectrum - 1 - ratio, 1e-2)
    strength = (excess + np.sqrt(np.maximum(excess**2 - 4 * ratio, 0))) / 2
    fidelity = (1 - ratio / strength**2) / (1 + 1 / strength)
    # Below the edge the formula gives nothing; the leading direction still names a latent.
    return np.asarray(np.minimum(np.maximum(fidelity, 0.5), 1 - 1 / spectrum))
