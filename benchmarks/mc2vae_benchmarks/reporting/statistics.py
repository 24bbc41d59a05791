"""Means, intervals and paired differences."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from mc2vae_benchmarks.labels import Label

_AVERAGED = ("precision", "recall", "f1", "skeleton_f1", "latent_recovery", "edges")


def interval(values: "pd.Series[float]") -> tuple[float, float]:
    """Return the mean and the half-width of its 95% Student interval, which needs two values."""
    count = values.count()
    if count < 2:
        return float(values.mean()), np.nan
    return float(values.mean()), float(stdtrit(count - 1, 0.975) * values.std() / np.sqrt(count))


def reference_method(results: pd.DataFrame) -> str:
    """The method that the others are compared with: ours, or else the first."""
    methods = list(results["method"].unique())
    return "mc2vae" if "mc2vae" in methods else str(methods[0])


def summarise(results: pd.DataFrame) -> pd.DataFrame:
    """Return a row for each scenario and method. Failed runs are counted, and enter no mean.

    `difference` is the method's SHD minus the reference method's, over the `pairs` seeds that
    both finished. `verdict` is the reference's: a tie unless the interval excludes zero.
    """
    reference = reference_method(results)
    rows = []
    for scenario, runs in results.groupby("scenario", sort=False):
        base = runs[runs["method"] == reference].set_index("seed")["shd"]
        for method, own in runs.groupby("method", sort=False):
            row = {"scenario": scenario, "method": method, **_means(own)}
            differences = (own.set_index("seed")["shd"] - base).dropna()
            rows.append(row | _paired(differences[:0] if method == reference else differences))
    return pd.DataFrame(rows)


def closest_peers(summary: pd.DataFrame) -> pd.DataFrame:
    """Return each scenario's hardest peer: one that wins if any does, or else the nearest."""
    peers = summary[summary["pairs"] > 0]
    ranked = peers.assign(beaten=peers["verdict"] != "lose").sort_values(["beaten", "difference"])
    return peers.loc[ranked.drop_duplicates("scenario").index].sort_index()


def sweeps(results: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """Return, for each setting that varies, its runs with the columns `family` and `value`."""
    found: dict[str, list[pd.DataFrame]] = {}
    for scenario, runs in results.groupby("scenario", sort=False):
        label = Label.parse(str(scenario))
        for key, value in label.settings.items():
            if isinstance(value, int | float):
                rest = Label(label.name, {k: v for k, v in label.settings.items() if k != key})
                found.setdefault(key, []).append(runs.assign(family=str(rest), value=value))
    tables = {key: pd.concat(parts).dropna(subset="shd") for key, parts in found.items()}
    varied = {
        k: t[t.groupby("family")["value"].transform("nunique") > 1] for k, t in tables.items()
    }
    return {key: table for key, table in varied.items() if len(table)}


def without_sweeps(results: pd.DataFrame) -> pd.DataFrame:
    """Leave out the steps of sweeps, unless there is nothing else."""
    steps = {name for table in sweeps(results).values() for name in table["scenario"]}
    rest = results[~results["scenario"].isin(steps)]
    return rest if len(rest) else results


def _means(runs: pd.DataFrame) -> dict[str, Any]:
    done = runs[runs["status"] == "ok"]
    shd, margin = interval(done["shd"])
    unorientable = done["unorientable"].sum()
    return {
        "runs": len(runs),
        "failed": len(runs) - len(done),
        "shd": shd,
        "shd_margin": margin,
        **{name: done[name].mean() for name in _AVERAGED},
        "unsupported_share": done["unsupported"].sum() / unorientable if unorientable else np.nan,
        "seconds": done["seconds"].median(),
    }


def _paired(differences: "pd.Series[float]") -> dict[str, Any]:
    mean, margin = interval(differences)
    verdict = "tie" if abs(mean) <= margin else "win" if mean > 0 else "lose"
    return {
        "pairs": len(differences),
        "difference": mean,
        "difference_margin": margin,
        "verdict": "" if np.isnan(margin) else verdict,
    }
