"""Find a fitted model's columns in new data."""

import re
from collections import Counter
from collections.abc import Hashable, Mapping, Sequence

from mc2vae_plugin.data.columns import Columns, describe_column
from mc2vae_plugin.data.grouping import Selection, refuse_shared, select, select_rest
from mc2vae_plugin.data.layout import COVARIATE_TABLE, Tables
from mc2vae_plugin.errors import InputError
from mc2vae_plugin.names import Names, listing
from mc2vae_plugin.reading.table import Table, is_pair, nearest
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
            found[name] = _in_own_table(columns, own[name], tables.data[own[name]], others)
        elif parts := _by_name(columns, others, required=False):
            found[name] = parts
    refuse_shared(found, {})
    known = _match_covariates(tables, covariates) if covariates else []
    if not covariates and tables.extra and tables.extra.labels and tables.covariate_names is None:
        raise InputError("The model was fitted without covariates. Leave them out.")
    used = {selection.table for group in (*found.values(), known) for selection in group}
    if tables.separate and (unknown := [name for name in spare if name not in used]):
        hint = suggestion(unknown[0], channels)
        raise InputError(f"The model has no channel {unknown[0]!r}. {hint}")
    if not found:
        first = listing(next(iter(channels.values())).labels, 3)
        raise InputError(f"The data has none of the model's columns, such as {first}. Rename them.")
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


def _in_own_table(
    columns: Columns, name: str, table: Table, others: Mapping[str, Table]
) -> list[Selection]:
    """Match by position if either side has no names. Named columns may go on in the `others`."""
    if columns.image_shape and table.image_shape != columns.image_shape:
        raise InputError(
            f"Channel {columns.channel!r} was fitted on images of shape {columns.image_shape}, but "
            f"the data has {table.image_shape or (len(table.labels),)}. Pass images of that shape."
        )
    if table.named and (columns.named or all(table.names.find(x) for x in columns.labels)):
        return _by_name(columns, {name: table, **others}, required=True)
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
    return [rest]


def _in_order(labels: Sequence[Hashable]) -> bool:
    """Say whether names show their own order, as x1, x2 and x3 do."""
    parts = [re.fullmatch(r"(.*?)(\d+)", str(label)) for label in labels]
    steps = [(part[1], int(part[2]) - k) for k, part in enumerate(parts) if part]
    return len(labels) == 1 or (len(steps) == len(labels) and len(set(steps)) == 1)


def _by_name(columns: Columns, tables: Mapping[str, Table], required: bool) -> list[Selection]:
    """Take each column from the first table that has it. All may be absent, unless `required`."""
    lookups = {name: _names(table, columns) for name, table in tables.items()}
    places, absent, seen = [], [], Counter[Hashable]()
    for label in columns.labels:
        hits = [(name, j) for name, names in lookups.items() for j in names.find(label)]
        if len(hits) > seen[label]:  # a label that was fitted twice takes its second column
            places.append(hits[seen[label]])
        else:
            absent.append(label)
        seen[label] += 1
    if absent and (places or required):
        raise InputError(
            f"{describe_column(columns.channel, absent[0])} is not in the data. "
            f"{nearest(absent[0], tables)} If it was not measured, add it as an empty column."
        )
    return select(tables, places)


def _names(table: Table, columns: Columns) -> Names:
    """Among two-level labels, a channel finds its own columns by their second level."""
    if not any(map(is_pair, table.labels)) or any(map(is_pair, columns.labels)):
        return table.names
    return Names([x[1] if is_pair(x) and str(x[0]) == columns.channel else x for x in table.labels])


def _match_covariates(tables: Tables, columns: Columns) -> list[Selection]:
    """Covariates that are wholly absent are gaps, as a channel would be."""
    if tables.extra is not None and tables.covariate_names is None:
        return _in_own_table(columns, COVARIATE_TABLE, tables.extra, {})
    if not (columns.named or tables.covariate_names):
        return []
    longest_first = sorted(tables.all.items(), key=lambda item: -item[1].length)
    searched = {name: table for name, table in longest_first if table.named or not tables.separate}
    return _by_name(columns, searched, required=bool(tables.covariate_names))
