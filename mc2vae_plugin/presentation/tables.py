"""A result as tables and sentences of plain text, which the terminal and the report both show."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import pandas as pd

from mc2vae_plugin.presentation.edges import HiddenGroup, shown_edges
from mc2vae_plugin.text import counted, decimal, listed, percent, printable

if TYPE_CHECKING:
    from mc2vae_plugin.results.analysis import Analysis

#: A column's heading, and how its values become text.
Columns = Mapping[str, tuple[str, Callable[[Any], str]]]

_SUPPORT: Columns = {
    "support": ("Support", percent),
    "direction_support": ("Direction", percent),
    "reverse_support": ("Reverse", percent),
    "hidden_support": ("Hidden", percent),
}
_MEANINGS = {
    "Support": "of a link of any kind",
    "Direction": "of an arrow from left to right",
    "Reverse": "of one from right to left",
    "Hidden": "of a hidden common cause",
}
_GLYPHS = {"->": "→", "--": "—", "<->": "↔", "o->": "o→", "<-o": "←o", "o-o": "o—o"}


@dataclass(frozen=True)
class TextTable:
    """Cells that are ready to show. Without rows it is false."""

    headings: list[str]
    #: For each column, whether it holds numbers and so is aligned to the right.
    numeric: list[bool]
    rows: list[tuple[str, ...]]

    def __bool__(self) -> bool:
        return bool(self.rows)


def tabulate(frame: pd.DataFrame, columns: Columns) -> TextTable:
    """Return those of `columns` that `frame` has and that hold anything."""
    headings, numeric, cells = [], [], []
    for name, (heading, show) in columns.items():
        texts = ["" if pd.isna(value) else show(value) for value in frame.get(name, ())]
        if any(texts):
            headings.append(heading)
            numeric.append(frame[name].dtype.kind in "iuf")
            cells.append(texts)
    return TextTable(headings, numeric, list(zip(*cells, strict=True)))


def edge_counts(result: "Analysis") -> str:
    """Return, for example, "5 edges (2 undirected, 1 by a hidden cause)"."""
    graph = result.graph
    counts = {"undirected": graph.undirected_edges, "by a hidden cause": graph.hidden_edges}
    kinds = ", ".join(f"{len(edges):,} {kind}" for kind, edges in counts.items() if edges)
    kind, lagged = "edge", ""
    if result.fit.lagged:
        crossed = len(result.lagged_edges.query("source != target"))
        kind, lagged = "same-visit edge", f" and {counted(crossed, 'lagged edge')}"
    return counted(len(result.edges), kind) + (f" ({kinds})" if kinds else "") + lagged


def size(result: "Analysis") -> str:
    """Return, for example, "2,000 subjects". Rows in groups may be one subject's."""
    rows = "groups" in result.design.columns and not result.design.subjects
    return counted(result.n_subjects, "row" if rows else "subject")


def headline(result: "Analysis") -> str:
    """Return one line on what was found, and in what."""
    return (
        f"{edge_counts(result)} between {counted(len(result.graph.nodes), 'channel')}, from "
        f"{size(result)}, by {printable(result.method)}"
    )


def edges_table(result: "Analysis", ascii: bool = False) -> TextTable:
    """Return a row an edge, but for those that `hidden_sentences` tells as a group."""
    edges, _ = shown_edges(result)
    columns: Columns = {
        "source": ("From", printable),
        "symbol": ("", lambda symbol: symbol if ascii else _GLYPHS.get(symbol) or symbol),
        "target": ("To", printable),
        "weight": ("Weight", decimal),
        "std_error": ("SE", "{:.3f}".format),
        **_supports(edges),
        "oriented_by": ("Oriented by", printable),
        "form": ("Form", lambda form: "" if form in ("positive", "negative") else form),
    }
    return tabulate(edges, columns)


def supports_key(table: TextTable) -> str:
    """Return a sentence on the columns of supports that `table` has, or nothing."""
    meanings = [
        f"{name}, {meaning}" for name, meaning in _MEANINGS.items() if name in table.headings
    ]
    return f"How sure the data are: {'; '.join(meanings)}." if meanings else ""


def hidden_sentences(result: "Analysis") -> list[str]:
    """Return a sentence for each group of channels that a hidden cause links."""
    return sentences(map(_hidden_sentence, shown_edges(result)[1]))


def _hidden_sentence(group: HiddenGroup) -> str:
    size, weights = len(group.channels), group.correlations
    facts = [f"{group.pairs:,} of their {size * (size - 1) // 2:,} pairs"]
    if len(weights):
        facts.append(f"correlations {decimal(weights.min())} to {decimal(weights.max())}")
    if support := percent(group.support):
        facts.append(f"mean support {support}")
    return f"A hidden cause, or several, links {listed(group.channels, size)} ({'; '.join(facts)})."


def near_misses_table(result: "Analysis") -> TextTable:
    """Return the pairs that have no edge but some support."""
    ends: Columns = {"source": ("From", printable), "target": ("To", printable)}
    return tabulate(result.near_misses, {**ends, **_supports(result.near_misses)})


def _supports(edges: pd.DataFrame) -> Columns:
    """Return the columns of supports, without a rival reading that would be 0% in every row."""
    rivals = edges.filter(["reverse_support", "hidden_support"])
    idle = rivals.columns[~(rivals.round(2) > 0).any()]
    return {name: column for name, column in _SUPPORT.items() if name not in idle}


def channels_table(result: "Analysis") -> TextTable:
    """Return a row a channel: how well it is measured, and by which columns."""
    channels = result.diagnostics.channels
    missing = channels[["absent", "gaps"]].any()
    channels = channels.drop(columns=missing.index[~missing]).assign(name=channels.index)
    columns: Columns = {
        "name": ("Channel", printable),
        "latents": ("Latents", "{:.0f}".format),
        "reliability": ("Reliability", decimal),
        "variance_explained": ("Explained", percent),
        "absent": ("Absent", percent),
        "gaps": ("Gaps", percent),
        "top_columns": ("Top columns", printable),
    }
    return tabulate(channels, columns)


def treatments_table(result: "Analysis") -> TextTable:
    """Return a row for each group of a channel's columns that were treated alike."""
    groups = result.columns.groupby(["channel", "treatment"], sort=False, dropna=False)["column"]
    frame = groups.agg(count="size", names=lambda names: listed(map(str, names), 4)).reset_index()
    columns: Columns = {
        "channel": ("Channel", printable),
        "treatment": ("Treated as", printable),
        "count": ("Columns", "{:,}".format),
        "names": ("Names", printable),
    }
    return tabulate(frame, columns)


def covariates_table(result: "Analysis") -> TextTable:
    """Return each covariate's direct effect on each latent, with the longer side in rows."""
    effects, corner = result.covariate_effects, "Latent"
    if effects.empty:
        return TextTable([], [], [])
    if len(effects) > max(effects.shape[1], 6):
        effects, corner = effects.T, "Covariate"
    return TextTable(
        [corner, *map(printable, effects.index)],
        [False, *[True] * len(effects)],
        [(printable(name), *map(decimal, values)) for name, values in effects.items()],
    )


def check_table(rows: pd.DataFrame, most: int = 5) -> TextTable:
    """Return the rows that a check flagged, or its worst few if there are fewer."""
    columns: Columns = {
        "first": ("Channel", printable),
        "second": ("Channel", printable),
        "channels": ("Channels", printable),
        "support": ("Support", percent),
        "correlation": ("Correlation", decimal),
        "p_value": ("p", p_text),
        "flagged": ("", lambda flagged: "flagged" if flagged else ""),
    }
    flagged = int(rows["flagged"].sum()) if "flagged" in rows else len(rows)
    return tabulate(rows.head(max(most, flagged)), columns)


def leaks_table(result: "Analysis", most: int = 20) -> TextTable:
    """Return the pairs of channels between which the fit allowed the most links of columns."""
    columns: Columns = {
        "channel": ("Channel", printable),
        "column": ("Column", printable),
        "other_channel": ("Other channel", printable),
        "other_column": ("Its column", lambda name: printable(name) or "(its latent)"),
        "correlation": ("Correlation", decimal),
        "count": ("Links", str),
    }
    return tabulate(result.diagnostics.leaks_by_pair.head(most), columns)


def graph_fit(result: "Analysis") -> str:
    """Return a sentence on how well the graph fits, or on why that is not known."""
    fit = result.diagnostics.graph_fit
    if fit is None:
        return "The graph's overall fit was not tested."
    if not fit.degrees_of_freedom:
        return "The graph joins every pair of channels, so its fit cannot be tested."
    return (
        f"Against a free latent covariance, the graph has a deviance of {fit.deviance:,.1f} on "
        f"{counted(fit.degrees_of_freedom, 'degree')} of freedom (p {p_text(fit.p_value, '= ')})."
    )


def notes(result: "Analysis") -> list[str]:
    """Return the notes on the input and the fit, and on what the fit allowed for."""
    return sentences([*result.notes, *result.diagnostics.notes])


def sentences(texts: Iterable[str]) -> list[str]:
    """Return notes or messages without repeats, ready to show."""
    return list(dict.fromkeys(map(printable, texts)))


def p_text(p: float, equals: str = "") -> str:
    """Return a p-value to three decimals."""
    return "< 0.001" if p < 0.001 else f"{equals}{p:.3f}"
