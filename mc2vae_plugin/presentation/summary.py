"""A result in a few lines of plain text."""

from collections.abc import Hashable, Mapping
from typing import TYPE_CHECKING, Any

from mc2vae_plugin.graph.posterior import LINK_BAR
from mc2vae_plugin.presentation import design, narrative, tables
from mc2vae_plugin.presentation.edges import shown_edges
from mc2vae_plugin.text import listed, printable

if TYPE_CHECKING:
    from mc2vae_plugin.results.analysis import Analysis

_MOST_EDGES = 40


def summarise(result: "Analysis") -> str:
    """Return a headline, the failed checks, a line an edge, the channels without any, and notes."""
    nodes = result.graph.nodes
    lines = [
        f"Result of {result.method}: {len(nodes)} channels, {tables.size(result)}, "
        f"{tables.edge_counts(result)}",
        *(f"Design: {line}" for line in design.statements(result)),
        *(f"Warning: {message}" for message in result.diagnostics.messages),
    ]
    edges, _ = shown_edges(result)
    shown = edges.head(_MOST_EDGES).to_dict("records")
    pairs = [printable(f"{edge['source']} {edge['symbol']} {edge['target']}") for edge in shown]
    width = max(map(len, pairs), default=0)
    lines += [f"  {pair:{width}}  {_facts(edge)}" for pair, edge in zip(pairs, shown, strict=True)]
    if len(edges) > len(shown):
        lines.append(f"  ... and {len(edges) - len(shown)} more in .edges")
    lines += [f"  {sentence}" for sentence in tables.hidden_sentences(result)]
    lines += _lagged(result)
    lines += narrative.binary_levels(result)
    crossed = result.lagged_edges.query("source != target")
    joined = {x for table in (result.edges, crossed) for x in (*table["source"], *table["target"])}
    if alone := [name for name in nodes if name not in joined]:
        lines.append(f"Without an edge: {listed(alone)}")
    return "\n".join(map(printable, [*lines, *(f"Note: {note}" for note in tables.notes(result))]))


def _lagged(result: "Analysis") -> list[str]:
    edges, forms = result.lagged_edges.to_dict("records"), design.lagged_forms(result)
    pairs = [printable(f"{edge['source']} -> {edge['target']}") for edge in edges[:_MOST_EDGES]]
    lines = ["To the next visit:"] * bool(edges)
    for pair, edge, form in zip(pairs, edges, forms, strict=False):
        support = f"  support {edge['support']:4.0%}" if result.fit.supports else ""
        facts = f"{edge['weight']:+.2f} ± {edge['std_error']:.2f}{support}  {form}"
        lines.append(f"  {pair:{max(map(len, pairs))}}  {facts}".rstrip())
    more = len(edges) - len(pairs)
    return lines + [f"  ... and {more} more in .lagged_edges"] * bool(more)


def _facts(edge: Mapping[Hashable, Any]) -> str:
    sign = " " if edge["form"] == "several latents" else "+"
    facts = [f"{edge['weight']:{sign}.2f} ± {edge['std_error']:.2f}"]
    if "support" in edge:
        facts.append(f"support {edge['support']:4.0%}")
        if not edge["hidden"]:
            facts.append(f"direction {edge['direction_support']:4.0%}")
            facts += [] if edge["directed"] else [f"reverse {edge['reverse_support']:4.0%}"]
        if edge["hidden"] or edge["hidden_support"] > LINK_BAR:
            facts.append(f"hidden    {edge['hidden_support']:4.0%}")
    facts += [
        edge["oriented_by"],
        "" if edge["form"] in ("positive", "negative") else f"({edge['form']})",
    ]
    return "  ".join(filter(None, facts))
