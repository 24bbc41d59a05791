"""The preprint's data sets, and what it measured on them."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from mc2vae_benchmarks.hidden_channel import hidden_channel_error
from mc2vae_plugin import discover
from mc2vae_plugin.arrays import Floats
from mc2vae_plugin.graph import Graph
from mc2vae_plugin.methods.acyclicity import strongest_dag
from mc2vae_plugin.methods.paper.method import THRESHOLD
from mc2vae_plugin.methods.paper.network import PUBLISHED, side_by_side, train_paper
from mc2vae_plugin.metrics import compare, equivalence_class
from mc2vae_plugin.simulate import Design, observe, simulate

#: Table 1: each channel's number of columns.
WIDTHS = {"D1": (10, 5, 7), "D2": (20, 15, 30), "D3": (20, 15, 30, 10, 5)}
#: Table 2 counts every possible edge, so its graphs were complete. We add sparse ones.
GRAPHS = ("complete", "sparse")
PAPER, ABLATION, DEFAULT = "preprint", "no causal layer", "default"


class Replicate(NamedTuple):
    """One data set, and the seed with which the methods train on it."""

    dataset: str
    graph: str
    data_seed: int
    seed: int


@dataclass(frozen=True)
class Outcome:
    run: Replicate
    #: A row a method.
    scores: pd.DataFrame
    #: The standardised columns side by side, and each method's reconstruction of them: (n, P).
    original: Floats
    reconstructed: dict[str, Floats]


def make_dataset(run: Replicate) -> tuple[dict[str, pd.DataFrame], Graph]:
    """Return 2,000 subjects' standardised channels, and the DAG. A sparse DAG has M - 1 edges."""
    widths = WIDTHS[run.dataset]
    size = len(widths)
    edges = size * (size - 1) // 2 if run.graph == "complete" else size - 1
    design = Design(channels=size, edges=edges, reliability=(0.8, 0.95))
    entropy = [run.data_seed, sum(widths), edges]
    study, rng = simulate(design, entropy), np.random.default_rng([*entropy, 1])
    data = {}
    for name, width in zip(study.dag.nodes, widths, strict=True):
        latent = {name: study.latents[[name]].to_numpy()}
        table = observe(latent, replace(design, columns=(width, width)), rng)[name]
        data[name] = (table - table.mean()) / table.std(ddof=0)
    return data, study.dag


def perform(run: Replicate, epochs: int) -> Outcome:
    """Fit the preprint's model, its ablation and the default method to one data set."""
    data, dag = make_dataset(run)
    channels = [table.to_numpy() for table in data.values()]
    x, rows, reconstructed = side_by_side(channels), [], {}
    for method in (PAPER, ABLATION):
        network = train_paper(
            channels, run.seed, method == PAPER, replace(PUBLISHED, rounds=epochs)
        )
        reconstructed[method] = network.reconstruct(x).numpy()
        hidden = [
            (network.reconstruct(x.masked_fill(own, np.nan)) - x)[:, own].square().mean()
            for own in network.member.T > 0
        ]
        weights = network.weights().numpy()
        found = Graph(dag.nodes, strongest_dag(weights, THRESHOLD))
        rows.append({"hidden": float(np.mean(hidden)), **_counts(found, dag)})
    result = discover(data, seed=run.seed)
    reconstructed[DEFAULT] = np.hstack(list(result.model.reconstruct(data).values()))
    rows.append({"hidden": hidden_channel_error(result, data), **_counts(result.graph, dag)})

    scores = pd.DataFrame(rows).assign(method=list(reconstructed), **run._asdict())
    errors = [column_errors(x.numpy(), fitted) for fitted in reconstructed.values()]
    scores["mse"] = [channel_errors(error, run.dataset).mean() for error in errors]
    return Outcome(run, scores, x.numpy(), reconstructed)


def column_errors(original: Floats, reconstructed: Floats) -> Floats:
    """Return each column's mean squared error, (P,)."""
    return np.asarray(((original - reconstructed) ** 2).mean(axis=0))


def channel_errors(errors: Floats, dataset: str) -> Floats:
    """Average the columns' errors within each channel, (M,)."""
    return np.array([part.mean() for part in np.split(errors, np.cumsum(WIDTHS[dataset])[:-1])])


def _counts(found: Graph, dag: Graph) -> dict[str, int]:
    """Table 2's counts against the DAG, and the distance between the equivalence classes."""
    against = compare(found, dag)
    return {
        "total": len(dag.directed_edges),
        "detected": len(found.directed_edges) + len(found.undirected_edges),
        "missing": against.missing,
        "incorrect": against.extra,
        "inverted": against.reversed,
        "undirected": against.undecided,
        "shd": compare(equivalence_class(found), dag, cpdag=True).shd,
    }
