"""A graph as text that other programs read: JSON, GraphML, DOT and dagitty."""

import json
from typing import TYPE_CHECKING, Any

import pandas as pd

from mc2vae_plugin.graph import Graph
from mc2vae_plugin.text import decimal, printable

if TYPE_CHECKING:
    from mc2vae_plugin.results.analysis import Analysis


def to_json(result: "Analysis") -> str:
    """Return `{"nodes": [...], "edges": [...]}`, with null for a number that is not known."""
    edges = result.edges.replace([float("inf"), -float("inf")], float("nan")).astype(object)
    records = edges.where(edges.notna(), None).to_dict("records")
    return json.dumps({"nodes": result.graph.nodes, "edges": records}, indent=2) + "\n"


def to_graphml(found: "Analysis | Graph") -> str:
    """Return GraphML whose edges carry every column of the edges table.

    Few readers accept a mixed graph, so an undirected edge is two arcs with `directed` false.
    """
    import networkx as nx

    nodes, edges = _parts(found)
    graph: nx.DiGraph[str] = nx.DiGraph()
    graph.add_nodes_from(nodes)
    for source, target, values in edges:
        graph.add_edge(source, target, **values)
        if not values["directed"]:
            graph.add_edge(target, source, **values)
    # This writes ASCII, with references for other characters, so it needs no declared encoding.
    return "\n".join(nx.generate_graphml(graph, named_key_ids=True)) + "\n"


def to_dot(found: "Analysis | Graph") -> str:
    """Return Graphviz's DOT, with weights as labels. An undirected edge has `dir=none`."""
    nodes, edges = _parts(found)
    lines = ["node [shape=box, style=rounded];"]
    for name in nodes:
        # Graphviz decodes entities when it draws a name, as if it were HTML.
        label = f" [label={_dot_string(name.replace('&', '&amp;'))}]" if "&" in name else ""
        lines.append(f"{_dot_string(name)}{label};")
    for source, target, values in edges:
        marks = [] if values["directed"] else ["dir=none", "style=dashed"]
        if "weight" in values:  # DOT's own `weight` steers the layout and cannot be negative
            marks.append(f'label="{decimal(values["weight"])}"')
        attributes = f" [{', '.join(marks)}]" if marks else ""
        lines.append(f"{_dot_string(source)} -> {_dot_string(target)}{attributes};")
    return "digraph channels {\n" + "".join(f"  {line}\n" for line in lines) + "}\n"


def to_dagitty(found: "Analysis | Graph") -> str:
    """Return a model for dagitty.net and its R package: a `pdag` if any edge is undirected."""
    nodes, edges = _parts(found)
    lines = [_dagitty_string(name) for name in nodes]
    for source, target, values in edges:
        mark = "->" if values["directed"] else "--"
        lines.append(f"{_dagitty_string(source)} {mark} {_dagitty_string(target)}")
    kind = "dag" if all(values["directed"] for _, _, values in edges) else "pdag"
    return "\n".join([f"{kind} {{", *lines, "}\n"])


def _parts(found: "Analysis | Graph") -> tuple[list[str], list[tuple[str, str, dict[str, Any]]]]:
    """Return the names, and each edge's ends and known values."""
    rows: list[dict[Any, Any]]
    if isinstance(found, Graph):
        graph = found
        rows = [
            {"source": source, "target": target, "directed": directed}
            for directed, pairs in ((True, graph.directed_edges), (False, graph.undirected_edges))
            for source, target in pairs
        ]
    else:
        graph, rows = found.graph, found.edges.to_dict("records")
    edges = []
    for row in rows:
        source, target = printable(row.pop("source")), printable(row.pop("target"))
        edges.append((source, target, {str(k): v for k, v in row.items() if not pd.isna(v)}))
    return [printable(name) for name in graph.nodes], edges


def _dot_string(name: str) -> str:
    # A lone backslash would start an escape such as \n or \G. Graphviz draws a pair as one.
    return '"' + name.replace("\\", "\\\\").replace('"', '\\"') + '"'


def _dagitty_string(name: str) -> str:
    # Only a quote can be escaped. A line continuation parts a final backslash from the last one.
    return '"' + name.replace('"', '\\"') + ("\\\n" if name.endswith("\\") else "") + '"'
