"""Fit a method again and again on resampled subjects, and average what it finds."""

import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from joblib import delayed
from joblib.parallel import get_active_backend

from mc2vae_plugin.arrays import Floats
from mc2vae_plugin.data.batch import Batch, ChannelInfo
from mc2vae_plugin.data.cohort import Cohort
from mc2vae_plugin.errors import FitError, InputError
from mc2vae_plugin.graph.posterior import GraphPosterior
from mc2vae_plugin.methods.contract import Fit
from mc2vae_plugin.progress import track
from mc2vae_plugin.workers import worker_pool

MOST_REFITS = 100_000
MOST_WORKERS = 1024
#: Worker processes take seconds to import torch, so shorter work stays in this process.
_WORTH_PROCESSES_SECONDS = 4.5

#: A refit's posterior and the supports of its lagged edges, or why it failed.
_Outcome = tuple[GraphPosterior, Floats | None] | str


class Refits(NamedTuple):
    """The average posterior of the refits that finished, their number, and notes for the user."""

    posterior: GraphPosterior
    #: Their average support for each lagged edge, in a panel.
    lag_support: Floats | None
    finished: int
    notes: tuple[str, ...]


@dataclass(frozen=True, eq=False)  # Dask hashes what it calls
class _Refit:
    """All that a worker needs. Refit k depends on `seed` and k alone."""

    method: Callable[..., Fit]
    seed: int
    channels: tuple[ChannelInfo, ...]
    covariates: tuple[str, ...]
    sample: Batch
    index: pd.Index

    def __call__(self, number: int) -> _Outcome:
        rng, group = np.random.default_rng([self.seed, number]), self.sample.design.group
        unit = np.arange(len(self.sample)) if group is None else group
        # A subject drawn twice would repeat in every channel at once, which looks like
        # dependence between them. So each subject that the draw hits is used once.
        units = int(unit.max()) + 1
        rows = np.flatnonzero(np.isin(unit, rng.integers(units, size=units)))
        cohort = Cohort.from_batch(self.sample.take(rows), self.channels, self.covariates)
        cohort = replace(cohort, index=self.index[rows])
        try:
            fit = self.method(cohort, seed=int(rng.integers(2**31)))
        except (InputError, FitError, np.linalg.LinAlgError) as error:
            return str(error)
        return fit.graphs, fit.lagged.support if fit.lagged else None


def refit(
    method: Callable[..., Fit], cohort: Cohort, seed: int, count: int, n_jobs: int | None
) -> Refits:
    """Call `method(resample, seed=)` `count` times, with the same answer on any joblib backend."""
    whole = len(cohort.sample) == len(cohort)
    index = cohort.index if whole else pd.RangeIndex(len(cohort.sample))
    work = _Refit(method, seed, cohort.channels, cohort.covariates, cohort.sample, index)
    outcomes = _run(work, count, n_jobs)
    finished = [outcome for outcome in outcomes if not isinstance(outcome, str)]
    posteriors, lags = [x for x, _ in finished], [x for _, x in finished if x is not None]
    reasons = [outcome for outcome in outcomes if isinstance(outcome, str)]
    failures = [f"{len(reasons)} of {count} bootstrap refits failed: {r}" for r in reasons[:1]]
    if len(reasons) > count / 2:
        kind = FitError if posteriors else InputError
        raise kind(f"{failures[0]} A refit has two thirds of the subjects. Use bootstrap=0.")
    partial = f"The bootstrap drew on {len(index):,} of the subjects, so it understates support."
    notes = (*failures, *([] if whole else [partial]))
    lag_support = np.mean(lags, axis=0) if lags else None
    return Refits(GraphPosterior.mix(posteriors), lag_support, len(posteriors), notes)


def _run(refit: _Refit, count: int, n_jobs: int | None) -> list[_Outcome]:
    started = time.perf_counter()
    first = refit(0)
    quick = (time.perf_counter() - started) * count < _WORTH_PROCESSES_SECONDS
    if n_jobs is None:
        n_jobs = get_active_backend()[1] or (1 if quick else -1)
    parallel = worker_pool(n_jobs)
    # Closing the generator on an interrupt is what stops the workers.
    with closing(parallel(delayed(refit)(number) for number in range(1, count))) as rest:
        return [first, *track(rest, "Bootstrap", count - 1)]
