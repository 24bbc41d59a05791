"""Decide which columns form which channel, and which are covariates."""

import re
from collections import Counter
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass
from itertools import combinations, groupby
from typing import Any, TypeAlias

import numpy as np

from mc2vae_plugin.arrays import Ints
from mc2vae_plugin.errors import InputError
from mc2vae_plugin.limits import MAX_CHANNELS, refuse_above
from mc2vae_plugin.names import Names, listing
from mc2vae_plugin.reading.table import Table, is_pair, nearest
from mc2vae_plugin.spelling import fold

#: A table's name, and a column's position in it.
Place: TypeAlias = tuple[str, int]


@dataclass(frozen=True)
class Selection:
    """Some columns of one table."""

    table: str
    columns: Ints
    labels: list[Hashable]
    #: Whether the user named these columns, so that one that cannot be used is an error.
    named: bool = False


def select(
    tables: Mapping[str, Table], places: Iterable[Place], named: bool = False, inner: bool = False
) -> list[Selection]:
    """Select columns in this order. With `inner`, two-level labels lose their first level."""
    selections = []
    for name, run in groupby(places, lambda place: place[0]):
        columns = [j for _, j in run]
        labels = [tables[name].labels[j] for j in columns]
        labels = [x[1] if is_pair(x) else x for x in labels] if inner else labels
        selections.append(Selection(name, np.array(columns), labels, named))
    return selections


def select_rest(name: str, table: Table, taken: Iterable[int] = ()) -> Selection:
    """Select every column that is neither taken nor a label for the rows."""
    columns = np.arange(len(table.labels))
    if skipped := [*table.row_labels, *table.keys, *taken]:
        columns = np.delete(columns, skipped)
    return Selection(name, columns, [table.labels[j] for j in columns.tolist()])


def find_covariates(
    tables: Mapping[str, Table], names: Iterable[Any]
) -> tuple[list[Selection], dict[str, set[int]]]:
    """Return the named covariates, and by table the columns that no channel may then take."""
    places: list[Place] = []
    taken: dict[str, set[int]] = {}
    for item in names:
        found = {name: js for name, table in tables.items() if (js := _matches(table, item, set()))}
        if not found and item in tables:
            found = {item: select_rest(item, tables[item]).columns.tolist()}
        if not any(found.values()):
            raise InputError(f"There is no covariate column {item!r}. {nearest(item, tables)}")
        # Files often repeat age and sex: the copy that covers the most subjects is used.
        source = max(found, key=lambda name: tables[name].length)
        places += [(source, j) for j in found[source]]
        for name, columns in found.items():
            taken.setdefault(name, set()).update(columns)
    return [select(tables, [place], named=True)[0] for place in dict.fromkeys(places)], taken


def group_columns(
    tables: Mapping[str, Table], separate: bool, channels: Any, taken: Mapping[str, set[int]]
) -> tuple[dict[str, list[Selection]], bool]:
    """Return each channel's columns by table, and whether the channels were inferred."""
    rests = [select_rest(name, table, taken.get(name, ())) for name, table in tables.items()]
    groups: dict[str, list[Selection]] = {}
    inferred = False
    if isinstance(channels, Mapping):
        groups = _named_channels(tables, channels, taken)
    elif channels is not None and not (isinstance(channels, str) and channels == "prefix"):
        raise InputError(f'channels={channels!r:.80} is not understood. Pass a dict, or "prefix".')
    elif separate and channels is None:
        for rest in (rest for rest in rests if rest.labels or rest.table not in taken):
            groups.setdefault(tables[rest.table].channel or rest.table, []).append(rest)
    elif images := [rest for rest in rests if tables[rest.table].image_shape]:
        groups = {"images": images[:1]}
    else:
        groups, inferred = _inferred_channels(tables, rests, channels is not None), True
    for channel, parts in groups.items():
        for a, b in combinations(parts, 2):
            if twins := set(a.labels) & set(b.labels):
                raise InputError(
                    f"Channel {channel!r} finds {listing(sorted(twins, key=str))} in both "
                    f"{a.table!r} and {b.table!r}. If they hold different subjects, stack them in "
                    "one table. If not, rename the columns, or name the channel after one table."
                )
    return groups, inferred


def refuse_shared(channels: Mapping[str, list[Selection]], owners: dict[Place, str]) -> None:
    """Raise if a column is in two channels, or in one although it has one of the `owners`."""
    for channel, part in ((name, part) for name, parts in channels.items() for part in parts):
        user = f"channel {channel!r}"
        for j, label in zip(part.columns.tolist(), part.labels, strict=True):
            if (owner := owners.setdefault((part.table, j), user)) != user:
                raise InputError(
                    f"Column {str(label)!r} is used twice, by {owner} and by {user}. Keep it in "
                    "one place, or pass each channel as a table of its own."
                )


def _inferred_channels(
    tables: Mapping[str, Table], rests: list[Selection], by_prefix: bool
) -> dict[str, list[Selection]]:
    """Name each column's channel after its prefix, the first of its two levels, or itself."""
    inner = not by_prefix and any(is_pair(label) for rest in rests for label in rest.labels)
    groups: dict[str, list[Place]] = {}
    for rest in rests:
        names = [str(label[0] if inner and is_pair(label) else label) for label in rest.labels]
        for name, j in zip(_prefixes(names) if by_prefix else names, rest.columns, strict=True):
            if name in groups and not (inner or by_prefix):
                raise InputError(f"Several columns are named {name!r}. Give each its own name.")
            groups.setdefault(name, []).append((rest.table, j))
    refuse_above(MAX_CHANNELS, len(groups), "channels", "Group the columns with channels=.")
    return {name: select(tables, places, inner=inner) for name, places in groups.items()}


def _prefixes(labels: list[str]) -> list[str]:
    """Cut each label at its first separator or, if it has none, before its last digits."""
    shared = ""
    while True:
        parts = [re.split(r"([_.:/\s-]+)", label.strip(), maxsplit=1) for label in labels]
        heads = [p[0] if len(p) > 1 else p[0].rstrip("0123456789") or p[0] for p in parts]
        if len(set(heads)) != 1 or not all(len(p) > 1 for p in parts):
            break
        # A first part that all labels share, as in q_mood_1 and q_sleep_1, separates nothing.
        shared, labels = shared + parts[0][0] + parts[0][1], [p[2] for p in parts]
    if shared and len(set(heads)) == len(heads):
        return [shared[:-1]] * len(heads)
    spelling: dict[str, str] = {}
    return [shared + spelling.setdefault(fold(head), head) for head in heads]


def _named_channels(
    tables: Mapping[str, Table], channels: Mapping[Any, Any], taken: Mapping[str, set[int]]
) -> dict[str, list[Selection]]:
    refuse_above(MAX_CHANNELS, len(channels), "channels", "Merge related channels.")
    reserved = {name: t.row_labels.union(taken.get(name, ())) for name, t in tables.items()}
    unclaimed = {name for name, table in tables.items() if (table.channel or name) not in channels}
    groups = {}
    for key, wanted in channels.items():
        if (channel := str(key)) in groups:
            raise InputError(f"Two channels are named {channel!r}. Give each its own name.")
        several = isinstance(wanted, Iterable) and not isinstance(wanted, str)
        places = _locate(channel, [*wanted] if several else [wanted], tables, reserved, unclaimed)
        groups[channel] = select(tables, dict.fromkeys(places), named=True)
    owners = {(name, j): "the covariates" for name, columns in taken.items() for j in columns}
    owners |= {(name, j): "the ids or the design" for name, t in tables.items() for j in t.keys}
    refuse_shared(groups, owners)
    return groups


def _locate(
    channel: str,
    items: list[Any],
    tables: Mapping[str, Table],
    reserved: Mapping[str, set[int]],
    unclaimed: set[str],
) -> list[Place]:
    """Return the places of a channel's columns. `unclaimed` tables have no channel's name."""
    own = [name for name, table in tables.items() if (table.channel or name) == channel]
    if items and all(isinstance(item, bool | np.bool_) for item in items):
        name, *others = own or tables
        if others or len(tables[name].labels) != len(items) or not any(items):
            raise InputError(f"The mask of channel {channel!r} fits no table. List its columns.")
        return [(name, j) for j, chosen in enumerate(items) if chosen]
    if twice := [text for text, count in Counter(map(str, items)).items() if count > 1]:
        raise InputError(f"Channel {channel!r} lists column {twice[0]!r} twice. List it once.")
    places = []
    for item in items:
        hits = {n: js for n, t in tables.items() if (js := _matches(t, item, reserved[n]))}
        if hits.keys() & own:
            # The channel's own table wins, but "mri_*" also takes a file of further mri columns.
            stem = isinstance(item, str) and re.match(r"[^*?\[]+[*?\[]", item)
            hits = {n: js for n, js in hits.items() if n in own or (stem and n in unclaimed)}
        asks = f"Channel {channel!r} asks for column {item!r}"
        if not hits:
            hint = nearest(item, tables)
            rows = (t.index if t.labelled else t.column(0) for t in tables.values() if t.labels)
            if isinstance(item, str) and any(Names(list(x)).finds_any([item]) for x in rows):  # type: ignore[arg-type]
                hint = "A row has that name, so features seem to be in rows. Transpose the table."
            raise InputError(f"{asks}, which is not in the data. {hint}")
        if len(hits) > 1 and not isinstance(item, str):
            raise InputError(f"{asks}, which fits {listing(hits)}. Name the channel after one.")
        places += [(name, j) for name, columns in hits.items() for j in columns]
    if not places:
        raise InputError(f"Channel {channel!r} lists no columns. Name some, or leave it out.")
    # Each table's columns stay together, so that it is read once.
    order = list(dict.fromkeys(name for name, _ in places))
    return sorted(places, key=lambda place: order.index(place[0]))


def _matches(table: Table, item: Any, reserved: set[int]) -> list[int]:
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
    return found[:1] or sorted(set(table.names.glob(item)).difference(reserved, table.keys))
