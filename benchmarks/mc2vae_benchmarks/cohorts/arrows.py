"""Count each method's arrows that follow, or run against, a study's tiers."""

import tomllib
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from mc2vae_benchmarks.reporting.outputs import Outputs
from mc2vae_plugin import InputError, discover
from mc2vae_plugin.metrics import Truth, check_claims
from mc2vae_plugin.progress import track

METHODS = ("mc2vae", "fci", "pc", "boss", "lingam")


def count_arrows(catalogue: Path, rdatasets: Path) -> Outputs:
    """Return each run's counts, and their sums over each group of studies in the catalogue."""
    try:
        groups = tomllib.loads(catalogue.read_text(encoding="utf-8"))
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot read the catalogue {catalogue}: {error}") from error
    studies = [(group, name, own[name]) for group, own in groups.items() for name in own]
    rows = []
    for group, name, study in track(studies, "Cohorts"):
        tiers = [study["roots"], *study["tiers"]]
        channels = {channel: x.split() for tier in tiers for channel, x in tier.items()}
        for method in METHODS:
            result = discover(rdatasets / f"{name}.csv", channels, method=method)
            claims = check_claims(result.graph, truth_of(tiers))
            rows.append((group, name, method, claims.right_arrows, claims.wrong_arrows))
    runs = pd.DataFrame(rows, columns=["studies", "data", "method", "right", "wrong"])
    sums = runs.groupby(["studies", "method"], sort=False)[["right", "wrong"]].sum().astype(str)
    table = (sums["right"] + " / " + sums["wrong"]).unstack().loc[list(groups), list(METHODS)]
    table.insert(0, "studies", [f"{len(own)} {group}" for group, own in groups.items()])
    return Outputs({"cohorts": runs}, {"cohorts": table.reset_index(drop=True)}, {})


def truth_of(tiers: Sequence[Mapping[str, str]]) -> Truth:
    """Rule out the arrows into the first tier, and those from any tier to an earlier one."""
    level = np.repeat(np.arange(len(tiers)), [len(tier) for tier in tiers])
    impossible = ((level[:, None] > level) | (level == 0)) & ~np.eye(len(level), dtype=bool)
    unknown = np.zeros_like(impossible)
    return Truth([name for tier in tiers for name in tier], impossible, unknown, unknown, unknown)
