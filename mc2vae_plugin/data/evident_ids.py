"""Find the ids to join on when the user named none."""

import re
from collections.abc import Mapping
from itertools import combinations, islice

import pandas as pd

from mc2vae_plugin.data.joining import comparable
from mc2vae_plugin.errors import InputError
from mc2vae_plugin.names import listing
from mc2vae_plugin.reading.numbers import is_number
from mc2vae_plugin.reading.table import GLANCE, Table, is_id_name, is_saved_index
from mc2vae_plugin.spelling import fold

#: More columns of distinct whole numbers than this are ranks or counts, not ids.
_MOST_IDS = 3
#: With this many values, a column does not look like ids by chance.
TELLING = 10
#: An id such as S17 or sub-017.
CODE = re.compile(r"[A-Za-z]+([_-]?\d+)+")


def evident_ids(tables: Mapping[str, Table], groups: object) -> dict[str, int]:
    """Return the id column of each table that is to be indexed by one."""
    if len(tables) == 1:
        # Nothing is joined, so ids only label the results, and a frame keeps its index.
        ((name, table),) = tables.items()
        keys = own_ids(table) if table.index is None else []
        return {name: keys[0]} if keys and table.column(keys[0]).nunique() == table.length else {}
    candidates, found = {name: _candidates(table) for name, table in tables.items()}, {}
    pool = [(name, ids) for name in tables for ids in candidates[name].values()]
    pool += [(name, t.index) for name, t in tables.items() if t.index is not None and t.has_ids]
    for name, table in tables.items():
        own, others = own_ids(table), [ids for n, ids in pool if n != name]
        signs = {j: _signs(ids, j in own, others) for j, ids in candidates[name].items()}
        best = max(signs, key=signs.__getitem__, default=None)
        # Only a column that recurs, by name and values, overrules an index.
        if best is not None and (signs[best][0] if table.has_ids else any(signs[best][:-1])):
            found[name] = best
        elif own and not table.has_ids:
            found[name] = own[0]
    ids = {name: pd.Index(tables[name].column(j)) for name, j in found.items()}
    if not all(x.is_unique for x in ids.values()):
        # Declared groups may repeat, and so may any column that agrees row by row.
        agree = len(ids) > 1 and _agree(*ids.values())
        ids = {n: x for n, x in ids.items() if not agree and fold(x.name) != fold(groups)}
    rest = [table for name, table in tables.items() if name not in ids]
    if len(ids) + sum(t.has_ids for t in rest) < 2 or all(map(_counts_rows, ids.values())):
        _refuse_other_order(tables)
        return {}
    # Whole numbers from two numberings would match, and match wrongly.
    numbered = [x for x in ids.values() if all(map(is_number, x[:GLANCE]))]
    names = {"a saved index" if is_saved_index(x.name) else fold(x.name) for x in numbered}
    indexed = {"a DataFrame's index" for table in rest if table.labelled and not table.has_ids}
    if len(names | indexed) > 1 and (indexed or not _agree(*ids.values())):
        raise InputError(
            f"The tables number their subjects by {listing(sorted(names | indexed))}, which may "
            f"not agree. If they do, say so with id={sorted({str(x.name) for x in ids.values()})}."
        )
    return {name: found[name] for name in ids}


def own_ids(table: Table) -> list[int]:
    """Return the columns that could label a table's rows, judged by itself: the likeliest first."""
    saved = [j for j in table.row_labels if is_saved_index(table.labels[j])]
    named, first = [j for j in table.row_labels if j not in saved], int(0 in saved)
    if not named and first in table.label_columns and table.length > TELLING:
        words = not table.numeric[first] and not any(map(is_number, table.label_columns[first]))
        named = [first] if words and table.distinct(first) else []
    return sorted(named, key=lambda j: not is_id_name(table.labels[j])) + saved


def _candidates(table: Table) -> dict[int, pd.Index]:
    """Return the columns that could be ids, whatever their names."""
    columns = [*table.row_labels] if table.has_ids else [*table.label_columns]
    columns = [j for j in columns if len(table.labels) > 1 and not is_saved_index(table.labels[j])]
    numbers = [j for j in columns if table.numeric[j] and j not in table.row_labels]
    # A column of nearly distinct values is ids with a few mistakes, and is refused as such.
    found = [j for j in columns if j not in numbers and table.distinct(j, 0.9)]
    whole = list(islice((j for j in numbers if table.distinct(j, 0.9)), _MOST_IDS + 1))
    found += whole if len(whole) <= min(_MOST_IDS, len(table.labels) - 1) else []
    return {j: pd.Index(table.column(j).dropna()) for j in found}


def _signs(ids: pd.Index, own: bool, others: list[pd.Index]) -> tuple[object, ...]:
    """Return the signs that a column holds ids, the surest first, and its name to break ties."""

    def recur(among: list[pd.Index]) -> bool:
        pairs = (comparable([ids, other]) for other in among)
        return any(2 * a.isin(b).sum() > min(len(a), len(b)) for a, b in pairs)

    namesakes = [other for other in others if fold(other.name) == fold(ids.name)]
    twins = len(namesakes) * recur(namesakes)
    if ids.dtype.kind in "iuf":
        codes = ids.max() - ids.min() + 1 == len(ids) > TELLING
    else:
        codes = all(CODE.fullmatch(str(label)) for label in ids[:GLANCE])
    return twins, is_id_name(ids.name), own, twins or recur(others), codes, fold(ids.name)


def _agree(*columns: pd.Index) -> bool:
    first, *others = comparable(columns)
    return all(map(first.equals, others))


def _counts_rows(ids: pd.Index) -> bool:
    """R counts rows from 1 and pandas from 0, and both count anew after a filter."""
    counts = (pd.RangeIndex(start, start + len(ids)) for start in (0, 1))
    return is_saved_index(ids.name) and any(map(ids.equals, counts))


def _refuse_other_order(tables: Mapping[str, Table]) -> None:
    """Before a join by position, look for a column that shows the rows to be in another order."""
    bare = {name: t.labels for name, t in tables.items() if t.named and not t.labelled}
    labels = {name: {*own[:100], *own[-100:]} for name, own in bare.items()}
    for pair in combinations(labels, 2):
        shared = labels[pair[0]] & labels[pair[1]]
        # Tables that have most names in common may hold ranks, which differ only in order.
        few = len(shared) <= _MOST_IDS and all(shared < labels[name] for name in pair)
        for label in sorted(shared, key=str) if few else ():
            both = [tables[name].column(bare[name].index(label)) for name in pair]
            a, b = comparable(list(map(pd.Index, both)))
            moved = not a.equals(b) and a.sort_values().equals(b.sort_values())
            if moved and a.nunique() >= TELLING:
                raise InputError(
                    f"Column {str(label)!r} is in a different order in {listing(pair)}. Name the "
                    "subjects' column in id=, and the visits' in time= if they have several rows."
                )
