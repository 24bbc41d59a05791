"""One run, inside a worker process: make the data, time the fit, score it."""

from functools import lru_cache, partial
from typing import Any

from mc2vae_benchmarks.grid.provenance import versions
from mc2vae_benchmarks.grid.scoring import score, score_lagged
from mc2vae_benchmarks.isolation.processes import serve
from mc2vae_benchmarks.isolation.stopwatch import timed
from mc2vae_benchmarks.labels import Label
from mc2vae_benchmarks.scenarios import Scenario
from mc2vae_benchmarks.scenarios.dataset import Dataset
from mc2vae_plugin import discover
from mc2vae_plugin.registry import find_method


class Trials:
    """Runs trials one after another, and remembers which methods are warm."""

    def __init__(self) -> None:
        self._warm: set[str] = set()

    def __call__(self, method: str, scenario: str, seed: int, time_limit: float) -> dict[str, Any]:
        label = Label.parse(method)
        find_method(label.name)
        dataset = _dataset(scenario, seed)
        fit = partial(discover, **dataset.inputs, method=label.name, seed=seed, **label.settings)
        result, seconds, loaded_code = timed(fit, time_limit)
        if loaded_code or method not in self._warm:
            result, seconds, _ = timed(fit, time_limit)
            self._warm.add(method)
        scores = score(label.name, result.graph, result.latents, dataset.reference)
        scores |= score_lagged(
            result.lagged_edges if result.fit.lagged else None, dataset.reference
        )
        return {**scores, "seconds": seconds, "n": len(result.latents), "versions": versions()}


@lru_cache(maxsize=1)
def _dataset(address: str, seed: int) -> Dataset:
    return Scenario.parse(address).dataset(seed)


if __name__ == "__main__":
    serve(Trials())
