"""Decide which columns form which channel, and which are covariates."""

import re
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, TypeGuard

import numpy as np

from mc2vae_plugin.arrays import Ints
from mc2vae_plugin.errors import InputError
from mc2vae_plugin.limits import MAX_CHANNELS, refuse_above
from mc2vae_plugin.names import Names, listing
from mc2vae_plugin.reading.table import Table
from mc2vae_plugin.spelling import fold, suggestion


@dataclass(frozen=True)
class Selection:
    """Some columns of one table."""

    table: str
    columns: Ints
    labels: list[Hashable]
    #: Whether the user named these columns, so that one that cannot be used is an error.
    named: bool = False


def select(
    name: str, table: Table, columns: Iterable[int], named: bool = False, inner: bool = False
) -> Selection:
    """Select columns of the table `name`. With `inner`, two-level labels lose their first level."""
    positions = list(columns)
    labels = [table.labels[j] for j in positions]
    labels = [label[1] if is_pair(label) else label for label in labels] if inner else labels
    return Selection(name, np.array(positions, dtype=np.intp), labels, named)


def select_rest(name: str, table: Table, taken: Iterable[int] = ()) -> Selection:
    """Select every column that is neither taken nor a label for the rows."""
    skipped = table.bookkeeping().union(taken)
    if skipped:
        return select(name, table, (j for j in range(len(table.labels)) if j not in skipped))
    return Selection(name, np.arange(len(table.labels)), list(table.labels))


def is_pair(label: Hashable) -> TypeGuard[tuple[Hashable, Hashable]]:
    """Say whether a label has two levels: (channel, column)."""
    return isinstance(label, tuple) and len(label) == 2


def find_covariates(
    tables: Mapping[str, Table], names: Iterable[Any]
) -> tuple[list[Selection], dict[str, set[int]]]:
    """Return the named covariates, and by table the columns that no channel may then take."""
    selections: dict[tuple[str, int], Selection] = {}
    taken: dict[str, set[int]] = {name: set() for name in tables}
    for wanted in names:
        found = {name: _matches(table, wanted, set()) for name, table in tables.items()}
        if not any(found.values()) and wanted in tables:
            found = {wanted: select_rest(wanted, tables[wanted]).columns.tolist()}
        if not any(found.values()):
            known = [label for table in tables.values() for label in table.labels]
            raise InputError(
                f"There is no covariate column {wanted!r}. {suggestion(wanted, known)}"
            )
        # Files often repeat age and sex: the copy that covers the most subjects is used.
        source = max((name for name in found if found[name]), key=lambda name: tables[name].length)
        for j in found[source]:
            selections[source, j] = select(source, tables[source], [j], named=True)
        for name, columns in found.items():
            taken[name].update(columns)
    return list(selections.values()), taken


def group_columns(
    tables: Mapping[str, Table], separate: bool, channels: Any, taken: Mapping[str, set[int]]
) -> tuple[dict[str, Selection], bool]:
    """Return each channel's columns, and whether the channels were inferred from the labels."""
    if isinstance(channels, Mapping):
        return _named_channels(tables, channels, taken), False
    if channels is not None and not (isinstance(channels, str) and channels == "prefix"):
        raise InputError(
            f"channels={channels!r:.80} is not understood. Pass a mapping from each channel's "
            'name to its columns, or "prefix".'
        )
    rests = {name: select_rest(name, table, taken.get(name, ())) for name, table in tables.items()}
    if separate and channels is None:
        return {name: r for name, r in rests.items() if r.labels or not taken.get(name)}, False
    groups: dict[str, Selection] = {}
    for name, rest in rests.items():
        if tables[name].image_shape:
            return {"images": rest}, False
        inner = channels is None and any(map(is_pair, rest.labels))
        for group, columns in _groups(rest, inner, by_prefix=channels is not None).items():
            if group in groups:
                raise InputError(f"Several tables have the prefix {group!r}. Rename it in one.")
            groups[group] = select(name, tables[name], columns, inner=inner)
    return groups, True


def _groups(rest: Selection, two_levels: bool, by_prefix: bool) -> dict[str, list[int]]:
    labels = rest.labels
    names = [str(label[0] if two_levels and is_pair(label) else label) for label in labels]
    if by_prefix:
        names = _prefixes(names)
    groups: dict[str, list[int]] = {}
    for name, j in zip(names, rest.columns.tolist(), strict=True):
        groups.setdefault(name, []).append(j)
    refuse_above(MAX_CHANNELS, len(groups), "channels", "Group the columns with channels=.")
    if not (two_levels or by_prefix) and len(groups) < len(names):
        repeated = listing(name for name, columns in groups.items() if len(columns) > 1)
        raise InputError(f"Several columns are named {repeated}. Give each its own name.")
    return groups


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
) -> dict[str, Selection]:
    refuse_above(MAX_CHANNELS, len(channels), "channels", "Merge related channels.")
    owners = {(name, j): "the covariates" for name, columns in taken.items() for j in columns}
    reserved = {name: t.bookkeeping().union(taken.get(name, ())) for name, t in tables.items()}
    groups = {}
    for key, wanted in channels.items():
        channel = str(key)
        if channel in groups:
            raise InputError(f"Two channels are named {channel!r}. Give each its own name.")
        home = {channel: tables[channel]} if channel in tables and len(tables) > 1 else tables
        name, columns = _locate(channel, wanted, home, reserved)
        for j in columns:
            owner = "the ids" if j in tables[name].keys else owners.get((name, j))
            if owner:
                raise InputError(
                    f"Column {str(tables[name].labels[j])!r} is used twice, by {owner} and by "
                    f"channel {channel!r}. Keep it in one place."
                )
            owners[name, j] = f"channel {channel!r}"
        groups[channel] = select(name, tables[name], columns, named=True)
    return groups


def _locate(
    channel: str, wanted: Any, tables: Mapping[str, Table], reserved: Mapping[str, set[int]]
) -> tuple[str, list[int]]:
    """Return the table that has all of a channel's columns, and their positions."""
    single = isinstance(wanted, str) or not isinstance(wanted, Iterable)
    items = [wanted] if single else list(wanted)
    if items and all(isinstance(item, bool | np.bool_) for item in items):
        if any(len(table.labels) != len(items) for table in tables.values()):
            raise InputError(
                f"Channel {channel!r} has a mask of the wrong length. List its columns."
            )
        return next(iter(tables)), np.flatnonzero(items).tolist()
    if not items:
        raise InputError(f"Channel {channel!r} lists no columns. Name some, or leave it out.")
    found = {
        name: [_matches(table, item, reserved[name]) for item in items]
        for name, table in tables.items()
    }
    for k, item in enumerate(items):
        if not any(matches[k] for matches in found.values()):
            known = [label for table in tables.values() for label in table.labels]
            raise InputError(
                f"Channel {channel!r} asks for column {item!r}, which is not in the data. "
                f"{suggestion(item, known)}"
            )
    homes = [name for name, matches in found.items() if any(matches)]
    if len(homes) > 1:
        raise InputError(
            f"Channel {channel!r} matches columns in {listing(homes)}. Keep a channel's columns "
            "in one table, and name the channel after that table."
        )
    literal = [str(item) for item in items]
    if len(set(literal)) < len(literal):
        twice = next(item for item in literal if literal.count(item) > 1)
        raise InputError(f"Channel {channel!r} lists column {twice!r} twice. List it once.")
    return homes[0], list(dict.fromkeys(j for matches in found[homes[0]] for j in matches))


def _matches(table: Table, item: Any, reserved: set[int]) -> list[int]:
    """Return the columns that a name, a pattern, a position or a slice stands for."""
    positions = range(len(table.labels))
    if isinstance(item, slice):
        return list(positions[item])
    found = table.names.find(item)
    if not found and table.labels and is_pair(table.labels[len(positions) // 2]):
        for level in (0, 1):
            names = Names([label[level] if is_pair(label) else None for label in table.labels])
            if paired := names.find(item):
                return paired
    if len(found) > 1 and not all(table.column(j).equals(table.column(found[0])) for j in found):
        raise InputError(f"Several different columns are named {item!r}. Give each its own name.")
    if not found and isinstance(item, int | np.integer) and item in positions:
        return [int(item)]
    return found[:1] or [
        j for j in table.names.glob(item) if j not in reserved and j not in table.keys
    ]
