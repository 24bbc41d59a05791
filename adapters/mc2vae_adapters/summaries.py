"""One number a channel and subject, which is all that the usual toolkits can take."""

from collections.abc import Callable, Iterable
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import eigh
from scipy.sparse.linalg import svds

from mc2vae_adapters.adjustment import AdjustedChannel, adjusted_channels, fill_absent
from mc2vae_plugin.arrays import Floats
from mc2vae_plugin.data.cohort import Cohort
from mc2vae_plugin.errors import InputError

#: "pca", "mean", "factor", "vae", or a function from a channel's columns (n, p) to (n,).
Summary: TypeAlias = str | Callable[[Floats], ArrayLike]

#: Beyond this many rows and columns, Lanczos iterations beat a Gram matrix.
_LARGEST_GRAM = 500


def summarise(cohort: Cohort, summary: Summary = "pca", seed: int = 0) -> Floats:
    """Return (n, M) summaries at zero mean and unit variance, without covariates or gaps."""
    function = _summary_function(summary)
    scores = ((channel, function(channel.columns)) for channel in adjusted_channels(cohort))
    return tabulate(scores, seed)


def tabulate(scores: Iterable[tuple[AdjustedChannel, ArrayLike]], seed: int) -> Floats:
    """Put the channels' scores side by side: complete, standardised, and safe for any toolkit."""
    columns = {channel.name: _column(channel, score) for channel, score in scores}
    table = fill_absent(np.column_stack(list(columns.values())), seed)
    table = (table - table.mean(axis=0)) / table.std(axis=0)
    _check_rank(table, list(columns))
    return table


def first_component(x: Floats) -> Floats:
    """Return the first principal component of centred columns, without a wide p x p matrix."""
    n, p = x.shape
    if min(n, p) > _LARGEST_GRAM:
        start = np.random.default_rng(0).standard_normal(min(n, p))
        return _signed(svds(x, k=1, v0=start)[0][:, 0], x)
    gram = x.T @ x if p <= n else x @ x.T
    leading = eigh(gram, subset_by_index=[len(gram) - 1] * 2, check_finite=False)[1][:, 0]
    return _signed(x @ leading if p <= n else leading, x)


def _signed(score: Floats, x: Floats) -> Floats:
    """Make the score rise with the columns' sum or, if that is a tie, with the first column."""
    loadings = score @ x
    return score if loadings.sum() + 1e-6 * loadings[0] >= 0 else -score


def _summary_function(summary: Summary) -> Callable[[Floats], ArrayLike]:
    if callable(summary):
        return summary
    named: dict[str, Callable[[Floats], ArrayLike]] = {
        "pca": first_component,
        "mean": lambda x: x.mean(axis=1),
    }
    if not isinstance(summary, str) or summary not in named:
        raise InputError(f"summary must be one of {list(named)} or a function, not {summary!r}.")
    return named[summary]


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
    column = np.full(len(channel.present), np.nan)
    column[channel.present] = values.ravel() / values.std()
    return column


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
