"""Bring a saved document of format 1 up to today's format."""

from typing import Any

import numpy as np

from mc2vae_plugin.arrays import Bools
from mc2vae_plugin.graph import Graph
from mc2vae_plugin.graph.equivalence import descendants
from mc2vae_plugin.graph.member import Member
from mc2vae_plugin.graph.posterior import GraphPosterior, Supports
from mc2vae_plugin.results import archive


def from_format_1(document: dict[str, Any]) -> dict[str, Any]:
    """Return the document with a posterior, a member and today's table of hidden causes."""
    fit, support, checks = document["fit"], document["support"], document["diagnostics"]
    graph = Graph(fit["nodes"], fit["adjacency"])
    supports = None
    if support:
        supports = Supports(support["joined"], support["arrows"], 0 * support["joined"])._asdict()
    dag = _dag_of_layer(fit, graph) if fit["model"] else None
    suspects = archive.unpack_table(checks["hidden_causes"])
    pairs = [f"{a}, {b}" for a, b in zip(suspects["first"], suspects["second"], strict=True)]
    suspects = suspects[[]].assign(channels=pairs, support=np.nan)
    fit = fit | {
        "marks": graph.marks,
        "notes": [*fit["notes"], *(support["notes"] if support else ())],
        "posterior": _of_rivals(graph, fit["rivals"]),
        "supports": supports,
        "refits": support["refits"] if support else 0,
        "member": None if dag is None else Member.plain(dag)._asdict(),
        **dict.fromkeys(("straightened", "lagged", "panel", "row_moments")),
        "description": [],
    }
    checks = checks | {"hidden_causes": archive.pack_table(suspects)}
    request = document["request"] | {"design": {}}
    summaries = {"diagnostics": checks, "inflation": None, "columns": None}
    return document | {"request": request, "fit": fit, **summaries}


def _of_rivals(graph: Graph, rivals: list[Bools]) -> dict[str, Any] | None:
    """Rivals had no weights. A quarter between them widens intervals, and decides no estimate."""
    if not rivals:
        return None
    parts = [GraphPosterior.certain(g) for g in (graph, *(Graph(graph.nodes, x) for x in rivals))]
    mixed = GraphPosterior.mix(parts, np.array([0.75, *[0.25 / len(rivals)] * len(rivals)]))
    return {
        name: getattr(mixed, name) for name in ("weights", "patterns", "confounded", "siblings")
    }


def _dag_of_layer(fit: dict[str, Any], graph: Graph) -> Bools | None:
    """Format 1 kept the fitted DAG only as the layer's non-zero weights."""
    state, sizes = fit["model"]["state"], fit["moments"]["sizes"]
    links = state["layer.weights"] != 0
    if state["layer.bends"].size:
        links |= state["layer.bends"].any(axis=1)
    owner, dag = np.repeat(np.arange(len(sizes)), sizes), np.zeros(graph.marks.shape, dtype=bool)
    np.logical_or.at(dag, np.ix_(owner, owner), links)
    same_edges = np.array_equal(dag | dag.T, graph.marks != 0) and not (dag & graph.arrows.T).any()
    return dag if same_edges and not descendants(dag).trace() else None
