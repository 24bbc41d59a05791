"""Work out which row of each table belongs to which subject."""

import re
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from mc2vae_plugin.arrays import Ints
from mc2vae_plugin.errors import InputError
from mc2vae_plugin.names import listing
from mc2vae_plugin.reading.cells import cell_text
from mc2vae_plugin.reading.table import Table
from mc2vae_plugin.spelling import fold


def align(
    tables: Mapping[str, Table], channels: set[str]
) -> tuple[pd.Index, dict[str, Ints], list[str]]:
    """Return the subjects, their rows in each table that is in another order (or -1), and notes.

    Rows are matched by label where tables have labels, else by position. The subjects are those of
    the tables named in `channels`; the rest hold only covariates.
    """
    indexes = {name: t.index for name, t in tables.items() if t.index is not None}
    visits = [name for name in indexes if tables[name].timed]
    leading = [name for name in visits or indexes if name in channels] or visits or list(indexes)
    first = next(iter(leading or tables))
    index = indexes.get(first, pd.RangeIndex(tables[first].length))
    unit = "visit" if visits else "subject"
    by_label = len(tables) > 1 and any(table.labelled for table in tables.values())
    for name in (name for name in tables if name not in indexes or not by_label):
        if tables[name].length != len(index):
            raise InputError(
                f"{first!r} has {len(index):,} rows but {name!r} has {tables[name].length:,}. Give "
                "each a row a subject, with NaN where the subject is absent, or label the rows "
                "with an index or with id=. Check that subjects are rows, not columns."
            )
        if not all(indexes[other].equals(index) for other in leading if by_label):
            raise InputError(
                f"{name!r} has no subject ids, and the other tables list their subjects in "
                "different orders. Give every table ids."
            )
    if not by_label or all(map(index.equals, indexes.values())):
        by_id = by_label and any(t.index is not t.given_index for t in tables.values())
        return index, {}, [f"All {len(index):,} {unit}s matched in every table."] if by_id else []
    named = [name for name, index in indexes.items() if any(index.names)]
    if named and (bare := [name for name in indexes if not tables[name].labelled]):
        raise InputError(
            f"{named[0]!r} is indexed by ids, but {bare[0]!r} only by row numbers. Give the tables "
            "the same index, or pass that one as an array to match it by position."
        )
    index, rows = _join(indexes, leading, visits)
    moved = {n: x for n, x in rows.items() if not np.array_equal(x, np.arange(tables[n].length))}
    return index, moved, _notes(indexes, index, rows, unit)


def _join(
    indexes: Mapping[str, pd.Index], leading: list[str], visits: list[str]
) -> tuple[pd.Index, Mapping[str, Ints]]:
    """Return the labels that the `leading` tables hold, and each one's row in every table."""
    ids = [index.get_level_values(0) if n in visits else index for n, index in indexes.items()]
    keys = dict(zip(indexes, comparable(ids), strict=True))
    for name in visits:
        keys[name] = pd.MultiIndex.from_arrays([keys[name], indexes[name].get_level_values(1)])
    for name, key in keys.items():
        refuse_repeats(name, key, name in visits)
    everyone, labels = (x[leading[0]].append([x[n] for n in leading[1:]]) for x in (keys, indexes))
    labels, everyone = labels[~everyone.duplicated()], everyone.drop_duplicates()
    # A table without times holds what is true at each of a subject's visits.
    who = everyone.get_level_values(0) if visits else everyone
    rows = {n: key.get_indexer(everyone if n in visits else who) for n, key in keys.items()}
    if visits:
        # One spelling of each id, whichever table a visit came from.
        spelt = pd.Series(labels.get_level_values(0)).groupby(who.to_numpy()).transform("first")
        labels = pd.MultiIndex.from_arrays([spelt, labels.get_level_values(1)])
    return labels.set_names(indexes[leading[0]].names), rows


def _notes(
    indexes: Mapping[str, pd.Index], labels: pd.Index, rows: Mapping[str, Ints], unit: str
) -> list[str]:
    """Count who is where, and refuse a table that shares nobody with the others."""
    tables_holding = np.sum([row >= 0 for row in rows.values()], axis=0)
    complete = (tables_holding == len(rows)).sum()
    notes = [f"Matched {len(labels):,} {unit}s by id, of whom {complete:,} are in every table."]
    for name, row in rows.items():
        absent, alone = labels[row < 0], labels[(row >= 0) & (tables_holding == 1)]
        if len(absent) + len(alone) == len(labels):
            raise InputError(
                f"{name!r} is never observed together with another table: its ids are "
                f"{listing(indexes[name], 3)}, and the others' are {listing(absent, 3)}. Give the "
                "tables the same index, name their ids in id=, or transpose them if need be."
            )
        if len(absent):
            notes.append(f"{name!r} lacks {len(absent):,} {unit}(s).")
        if len(alone) and len(rows) > 2:
            notes.append(f"{len(alone):,} {unit}(s) are in {name!r} only.")
        if unused := len(indexes[name]) - len(np.unique(row[row >= 0])):
            notes.append(f"Ignored {unused:,} row(s) of {name!r} whose subjects have no channel.")
    return notes


def comparable(indexes: Sequence[pd.Index]) -> Sequence[pd.Index]:
    """Let 007 match 7 and S1 match s1, unless some table uses both for different subjects."""
    if all(index.dtype.kind in "iuf" for index in indexes):
        return indexes
    exact = [pd.Index(list(map(cell_text, index))) for index in indexes]
    loose = [pd.Index([re.sub(r"^0*(\d+?)(\.0+)?$", r"\1", fold(x)) for x in ids]) for ids in exact]
    return loose if [x.nunique() for x in loose] == [x.nunique() for x in exact] else exact


def refuse_repeats(name: str, index: pd.Index, timed: bool = False) -> None:
    """Raise if two rows have one id, or with `timed` one id and time."""
    if index.is_unique:
        return
    repeats = index[index.duplicated()].unique()
    if timed:
        visits = listing(f"{id} at {time}" for id, time in repeats)
        raise InputError(f"{name!r} has several rows for one id and time: {visits}. Keep one.")
    where = "its index" if index.name is None else f"column {str(index.name)!r}"
    raise InputError(
        f"{name!r} has repeated ids: {listing(repeats)}, in {where}. If rows are visits, name the "
        "subjects in id= and the visits in time=. If they are repeats in no order, name the "
        "subjects in groups=. If they are different subjects, give each its own id"
        + (", as reset_index(drop=True) does." if index.name is None else ".")
    )
