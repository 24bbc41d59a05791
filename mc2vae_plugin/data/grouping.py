"""Decide which columns form which channel, and which are covariates."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from itertools import combinations, groupby
from typing import Any

import numpy as np

from mc2vae_plugin.data.tables import COVARIATES, Selection, Tables
from mc2vae_plugin.errors import InputError
from mc2vae_plugin.limits import MAX_CHANNELS, refuse_above
from mc2vae_plugin.names import Names, listing
from mc2vae_plugin.reading.table import Table, is_pair, nearest
from mc2vae_plugin.spelling import fold


def select(places: Iterable[tuple[str, int]]) -> Selection:
    """Select columns in this order, given each one's table and position."""
    runs = groupby(places, lambda place: place[0])
    return [(name, np.array([j for _, j in run])) for name, run in runs]


def find_covariates(tables: Tables, condition: str | None) -> Selection:
    """Return the covariates but the `condition`, which enters once. No channel may take them."""
    places, copies = [], list[tuple[str, list[int]]]()
    for item in [COVARIATES] if tables.covariates is None else tables.covariates:
        found = {name: js for name, table in tables.items() if (js := _matches(table, item))}
        if not found and item not in tables:
            hint = nearest(item, tables.values())
            raise InputError(f"There is no covariate column {item!r}. {hint}")
        found = found or {item: tables[item].free.tolist()}
        # Files often repeat age and sex: the copy that covers the most subjects is used.
        source = max(found, key=lambda name: tables[name].length)
        entered = tables[source].names.find(condition) if condition else []
        places += [(source, j) for j in found[source] if j not in entered]
        copies += found.items()
    for name, columns in copies:
        tables[name].taken |= dict.fromkeys(columns, "the covariates")
    return select(dict.fromkeys(places))


def group_columns(tables: Tables, channels: Any) -> dict[str, Selection]:
    """Return each channel's columns."""
    data, groups = tables.data, dict[str, Selection]()
    if isinstance(channels, Mapping):
        refuse_above(MAX_CHANNELS, len(channels), "channels", "Merge related channels.")
        if twice := _repeated(channels):
            raise InputError(f"Two channels are named {twice[0]!r}. Give each its own name.")
        data = {name: table for name, table in tables.items() if name != COVARIATES}
        spare = {name for name, table in data.items() if (table.channel or name) not in channels}
        groups = {str(key): _locate(str(key), x, data, spare) for key, x in channels.items()}
        refuse_shared(tables, groups)
    elif channels is not None and not (isinstance(channels, str) and channels == "prefix"):
        raise InputError(f'channels={channels!r:.80} is not understood. Pass a dict, or "prefix".')
    elif tables.separate and channels is None:
        for name, table in data.items():
            groups.setdefault(table.channel or name, []).append((name, table.free))
    elif images := [(name, table.free) for name, table in data.items() if table.image_shape]:
        groups = {"images": images[:1]}
    else:
        groups = _inferred_channels(data, by_prefix=channels is not None)
    for channel, runs in groups.items():
        filled = runs and all(len(columns) for _, columns in runs)
        if not filled or not channel.strip() or channel == COVARIATES:
            fault = "needs another name" if filled else "has no columns of measurements"
            raise InputError(f"Channel {channel!r} {fault}. Correct it, or leave it out.")
        for a, b in combinations(runs, 2):
            if twins := set(tables.labels([a])) & set(tables.labels([b])):
                raise InputError(
                    f"Channel {channel!r} finds {listing(sorted(twins, key=str))} in both "
                    f"{a[0]!r} and {b[0]!r}. If they hold different subjects, stack them in "
                    "one table. If not, rename the columns, or name the channel after one table."
                )
    return groups


def refuse_shared(tables: Tables, channels: Mapping[str, Selection]) -> None:
    """Raise if a column is in two channels, or in one although something else has taken it."""
    for channel, (name, columns) in ((key, run) for key, runs in channels.items() for run in runs):
        table, user = tables[name], f"channel {channel!r}"
        for j in sorted(table.taken.keys() & columns.tolist()):
            raise InputError(
                f"Column {str(table.labels[j])!r} is used twice, by {table.taken[j]} and by "
                f"{user}. Keep it in one place, or pass each channel as a table of its own."
            )
        table.taken |= dict.fromkeys(columns.tolist(), user)


def _inferred_channels(tables: Mapping[str, Table], by_prefix: bool) -> dict[str, Selection]:
    """Name each column's channel after its prefix, the first of its two levels, or itself."""
    groups: dict[str, list[tuple[str, int]]] = {}
    for name, table in tables.items():
        labels = [table.labels[j] for j in table.free]
        names = [str(x[0] if is_pair(x) and not by_prefix else x) for x in labels]
        if not (by_prefix or any(map(is_pair, labels))) and (twice := _repeated(names)):
            raise InputError(f"Several columns are named {twice[0]!r}. Give each its own name.")
        for channel, j in zip(_prefixes(names) if by_prefix else names, table.free, strict=True):
            groups.setdefault(channel, []).append((name, j))
    refuse_above(MAX_CHANNELS, len(groups), "channels", "Group the columns with channels=.")
    return {channel: select(places) for channel, places in groups.items()}


def _prefixes(labels: list[str]) -> list[str]:
    """Cut each label at its first separator or, if it has none, before its last digits."""
    parts = [re.split(r"([_.:/\s-]+)", label.strip(), maxsplit=1) for label in labels]
    heads = [p[0] if len(p) > 1 else p[0].rstrip("0123456789") or p[0] for p in parts]
    if len(set(heads)) == 1 and all(len(p) > 1 for p in parts):
        # A first part that all labels share, as in q_mood_1 and q_sleep_1, separates nothing.
        inner = _prefixes([p[2] for p in parts])
        shared = heads[0] + parts[0][1]
        return heads if len(set(inner)) == len(inner) else [shared + head for head in inner]
    spelling: dict[str, str] = {}
    return [spelling.setdefault(fold(head), head) for head in heads]


def _locate(channel: str, wanted: Any, tables: Mapping[str, Table], spare: set[str]) -> Selection:
    """Return the columns that a channel lists. The `spare` tables have no channel's name."""
    items = [*wanted] if isinstance(wanted, Iterable) and not isinstance(wanted, str) else [wanted]
    own = [name for name, table in tables.items() if (table.channel or name) == channel]
    if items and all(isinstance(item, bool | np.bool_) for item in items):
        name, *others = own or tables
        if others or len(tables[name].labels) != len(items):
            raise InputError(f"The mask of channel {channel!r} fits no table. List its columns.")
        return [(name, np.flatnonzero(items))]
    if twice := _repeated(items):
        raise InputError(f"Channel {channel!r} lists column {twice[0]!r} twice. List it once.")
    found: dict[str, list[int]] = {}
    for item in items:
        hits = {name: js for name, table in tables.items() if (js := _matches(table, item))}
        if hits.keys() & own:
            # The channel's own table wins, but "mri_*" also takes a file of further mri columns.
            stem = isinstance(item, str) and re.match(r"[^*?\[]+[*?\[]", item)
            hits = {n: js for n, js in hits.items() if n in own or (stem and n in spare)}
        asks = f"Channel {channel!r} asks for column {item!r}"
        if not hits:
            hint = nearest(item, tables.values())
            rows = (t.index if t.labelled else t.column(0) for t in tables.values() if t.labels)
            if isinstance(item, str) and any(Names(list(x)).finds_any([item]) for x in rows):  # type: ignore[arg-type]
                hint = "A row has that name, so features seem to be in rows. Transpose the table."
            raise InputError(f"{asks}, which is not in the data. {hint}")
        if len(hits) > 1 and not isinstance(item, str):
            raise InputError(f"{asks}, which fits {listing(hits)}. Name the channel after one.")
        for name, columns in hits.items():
            found.setdefault(name, []).extend(columns)
    return [(name, np.array([*dict.fromkeys(columns)])) for name, columns in found.items()]


def _matches(table: Table, item: Any) -> list[int]:
    """Return the columns that a name, a pattern, a position or a slice stands for."""
    positions = range(len(table.labels))
    if isinstance(item, slice):
        return list(positions[item])
    found = table.names.find(item)
    if not found and table.labels and is_pair(table.labels[len(positions) // 2]):
        for level in (0, 1):
            if paired := Names([x[level] if is_pair(x) else None for x in table.labels]).find(item):
                return paired
    if not all(table.column(j).equals(table.column(found[0])) for j in found[1:]):
        raise InputError(f"Several different columns are named {item!r}. Give each its own name.")
    if not found and isinstance(item, int | np.integer) and item in positions:
        return [int(item)]
    return found[:1] or sorted({*table.names.glob(item)}.difference(table.row_labels, table.taken))


def _repeated(names: Iterable[object]) -> list[str]:
    return [name for name, count in Counter(map(str, names)).items() if count > 1]
