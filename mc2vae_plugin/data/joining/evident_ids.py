"""Find the ids to join on when the user named none."""

from collections import Counter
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
#: A column with this share of distinct values is ids with a few mistakes, and is refused as such.
_DISTINCT = 0.9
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
    pool = [(name, ids) for name in tables for ids in candidates[name].values()]
    pool += [(name, t.index) for name, t in tables.items() if t.index is not None and t.has_ids]
    for name, table in tables.items():
        if name not in found and not table.has_ids:
            others = [ids for n, ids in pool if n != name]
            alike = [
                j for j, ids in candidates[name].items() if any(_alike(ids, x) for x in others)
            ]
            codes = [j for j, ids in candidates[name].items() if _are_codes(ids)]
            if keys := [*_own_ids(table), *alike, *codes, *table.bookkeeping()]:
                found[name] = keys[0]
    ids = {name: pd.Index(tables[name].column(j)) for name, j in found.items()}
    if not all(x.is_unique for x in ids.values()):
        # Declared groups may repeat, and so may any column that agrees row by row.
        agree = len(ids) > 1 and all(x.equals(next(iter(ids.values()))) for x in ids.values())
        ids = {n: x for n, x in ids.items() if not agree and fold(x.name) != fold(groups)}
        found = {name: found[name] for name in ids}
    rest = [table for name, table in tables.items() if name not in found]
    # R counts rows from 1 and pandas from 0, and both count anew after a filter.
    if len(found) + sum(table.has_ids for table in rest) < 2 or (
        ids and all(map(_counts_rows, ids.values()))
    ):
        _refuse_other_order(tables)
        return {}
    _refuse_two_numberings(ids, any(table.labelled and not table.has_ids for table in rest))
    return found


def has_own_ids(table: Table) -> bool:
    """Say whether a table has a column that could label its rows, judged by itself."""
    return bool(_own_ids(table) or table.bookkeeping())


def _own_ids(table: Table) -> list[int]:
    """Return the columns that are ids by their name, or by leading with distinct words."""
    saved = {j for j in table.bookkeeping() if is_saved_index(table.labels[j])}
    named = sorted(table.bookkeeping() - saved, key=lambda j: (not is_id_name(table.labels[j]), j))
    first = int(0 in saved)
    if named or table.numeric[first : first + 1].all() or first not in table.label_columns:
        return named
    words = not any(is_number(str(value)) for value in table.label_columns[first])
    return [first] if words and table.length > _TELLING_LEVELS and table.distinct(first) else []


def _candidates(table: Table) -> dict[int, pd.Index]:
    """Return the columns that could be ids, whatever their names."""
    if len(table.labels) == 1:
        return {}
    columns = [j for j in table.label_columns if not is_saved_index(table.labels[j])]
    named = [j for j in columns if j in table.bookkeeping()]
    others = [] if table.has_ids else [j for j in columns if j not in named]
    words = [j for j in others if not table.numeric[j]]
    found = [j for j in named + words if table.distinct(j, _DISTINCT)]
    numbers = (j for j in others if table.numeric[j] and table.distinct(j, _DISTINCT))
    whole = list(islice(numbers, _MOST_IDS + 1))
    if len(whole) <= _MOST_IDS and len(whole) < len(table.labels):
        found += whole
    return {j: pd.Index(table.column(j).dropna()) for j in sorted(found)}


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


def _are_codes(ids: pd.Index) -> bool:
    """Say whether labels are like S17, or are whole numbers without a break."""
    if ids.dtype.kind in "iuf":
        return bool(ids.max() - ids.min() + 1 == len(ids) > _TELLING_LEVELS)
    return all(CODE.fullmatch(str(label)) for label in ids[:GLANCE])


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
    bare = {name: table for name, table in tables.items() if table.named and not table.labelled}
    labels = {name: {t.labels[j] for j in t.outer_columns} for name, t in bare.items()}
    holders = Counter(label for names in labels.values() for label in names)
    sharing = [name for name in bare if any(holders[label] > 1 for label in labels[name])]
    for pair in combinations(sharing, 2):
        shared = labels[pair[0]] & labels[pair[1]]
        # Tables that have most names in common may hold ranks, which differ only in order.
        few = len(shared) <= _MOST_IDS and all(shared < labels[name] for name in pair)
        for label in sorted(shared, key=str) if few else ():
            columns = {n: pd.Index(bare[n].column(bare[n].labels.index(label))) for n in pair}
            a, b = comparable(columns).values()
            moved = not a.equals(b) and a.sort_values().equals(b.sort_values())
            if moved and a.nunique() >= _TELLING_LEVELS:
                raise InputError(
                    f"Column {str(label)!r} is in a different order in {listing(pair)}, so their "
                    "rows cannot be matched by position. Name the subjects' column in id=, and "
                    "the visits' in time= if subjects have several rows."
                )
