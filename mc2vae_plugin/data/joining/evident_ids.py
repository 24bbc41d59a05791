"""Find the ids to join on when the user named none."""

from collections.abc import Mapping

import pandas as pd

from mc2vae_plugin.data.joining.subjects import comparable
from mc2vae_plugin.errors import InputError
from mc2vae_plugin.names import listing
from mc2vae_plugin.reading.numbers import is_number
from mc2vae_plugin.reading.row_labels import is_id_name, is_saved_index
from mc2vae_plugin.reading.table import GLANCE, Table
from mc2vae_plugin.spelling import fold

#: More columns of distinct whole numbers than this are ranks or counts, not ids.
_MOST_IDS = 3
#: With this many values, two columns do not hold each equally often by chance.
_TELLING_LEVELS = 10


def evident_ids(tables: Mapping[str, Table], groups: object) -> dict[str, int]:
    """Return the id column of each table that is to be indexed by one."""
    if len(tables) == 1:
        # Nothing is joined, so ids only label the results, and a frame keeps its index.
        ((name, table),) = tables.items()
        keys = [*_own_ids(table), *table.bookkeeping()] if table.index is None else []
        return {name: keys[0]} if keys and table.column(keys[0]).nunique() == table.length else {}
    candidates = {name: _candidates(table) for name, table in tables.items()}
    found = _same_name(tables, candidates)
    for name, table in tables.items():
        if name not in found and not _has_ids(table):
            others = [ids for n in tables if n != name for ids in candidates[n].values()]
            others += [t.index for t in tables.values() if t.index is not None and _has_ids(t)]
            alike = [
                j for j, ids in candidates[name].items() if any(_alike(ids, x) for x in others)
            ]
            if keys := [*_own_ids(table), *alike, *table.bookkeeping()]:
                found[name] = keys[0]
    ids = {name: pd.Index(tables[name].column(j)) for name, j in found.items()}
    if groups is not None:
        ids = {name: x for name, x in ids.items() if fold(x.name) != fold(groups) or x.is_unique}
        found = {name: found[name] for name in ids}
    rest = [table for name, table in tables.items() if name not in found]
    # R counts rows from 1 and pandas from 0, and both count anew after a filter.
    if len(found) + sum(map(_has_ids, rest)) < 2 or (ids and all(map(_counts_rows, ids.values()))):
        _refuse_other_order(tables)
        return {}
    _refuse_two_numberings(ids, any(table.labelled and not _has_ids(table) for table in rest))
    return found


def has_own_ids(table: Table) -> bool:
    """Say whether a table has a column that could label its rows, judged by itself."""
    return bool(_own_ids(table) or table.bookkeeping())


def _has_ids(table: Table) -> bool:
    """Say whether the index holds real ids, as opposed to row numbers in some order."""
    index = table.index
    return index is not None and (index.name is not None or index.dtype.kind not in "iu")


def _own_ids(table: Table) -> list[int]:
    """Return the columns that are ids by their name, or by leading with distinct words."""
    saved = {j for j in table.bookkeeping() if is_saved_index(table.labels[j])}
    named = sorted(table.bookkeeping() - saved, key=lambda j: (not is_id_name(table.labels[j]), j))
    first = int(0 in saved)
    if named or first not in table.label_columns or table.numeric[first]:
        return named
    words = not any(is_number(str(value)) for value in table.column(first).iloc[:GLANCE])
    return [first] if words and table.length > _TELLING_LEVELS and table.could_label(first) else []


def _candidates(table: Table) -> dict[int, pd.Index]:
    """Return the columns that could be ids, whatever their names."""
    columns = [j for j in table.label_columns if not is_saved_index(table.labels[j])]
    columns = list(filter(table.could_label, columns)) if len(table.labels) > 1 else []
    whole = [j for j in columns if table.numeric[j]]
    if len(whole) > _MOST_IDS or len(whole) == len(table.labels):
        columns = [j for j in columns if j in table.bookkeeping() or not table.numeric[j]]
    if _has_ids(table):
        columns = [j for j in columns if j in table.bookkeeping()]
    return {j: pd.Index(table.column(j).dropna()) for j in columns}


def _same_name(
    tables: Mapping[str, Table], candidates: Mapping[str, Mapping[int, pd.Index]]
) -> dict[str, int]:
    """Return the columns of one name that hold mostly the same labels, in the most tables."""
    holders: dict[str, dict[str, int]] = {}
    for name, columns in candidates.items():
        for j in columns:
            holders.setdefault(fold(tables[name].labels[j]), {})[name] = j
    for label in sorted(holders, key=lambda label: (-len(holders[label]), not is_id_name(label))):
        first, *rest = (candidates[name][j] for name, j in holders[label].items())
        if rest and all(_alike(first, ids) for ids in rest):
            return holders[label]
    return {}


def _alike(a: pd.Index, b: pd.Index) -> bool:
    a, b = comparable({"a": a, "b": b}).values()
    return bool(2 * a.isin(b).sum() > min(len(a), len(b)))


def _counts_rows(ids: pd.Index) -> bool:
    counts = (pd.RangeIndex(start, start + len(ids)) for start in (0, 1))
    return is_saved_index(ids.name) and any(map(ids.equals, counts))


def _refuse_two_numberings(ids: Mapping[str, pd.Index], row_numbers: bool) -> None:
    """Whole numbers from two numberings would match, and match wrongly."""
    numbered = [x for x in ids.values() if all(is_number(str(label)) for label in x[:GLANCE])]
    names = {"a saved index" if is_saved_index(x.name) else fold(x.name) for x in numbered}
    names |= {"a DataFrame's index"} if names and row_numbers else set()
    if len(names) > 1:
        first, *rest = comparable(ids).values()
        if row_numbers or not all(map(first.equals, rest)):
            labels = sorted({str(x.name) for x in ids.values()})
            raise InputError(
                f"The tables number their subjects by {listing(sorted(names))}, which may not "
                f"agree. If they do, say so with id={labels}."
            )


def _refuse_other_order(tables: Mapping[str, Table]) -> None:
    """Before a join by position, look for a column that shows the rows to be in another order."""
    seen: dict[str, tuple[str, int]] = {}
    for name, table in tables.items():
        for j in () if table.labelled else table.label_columns:
            other, k = seen.setdefault(fold(table.labels[j]), (name, j))
            if other == name or (table.numeric[j] and j not in table.bookkeeping()):
                continue
            a, b = (t.column(c).astype(str).tolist() for t, c in ((tables[other], k), (table, j)))
            if a != b and len(set(a)) >= _TELLING_LEVELS and sorted(a) == sorted(b):
                raise InputError(
                    f"Column {str(table.labels[j])!r} is in a different order in {other!r} and "
                    f"{name!r}, so their rows cannot be matched by position. Name the subjects' "
                    "column in id=, and the visits' in time= if subjects have several rows."
                )
