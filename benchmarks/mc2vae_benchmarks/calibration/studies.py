"""What the experiments share: seeds, small hand-built studies, and the form of their findings."""

import math
from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from mc2vae_benchmarks.reporting.outputs import Outputs
from mc2vae_plugin.arrays import Floats
from mc2vae_plugin.progress import track
from mc2vae_plugin.result import Result
from mc2vae_plugin.simulate import Design, observe

#: A latent's mean, given the earlier latents.
Equation = Callable[[Mapping[str, Floats]], Floats | float]

_MEASURING = Design(columns=(6, 6), reliability=(0.9, 0.9))


class SmallStudy(NamedTuple):
    data: dict[str, pd.DataFrame]
    latents: pd.DataFrame


def root(_: Mapping[str, Floats]) -> float:
    """The equation of a latent without causes."""
    return 0.0


def build(equations: Mapping[str, Equation], seed: int) -> SmallStudy:
    """Draw latents, causes first, with Gaussian noise that brings each variance up to 1."""
    rng = np.random.default_rng(seed)
    latents: dict[str, Floats] = {}
    for name, equation in equations.items():
        mean = equation(latents)
        noise = np.sqrt(1 - np.var(mean)) * rng.standard_normal(_MEASURING.subjects)
        latents[name] = mean - np.mean(mean) + noise
    blocks = {name: values[:, None] for name, values in latents.items()}
    return SmallStudy(observe(blocks, _MEASURING, rng), pd.DataFrame(latents))


def signs(result: Result, latents: pd.DataFrame) -> "pd.Series[float]":
    """Return -1 for each true latent that the fit happened to turn over, and 1 for the others."""
    return result.latents[latents.columns].corrwith(latents).apply(np.sign)


def share_of(seeds: int, share: float, label: str) -> Iterable[int]:
    """Return the first seeds, at least one, and show progress through them."""
    count = math.ceil(seeds * share)
    return track(range(count), label, count)


def out_of(hits: "pd.Series[bool]") -> str:
    return f"{hits.sum():,} of {len(hits):,}"


def tabulate(
    name: str,
    runs: pd.DataFrame,
    by: list[str],
    summarise: Callable[[pd.DataFrame], Mapping[str, object]],
) -> Outputs:
    """Return the runs, and a summary with a row for each group of them."""
    rows = [
        {**dict(zip(map(str.capitalize, by), key, strict=True)), **summarise(group)}
        for key, group in runs.groupby(by, sort=False)
    ]
    return Outputs({name: runs}, {name: pd.DataFrame(rows)}, {})
