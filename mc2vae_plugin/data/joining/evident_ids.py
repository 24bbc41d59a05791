"""Find the ids to join on when the user named none."""

from collections.abc import Mapping
from itertools import combinations, islice

import pandas as pd

from mc2vae_plugin.data.joining.subjects import comparable
from mc2vae_plugin.errors import InputError
from mc2vae_plugin.names import listing
from mc2vae_plugin.reading.numbers import is_number
from mc2vae_plugin.reading.row_labels import CODE, is_id_name, is_saved_index
from mc2vae_plugin.reading.table import GLANCE, Table
from mc2vae_plugin.spelling import fold

#: More columns of distinct whole numbers than this are ranks or counts, not ids.
_MOST_IDS = 3
#: With this many values, a column does not look like ids by chance.
TELLING_LEVELS = 10


def evident_ids(tables: Mapping[str, Table], groups: object) -> dict[str, int]:
    """Return the id column of each table that is to be indexed by one."""
    if len(tables) == 1:
        # Nothing is joined, so ids only label the results, and a frame keeps its index.
        ((name, table),) = tables.items()
        keys = [*_own_ids(table), *table.row_labels] if table.index is None else []
        return {name: keys[0]} if keys and table.column(keys[0]).nunique() == table.length else {}
    found = _likeliest(tables)
    ids = {name: pd.Index(tables[name].column(j)) for name, j in found.items()}
    if not all(x.is_unique for x in ids.values()):
        # Declared groups may repeat, and so may any column that agrees row by row.
        agree = len(ids) > 1 and all(x.equals(next(iter(ids.values()))) for x in ids.values())
        ids = {n: x for n, x in ids.items() if not agree and fold(x.name) != fold(groups)}
    rest = [table for name, table in tables.items() if name not in ids]
    too_few = len(ids) + sum(table.has_ids for table in rest) < 2
    if too_few or (ids and all(map(_counts_rows, ids.values()))):
        _refuse_other_order(tables)
        return {}
    _refuse_two_numberings(ids, any(table.labelled and not table.has_ids for table in rest))
    return {name: found[name] for name in ids}


def has_own_ids(table: Table) -> bool:
    """Say whether a table has a column that could label its rows, judged by itself."""
    return bool(_own_ids(table) or table.row_labels)


def _likeliest(tables: Mapping[str, Table]) -> dict[str, int]:
    """Prefer a column whose name and values recur, in the most tables. Then any sign will do."""
    candidates = {name: _candidates(table) for name, table in tables.items()}
    holders: dict[str, dict[str, int]] = {}
    for name, columns in candidates.items():
        for j in columns:
            holders.setdefault(fold(tables[name].labels[j]), {})[name] = j
    found = {}
    for label in sorted(holders, key=lambda label: (-len(holders[label]), not is_id_name(label))):
        first, *rest = (candidates[name][j] for name, j in holders[label].items())
        if rest and all(_alike(first, ids) for ids in rest):
            found = holders[label]
            break
    pool = [(name, ids) for name in tables for ids in candidates[name].values()]
    pool += [(name, t.index) for name, t in tables.items() if t.index is not None and t.has_ids]
    for name, table in tables.items():
        if name not in found and not table.has_ids:
            own, others = candidates[name], [ids for n, ids in pool if n != name]
            alike = [j for j in own if any(_alike(own[j], ids) for ids in others)]
            codes = [j for j in own if _are_codes(own[j])]
            if keys := [*_own_ids(table), *alike, *codes, *table.row_labels]:
                found[name] = keys[0]
    return found


def _own_ids(table: Table) -> list[int]:
    """Return the columns that are ids by their name, or by leading with distinct words."""
    saved = {j for j in table.row_labels if is_saved_index(table.labels[j])}
    named = sorted(table.row_labels - saved, key=lambda j: (not is_id_name(table.labels[j]), j))
    first = int(0 in saved)
    if named or first not in table.label_columns or table.numeric[first]:
        return named
    words = not any(is_number(str(value)) for value in table.label_columns[first])
    return [first] if words and table.length > TELLING_LEVELS and table.distinct(first) else []


def _candidates(table: Table) -> dict[int, pd.Index]:
    """Return the columns that could be ids, whatever their names."""
    columns = [j for j in table.label_columns if not is_saved_index(table.labels[j])]
    columns = [j for j in columns if j in table.row_labels or not table.has_ids]
    numbers = [j for j in columns if table.numeric[j] and j not in table.row_labels]
    # A column of nearly distinct values is ids with a few mistakes, and is refused as such.
    found = [j for j in columns if j not in numbers and table.distinct(j, 0.9)]
    whole = list(islice((j for j in numbers if table.distinct(j, 0.9)), _MOST_IDS + 1))
    found += whole if len(whole) <= min(_MOST_IDS, len(table.labels) - 1) else []
    return {j: pd.Index(table.column(j).dropna()) for j in sorted(found) if len(table.labels) > 1}


def _alike(a: pd.Index, b: pd.Index) -> bool:
    a, b = comparable([a, b])
    return bool(2 * a.isin(b).sum() > min(len(a), len(b)))


def _are_codes(ids: pd.Index) -> bool:
    """Say whether labels are like S17, or are whole numbers without a break."""
    if ids.dtype.kind in "iuf":
        return bool(ids.max() - ids.min() + 1 == len(ids) > TELLING_LEVELS)
    return all(CODE.fullmatch(str(label)) for label in ids[:GLANCE])


def _counts_rows(ids: pd.Index) -> bool:
    """R counts rows from 1 and pandas from 0, and both count anew after a filter."""
    counts = (pd.RangeIndex(start, start + len(ids)) for start in (0, 1))
    return is_saved_index(ids.name) and any(map(ids.equals, counts))


def _refuse_two_numberings(ids: Mapping[str, pd.Index], row_numbers: bool) -> None:
    """Whole numbers from two numberings would match, and match wrongly."""
    numbered = [x for x in ids.values() if all(is_number(str(label)) for label in x[:GLANCE])]
    names = {"a saved index" if is_saved_index(x.name) else fold(x.name) for x in numbered}
    names |= {"a DataFrame's index"} if names and row_numbers else set()
    keys = comparable(list(ids.values())) if len(names) > 1 else []
    if keys and (row_numbers or not all(map(keys[0].equals, keys))):
        raise InputError(
            f"The tables number their subjects by {listing(sorted(names))}, which may not agree. "
            f"If they do, say so with id={sorted({str(x.name) for x in ids.values()})}."
        )


def _refuse_other_order(tables: Mapping[str, Table]) -> None:
    """Before a join by position, look for a column that shows the rows to be in another order."""
    bare = {name: t for name, t in tables.items() if t.named and not t.labelled}
    labels = {name: {*t.labels[:100], *t.labels[-100:]} for name, t in bare.items()}
    for pair in combinations(bare, 2):
        shared = labels[pair[0]] & labels[pair[1]]
        # Tables that have most names in common may hold ranks, which differ only in order.
        few = 0 < len(shared) <= _MOST_IDS and all(shared < labels[name] for name in pair)
        for label in sorted(shared, key=str) if few else ():
            a, b = comparable([pd.Index(bare[n].column(bare[n].labels.index(label))) for n in pair])
            moved = not a.equals(b) and a.sort_values().equals(b.sort_values())
            if moved and a.nunique() >= TELLING_LEVELS:
                raise InputError(
                    f"Column {str(label)!r} is in a different order in {listing(pair)}. Name the "
                    "subjects' column in id=, and the visits' in time= if they have several rows."
                )
