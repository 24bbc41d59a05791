"""A channel's columns, given its latents."""

import numpy as np

from mc2vae_plugin.arrays import Floats
from mc2vae_plugin.simulate.design import Design
from mc2vae_plugin.simulate.latents import Curve, relu, signed_sizes, standardise
from mc2vae_plugin.simulate.rows import Rows

WARPS: tuple[Curve, ...] = (np.tanh, np.square, np.abs, np.sin, relu)


def draw_columns(
    latents: Floats, covariates: Floats, rows: Rows, design: Design, rng: np.random.Generator
) -> Floats:
    """Return a channel's values, (n, p), from its latents, (n, d), and the covariates, (n, q)."""
    subjects, size = latents.shape
    width = int(rng.integers(design.columns[0], design.columns[1] + 1))
    if size > 1:  # fewer columns could not tell the block's latents apart
        width = max(width, 3 * size + design.private_factors)
    loadings = signed_sizes(rng, width, size)
    private = signed_sizes(rng, width, design.private_factors)
    private *= rng.uniform(*design.private_strength, design.private_factors)
    noise = rng.uniform(0.5, 1.5, width)
    noise *= noise_scale(loadings, private, noise, rng.uniform(*design.reliability))

    values = noise * rows.noise(lambda n: rng.standard_normal((n, width)), design.lasting_error)
    if design.measurement == "warped":
        values += sum(_warp(latents[:, k], width, rng) * loadings[:, k] for k in range(size))
    else:
        values += latents @ loadings.T
    values += rng.standard_normal((subjects, design.private_factors)) @ private.T
    values += covariates @ rng.normal(0.0, 0.5, (covariates.shape[1], width))
    return np.asarray(values)


def record(values: Floats, design: Design, rng: np.random.Generator) -> Floats:
    """Return `values` as an instrument gives them: as levels, as counts, or in its own units."""
    width = values.shape[1]
    if design.measurement == "ordinal":
        return five_levels(values, rng)
    if design.measurement == "counts":
        return _counts(values, rng)
    return np.asarray((values + rng.normal(0.0, 5.0, width)) * 10 ** rng.uniform(-1, 2, width))


def noise_scale(loadings: Floats, private: Floats, noise: Floats, reliability: float) -> float:
    """Return the factor on `noise`, (p,) standard deviations, that gives this reliability.

    The best score's error covariance is V = (W' N^-1 W)^-1 with N = U U' + diag(noise²), and a
    unit latent's reliability is 1 / (1 + V). A block uses the mean of V's diagonal.
    """
    size = loadings.shape[1]
    whitened = np.hstack([loadings, private]) / noise[:, None]
    gram = whitened.T @ whitened
    prior = np.diag(np.arange(len(gram)) >= size)  # flat for latents, unit for private factors
    low, high = 1e-4, 1e4
    for _ in range(50):
        scale = float(np.sqrt(low * high))
        error = np.linalg.inv(gram / scale**2 + prior).diagonal()[:size].mean()
        low, high = (scale, high) if 1 / (1 + error) > reliability else (low, scale)
    return scale


def five_levels(values: Floats, rng: np.random.Generator) -> Floats:
    """Cut each column into levels 1 to 5 at its own uneven thresholds."""
    width = values.shape[1]
    steps = np.cumsum(rng.uniform(0.3, 1.2, (4, width)), axis=0)
    thresholds = steps - steps.mean(axis=0) + rng.uniform(-0.8, 0.8, width)
    return np.asarray(1.0 + (standardise(values)[:, None] > thresholds).sum(axis=1))


def _warp(latent: Floats, width: int, rng: np.random.Generator) -> Floats:
    """Return `width` columns f(scale * latent + shift) at unit variance, each with its own f."""
    inputs = np.outer(rng.uniform(0.7, 1.5, width), latent) + rng.uniform(-1, 1, (width, 1))
    return standardise(np.column_stack([WARPS[rng.integers(len(WARPS))](row) for row in inputs]))


def _counts(values: Floats, rng: np.random.Generator) -> Floats:
    subjects, width = values.shape
    depth = rng.normal(0.0, 0.5, (subjects, 1))
    abundance = rng.normal(1.5, 1.0, width)
    return np.asarray(rng.poisson(np.exp(depth + abundance + 0.5 * standardise(values))), float)
