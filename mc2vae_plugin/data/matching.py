"""Find a fitted model's columns in new data."""

import re
from collections import Counter
from collections.abc import Hashable, Mapping, Sequence

from mc2vae_plugin.data.columns import Columns, second_levels
from mc2vae_plugin.data.grouping import refuse_shared, select
from mc2vae_plugin.data.tables import COVARIATES, Selection, Tables
from mc2vae_plugin.errors import InputError
from mc2vae_plugin.names import Names, listing
from mc2vae_plugin.reading.table import Table, is_pair, nearest
from mc2vae_plugin.spelling import suggestion


def match_columns(
    tables: Tables,
    channels: Mapping[str, Columns],
    covariates: Columns | None,
    table_labels: Sequence[str] | None,
) -> tuple[dict[str, Selection], Selection]:
    """Return where the fitted channels and covariates are. Any of them may be wholly absent.

    `table_labels` are the labels of the one table that the model was fitted on, if it was.
    """
    own = _own_tables(tables, list(channels), table_labels)
    spare = {name: table for name, table in tables.data.items() if name not in own.values()}
    for table in (t for t in spare.values() if not (tables.separate or t.named)):
        # A bare array takes the labels of the fitted table.
        if table_labels is None or len(table_labels) != len(table.labels):
            raise InputError(
                f"The data's {len(table.labels):,} unnamed columns do not fit the model. "
                "Pass the same columns, or a mapping from channel names to data."
            )
        table.labels, table.names = table_labels, Names(table_labels)
    found = {}
    for name, columns in channels.items():
        others = {n: table for n, table in spare.items() if table.channel in (None, name)}
        if name in own:
            found[name] = _in_table(columns, own[name], tables, others)
        else:
            found[name] = _by_name(columns, others)
    refuse_shared(tables, found)
    known = _covariates(tables, covariates)
    used = {name for runs in (*found.values(), known) for name, _ in runs}
    if tables.separate and (unknown := [name for name in spare if name not in used]):
        hint = suggestion(unknown[0], channels)
        raise InputError(f"The model has no channel {unknown[0]!r}. {hint}")
    if not any(found.values()):
        first = listing(next(iter(channels.values())).labels, 3)
        raise InputError(f"The data has none of the model's columns, such as {first}. Rename them.")
    return found, known


def _own_tables(
    tables: Tables, channels: list[str], labels: Sequence[str] | None
) -> dict[str, str]:
    """Return, by channel, the table that stands for it."""
    names = list(tables.data)
    if not tables.separate and (len(channels) > 1 or labels is not None):
        # A lone file may be named after its channel.
        own = [name for name in names if labels is None or not tables[name].named]
        return {name: name for name in own if name in channels and name != "data"}
    if not tables.separate or names == [f"channel_{k + 1}" for k in range(len(channels))]:
        return dict(zip(channels, names, strict=False))
    lookup = Names(names)
    return {name: names[found[0]] for name in channels if (found := lookup.find(name))}


def _in_table(columns: Columns, name: str, tables: Tables, others: dict[str, Table]) -> Selection:
    """Match by position if either side has no names. Named columns may go on in the `others`."""
    table = tables[name]
    where = f"Channel {columns.channel!r} has" if columns.channel else "The covariates have"
    if columns.image_shape and table.image_shape != columns.image_shape:
        raise InputError(
            f"Channel {columns.channel!r} was fitted on images of shape {columns.image_shape}, but "
            f"the data has {table.image_shape or (len(table.labels),)}. Pass images of that shape."
        )
    if table.named and (columns.named or all(table.names.find(x) for x in columns.labels)):
        return _by_name(columns, {name: table, **others}, required=True)
    if len(labels := tables.labels([(name, table.free)])) != len(columns.labels):
        raise InputError(
            f"{where} {len(labels):,} column(s), but the model was fitted on "
            f"{len(columns.labels):,}. Pass the same columns in the same order."
        )
    # Names such as x1, x2 and x3 show their own order.
    parts = [re.fullmatch(r"(.*?)(\d+)", str(label)) for label in labels if table.named]
    steps = {(part[1], int(part[2]) - k) if part else k for k, part in enumerate(parts)}
    if len(steps) > 1:
        raise InputError(
            f"{where} named columns ({listing(labels, 3)}), but the model was fitted on an array, "
            "so their order cannot be checked. Pass an array in the fitted order, or fit on named "
            "columns."
        )
    return [(name, table.free)]


def _by_name(columns: Columns, tables: Mapping[str, Table], required: bool = False) -> Selection:
    """Take each column from the first table that has it. All may be absent, unless `required`."""
    lookups = {name: table.names for name, table in tables.items()}
    for name, table in tables.items() if not any(map(is_pair, columns.labels)) else ():
        if any(map(is_pair, table.labels)):  # a channel finds its own by their second level
            lookups[name] = Names(second_levels(table.labels, columns.channel))
    places, absent, seen = [], [], Counter[Hashable]()
    for k, label in enumerate(columns.labels):
        hits = [(name, j) for name, names in lookups.items() for j in names.find(label)]
        places += hits[seen[label] :][:1]  # a label that was fitted twice takes its second column
        absent += [k] if len(hits) <= seen[label] else []
        seen[label] += 1
    if absent and (places or required):
        hint = nearest(columns.labels[absent[0]], tables.values())
        raise InputError(
            f"{columns.describe(absent[0])} is not in the data. {hint} If it was not measured, add "
            "it as an empty column."
        )
    return select(places)


def _covariates(tables: Tables, columns: Columns | None) -> Selection:
    if tables.covariates is None and len(tables[COVARIATES].free):
        if columns is None:
            raise InputError("The model was fitted without covariates. Leave them out.")
        return _in_table(columns, COVARIATES, tables, {})
    if columns is None or not (columns.named or tables.covariates):
        return []
    longest_first = sorted(tables.items(), key=lambda item: -item[1].length)
    searched = {name: table for name, table in longest_first if table.named or not tables.separate}
    return _by_name(columns, searched, required=bool(tables.covariates))
