"""Decide which columns form which channel, and which are covariates."""

import re
from collections import Counter
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass
from itertools import combinations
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
) -> tuple[dict[str, list[Selection]], bool]:
    """Return each channel's columns by table, and whether the channels were inferred."""
    if isinstance(channels, Mapping):
        return _without_twins(_named_channels(tables, channels, taken)), False
    if channels is not None and not (isinstance(channels, str) and channels == "prefix"):
        raise InputError(
            f"channels={channels!r:.80} is not understood. Pass a mapping from each channel's "
            'name to its columns, or "prefix".'
        )
    groups: dict[str, list[Selection]] = {}
    whole = separate and channels is None
    for name, table in tables.items():
        rest = select_rest(name, table, taken.get(name, ()))
        if whole:
            if rest.labels or not taken.get(name):
                groups.setdefault(table.channel or name, []).append(rest)
            continue
        if table.image_shape:
            return {"images": [rest]}, False
        inner = channels is None and any(map(is_pair, rest.labels))
        for group, columns in _groups(rest, inner, by_prefix=channels is not None).items():
            groups.setdefault(group, []).append(select(name, table, columns, inner=inner))
    return _without_twins(groups), not whole


def _without_twins(groups: dict[str, list[Selection]]) -> dict[str, list[Selection]]:
    """Refuse a channel that takes columns of one name from two tables."""
    for channel, parts in groups.items():
        for a, b in combinations(parts, 2):
            if twins := set(a.labels) & set(b.labels):
                raise InputError(
                    f"Channel {channel!r} finds {listing(sorted(twins, key=str))} in both "
                    f"{a.table!r} and {b.table!r}. If they hold different subjects, stack them in "
                    "one table. If not, rename the columns, or name the channel after one table."
                )
    return groups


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
) -> dict[str, list[Selection]]:
    refuse_above(MAX_CHANNELS, len(channels), "channels", "Merge related channels.")
    owners = {(name, j): "the covariates" for name, columns in taken.items() for j in columns}
    reserved = {name: t.bookkeeping().union(taken.get(name, ())) for name, t in tables.items()}
    unclaimed = {name for name, table in tables.items() if (table.channel or name) not in channels}
    groups: dict[str, list[Selection]] = {}
    for key, wanted in channels.items():
        channel = str(key)
        if channel in groups:
            raise InputError(f"Two channels are named {channel!r}. Give each its own name.")
        groups[channel] = []
        for name, columns in _locate(channel, wanted, tables, reserved, unclaimed).items():
            for j in columns:
                owner = "the ids or the design" if j in tables[name].keys else owners.get((name, j))
                if owner:
                    raise InputError(
                        f"Column {str(tables[name].labels[j])!r} is used twice, by {owner} and by "
                        f"channel {channel!r}. Keep it in one place."
                    )
                owners[name, j] = f"channel {channel!r}"
            groups[channel].append(select(name, tables[name], columns, named=True))
    return groups


def _locate(
    channel: str,
    wanted: Any,
    tables: Mapping[str, Table],
    reserved: Mapping[str, set[int]],
    unclaimed: set[str],
) -> dict[str, list[int]]:
    """Return the positions of a channel's columns, by table."""
    single = isinstance(wanted, str) or not isinstance(wanted, Iterable)
    items = [wanted] if single else list(wanted)
    if not items:
        raise InputError(f"Channel {channel!r} lists no columns. Name some, or leave it out.")
    own = {name: table for name, table in tables.items() if (table.channel or name) == channel}
    if all(isinstance(item, bool | np.bool_) for item in items):
        (name, table), *others = (own or tables).items()
        if others or len(table.labels) != len(items):
            raise InputError(
                f"Channel {channel!r} has a mask that fits no table. List its columns."
            )
        return {name: np.flatnonzero(items).tolist()}
    if twice := [text for text, count in Counter(map(str, items)).items() if count > 1]:
        raise InputError(f"Channel {channel!r} lists column {twice[0]!r} twice. List it once.")
    found: dict[str, dict[int, None]] = {}
    for item in items:
        hits = {n: js for n, t in tables.items() if (js := _matches(t, item, reserved[n]))}
        if own.keys() & hits.keys():
            # The channel's own table wins, but "mri_*" also takes a file of further mri columns.
            stem = isinstance(item, str) and re.match(r"[^*?\[]+[*?\[]", item)
            hits = {n: js for n, js in hits.items() if n in own or (stem and n in unclaimed)}
        if not hits:
            hint = suggestion(item, [label for table in tables.values() for label in table.labels])
            rows = (t.index if t.labelled else t.column(0) for t in tables.values() if t.labels)
            if isinstance(item, str) and any(Names(list(x)).finds_any([item]) for x in rows):  # type: ignore[arg-type]
                hint = "A row has that name, so features seem to be in rows. Transpose the table."
            raise InputError(
                f"Channel {channel!r} asks for column {item!r}, which is not in the data. {hint}"
            )
        if len(hits) > 1 and not isinstance(item, str):
            raise InputError(
                f"Channel {channel!r} gives the position {item}, which fits {listing(hits)}. Name "
                "its columns, or name the channel after its table."
            )
        for name, columns in hits.items():
            found.setdefault(name, {}).update(dict.fromkeys(columns))
    return {name: list(columns) for name, columns in found.items()}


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
