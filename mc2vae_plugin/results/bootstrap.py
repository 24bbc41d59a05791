"""How often each edge comes back when everything is fitted again on resampled subjects."""

import time
from collections.abc import Mapping
from contextlib import closing
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from joblib import delayed
from joblib.parallel import get_active_backend

from mc2vae_plugin.arrays import Bools, Floats
from mc2vae_plugin.data.batch import Batch, ChannelInfo
from mc2vae_plugin.data.cohort import Cohort
from mc2vae_plugin.errors import FitError, InputError
from mc2vae_plugin.graph import Graph
from mc2vae_plugin.graph.knowledge import Constraints
from mc2vae_plugin.progress import track
from mc2vae_plugin.registry import Method
from mc2vae_plugin.workers import worker_pool

MOST_REFITS = 100_000
MOST_WORKERS = 1024
#: A pair without an edge is a near miss if at least this share of refits join it.
NEAR_MISS = 0.1
#: Worker processes take seconds to import torch, so shorter work stays in this process.
_WORTH_PROCESSES_SECONDS = 4.5


@dataclass(frozen=True)
class Support:
    """Shares of the refits that finished; `[i, j]` speaks of nodes i and j."""

    refits: int
    #: Joined by an edge of any kind.
    joined: Floats
    #: Joined by the arrow i -> j.
    arrows: Floats
    notes: tuple[str, ...]

    def annotate(self, edges: pd.DataFrame, graph: Graph) -> pd.DataFrame:
        """Return a table of `source` and `target` with `support` and `direction_support`."""
        places = pd.Index(graph.nodes).get_indexer
        pairs = places(pd.Index(edges["source"])), places(pd.Index(edges["target"]))
        return edges.assign(support=self.joined[pairs], direction_support=self.arrows[pairs])

    def near_misses(self, graph: Graph) -> pd.DataFrame:
        """Return the absent edges that refits often found, each in its commoner direction."""
        absent = (graph.adjacency + graph.adjacency.T == 0) & (self.joined >= NEAR_MISS)
        pairs = [
            (j, i) if self.arrows[j, i] > self.arrows[i, j] else (i, j)
            for i, j in np.argwhere(np.triu(absent, 1))
        ]
        rows = [(graph.nodes[i], graph.nodes[j]) for i, j in pairs]
        table = self.annotate(pd.DataFrame(rows, columns=["source", "target"]), graph)
        return table.sort_values("support", ascending=False, kind="stable", ignore_index=True)


@dataclass(frozen=True, eq=False)  # Dask hashes what it calls
class _Refit:
    """All that a worker needs. Refit k depends on `seed` and k alone."""

    method: Method
    knowledge: Constraints
    seed: int
    options: Mapping[str, Any]
    channels: tuple[ChannelInfo, ...]
    covariates: tuple[str, ...]
    sample: Batch
    index: pd.Index

    def __call__(self, number: int) -> Bools | str:
        """Return the refit's adjacency matrix, or why it failed."""
        rng, n = np.random.default_rng([self.seed, number]), len(self.sample)
        # A subject drawn twice would repeat in every channel at once, which looks like
        # dependence between them. So each subject that the draw hits is used once.
        rows = np.unique(rng.integers(n, size=n))
        cohort = Cohort.from_batch(self.sample.take(rows), self.channels, self.covariates)
        cohort = replace(cohort, index=self.index[rows])
        try:
            fit = self.method.run(cohort, self.knowledge, int(rng.integers(2**31)), self.options)
        except (InputError, FitError, np.linalg.LinAlgError) as error:
            return str(error)
        return np.asarray(fit.graph.adjacency != 0)


def measure_support(
    method: Method,
    cohort: Cohort,
    knowledge: Constraints,
    seed: int,
    options: Mapping[str, Any],
    count: int,
    n_jobs: int | None,
) -> Support:
    """Refit `count` times. The answer does not depend on `n_jobs` or on joblib's backend."""
    whole = len(cohort.sample) == len(cohort)
    index = cohort.index if whole else pd.RangeIndex(len(cohort.sample))
    refit = _Refit(
        method, knowledge, seed, options, cohort.channels, cohort.covariates, cohort.sample, index
    )
    outcomes = _run(refit, count, n_jobs)
    graphs = np.array([outcome for outcome in outcomes if not isinstance(outcome, str)])
    reasons = [outcome for outcome in outcomes if isinstance(outcome, str)]
    failures = [f"{len(reasons)} of {count} bootstrap refits failed: {r}" for r in reasons[:1]]
    if len(reasons) > count / 2:
        raise FitError(f"{failures[0]} A refit has two thirds of the subjects. Use bootstrap=0.")
    partial = f"The bootstrap drew on {len(index):,} of the subjects, so it understates support."
    back = graphs.swapaxes(1, 2)
    notes = (*failures, *([] if whole else [partial]))
    return Support(len(graphs), (graphs | back).mean(0), (graphs & ~back).mean(0), notes)


def _run(refit: _Refit, count: int, n_jobs: int | None) -> list[Bools | str]:
    started = time.perf_counter()
    first = refit(0)
    quick = (time.perf_counter() - started) * count < _WORTH_PROCESSES_SECONDS
    if n_jobs is None:
        n_jobs = get_active_backend()[1] or (1 if quick else -1)
    parallel = worker_pool(n_jobs)
    # Closing the generator on an interrupt is what stops the workers.
    with closing(parallel(delayed(refit)(number) for number in range(1, count))) as rest:
        return [first, *track(rest, "Bootstrap", count - 1)]
