"""A graph as text that other programs read: JSON, GraphML, DOT and dagitty."""

import json
from typing import TYPE_CHECKING, Any

import pandas as pd

from mc2vae_plugin.graph import Graph, Mark
from mc2vae_plugin.presentation.edges import confounded
from mc2vae_plugin.text import decimal, printable

if TYPE_CHECKING:
    from mc2vae_plugin.results.analysis import Analysis


def to_json(result: "Analysis") -> str:
    """Return `{"nodes": [...], "edges": [...]}`, and a panel's `lagged_edges`.

    A number that is not known is null.
    """
    document: dict[str, Any] = {"nodes": result.graph.nodes}
    for name in ("edges", "lagged_edges") if result.fit.lagged else ("edges",):
        edges = getattr(result, name).replace([float("inf"), -float("inf")], float("nan"))
        document[name] = edges.astype(object).where(edges.notna(), None).to_dict("records")
    return json.dumps(document, indent=2) + "\n"


def to_graphml(found: "Analysis | Graph") -> str:
    """Return GraphML whose arcs carry `symbol` and every column of the edges table.

    Few readers accept a mixed graph, so any edge but an arrow is two arcs with `directed` false.
    """
    import networkx as nx

    graph, edges = _parts(found)
    arcs: nx.DiGraph[str] = nx.DiGraph()
    arcs.add_nodes_from(map(printable, graph.nodes))
    reverse = {}
    if not isinstance(found, Graph):
        reverse = found.pairs.set_index(["target", "source"])["direction_support"].to_dict()
    for source, target, values in edges:
        ends = printable(source), printable(target)
        arcs.add_edge(*ends, **values, symbol=graph.symbol(source, target))
        if not values["directed"]:
            if "direction_support" in values:
                values["direction_support"] = reverse[source, target]
            arcs.add_edge(*ends[::-1], **values, symbol=graph.symbol(target, source))
    # This writes ASCII, with references for other characters, so it needs no declared encoding.
    return "\n".join(nx.generate_graphml(arcs, named_key_ids=True)) + "\n"


def to_dot(found: "Analysis | Graph") -> str:
    """Return Graphviz's DOT, with weights as labels. Only arrows decide the ranks."""
    graph, edges = _parts(found)
    lines = ["node [shape=box, style=rounded];"]
    for name in graph.nodes:
        # Graphviz decodes entities when it draws a name, as if it were HTML.
        label = f" [label={_dot_string(name.replace('&', '&amp;'))}]" if "&" in name else ""
        lines.append(f"{_dot_string(name)}{label};")
    for source, target, values in edges:
        marks = _dot_marks(graph.symbol(source, target))
        if "weight" in values:  # DOT's own `weight` steers the layout and cannot be negative
            marks.append(f'label="{decimal(values["weight"])}"')
        attributes = f" [{', '.join(marks)}]" if marks else ""
        lines.append(f"{_dot_string(source)} -> {_dot_string(target)}{attributes};")
    for a, b in _also_confounded(found):
        lines.append(f"{_dot_string(a)} -> {_dot_string(b)} [{', '.join(_dot_marks('<->'))}];")
    return "digraph channels {\n" + "".join(f"  {line}\n" for line in lines) + "}\n"


def to_dagitty(found: "Analysis | Graph") -> str:
    """Return a model for dagitty.net and its R package: a `dag`, a `pdag` or, for FCI, a `pag`."""
    graph, edges = _parts(found)
    ids = {name: name for name in graph.nodes}
    for name in ids.keys() & {"node", "graph"}:  # dagitty refuses these, even in quotes
        while ids[name] in graph.nodes:
            ids[name] += "_"
    ids = {name: _dagitty_string(id) for name, id in ids.items()}
    lines = [
        id if id == _dagitty_string(name) else f"{id} [label={_dagitty_string(name)}]"
        for name, id in ids.items()
    ]
    for source, target, _ in edges:
        mark = graph.symbol(source, target).replace("o", "@")
        mark = {"-@": "--@", "@-": "@--"}.get(mark, mark)
        lines.append(f"{ids[source]} {mark} {ids[target]}")
    lines += [f"{ids[a]} <-> {ids[b]}" for a, b in _also_confounded(found)]
    kind = "pdag" if graph.undirected_edges else "dag"
    kind = "pag" if (graph.marks == Mark.CIRCLE).any() else kind
    return "\n".join([f"{kind} {{", *lines, "}\n"])


def _parts(found: "Analysis | Graph") -> tuple[Graph, list[tuple[str, str, dict[str, Any]]]]:
    """Return the graph, and each edge's ends and known values."""
    if isinstance(found, Graph):
        kinds = {
            (True, False): found.directed_edges,
            (False, False): found.undirected_edges,
            (False, True): found.hidden_edges,
        }
        return found, [
            (source, target, {"directed": directed, "hidden": hidden})
            for (directed, hidden), pairs in kinds.items()
            for source, target in pairs
        ]
    edges = []
    for row in found.edges.to_dict("records"):
        source, target = row.pop("source"), row.pop("target")
        edges.append((source, target, {str(k): v for k, v in row.items() if not pd.isna(v)}))
    return found.graph, edges


def _also_confounded(found: "Analysis | Graph") -> list[tuple[str, str]]:
    """Return the pairs that have a likely hidden cause beside the edge that is drawn."""
    if isinstance(found, Graph):
        return []
    graph = found.graph
    return Graph(graph.nodes, graph.marks, confounded(found) & ~graph.hidden).hidden_edges


def _dot_marks(symbol: str) -> list[str]:
    if symbol == "->":
        return []
    style = ["style=dotted" if symbol == "<->" else "style=dashed", "constraint=false"]
    if symbol == "--":
        return ["dir=none", *style]
    tail, head = ({"-": "none", "o": "odot"}.get(end, "normal") for end in (symbol[0], symbol[-1]))
    return ["dir=both", f"arrowtail={tail}", f"arrowhead={head}", *style]


def _dot_string(name: str) -> str:
    # A lone backslash would start an escape such as \n or \G. Graphviz draws a pair as one.
    return '"' + printable(name).replace("\\", "\\\\").replace('"', '\\"') + '"'


def _dagitty_string(name: str) -> str:
    # Only a quote can be escaped. A line continuation parts a final backslash from the last one.
    return '"' + printable(name).replace('"', '\\"') + ("\\\n" if name.endswith("\\") else "") + '"'
