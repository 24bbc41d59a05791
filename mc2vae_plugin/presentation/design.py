"""The study's design in words and tables: what was declared, lagged edges, and conditions."""

from typing import TYPE_CHECKING

import pandas as pd

from mc2vae_plugin.presentation.tables import Columns, TextTable, p_text, tabulate
from mc2vae_plugin.text import counted, decimal, listed, percent, printable

if TYPE_CHECKING:
    from mc2vae_plugin.results.analysis import Analysis

#: With more conditions than this, a table gives each edge's range of weights.
MOST_CONDITIONS = 6
_MOST_TARGETS = 30


def statements(result: "Analysis") -> list[str]:
    """Return a sentence for each design that was declared."""
    design, levels = result.design, result.schema.design.conditions
    of = {option: f" ({column})" if column else "" for option, column in design.columns.items()}
    lines = []
    if lagged := result.fit.lagged:
        unit = " days" if "datetime" in str(result.index.get_level_values(-1).dtype) else ""
        lines.append(
            f"The rows are {counted(len(result.index), 'visit')} of "
            f"{counted(design.subjects, 'subject')}, with a median interval of "
            f"{lagged.step:.4g}{unit}{of['time']}."
        )
    if "groups" in of:
        lines.append(f"Rows depend on each other within {design.groups:,} groups{of['groups']}.")
    if "sample_weight" in of:
        lines.append(
            f"Survey weights{of['sample_weight']} give an effective sample size of "
            f"{design.effective_size:,.0f}."
        )
    if "conditions" in of:
        free = "levels and spreads" if result.schema.rescaling else "levels"
        lines.append(
            f"Columns may have their own {free} in each of {len(levels):,} conditions"
            f"{of['conditions']}: {listed(levels, 6)}."
        )
    if design.targets:
        acts = (f"{level} on {', '.join(names)}" for level, names in design.targets.items())
        lines.append(f"The conditions are experiments, which act as follows: {'; '.join(acts)}.")
    return lines


def lagged_table(result: "Analysis") -> TextTable:
    """Return a row a lagged edge."""
    edges = result.lagged_edges
    columns: Columns = {
        "source": ("From", printable),
        "target": ("To (next visit)", printable),
        "weight": ("Weight", decimal),
        "std_error": ("SE", "{:.3f}".format),
        "support": ("Support", percent),
        "form": ("Form", str),
    }
    edges = edges if result.fit.supports else edges.drop(columns="support")
    return tabulate(edges.assign(form=lagged_forms(result)), columns)


def lagged_forms(result: "Analysis") -> list[str]:
    """Say of each lagged edge whether it is persistence, or has no sign."""
    blocks = result.diagnostics.channels["latents"] > 1
    return [
        ", ".join(["persistence"] * (a == b) + ["several latents"] * bool(blocks[[a, b]].any()))
        for a, b in zip(result.lagged_edges["source"], result.lagged_edges["target"], strict=True)
    ]


def edge_label(result: "Analysis", source: str, target: str) -> str:
    """Return, for example, "a -> b.2", given two latents whose channels are joined."""
    channels = result.diagnostics.channels["latents"]
    owner = dict(zip(result.latents.columns, channels.index.repeat(channels), strict=True))
    return printable(f"{source} {result.graph.symbol(owner[source], owner[target])} {target}")


def conditions_table(result: "Analysis") -> TextTable:
    """Return a row an edge, with its weight in each condition or else the range of those."""
    levels, rows = result.schema.design.conditions, []
    few = len(levels) <= MOST_CONDITIONS
    for (source, target), own in result.edges_by_condition.groupby(
        ["source", "target"], sort=False
    ):
        cells = [decimal(x) for x in own["weight"].quantile([0, 0.5, 1])]
        if few:
            pairs = zip(own["weight"], own["std_error"], strict=True)
            cells = [f"{decimal(x)} ± {decimal(se)}" if pd.notna(x) else "" for x, se in pairs]
        p, differs = own["p_value"].iloc[0], own["differs"].iloc[0]
        test = p_text(p) if pd.notna(p) else "", "differs" if differs else ""
        rows.append((edge_label(result, str(source), str(target)), *cells, *test))
    headings = [*map(printable, levels)] if few else ["Lowest", "Median", "Highest"]
    table = TextTable(
        ["Edge", *headings, "p", ""], [False, *[True] * len(headings), True, False], rows
    )
    if any(row[-1] for row in rows):
        return table
    return TextTable(table.headings[:-1], table.numeric[:-1], [row[:-1] for row in rows])


def targets_table(result: "Analysis") -> TextTable:
    """Return a row a condition, with the channels that it appears to act on, and how."""
    rows: list[tuple[str, ...]] = []
    for level, own in result.condition_targets.groupby("condition", sort=False):
        order = own.assign(size=own["shift"].abs()).sort_values("size", ascending=False)
        acts = [
            f"{x['channel']} (shift {decimal(x['shift'])}, spread {decimal(x['spread'])}"
            f"{', other weights' if x['weights_differ'] else ''})"
            for x in order.to_dict("records")
        ]
        rows.append((printable(level), printable(listed(acts, 5))))
    if len(rows) > _MOST_TARGETS:
        rows[_MOST_TARGETS:] = [(f"{len(rows) - _MOST_TARGETS:,} more", "see condition_targets")]
    return TextTable(["Condition", "Appears to act on"], [False, False], rows)
