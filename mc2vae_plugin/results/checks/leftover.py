"""Correlation between channels that their latents do not carry."""

import math
from itertools import combinations

import numpy as np
import torch
from torch import Tensor

from mc2vae_plugin.arrays import Floats, Ints, group_sums
from mc2vae_plugin.data.batch import Batch
from mc2vae_plugin.measurement.messages import as_tensors
from mc2vae_plugin.model.channel import ChannelModel
from mc2vae_plugin.model.vae import MultiChannelVAE
from mc2vae_plugin.results.checks.pairs import FALSE_ALARMS, Pair

#: This many subjects show a correlation of `_NOTABLE` beyond doubt.
_MOST_ROWS = 5000
_NOTABLE = 0.1
#: A wider channel is represented by its residuals' leading components alone.
_MOST_COLUMNS = 40
_COMPONENTS = 5


@torch.no_grad()
def leftover(model: MultiChannelVAE, sample: Batch) -> list[Pair]:
    """Return each pair's strongest correlation between one channel's residuals and the other.

    A residual is a column less what its own channel's evidence explains. If the latents carry
    all that channels share, it is independent of every other channel.
    """
    sample = sample.take(slice(None, None, -(-len(sample) // _MOST_ROWS)))
    xs, c = as_tensors(sample, "cpu")
    c = model.complete_covariates(c)
    names, sizes = list(sample.channels), model.layer.sizes
    features = [_features(channel, x, c) for channel, x in zip(model.channels, xs, strict=True)]
    squares = [f**2 for f in features]
    present = [f != 0 for f in features]
    lasting = [_lasting(f, sample.design.group) for f in features]
    couples, pairs = list(combinations(range(len(names)), 2)), []
    for a, b in couples:
        products = features[a].T @ features[b]
        products[: sizes[a], : sizes[b]] = 0  # latent with latent is the graph's business
        # Scaling a sum of products by their own squares allows for gaps and heavy tails.
        variance = squares[a].T @ squares[b] * (1 + np.outer(lasting[a], lasting[b]))
        z = np.abs(products) / np.sqrt(variance + 1e-12)
        i, j = np.unravel_index(z.argmax(), z.shape)
        spread = (squares[a][:, i] @ present[b][:, j]) * (squares[b][:, j] @ present[a][:, i])
        correlation = float(products[i, j] / np.sqrt(spread + 1e-12))
        p = min(1.0, z.size * math.erfc(z[i, j] / math.sqrt(2)))  # Bonferroni
        flagged = p * len(couples) < FALSE_ALARMS and abs(correlation) > _NOTABLE
        pairs.append(Pair(names[a], names[b], correlation, p, flagged))
    return pairs


def _lasting(features: Floats, group: Ints | None) -> Floats:
    """Return `r sqrt(m - 1)` for each feature's intraclass correlation r, in groups of m rows.

    Groups inflate the variance of two features' covariance by `1 + (m - 1) r_a r_b`.
    """
    if group is None:
        return np.zeros(features.shape[1])
    partners = np.bincount(group)[group].mean() - 1
    together = (group_sums(features, group) ** 2).sum(axis=0) / ((features**2).sum(axis=0) + 1e-12)
    return np.asarray((together - 1).clip(0) / np.sqrt(partners + 1e-12))


def _features(channel: ChannelModel, x: Tensor, c: Tensor) -> Floats:
    """Return the channel's evidence and then its residuals, centred, with zeros for gaps."""
    score = channel.encode(x, c).score
    rest = _centred(x - channel.decode(score, x.new_zeros(len(x), channel.n_private), c))
    residuals = rest[:, rest.square().mean(dim=0) > 1e-6].float().numpy()
    score = _centred(score.where(~x.isnan().all(dim=1, keepdim=True), torch.nan))
    parts = [score.float().numpy()]
    if residuals.shape[1] <= _MOST_COLUMNS:
        parts.append(residuals)
    if residuals.shape[1] > 2:
        parts.append(_leading_components(residuals))
    return np.hstack(parts)


def _leading_components(residuals: Floats) -> Floats:
    """Return a few leading principal components, roughly, by subspace iteration."""
    count = min(_COMPONENTS, residuals.shape[1] // 2)
    axes = np.random.default_rng(0).standard_normal((residuals.shape[1], count), np.float32)
    for _ in range(4):
        axes = np.linalg.qr(residuals.T @ (residuals @ axes)).Q
    return np.asarray(residuals @ axes)


def _centred(values: Tensor) -> Tensor:
    return (values - values.nanmean(dim=0)).nan_to_num()
