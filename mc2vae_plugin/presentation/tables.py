"""A result as tables and sentences of plain text, which the terminal and the report both show."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import pandas as pd

from mc2vae_plugin.text import counted, decimal, listed, percent, printable

if TYPE_CHECKING:
    from mc2vae_plugin.results.analysis import Analysis

#: A column's heading, and how its values become text.
Columns = Mapping[str, tuple[str, Callable[[Any], str]]]

_SUPPORT: Columns = {
    "support": ("Support", percent),
    "direction_support": ("Direction", percent),
}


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


def headline(result: "Analysis") -> str:
    """Return one line on what was found, and in what."""
    edges = result.edges
    found = counted(len(edges), "edge")
    if undirected := int((~edges["directed"]).sum()):
        found += f" ({undirected:,} undirected)"
    return (
        f"{found} between {counted(len(result.graph.nodes), 'channel')}, from "
        f"{counted(result.n_subjects, 'subject')}, by {printable(result.method)}"
    )


def edge_kinds(result: "Analysis") -> list[str]:
    """Say of each edge whether it is positive or negative, or why it has no sign."""
    sizes = result.fit.moments.sizes if result.fit.moments else ()
    blocks = {name for name, size in zip(result.graph.nodes, sizes, strict=False) if size > 1}
    kinds = []
    for edge in result.edges.to_dict("records"):
        if edge["curved"]:
            kinds.append("curved")
        elif blocks & {edge["source"], edge["target"]}:
            kinds.append("several latents")
        else:
            kinds.append("negative" if edge["weight"] < 0 else "positive")
    return kinds


def edges_table(result: "Analysis", arrow: str = "→", line: str = "—") -> TextTable:
    """Return a row an edge."""
    unsigned = [k if k not in ("positive", "negative") else "" for k in edge_kinds(result)]
    columns: Columns = {
        "source": ("From", printable),
        "directed": ("", lambda directed: arrow if directed else line),
        "target": ("To", printable),
        "weight": ("Weight", decimal),
        "std_error": ("SE", "{:.3f}".format),
        **_SUPPORT,
        "oriented_by": ("Oriented by", printable),
        "unsigned": ("Form", str),
    }
    return tabulate(result.edges.assign(unsigned=unsigned), columns)


def near_misses_table(result: "Analysis") -> TextTable:
    """Return the edges that the graph lacks but many bootstrap refits had."""
    ends: Columns = {"source": ("From", printable), "target": ("To", printable)}
    return tabulate(result.near_misses, {**ends, **_SUPPORT})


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


def pairs_table(pairs: pd.DataFrame, most: int = 5) -> TextTable:
    """Return the pairs that a check flagged, or its worst few if there are fewer."""
    columns: Columns = {
        "first": ("Channel", printable),
        "second": ("Channel", printable),
        "correlation": ("Correlation", decimal),
        "p_value": ("p", _p_value),
        "flagged": ("", lambda flagged: "flagged" if flagged else ""),
    }
    return tabulate(pairs.head(max(most, int(pairs["flagged"].sum()))), columns)


def graph_fit(result: "Analysis") -> str:
    """Return a sentence on how well the graph fits, or on why that is not known."""
    fit = result.diagnostics.graph_fit
    if fit is None:
        return (
            "The graph's fit and hidden common causes were not checked, as those tests need "
            "straight-line mechanisms and a graph without cycles."
        )
    if not fit.degrees_of_freedom:
        return "The graph joins every pair of channels, so its fit cannot be tested."
    return (
        f"Against a free latent covariance, the graph has a deviance of {fit.deviance:,.1f} on "
        f"{counted(fit.degrees_of_freedom, 'degree')} of freedom (p {_p_value(fit.p_value, '= ')})."
    )


def sentences(texts: Iterable[str]) -> list[str]:
    """Return notes or messages without repeats, ready to show."""
    return list(dict.fromkeys(map(printable, texts)))


def _p_value(p: float, equals: str = "") -> str:
    return "< 0.001" if p < 0.001 else f"{equals}{p:.3f}"
