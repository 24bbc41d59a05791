"""A result in a few lines of plain text."""

import pandas as pd

from mc2vae_plugin.text import counted, listed, printable

_MOST_EDGES = 40


def summarise(
    method: str, n_subjects: int, nodes: list[str], edges: pd.DataFrame, notes: list[str]
) -> str:
    """Return a headline, a line an edge, the channels without any, and the notes."""
    undirected = int((~edges["directed"]).sum())
    counts = counted(len(edges), "edge")
    counts += f" ({undirected} undirected)" if undirected else ""
    lines = [f"Result of {method}: {len(nodes)} channels, {n_subjects:,} subjects, {counts}"]
    shown = edges.head(_MOST_EDGES).to_dict("records")
    pairs = [f"{e['source']} {'->' if e['directed'] else '--'} {e['target']}" for e in shown]
    for pair, edge in zip(pairs, shown, strict=True):
        parts = [
            pair.ljust(max(map(len, pairs))),
            f"{edge['weight']:+.2f} ± {edge['std_error']:.2f}",
        ]
        parts += [f"support {edge['support']:4.0%}"] if "support" in edge else []
        parts += [edge["oriented_by"], "(curved)" if edge["curved"] else ""]
        lines.append("  " + "  ".join(filter(None, parts)))
    if len(edges) > len(shown):
        lines.append(f"  ... and {len(edges) - len(shown)} more in .edges")
    joined = {*edges["source"], *edges["target"]}
    if alone := [name for name in nodes if name not in joined]:
        lines.append(f"Without an edge: {listed(alone)}")
    return "\n".join(map(printable, [*lines, *(f"Note: {note}" for note in notes)]))
