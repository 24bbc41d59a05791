"""Factors of a channel too wide for a columns x columns matrix."""

import math
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from mc2vae_plugin.arrays import Floats
from mc2vae_plugin.spectrum import noise_edge

#: Weaker factors than the strongest this many count as noise.
MAX_FACTORS = 30
#: Directions tracked beyond the factors, so that the next one can show itself.
_SPARE = 3


class WideFit(NamedTuple):
    """Factors of p columns, strongest first."""

    loadings: Floats  # L: (p, k)
    noise: Floats  # psi: (p,)
    #: The subjects' factor scores, uncorrelated and at unit variance: (n, k).
    scores: Tensor
    #: The share of each score's variance that is its factor: (k,).
    fidelity: Floats


def fit_wide(
    x: Tensor, design: Tensor, n: float, unseen_variance: Tensor | float, least: int
) -> WideFit:
    """Factor-analyse columns `x`, from which `design` is regressed out, by subspace iteration.

    n degrees of freedom are left. A factor counts if its eigenvalue passes the Marchenko-Pastur
    edge. `unseen_variance` is what each column's variance lacks because its gaps hold expectations.
    """
    p = x.shape[1]
    squares, unseen = x * x, torch.as_tensor(unseen_variance).to(x) + 1e-12
    variance = squares.sum(dim=0) / n + unseen
    scores, noise = _iterate(x, squares, variance, design.to(x), n, unseen, least)
    basis, noise = _basis(scores.double(), design), noise.double()
    cross = (basis.T.to(x) @ x).double() / math.sqrt(n)
    spectrum, turn, cross = _principal(cross, noise)
    noise = _noise(variance.double(), cross, spectrum, n)
    spectrum = spectrum.clamp_min(1.01)
    loadings = (cross.T * (1 - 1 / spectrum).sqrt()).cpu().numpy()
    fidelity = _fidelity(spectrum.cpu().numpy(), p / n)
    return WideFit(loadings, noise.cpu().numpy(), basis @ turn * math.sqrt(n), fidelity)


def _iterate(
    x: Tensor,
    squares: Tensor,
    noise: Tensor,
    design: Tensor,
    n: float,
    unseen_variance: Tensor,
    least: int,
) -> tuple[Tensor, Tensor]:
    """Return the factors' scores (n, k) and the columns' noise, from a first guess at it."""
    rows, p = x.shape
    lengths = squares @ (1 / noise)
    limit = max(least, min(MAX_FACTORS, int(n) // 4, p // 3))
    width = min(limit + _SPARE, p, rows - design.shape[1])
    draws = np.random.default_rng(0).standard_normal((rows, width), dtype=np.float32)
    # Dealing the random start out by row length makes it independent of the rows' order.
    start = torch.as_tensor(draws, device=x.device)[lengths.argsort().argsort()]
    block = x @ (start[:, : least + 2 * _SPARE].T @ x / noise).T
    spread, edge, previous = _row_spread(lengths, p), noise_edge(n, p) / n, None
    for _ in range(30):
        # Rows are whitened too, or each noisy subject would pass for a factor.
        basis = _basis(block / spread, design / spread)
        spectrum, turn, cross = _principal((basis / spread / math.sqrt(n)).T @ x, noise)
        k = min(max(int((spectrum > edge).sum()), least), limit)
        scores = spread * (basis @ turn[:, :k])
        crowded = block.shape[1] < min(k + _SPARE, width)
        if not crowded and _settled(spectrum[: k + 1], previous, edge):
            break
        previous = spectrum[: k + 1]
        # What the factors leave of each column, with rows whitened, and then of each row
        variance = spread[:, 0] ** -2 @ squares / n + unseen_variance
        noise = _noise(variance, cross[:k], spectrum[:k], n)
        weighted = cross / noise
        block = x @ weighted.T
        fitted = scores @ (weighted[:k] @ cross[:k].T) * n - 2 * math.sqrt(n) * block[:, :k]
        leverage = (scores / spread).square().sum(dim=1).clamp_max(0.99)
        lengths = squares @ (1 / noise) + (fitted * scores).sum(dim=1)
        spread = _row_spread(lengths.clamp_min(1e-6) / (1 - leverage), p)
        if crowded:
            block = torch.cat([block, start[:, block.shape[1] : 2 * k + _SPARE]], dim=1)
    return scores, noise


def _basis(block: Tensor, design: Tensor) -> Tensor:
    """Return an orthonormal basis of what `block` adds to `design`."""
    basis: Tensor = torch.linalg.qr(torch.cat([design, block], dim=1)).Q
    return basis[:, design.shape[1] :]


def _principal(cross: Tensor, noise: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Turn directions among subjects, whose covariances with the columns are `cross` (b, p), to
    their principal axes. Returns the eigenvalues, the rotation and the turned `cross`."""
    spectrum, turn = torch.linalg.eigh((cross / noise) @ cross.T)
    turn = turn.flip(1)
    return spectrum.flip(0), turn, turn.T @ cross


def _noise(variance: Tensor, cross: Tensor, spectrum: Tensor, n: float) -> Tensor:
    """Return what the factors leave of each column, less the degrees of freedom that they took."""
    common = (1 - 1 / spectrum.clamp_min(1)) @ cross.square()
    noise = (variance - common).clamp_min(0) * n / max(n - len(cross), 1)
    return noise + variance * ((noise / variance).mean() / n + 1e-6)


def _row_spread(lengths: Tensor, p: int) -> Tensor:
    """Return each subject's relative noise level, (n, 1), shrunk by what chance would give."""
    relative = lengths / lengths.mean()
    trust = (1 - 3 / p / relative.var()).clamp_min(0)
    return (1 + trust * (relative - 1)).clamp_min(0.05).sqrt()[:, None]


def _settled(spectrum: Tensor, previous: Tensor | None, edge: float) -> bool:
    """Whether the factors have stopped moving, and the next eigenvalue is not nearing the edge."""
    if previous is None or len(spectrum) != len(previous):
        return False
    change = (spectrum - previous).abs()
    # Near the edge an eigenvalue creeps, so a small change there still leaves far to go.
    steady = bool((change[:-1] < 0.02 * (spectrum[:-1] - edge).clamp_min(0.1 * edge)).all())
    return steady and bool(change[-1] < max(0.01 * edge, (edge - float(spectrum[-1])) / 3))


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
