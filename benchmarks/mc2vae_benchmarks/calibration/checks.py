"""How often each check fires on its fault, and on sound studies."""

from collections.abc import Callable
from functools import cache, partial

import numpy as np
import pandas as pd

from mc2vae_benchmarks.calibration.studies import Equation, build, out_of, root, share_of, tabulate
from mc2vae_benchmarks.reporting.outputs import Outputs
from mc2vae_benchmarks.scenarios import make
from mc2vae_plugin import Graph, Knowledge, Result, discover
from mc2vae_plugin.graph.posterior import LINK_BAR
from mc2vae_plugin.text import percent

_FUNNEL: dict[str, Equation] = {
    "a": root,
    "b": root,
    "c": lambda s: 0.6 * s["a"] - 0.5 * s["b"],
    "d": lambda s: 0.7 * s["c"],
}
_HIDDEN_OF_TWO: dict[str, Equation] = {
    **dict.fromkeys(["hidden", "x", "y"], root),
    "a": lambda s: 0.6 * (s["x"] + s["hidden"]),
    "b": lambda s: 0.6 * (s["y"] + s["hidden"]),
}
_HIDDEN_OF_FOUR: dict[str, Equation] = {
    "hidden": root,
    **dict.fromkeys("abcd", lambda s: 0.75 * s["hidden"]),
}


def alarms(seeds: int) -> Outputs:
    """Run each check on a study with its fault, and on the `noisy` family."""
    faults: list[tuple[str, str, Callable[[int], Result]]] = [
        ("graph_fit", "a true edge is forbidden", _forbidden_edge),
        ("misfit", "a true edge is forbidden", _forbidden_edge),
        ("leaks", "two columns share a device", _shared_device),
        ("hidden_causes", "a hidden cause of two channels", partial(_hiding, _HIDDEN_OF_TWO)),
        ("hidden_causes", "a hidden cause of four", partial(_hiding, _HIDDEN_OF_FOUR)),
    ]
    sound = cache(lambda seed: _fired(discover(make("noisy", seed).data)))
    runs = []
    for check, fault, fit in faults:
        for seed in share_of(seeds, 0.4, f"Faults, {check}"):
            runs.append((check, fault, seed, True, check in _fired(fit(seed))))
        for seed in share_of(seeds, 1, f"Sound studies, {check}"):
            runs.append((check, fault, seed, False, check in sound(seed)))
    table = pd.DataFrame(runs, columns=["check", "fault", "seed", "faulty", "fired"])
    return tabulate("alarms", table, ["check", "fault"], _alarm_row)


def contested(seeds: int) -> Outputs:
    """How often the edges that are contested are wrong, beside the other edges."""
    runs = []
    for family in ("clean", "noisy", "small"):
        for seed in share_of(seeds, 0.6, f"Contested edges, {family}"):
            study = make(family, seed)
            result = discover(study.data)
            named = result.diagnostics.contested
            pairs = set(zip(named["source"], named["target"], strict=True))
            runs += [
                (family, seed, *edge, edge in pairs, contradicts(study.dag, result.graph, edge))
                for edge in result.graph.directed_edges + result.graph.undirected_edges
            ]
    table = pd.DataFrame(runs, columns=["family", "seed", "source", "target", "named", "wrong"])
    return tabulate("contested", table, ["family"], _contested_row)


def contradicts(dag: Graph, found: Graph, edge: tuple[str, str]) -> bool:
    """Tell whether the true graph lacks an edge that was found, or reverses its arrow."""
    ways = {edge} if edge in found.directed_edges else {edge, edge[::-1]}
    return ways.isdisjoint(dag.directed_edges)


def _fired(result: Result) -> set[str]:
    checks = result.diagnostics
    fired = {
        "graph_fit": checks.graph_fit and checks.graph_fit.flagged,
        "misfit": checks.misfit["flagged"].any(),
        "leaks": len(checks.leaks),
        "hidden_causes": (checks.hidden_causes["support"] > LINK_BAR).any(),
    }
    return {name for name, sign in fired.items() if sign}


def _forbidden_edge(seed: int) -> Result:
    known = Knowledge(forbidden=[("c", "d"), ("d", "c")])
    return discover(build(_FUNNEL, seed).data, knowledge=known)


def _shared_device(seed: int) -> Result:
    data = build(_FUNNEL, seed).data
    device = np.random.default_rng([seed, 1]).standard_normal(len(data["a"]))
    for name in "ad":
        data[name].iloc[:, 0] += 0.5 * data[name].iloc[:, 0].std() * device
    return discover(data)


def _hiding(equations: dict[str, Equation], seed: int) -> Result:
    data = build(equations, seed).data
    del data["hidden"]
    return discover(data)


def _alarm_row(rows: pd.DataFrame) -> dict[str, object]:
    return {
        "Fired on the fault": out_of(rows["fired"][rows["faulty"]]),
        "Fired on sound studies": out_of(rows["fired"][~rows["faulty"]]),
    }


def _contested_row(rows: pd.DataFrame) -> dict[str, object]:
    return {
        "Studies where it fired": out_of(rows.groupby("seed")["named"].any()),
        "Edges named": percent(rows["named"].mean()),
        "Wrong, of those named": out_of(rows["wrong"][rows["named"]]),
        "Wrong, of the others": out_of(rows["wrong"][~rows["named"]]),
    }
