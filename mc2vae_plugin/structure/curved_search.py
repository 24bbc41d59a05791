"""The graph under additive curved mechanisms: `s_j = sum_i f_ij(s_i) + e_j` (Eq. 1).

Each latent offers its children two terms, itself and its spline's bends. Their Gram matrix is
corrected for measurement error: a feature `f(t)` carries an error of variance `v E[f'(t)^2]`.
"""

from dataclasses import dataclass

import numpy as np
import torch

from mc2vae_plugin.arrays import Bools, Floats
from mc2vae_plugin.knowledge import Constraints
from mc2vae_plugin.model.curves import N_BENDS, bend_basis
from mc2vae_plugin.structure.arrows import Pattern
from mc2vae_plugin.structure.cumulants import Scores
from mc2vae_plugin.structure.moments import positive_definite
from mc2vae_plugin.structure.order_search import Regressions, search_orders
from mc2vae_plugin.structure.search import edge_prices

import os

#: A bend of which measurement error makes up more than this share is not used.
_MOST_ERROR = 0.7
CAUT = float(os.environ.get("CAUT", 10))
BASE = float(os.environ.get("BASE", 1))


@dataclass(frozen=True)
class CurvedGraph:
    """A graph, and the mechanisms of one DAG that it stands for."""

    pattern: Pattern
    #: Which arrows are curved: (M, M).
    curved: Bools
    weights: Floats  # (D, D)
    bends: Floats  # (D, N_BENDS, D), on `bend_basis`
    noise: Floats  # (D, D), block diagonal


def search_curved(
    scores: Scores,
    latents: Floats,
    may_bend: Bools,
    surcharge: Floats,
    knowledge: Constraints,
    start: Bools,
) -> CurvedGraph | None:
    """Return the best graph if it has a curved edge. `latents` are the scores with covariates."""
    moments, nodes = scores.moments, len(may_bend)
    features = _Features(scores, latents)
    sizes = np.array(moments.sizes)
    counts = np.bincount(moments.owner[features.latent], minlength=nodes)
    # Taking the corrected Gram matrix as observed is overconfident, the more so the more error.
    error = np.bincount(moments.owner, moments.error.diagonal()) / sizes
    caution = BASE + CAUT * (error[:, None] + error + error.mean()) / 3
    straight = caution * edge_prices(moments, np.outer(sizes, sizes))
    bent = caution * edge_prices(moments, np.outer(counts, sizes))
    barred = ~may_bend | (counts == 0)[:, None] | (surcharge > 0)
    price = np.vstack([straight + surcharge, np.where(barred, np.inf, bent)])
    starts = np.cumsum([0, *sizes, *counts])
    regressions = Regressions(
        features.gram, float(moments.n), starts, np.tile(np.arange(nodes), 2), price
    )
    rng = np.random.default_rng(0)
    orders = [rng.permutation(nodes) for _ in range(min(max(300 // nodes, 2), 30))]
    chosen, order, cost = min((search_orders(regressions, o) for o in orders), key=lambda r: r[2])
    curved = chosen.T[nodes:]
    dag = chosen.T[:nodes] | curved
    if not curved.any():
        return None
    pattern = Pattern.of(dag, knowledge)
    for i, j in np.argwhere(curved):
        if pattern.lines[i, j]:
            without = price.copy()
            without[[i, nodes + i], j] = np.inf
            rival = search_orders(regressions._replace(price=without), order)[2]
            if rival - cost > straight[i, j]:
                pattern = pattern.direct(i, j, "nonlinearity")
    return CurvedGraph(pattern, curved, *features.mechanisms(dag, curved))


class _Features:
    """The latents, then each latent's usable bends, with their corrected Gram matrix."""

    def __init__(self, scores: Scores, latents: Floats) -> None:
        self.owner = scores.moments.owner
        size = len(self.owner)
        columns, errors, self.mixes, latent = [], [], [], []
        for i in range(size):
            seen = ~np.isnan(latents[:, i])
            v = max(scores.moments.error[i, i], 0.0)
            mix, values, error = _bends(latents[seen, i], v)
            columns.append(np.zeros((len(latents), len(error))))
            columns[-1][seen] = values
            errors.append(error)
            self.mixes.append(mix)
            latent += [i] * len(error)
        self.latent = np.array(latent, dtype=np.int64)
        seen = (~np.isnan(scores.values))[:, np.concatenate([np.arange(size), self.latent])]
        values = np.hstack([np.nan_to_num(scores.values - np.nanmean(scores.values, 0)), *columns])
        gram = values.T @ values / np.maximum(seen.T.astype(float) @ seen, 1)
        gram[size:, size:] -= np.diag(np.concatenate(errors))
        gram[:size, :size] = scores.covariance
        self.gram = positive_definite(gram, 1e-7 + 0.03 * scores.moments.error.diagonal().mean())

    def mechanisms(self, dag: Bools, curved: Bools) -> tuple[Floats, Floats, Floats]:
        """Regress each channel on its terms. Returns weights, bends and the noise covariance."""
        size = len(self.owner)
        weights, noise = np.zeros((2, size, size))
        bends = np.zeros((size, N_BENDS, size))
        for m in range(len(dag)):
            targets = np.flatnonzero(self.owner == m)
            used = np.concatenate([dag[self.owner, m], curved[self.owner[self.latent], m]])
            slopes = np.zeros((len(used), len(targets)))
            slopes[used] = np.linalg.solve(self.gram[used][:, used], self.gram[used][:, targets])
            weights[:, targets] = slopes[:size]
            own = self.gram[targets]
            noise[np.ix_(targets, targets)] = own[:, targets] - own @ slopes
            for i in np.flatnonzero(curved[self.owner, m]):
                raw = self.mixes[i] @ slopes[size:][self.latent == i]
                weights[i, targets] += raw[0]
                bends[i][:, targets] = raw[1:]
        return weights, bends, noise


def _bends(t: Floats, v: float) -> tuple[Floats, Floats, Floats]:
    """Return bends that are uncorrelated with the latent, with each other and in their errors.

    Returns their weights on `[t, bend_basis(t)]`, their centred values and their error variances.
    """

    def basis(at: Floats) -> Floats:
        return np.column_stack([at, bend_basis(torch.from_numpy(at)).numpy()])

    values, slopes = basis(t), (basis(t + 1e-4) - basis(t - 1e-4)) / 2e-4
    values = values - values.mean(axis=0)
    total, error = values.T @ values / len(t), v * slopes.T @ slopes / len(t)
    true = total - error
    mix = np.vstack([-true[0, 1:] / max(true[0, 0], 1e-2), np.eye(N_BENDS)])
    spread, axes = np.linalg.eigh(mix.T @ total @ mix)
    mix = mix @ (axes[:, spread > 1e-8] / np.sqrt(spread[spread > 1e-8]))
    shares, axes = np.linalg.eigh(mix.T @ error @ mix)
    mix = mix @ axes[:, shares < _MOST_ERROR]
    return mix, values @ mix, shares[shares < _MOST_ERROR]
