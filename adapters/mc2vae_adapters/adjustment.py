"""What a careful user does before a toolkit sees the data: remove covariates, and fill gaps."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import orth

from mc2vae_plugin.arrays import Bools, Floats
from mc2vae_plugin.data.cohort import Cohort
from mc2vae_plugin.errors import InputError

_ROUNDS = 10


class AdjustedChannel(NamedTuple):
    """A channel's columns, centred and without gaps, for the subjects who have the channel."""

    name: str
    present: Bools  # (n,)
    columns: Floats  # (present.sum(), p)
    had_gaps: bool
    had_covariates: bool

    def spread(self, values: Floats) -> Floats:
        """Return a row for every subject: `values` for those present, and NaN for the rest."""
        rows = np.full((len(self.present), *values.shape[1:]), np.nan)
        rows[self.present] = values
        return rows


def adjusted_channels(cohort: Cohort) -> list[AdjustedChannel]:
    """Return each channel with the covariates regressed out of every column."""
    batches = list(cohort.batches())
    covariates = np.nan_to_num(_stack([batch.covariates for batch in batches]))
    return [
        _adjusted(name, _stack([batch.channels[name] for batch in batches]), covariates)
        for name in cohort.names
    ]


def _stack(parts: list[Floats]) -> Floats:
    return parts[0] if len(parts) == 1 else np.concatenate(parts)


def _adjusted(name: str, x: Floats, covariates: Floats) -> AdjustedChannel:
    gaps = np.isnan(x)
    present = np.asarray(~gaps.all(axis=1))
    if not present.all():
        x, gaps = x[present], gaps[present]
    residuals = _residuals(x, gaps, covariates[present])
    if np.einsum("ij,ij->", residuals, residuals) <= 1e-10 * len(x):
        raise InputError(
            f"Channel {name!r} has no variation left once the covariates are removed. "
            f"Leave out the channel, or the covariate that repeats it."
        )
    return AdjustedChannel(name, present, residuals, bool(gaps.any()), covariates.size > 0)


def _residuals(x: Floats, gaps: Bools, covariates: Floats) -> Floats:
    """Regress each column on the covariates over its observed cells; a gap's residual is zero."""
    if not covariates.shape[1] and not gaps.any():
        return np.asarray(x - x.mean(axis=0))
    basis = orth(np.column_stack([np.ones(len(x)), covariates]))
    residuals = np.where(gaps, 0.0, x)
    for _ in range(_ROUNDS if gaps.any() else 1):  # EM: a gap takes its fitted value
        residuals -= basis @ (basis.T @ residuals)
        residuals[gaps] = 0.0
    return residuals


def fill_absent(summaries: Floats, seed: int) -> Floats:
    """Draw each absent summary from its regression on the subject's others (chained equations).

    Filling in the mean would weaken every correlation, and filling in the prediction alone
    would inflate it.
    """
    absent = np.isnan(summaries)
    rng = np.random.default_rng(seed)
    filled = np.where(absent, np.nanmean(summaries, axis=0), summaries)
    for _ in range(_ROUNDS):
        mean = filled.mean(axis=0)
        precision = np.linalg.pinv(np.cov(filled.T), hermitian=True)
        for j in np.flatnonzero(absent.any(axis=0)):
            rows = absent[:, j]
            noise = rng.standard_normal(rows.sum()) * np.sqrt(precision[j, j])
            filled[rows, j] += (noise - (filled[rows] - mean) @ precision[j]) / precision[j, j]
    return filled
