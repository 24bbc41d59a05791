"""Neural channels beside linear ones, on curved columns and on images."""

import time
from collections.abc import Mapping
from typing import Any

import pandas as pd

from mc2vae_benchmarks.hidden_channel import hidden_channel_error
from mc2vae_benchmarks.reporting.outputs import Outputs
from mc2vae_benchmarks.scenarios import make
from mc2vae_benchmarks.scenarios.images import mixed_study
from mc2vae_plugin import discover
from mc2vae_plugin.graph import Graph
from mc2vae_plugin.metrics import compare, equivalence_class, latent_recovery
from mc2vae_plugin.progress import track
from mc2vae_plugin.result import Result

_OURS: dict[str, dict[str, Any]] = {
    "linear channels": {"decoder": "linear"},
    "neural channels": {"decoder": "mlp"},
}
_PAPER = {"the preprint's 500 epochs": {"method": "mc2vae-paper"}}
_BASELINES = {f"{name} on summaries": {"method": name} for name in ("pc", "ges", "lingam")}


def warped(seeds: int) -> Outputs:
    """Fit 2,000 subjects of the `warped` family, and predict the channels of 1,000 others."""
    rows = []
    for seed in track(range(seeds), "warped"):
        study = make("warped:n=3000", seed)
        known = {name: table[:2000] for name, table in study.data.items()}
        new = {name: table[2000:] for name, table in study.data.items()}
        for label, options in (_OURS | _PAPER).items():
            result, seconds = timed_discovery(known, seed=seed, **options)
            rows.append(
                {
                    "method": label,
                    "seed": seed,
                    "hidden-channel error": hidden_channel_error(result, new),
                    "latent recovery": latent_recovery(result.latents, study.latents[:2000]).mean(),
                    "SHD": compare(_as_scored(result), study.truth).shd,
                    "seconds": seconds,
                }
            )
    return _findings("warped", pd.DataFrame(rows))


def mixed(seeds: int) -> Outputs:
    """Fit two image channels and three tables."""
    rows = []
    for seed in track(range(seeds), "mixed"):
        problem = mixed_study(seed)
        assert problem.reference is not None
        floor = {"default, given the true latents": {"data": problem.reference.latents}}
        for label, options in (_OURS | _BASELINES | floor).items():
            result, seconds = timed_discovery(**problem.inputs | options, seed=seed)
            score = compare(_as_scored(result), problem.reference.graph, cpdag=True)
            rows.append(
                {
                    "method": label,
                    "seed": seed,
                    "share of exact skeletons": float(score.missing + score.extra == 0),
                    "missing": score.missing,
                    "extra": score.extra,
                    "SHD": score.shd,
                    "seconds": seconds,
                }
            )
    return _findings("mixed", pd.DataFrame(rows))


def timed_discovery(data: Mapping[str, Any], **options: Any) -> tuple[Result, float]:
    """Return the result, and the processor time that it took over all threads."""
    start = time.process_time()
    return discover(data, **options), time.process_time() - start


def _as_scored(result: Result) -> Graph:
    """A peer's DAG is forgiven the arrows that these data cannot settle; ours never is."""
    return result.graph if result.method == "mc2vae" else equivalence_class(result.graph)


def _findings(name: str, runs: pd.DataFrame) -> Outputs:
    """Summarise by means, but times by medians, as a method's first run also imports it."""
    by_method = runs.drop(columns="seed").groupby("method", sort=False)
    summary = by_method.mean().assign(seconds=by_method["seconds"].median())
    return Outputs({name: runs}, {name: summary.map("{:.2f}".format).reset_index()}, {})
