"""One number a channel and subject, which is all that the usual toolkits can take."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import eigh
from scipy.sparse.linalg import svds

from mc2vae_adapters.adjustment import AdjustedChannel, adjusted_channels, fill_absent
from mc2vae_plugin.arrays import Floats
from mc2vae_plugin.data.cohort import Cohort
from mc2vae_plugin.errors import InputError
from mc2vae_plugin.measurement.channel_factors import MAX_NARROW
from mc2vae_plugin.measurement.factor_analysis import fit_factors

#: "pca", "mean", "factor", "vae", or a function from a channel's columns (n, p) to (n,).
Summary: TypeAlias = str | Callable[[Floats], ArrayLike]

#: Beyond this many rows and columns, Lanczos iterations beat a Gram matrix.
_LARGEST_GRAM = 500

_DESCRIPTIONS = {
    "pca": "first principal component",
    "mean": "mean over its standardised columns",
    "factor": "one-factor score",
    "vae": "latent in a VAE without the causal layer",
}


class Summaries(NamedTuple):
    """A table that is safe for any toolkit, and an account of it for a methods section."""

    #: (n, M), at zero mean and unit variance, without gaps, and of full rank.
    values: Floats
    description: str


def summarise(cohort: Cohort, summary: Summary = "pca", seed: int = 0) -> Summaries:
    """Remove the covariates, summarise each channel, and fill the gaps."""
    if not callable(summary) and str(summary) not in _DESCRIPTIONS:
        raise InputError(
            f"summary must be one of {list(_DESCRIPTIONS)} or a function, not {summary!r}."
        )
    channels = adjusted_channels(cohort)
    kind = "summary by the user's function" if callable(summary) else _DESCRIPTIONS[summary]
    return tabulate(channels, _scores(channels, summary, seed), kind, seed)


def tabulate(
    channels: Sequence[AdjustedChannel], scores: Iterable[ArrayLike], kind: str, seed: int
) -> Summaries:
    """Put the channels' scores side by side. `kind` says what a score is."""
    table = np.column_stack([_column(*pair) for pair in zip(channels, scores, strict=True)])
    steps = [f"each channel's {kind}"]
    if any(channel.had_covariates for channel in channels):
        steps.append("with the covariates regressed out of every column")
    if any(channel.had_gaps for channel in channels):
        steps.append("with missing cells at their expected values")
    if np.isnan(table).any():
        steps.append("with absent channels drawn once by chained regressions")
        table = fill_absent(table, seed)
    table = (table - table.mean(axis=0)) / table.std(axis=0)
    _check_rank(table, [channel.name for channel in channels])
    return Summaries(table, ", ".join(steps))


def first_component(x: Floats) -> Floats:
    """Return the first principal component of centred columns, without a wide p x p matrix."""
    n, p = x.shape
    if min(n, p) > _LARGEST_GRAM:
        start = np.random.default_rng(0).standard_normal(min(n, p))
        return _signed(svds(x, k=1, v0=start)[0][:, 0], x)
    gram = x.T @ x if p <= n else x @ x.T
    leading = eigh(gram, subset_by_index=[len(gram) - 1] * 2, check_finite=False)[1][:, 0]
    return _signed(x @ leading if p <= n else leading, x)


def factor_score(x: Floats) -> tuple[Floats, float]:
    """Return Bartlett's score of a one-factor model, and the variance of its error.

    With loadings `w` and noise variances `psi`, these are `v w' psi^-1 x` and
    `v = 1 / (w' psi^-1 w)`.
    """
    n, p = x.shape
    x = x[:, np.einsum("ij,ij->j", x, x) > 1e-10 * n]
    if p <= min(MAX_NARROW, n / 2):
        fit = fit_factors(x.T @ x / n, n, 1)
        loadings, noise = fit.loadings[:, 0], fit.noise
    else:
        loadings, noise = _wide_factor(x)
    weights = loadings / noise
    error = 1 / float(weights @ loadings)
    return _signed(error * (x @ weights), x), error


def _wide_factor(x: Floats) -> tuple[Floats, Floats]:
    """With many columns, the first component is close enough to the factor to regress on."""
    component, variance = first_component(x), x.var(axis=0)
    loadings = component @ x / (len(x) * component.std())
    return loadings, np.maximum(variance - loadings**2, 1e-3 * variance)


def _signed(score: Floats, x: Floats) -> Floats:
    """Make the score rise with the columns' sum or, if that is a tie, with the first column."""
    loadings = score @ x
    return score if loadings.sum() + 1e-6 * loadings[0] >= 0 else -score


def _scores(
    channels: Sequence[AdjustedChannel], summary: Summary, seed: int
) -> Iterable[ArrayLike]:
    xs = [channel.columns for channel in channels]
    if callable(summary):
        return map(summary, xs)
    if summary == "vae":
        return _vae_scores(channels, seed)
    if summary == "factor":
        return (factor_score(x)[0] for x in xs)
    return map(first_component, xs) if summary == "pca" else (x.mean(axis=1) for x in xs)


def _vae_scores(channels: Sequence[AdjustedChannel], seed: int) -> Iterator[Floats]:
    from mc2vae_plugin.methods.paper.network import vae_summaries

    means = vae_summaries([channel.spread(channel.columns) for channel in channels], seed)
    for channel, mean in zip(channels, means.T, strict=True):
        yield _signed(mean[channel.present], channel.columns)


def _column(channel: AdjustedChannel, score: ArrayLike) -> Floats:
    """Return the score at unit variance, with NaN for the subjects who lack the channel."""
    values, n = np.asarray(score, dtype=float), len(channel.columns)
    if values.shape not in ((n,), (n, 1)) or not np.isfinite(values).all():
        raise InputError(
            f"The summary of channel {channel.name!r} must be one finite number for each of its "
            f"{n} subjects; the function returned shape {values.shape}."
        )
    if values.std() <= 1e-12 * max(1.0, abs(values.mean())):
        raise InputError(
            f"The summary of channel {channel.name!r} is constant. Choose another `summary`."
        )
    return channel.spread(values.ravel() / values.std())


def _check_rank(table: Floats, names: list[str]) -> None:
    """On a singular covariance, the toolkits crash or return arbitrary graphs."""
    n, m = table.shape
    if n < m + 3:
        raise InputError(
            f"A baseline needs at least {m + 3} subjects for {m} channels, but there are {n}."
        )
    values, vectors = np.linalg.eigh(table.T @ table / n)
    if values[0] < 1e-10:
        tied = [names[j] for j in np.flatnonzero(np.abs(vectors[:, 0]) > 1e-4)]
        raise InputError(
            f"The summaries of the channels {tied} determine one another. Leave one of them out."
        )
