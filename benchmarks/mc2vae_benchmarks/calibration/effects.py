"""Total effects against the truth."""

from itertools import permutations

import numpy as np
import pandas as pd

from mc2vae_benchmarks.calibration.studies import Equation, build, root, share_of, signs, tabulate
from mc2vae_benchmarks.reporting.outputs import Outputs
from mc2vae_benchmarks.scenarios import make
from mc2vae_plugin import Knowledge, Result, discover
from mc2vae_plugin.simulate import Simulated
from mc2vae_plugin.text import decimal, percent

#: Each family's share of the seeds.
_FAMILIES = {"noisy": 1, "small": 1, "missing": 0.4, "ordinal": 0.4, "skewed": 0.4}
_CURVES: dict[str, Equation] = {
    "1.2 tanh(2a)": lambda s: 1.2 * np.tanh(2 * s["a"]),
    "1.5 cos(1.2a)": lambda s: 1.5 * np.cos(1.2 * s["a"]),
    "1.4 abs(a)": lambda s: 1.4 * np.abs(s["a"]),
}
_ROUNDING = 1e-9


def coverage(seeds: int) -> Outputs:
    """How often the bounds hold the truth, when the graph too comes from the data."""
    runs = []
    for family, share in _FAMILIES.items():
        for seed in share_of(seeds, share, f"Coverage, {family}"):
            study = make(family, seed)
            result = discover(study.data)
            table, right = beside_truth(result, study), result.graph == study.truth
            runs.append(table.assign(family=family, seed=seed, right_graph=right))
    return tabulate("coverage", pd.concat(runs), ["family"], _coverage_row)


def shrinkage(seeds: int) -> Outputs:
    """The size of estimates against the truth, when each method is told the true graph."""
    runs = []
    for seed in share_of(seeds, 0.3, "Shrinkage"):
        study = make("noisy", seed)
        arrows = study.dag.directed_edges
        others = [pair for pair in permutations(study.dag.nodes, 2) if pair not in arrows]
        known = Knowledge(required=arrows, forbidden=others)
        for method in ("mc2vae", "pc"):
            result = discover(study.data, method=method, knowledge=known)
            table = beside_truth(result, study).query("path_support > 0.5")
            runs.append(table.assign(method=method, seed=seed))
    return tabulate("shrinkage", pd.concat(runs), ["method"], _shrinkage_row)


def curves(seeds: int) -> Outputs:
    """The effect of moving `a` from 0 to 1 along a curve, when the direction is known."""
    runs = []
    for label, curve in _CURVES.items():
        truth = np.diff(curve({"a": np.array([0.0, 1.0])})).item()
        for seed in share_of(seeds, 0.4, f"Curves, {label}"):
            study = build({"a": root, "b": curve}, seed)
            result = discover(study.data, knowledge=Knowledge(tiers=[["a"], ["b"]]))
            sign = signs(result, study.latents)
            effect = result.effect("a", "b", between=(0, sign["a"]))
            covered = effect.low <= truth * sign["b"] <= effect.high
            runs.append((label, seed, truth, effect.estimate * sign["b"], covered))
    table = pd.DataFrame(runs, columns=["curve", "seed", "truth", "estimate", "covered"])
    return tabulate("curves", table, ["curve"], _curve_row)


def true_effects(result: Result, study: Simulated) -> pd.DataFrame:
    """Return each true latent's total effect on each, in the signs of the fitted latents."""
    names, sign = study.latents.columns, signs(result, study.latents).to_numpy()
    totals = np.linalg.inv(np.eye(len(names)) - study.weights.to_numpy()) * np.outer(sign, sign)
    return pd.DataFrame(totals, names, names)


def beside_truth(result: Result, study: Simulated) -> pd.DataFrame:
    """Return `result.effects()` between the true latents, with `truth` and `covered`."""
    names, totals = study.latents.columns, true_effects(result, study).to_numpy()
    table = result.effects()
    table = table[table["cause"].isin(names) & table["outcome"].isin(names)]
    causes, outcomes = (names.get_indexer(pd.Index(table[end])) for end in ("cause", "outcome"))
    truth = totals[causes, outcomes]
    covered = (table["low"] - _ROUNDING <= truth) & (truth <= table["high"] + _ROUNDING)
    return table.assign(truth=truth, covered=covered)


def _coverage_row(rows: pd.DataFrame) -> dict[str, object]:
    identified = rows[rows["identified"]]
    drawn = identified[identified["path_support"] > 0.5]
    return {
        "Studies": rows["seed"].nunique(),
        "All rows": percent(rows["covered"].mean()),
        "Identified": percent(identified["covered"].mean()),
        "With a path": percent(drawn["covered"].mean()),
        "With a path, graph right": percent(drawn.loc[drawn["right_graph"], "covered"].mean()),
        "With a path: share contested": percent(drawn["contested"].mean()),
    }


def _shrinkage_row(rows: pd.DataFrame) -> dict[str, object]:
    truth = rows["truth"]
    return {
        "Effects": f"{len(rows):,}",
        "Slope of estimate on truth": decimal((rows["estimate"] * truth).sum() / (truth**2).sum()),
        "Covered": percent(rows["covered"].mean()),
    }


def _curve_row(rows: pd.DataFrame) -> dict[str, object]:
    return {
        "Studies": len(rows),
        "True effect": decimal(rows["truth"].mean()),
        "Mean estimate": decimal(rows["estimate"].mean()),
        "Covered": percent(rows["covered"].mean()),
    }
