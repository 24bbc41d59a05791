"""Find a fitted model's columns in new data."""

import re
from collections import Counter
from collections.abc import Hashable, Iterable, Mapping, Sequence
from itertools import groupby

from mc2vae_plugin.data.block import describe_column
from mc2vae_plugin.data.columns import Columns
from mc2vae_plugin.data.grouping import Selection, is_pair, select, select_rest
from mc2vae_plugin.data.layout import COVARIATE_TABLE, Tables
from mc2vae_plugin.errors import InputError
from mc2vae_plugin.names import Names, listing
from mc2vae_plugin.reading.table import Table
from mc2vae_plugin.spelling import suggestion


def match_columns(
    tables: Tables,
    channels: Mapping[str, Columns],
    covariates: Columns | None,
    table_labels: Sequence[str] | None,
) -> tuple[dict[str, list[Selection]], list[Selection]]:
    """Return where the fitted channels and covariates are, leaving out any wholly absent.

    `table_labels` are the labels of the one table that the model was fitted on, if it was.
    """
    own = _own_tables(tables, channels, table_labels)
    spare = [table for name, table in tables.data.items() if name not in own.values()]
    own = {
        name: at
        for name, at in own.items()
        if not _continues(channels[name], tables.data[at], spare)
    }
    found = {
        name: [_match_whole(own[name], tables.data[own[name]], channels[name])] for name in own
    }
    pool = {name: table for name, table in tables.data.items() if name not in own.values()}
    if not tables.separate and pool:
        pool = {name: _labelled(table, table_labels) for name, table in pool.items()}
    for name, columns in channels.items():
        if name not in found and (parts := _search(pool, columns, channels)):
            found[name] = parts
    known = _match_covariates(tables, covariates) if covariates else []
    if not covariates and tables.extra and tables.extra.labels and tables.covariate_names is None:
        raise InputError("The model was fitted without covariates. Leave them out.")
    used = {selection.table for group in (*found.values(), known) for selection in group}
    if tables.separate and (unknown := [name for name in pool if name not in used]):
        raise InputError(
            f"The model has no channel {unknown[0]!r}. {suggestion(unknown[0], channels)}"
        )
    if not found:
        name, columns = next(iter(channels.items()))
        raise InputError(
            f"The data has none of the model's columns, such as {str(columns.labels[0])!r} of "
            f"channel {name!r}. Pass it with the names that the model was fitted on."
        )
    return found, known


def _own_tables(
    tables: Tables, channels: Mapping[str, Columns], table_labels: Sequence[str] | None
) -> dict[str, str]:
    """Return, by channel, the table that stands for it."""
    names = list(tables.data)
    if not tables.separate and (len(channels) > 1 or table_labels is not None):
        # A lone file may be named after its channel.
        own = table_labels is None or not tables.data[names[0]].named
        return {name: name for name in names if name in channels and own and name != "data"}
    if not tables.separate or names == [f"channel_{k + 1}" for k in range(len(channels))]:
        return dict(zip(channels, names, strict=True))
    lookup = Names(names)
    return {name: names[found[0]] for name in channels if (found := lookup.find(name))}


def _continues(columns: Columns, table: Table, others: Sequence[Table]) -> bool:
    """Say whether columns that a channel's own table lacks are in other tables."""
    absent = (x for x in columns.labels if not table.names.find(x)) if columns.named else ()
    return any(other.names.find(label) for label in (absent if others else ()) for other in others)


def _labelled(table: Table, table_labels: Sequence[str] | None) -> Table:
    """Give a bare array the labels of the fitted table."""
    if table.named:
        return table
    if table_labels is None or len(table_labels) != len(table.labels):
        remedy = "Pass a mapping from channel names to data"
        if table_labels is not None:
            remedy = f"The model was fitted on {len(table_labels):,}; pass the same ones"
        raise InputError(f"The data has {len(table.labels):,} unnamed columns. {remedy}.")
    table.labels = table_labels
    table.names = Names(table_labels)
    return table


def _match_whole(name: str, table: Table, columns: Columns) -> Selection:
    if columns.image_shape and table.image_shape != columns.image_shape:
        raise InputError(
            f"Channel {columns.channel!r} was fitted on images of shape {columns.image_shape}, but "
            f"the data has {table.image_shape or (len(table.labels),)}. Pass images of that shape."
        )
    if table.named and (columns.named or all(table.names.find(x) for x in columns.labels)):
        return select(name, table, _positions(table, table.names, columns, columns.labels))
    rest = select_rest(name, table)
    where = f"Channel {columns.channel!r} has" if columns.channel else "The covariates have"
    if len(rest.labels) != len(columns.labels):
        raise InputError(
            f"{where} {len(rest.labels):,} column(s), but the model was fitted on "
            f"{len(columns.labels):,}. Pass the same columns in the same order."
        )
    if table.named and not _in_order(rest.labels):
        raise InputError(
            f"{where} named columns ({listing(rest.labels, 3)}), but the model was fitted on an "
            "array, so their order cannot be checked. Pass an array in the fitted order, or fit "
            "on named columns."
        )
    return rest


def _in_order(labels: Sequence[Hashable]) -> bool:
    """Say whether names show their own order, as x1, x2 and x3 do."""
    parts = [re.fullmatch(r"(.*?)(\d+)", str(label)) for label in labels]
    steps = [(part[1], int(part[2]) - k) for k, part in enumerate(parts) if part]
    return len(labels) == 1 or (len(steps) == len(labels) and len(set(steps)) == 1)


def _search(
    pool: Mapping[str, Table], columns: Columns, channels: Mapping[str, Columns]
) -> list[Selection]:
    """Look for a channel's columns among those of tables that hold several channels."""
    lookups, homes = {}, dict[Hashable, str]()
    for name, table in pool.items():
        if table.channel not in (None, columns.channel):
            continue
        paired = any(map(is_pair, table.labels)) and not any(map(is_pair, columns.labels))
        inner = paired and Names([_within(label, columns.channel) for label in table.labels])
        names = lookups[name] = inner or table.names
        hits = [label for label in columns.labels if names.find(label)]
        others = [
            c for c in channels.values() if c is not columns and not (paired or table.channel)
        ]
        if hits and (rival := next((c for c in others if hits[0] in c.labels), None)):
            raise InputError(
                f"Channels {columns.channel!r} and {rival.channel!r} both have a column "
                f"{str(hits[0])!r}, so {name!r} could mean either. Pass a mapping from the "
                "model's channel names to data."
            )
        homes = dict.fromkeys(hits, name) | homes
    if not homes:
        return []
    first = next(iter(homes.values()))
    runs = groupby(columns.labels, lambda label: homes.get(label, first))
    return [select(n, pool[n], _positions(pool[n], lookups[n], columns, run)) for n, run in runs]


def _within(label: Hashable, channel: str | None) -> Hashable:
    return label[1] if is_pair(label) and str(label[0]) == channel else label


def _positions(
    table: Table, names: Names, columns: Columns, labels: Iterable[Hashable]
) -> list[int]:
    positions, seen = [], Counter[Hashable]()
    for label in labels:
        found = names.find(label)
        if len(found) <= seen[label]:
            raise InputError(
                f"{describe_column(columns.channel, label)} is not in the data, but the model was "
                f"fitted on it. {suggestion(label, table.labels)} If it was not measured, add it "
                "as an empty column."
            )
        positions.append(found[seen[label]])
        seen[label] += 1
    return positions


def _match_covariates(tables: Tables, columns: Columns) -> list[Selection]:
    """Covariates that are wholly absent are gaps, as a channel would be."""
    if tables.extra is not None and tables.covariate_names is None:
        return [_match_whole(COVARIATE_TABLE, tables.extra, columns)]
    searched = {n: t for n, t in tables.all.items() if t.named or not tables.separate}
    selections, absent = [], []
    for label in columns.labels if columns.named or tables.covariate_names else ():
        holders = [name for name, table in searched.items() if table.names.find(label)]
        if holders:
            name = max(holders, key=lambda name: searched[name].length)
            selections.append(select(name, searched[name], searched[name].names.find(label)[:1]))
        else:
            absent.append(label)
    if absent and (selections or tables.covariate_names):
        raise InputError(
            f"{describe_column(None, absent[0])} is not in the data, but the model was "
            "fitted on it. Add it, as an empty column if it is unknown."
        )
    return selections
