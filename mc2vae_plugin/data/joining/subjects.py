"""Work out which row of each table belongs to which subject."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from mc2vae_plugin.arrays import Ints
from mc2vae_plugin.errors import InputError
from mc2vae_plugin.names import listing
from mc2vae_plugin.reading.cells import cell_text
from mc2vae_plugin.reading.table import Table
from mc2vae_plugin.spelling import fold


@dataclass(frozen=True)
class Subjects:
    """The study's subjects, and their rows in each table."""

    index: pd.Index
    #: Table name -> each subject's row, or -1. A table already in order has no entry.
    rows: dict[str, Ints]
    notes: list[str]


def align(tables: Mapping[str, Table], channels: set[str]) -> Subjects:
    """Match rows by label where tables have labels, else by position.

    The subjects are those of the tables named in `channels`; the rest hold only covariates.
    """
    indexes = {name: t.index for name, t in tables.items() if t.index is not None}
    visits = {name: index for name, index in indexes.items() if tables[name].timed}
    leading = {n: i for n, i in (visits or indexes).items() if n in channels} or visits or indexes
    if len(tables) == 1 or not any(table.labelled for table in tables.values()):
        length = _common_length(tables)
        return Subjects(next(iter(leading.values()), pd.RangeIndex(length)), {}, [])
    first, unit = next(iter(leading)), "visits" if visits else "subjects"
    if len(indexes) < len(tables):
        _common_length({n: t for n, t in tables.items() if n in leading or n not in indexes})
        if not all(index.equals(leading[first]) for index in leading.values()):
            raise InputError(
                f"{listing(n for n in tables if n not in indexes)} has no subject ids, and the "
                "other tables list their subjects in different orders. Give every table ids."
            )
    if all(index.equals(leading[first]) for index in indexes.values()):
        joined = any(table.keys for table in tables.values())
        matched = f"All {len(leading[first]):,} {unit} matched in every table."
        return Subjects(leading[first], {}, [matched] if joined else [])
    named = [name for name, index in indexes.items() if any(index.names)]
    if named and (bare := [name for name in indexes if not tables[name].labelled]):
        raise InputError(
            f"{named[0]!r} is indexed by ids, but {bare[0]!r} only by row numbers. Give the tables "
            "the same index, or pass that one as an array to match it by position."
        )
    return _join(indexes, list(leading), set(visits), unit)


def _join(
    indexes: Mapping[str, pd.Index], leading: list[str], timed: set[str], unit: str
) -> Subjects:
    keys = comparable({n: i.get_level_values(0) if n in timed else i for n, i in indexes.items()})
    for name in timed:
        keys[name] = pd.MultiIndex.from_arrays([keys[name], indexes[name].get_level_values(1)])
    for name, key in keys.items():
        refuse_repeats(name, key, name in timed)
    everyone, labels = keys[leading[0]], indexes[leading[0]]
    for name in leading[1:]:
        new = ~keys[name].isin(everyone)
        if new.any():
            everyone, labels = everyone.append(keys[name][new]), labels.append(indexes[name][new])
    # A table without times holds what is true at each of a subject's visits.
    ids = everyone.get_level_values(0) if timed else everyone
    rows = {name: key.get_indexer(everyone if name in timed else ids) for name, key in keys.items()}
    if timed:
        # One spelling of each id, whichever table a visit came from.
        spelt = pd.Series(labels.get_level_values(0)).groupby(ids.to_numpy()).transform("first")
        labels = pd.MultiIndex.from_arrays([spelt, labels.get_level_values(1)])
    labels = labels.set_names(indexes[leading[0]].names)
    tables_holding = np.sum([row >= 0 for row in rows.values()], axis=0)
    complete = (tables_holding == len(rows)).sum()
    notes = [f"Matched {len(labels):,} {unit} by id, of whom {complete:,} are in every table."]
    for name, row in rows.items():
        absent, alone = labels[row < 0], labels[(row >= 0) & (tables_holding == 1)]
        if len(absent) + len(alone) == len(labels):
            raise InputError(
                f"{name!r} is never observed together with another table: its ids are "
                f"{listing(indexes[name], 3)}, and the others' are {listing(absent, 3)}. "
                "Give the tables the same index, or name their id column in id=. If the rows are "
                "features and the columns subjects, transpose the tables."
            )
        if len(absent):
            notes.append(f"{name!r} lacks {len(absent):,} {unit[:-1]}(s).")
        if len(alone) and len(rows) > 2:
            notes.append(f"{len(alone):,} {unit[:-1]}(s) are in {name!r} only.")
        if unused := len(indexes[name]) - len(np.unique(row[row >= 0])):
            notes.append(f"Ignored {unused:,} row(s) of {name!r} whose subjects have no channel.")
    in_order = np.arange(len(labels))
    moved: dict[str, Ints] = {
        name: row
        for name, row in rows.items()
        if len(indexes[name]) != len(labels) or (row != in_order).any()
    }
    return Subjects(labels, moved, notes)


def comparable(indexes: Mapping[str, pd.Index]) -> dict[str, pd.Index]:
    """Let 007 match 7 and S1 match s1, unless some table uses both for different subjects."""
    if all(index.dtype.kind in "iuf" for index in indexes.values()):
        return dict(indexes)
    exact = {name: pd.Index(list(map(cell_text, index))) for name, index in indexes.items()}
    loose = {
        name: pd.Index([re.sub(r"^0*(\d+?)(\.0+)?$", r"\1", fold(text)) for text in index])
        for name, index in exact.items()
    }
    return loose if all(loose[n].nunique() == exact[n].nunique() for n in exact) else exact


def _common_length(tables: Mapping[str, Table]) -> int:
    (first, reference), *others = tables.items()
    for name, table in others:
        if table.length != reference.length:
            raise InputError(
                f"{first!r} has {reference.length:,} rows but {name!r} has {table.length:,}. Give "
                "each a row a subject, with NaN where the subject is absent, or label the rows "
                "with an index or with id=. Check that subjects are rows, not columns."
            )
    return reference.length


def refuse_repeats(name: str, index: pd.Index, timed: bool = False) -> None:
    """Raise if two rows have one id, or with `timed` one id and time."""
    if index.is_unique:
        return
    repeats = index[index.duplicated()].unique()
    if timed:
        raise InputError(
            f"{name!r} has several rows for one id and time: "
            f"{listing(f'{id} at {time}' for id, time in repeats)}. Keep one row a visit."
        )
    where = "its index" if index.name is None else f"column {str(index.name)!r}"
    raise InputError(
        f"{name!r} has repeated ids: {listing(repeats)}, in {where}. If rows are visits, name the "
        "subjects in id= and the visits in time=. If they are repeats in no order, name the "
        "subjects in groups=. If they are different subjects, give each its own id"
        + (", as reset_index(drop=True) does." if index.name is None else ".")
    )
