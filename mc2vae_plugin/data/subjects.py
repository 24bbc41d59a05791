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
from mc2vae_plugin.reading.table import Table, is_default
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
    leading = {name: i for name, i in indexes.items() if name in channels} or indexes
    if len(tables) == 1 or not any(map(has_labels, tables.values())):
        length = _common_length(tables)
        return Subjects(next(iter(leading.values()), pd.RangeIndex(length)), {}, [])
    for name, index in indexes.items():
        refuse_repeats(name, index)
    first = next(iter(leading))
    if len(indexes) < len(tables):
        _common_length({n: t for n, t in tables.items() if n in leading or n not in indexes})
        if not all(index.equals(leading[first]) for index in leading.values()):
            raise InputError(
                f"{listing(n for n in tables if n not in indexes)} has no subject ids, and the "
                "other tables list their subjects in different orders. Give every table ids."
            )
    if all(index.equals(leading[first]) for index in indexes.values()):
        joined = any(table.key is not None for table in tables.values())
        matched = f"All {len(leading[first]):,} subjects matched in every table."
        return Subjects(leading[first], {}, [matched] if joined else [])
    return _join(indexes, list(leading))


def _join(indexes: Mapping[str, pd.Index], leading: list[str]) -> Subjects:
    keys = comparable(indexes)
    everyone, labels = keys[leading[0]], indexes[leading[0]]
    for name in leading[1:]:
        new = ~keys[name].isin(everyone)
        if new.any():
            everyone, labels = everyone.append(keys[name][new]), labels.append(indexes[name][new])
    rows = {name: key.get_indexer(everyone) for name, key in keys.items()}
    tables_holding = np.sum([row >= 0 for row in rows.values()], axis=0)
    complete = (tables_holding == len(rows)).sum()
    notes = [f"Matched {len(labels):,} subjects by id, of whom {complete:,} are in every table."]
    for name, row in rows.items():
        absent, alone = labels[row < 0], labels[(row >= 0) & (tables_holding == 1)]
        if len(absent) + len(alone) == len(labels):
            raise InputError(
                f"{name!r} is never observed together with another table: its ids are "
                f"{listing(indexes[name], 3)}, and the others' are {listing(absent, 3)}. "
                "Give the tables the same index, or name their id column in id=."
            )
        if len(absent):
            notes.append(f"{name!r} lacks {len(absent):,} subject(s).")
        if len(alone) and len(rows) > 2:
            notes.append(f"{len(alone):,} subject(s) are in {name!r} only.")
        if unused := len(indexes[name]) - (len(labels) - len(absent)):
            notes.append(f"Ignored {unused:,} row(s) of {name!r} whose subjects have no channel.")
    in_order = np.arange(len(labels))
    moved: dict[str, Ints] = {
        name: row
        for name, row in rows.items()
        if len(indexes[name]) != len(labels) or (row != in_order).any()
    }
    return Subjects(labels, moved, notes)


def comparable(indexes: Mapping[str, pd.Index]) -> Mapping[str, pd.Index]:
    """Let 007 match 7 and S1 match s1, unless some table uses both for different subjects."""
    if all(index.dtype.kind in "iuf" for index in indexes.values()):
        return indexes
    texts = {name: [cell_text(label) for label in index] for name, index in indexes.items()}
    loose = {
        name: pd.Index([re.sub(r"^0*(\d+?)(\.0+)?$", r"\1", fold(text)) for text in labels])
        for name, labels in texts.items()
    }
    if all(index.is_unique for index in loose.values()):
        return loose
    exact = {name: pd.Index(labels) for name, labels in texts.items()}
    for name, index in exact.items():
        refuse_repeats(name, index)
    return exact


def _common_length(tables: Mapping[str, Table]) -> int:
    (first, reference), *others = tables.items()
    for name, table in others:
        if table.length != reference.length:
            raise InputError(
                f"{first!r} has {reference.length:,} rows but {name!r} has {table.length:,}. Give "
                "each a row a subject, with NaN where the subject is absent, or label the rows "
                "with an index or with id=."
            )
    return reference.length


def has_labels(table: Table) -> bool:
    """Say whether a table's index says more than its rows' positions."""
    return table.index is not None and not is_default(table.index)


def refuse_repeats(name: str, index: pd.Index) -> None:
    """Raise if two rows have one id."""
    if not index.is_unique:
        raise InputError(
            f"{name!r} has repeated ids: {listing(index[index.duplicated()].unique())}. Keep one "
            "row a subject, or give each row its own id."
        )
