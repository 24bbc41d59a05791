"""Run the preprint's experiments, and set the outcome beside what it published."""

import pandas as pd
from joblib import Parallel, delayed

from mc2vae_benchmarks.paper import figures
from mc2vae_benchmarks.paper.experiments import (
    ABLATION,
    DEFAULT,
    GRAPHS,
    PAPER,
    WIDTHS,
    Replicate,
    perform,
)
from mc2vae_benchmarks.reporting.outputs import Outputs
from mc2vae_plugin.progress import track

_COUNTS = ["total", "detected", "missing", "incorrect", "inverted"]
#: The preprint's Table 2.
_PUBLISHED = {"D1": [3, 3, 1, 1, 0], "D2": [3, 2, 1, 0, 0], "D3": [10, 10, 2, 2, 3]}


def rerun(seeds: int, epochs: int, jobs: int) -> Outputs:
    """Fit `seeds` data sets of each kind, and train as many times on the first of D1."""
    grid = [
        Replicate(name, graph, k, k) for name in WIDTHS for graph in GRAPHS for k in range(seeds)
    ]
    repeats = [Replicate("D1", "complete", 0, k) for k in range(seeds)]
    runs = list(dict.fromkeys(grid + repeats))
    work = Parallel(jobs, return_as="generator")(delayed(perform)(run, epochs) for run in runs)
    outcomes = {outcome.run: outcome for outcome in track(work, "Experiments", len(runs))}
    scores = pd.concat([outcomes[run].scores for run in grid], ignore_index=True)
    first = [outcomes[Replicate(name, "complete", 0, 0)] for name in WIDTHS]
    return Outputs(
        {"paper": scores},
        {"paper-edges": _edges(scores), "paper-errors": _errors(scores)},
        {
            "paper-figure-3": figures.reconstructions(first),
            "paper-figure-4": figures.errors([outcomes[run] for run in repeats]),
        },
    )


def _edges(scores: pd.DataFrame) -> pd.DataFrame:
    rows = []
    for (dataset, graph), runs in scores.groupby(["dataset", "graph"], sort=False):
        label = {"data": f"{dataset}, {graph}"}
        if graph == "complete":
            counts = dict(zip(_COUNTS, map(str, _PUBLISHED[str(dataset)]), strict=True))
            rows.append(label | {"method": "as published"} | counts)
        for method in (PAPER, DEFAULT):
            means = runs[runs["method"] == method][[*_COUNTS, "undirected", "shd"]].mean()
            rows.append(label | {"method": method} | {str(k): f"{v:.1f}" for k, v in means.items()})
    return pd.DataFrame(rows).fillna("").rename(columns={"shd": "SHD"})


def _errors(scores: pd.DataFrame) -> pd.DataFrame:
    rows = []
    for (dataset, graph), runs in scores.groupby(["dataset", "graph"], sort=False):
        means = runs.groupby("method", sort=False)[["mse", "hidden"]].mean()
        seen, hidden = means["mse"], means["hidden"]
        rows.append(
            {"data": f"{dataset}, {graph}"}
            | {f"seen: {method}": f"{value:.3f}" for method, value in seen.items()}
            | {"change from the layer": f"{seen[PAPER] / seen[ABLATION] - 1:+.1%}"}
            | {f"hidden: {method}": f"{value:.2f}" for method, value in hidden.items()}
        )
    return pd.DataFrame(rows)
