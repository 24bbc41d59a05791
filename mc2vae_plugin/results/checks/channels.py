"""How well each channel is measured, and by which of its columns."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd
import torch

from mc2vae_plugin.arrays import Floats
from mc2vae_plugin.data.batch import Batch, ChannelInfo
from mc2vae_plugin.measurement.messages import as_tensors
from mc2vae_plugin.methods.contract import Fit
from mc2vae_plugin.model.channel import ChannelModel
from mc2vae_plugin.model.linear_channel import LinearChannel
from mc2vae_plugin.model.vae import MultiChannelVAE
from mc2vae_plugin.results.nodes import Nodes
from mc2vae_plugin.results.queries.simulation import balanced_normals, latent_scale, matrix_root

_TOP_COLUMNS = 3


class _Measured(NamedTuple):
    """One channel of p columns and d latents."""

    loadings: Floats  # each column's correlation with each latent, (p, d)
    explained: Floats  # the share of each column's variance that the latents explain, (p,)
    reliability: float
    private_factors: float


def channel_tables(
    infos: tuple[ChannelInfo, ...], nodes: Nodes, fit: Fit, sample: Batch
) -> tuple[pd.DataFrame, pd.DataFrame, pd.DataFrame]:
    """Return the tables `channels`, `loadings` and `gaps`."""
    profiles = _of_model(fit.model, sample) if fit.model else _of_summaries(fit, nodes, sample)
    shares = _shares(sample)
    rows, loadings, gaps, latents = [], [], [], iter(nodes.latent_names)
    for info, x, profile in zip(infos, sample.channels.values(), profiles, strict=True):
        missing = np.isnan(x)
        absent = missing.all(axis=1)
        top = np.argsort(-profile.explained, kind="stable")[:_TOP_COLUMNS]
        rows.append(
            {
                "latents": profile.loadings.shape[1],
                "private_factors": profile.private_factors,
                "reliability": profile.reliability,
                "variance_explained": np.average(profile.explained, weights=_variance(x, shares)),
                "absent": absent.mean(),
                "gaps": missing[~absent].mean(),
                "top_columns": ", ".join(info.columns[j] for j in top),
            }
        )
        labels = {"channel": info.name, "column": info.columns}
        gaps.append(pd.DataFrame({**labels, "share": missing.mean(axis=0)}))
        for values in profile.loadings.T:
            loadings.append(pd.DataFrame({**labels, "latent": next(latents), "loading": values}))
    index = pd.Index([info.name for info in infos], name="channel")
    return (
        pd.DataFrame(rows, index),
        pd.concat(loadings, ignore_index=True),
        pd.concat(gaps, ignore_index=True),
    )


@torch.no_grad()
def _of_model(model: MultiChannelVAE, sample: Batch) -> Iterator[_Measured]:
    """Probe each decoder with latents spread as in the population, so any decoder will do."""
    centre, scale = latent_scale(model)
    xs, c = as_tensors(sample, "cpu")
    c = model.complete_covariates(c)
    means, cov = model.layer.prior(c)
    shares = torch.as_tensor(_shares(sample))
    total = cov + (means - centre).T * shares @ (means - centre)
    for channel, block, x in zip(model.channels, model.layer.blocks(), xs, strict=True):
        prior = total[block, block]
        s = balanced_normals(128, channel.n_latents) @ matrix_root(prior).T
        typical = model.covariate_mean.expand(len(s), -1)
        signal = channel.decode(centre[block] + s, s.new_zeros(len(s), channel.n_private), typical)
        variance = _variance(x.numpy(), shares.numpy())
        loadings = (signal.T @ s / len(s) / scale[block]).numpy() / np.sqrt(variance)[:, None]
        precision = channel.encode(x, c).precision
        doubt = torch.linalg.inv(precision + torch.linalg.inv(prior))[:, 0, 0] / prior[0, 0]
        counted = shares * precision.flatten(1).any(dim=1)
        reliability = float(((1 - doubt) * counted).sum() / counted.sum().clamp_min(1e-300))
        explained = signal.var(dim=0, correction=0).numpy() / variance
        yield _Measured(loadings.clip(-1, 1), explained.clip(0, 1), reliability, _private(channel))


def _private(channel: ChannelModel) -> int:
    """Count the private factors, but not the error that lies along the latents' own loadings."""
    if not isinstance(channel, LinearChannel):
        return channel.n_private
    factors = torch.cat([channel.loadings, channel.private_loadings], dim=1)
    return max(int(torch.linalg.matrix_rank(factors, rtol=1e-8)) - channel.n_latents, 0)


def _of_summaries(fit: Fit, nodes: Nodes, sample: Batch) -> Iterator[_Measured]:
    """Correlate the columns with a summary, which has no error model."""
    for m, x in enumerate(sample.channels.values()):
        seen = ~np.isnan(x)
        centred = np.where(seen, x - np.nansum(x, axis=0) / seen.sum(axis=0).clip(1), 0)
        summary = fit.latents[: len(x), nodes.latents_of(m)]
        summary = summary - summary.mean(axis=0)
        spread = np.sqrt((centred**2).sum(axis=0)[:, None] * (seen.T @ summary**2))
        loadings = centred.T @ summary / np.maximum(spread, 1e-300)
        yield _Measured(loadings, loadings[:, 0] ** 2, np.nan, np.nan)


def _shares(sample: Batch) -> Floats:
    weights = np.ones(len(sample)) if sample.design.weight is None else sample.design.weight
    return np.asarray(weights / weights.sum())


def _variance(x: Floats, shares: Floats) -> Floats:
    seen = ~np.isnan(x)
    x, count = np.where(seen, x, 0), (shares @ seen).clip(1e-300)
    return np.asarray(np.maximum(shares @ x**2 / count - (shares @ x / count) ** 2, 1e-12))
