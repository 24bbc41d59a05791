"""Where a study's channels and covariates lie in its tables."""

from collections.abc import Iterable, KeysView, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mc2vae_plugin.data.block import Block
from mc2vae_plugin.data.declarations import Declared
from mc2vae_plugin.data.grouping import Selection
from mc2vae_plugin.data.joining.evident_ids import has_own_ids
from mc2vae_plugin.data.joining.ids import label_subjects, label_visits, refuse_repeated_subjects
from mc2vae_plugin.data.joining.subjects import align, refuse_repeats
from mc2vae_plugin.errors import InputError
from mc2vae_plugin.reading import shapes
from mc2vae_plugin.reading.cells import Categories
from mc2vae_plugin.reading.forms import open_table, open_tables
from mc2vae_plugin.reading.table import Table
from mc2vae_plugin.spelling import fold

#: The name, in messages, of a table that holds covariates only.
COVARIATE_TABLE = "(covariates)"


@dataclass(frozen=True)
class Tables:
    """The opened input."""

    #: The tables of `data`, and whether each stands for a channel.
    data: dict[str, Table]
    separate: bool
    #: A table that holds covariates only: the one passed, or else the data's `obs`.
    extra: Table | None
    #: The covariates' names, if they were given by name.
    covariate_names: list[Any] | None
    notes: list[str]

    @property
    def all(self) -> dict[str, Table]:
        """Every table, by name."""
        return self.data if self.extra is None else {**self.data, COVARIATE_TABLE: self.extra}


def open_input(
    data: Any,
    covariates: Any,
    id: object,
    time: object = None,
    groups: object = None,
    fitting: bool = True,
    declared: Iterable[object] = (),
) -> Tables:
    """Open all tables, and index each by its subjects' ids, or with `time` by (id, time).

    The column `groups` may repeat, and is no id unless there is a `time`. New data, for which
    `fitting` is false, need not have the columns `id` and `time`, and its ids may repeat.
    So may the `declared` columns, whatever their names.
    """
    ids = [] if id is None else list(id) if isinstance(id, list) else [id]
    tables, separate = open_tables(data, ids)
    names = _covariate_names(covariates)
    if names is None and covariates is not None:
        given = pd.DataFrame(covariates) if isinstance(covariates, Mapping) else covariates
        tables[COVARIATE_TABLE] = open_table(given, "covariates", ids)
        if given is not covariates and not any(hasattr(x, "loc") for x in covariates.values()):
            tables[COVARIATE_TABLE].index = None  # bare arrays are matched by position
    elif obs := [t.obs for t in tables.values() if t.obs is not None and len(t.obs.columns)]:
        merged = obs[0] if len(obs) == 1 else pd.concat(obs).groupby(level=0, sort=False).first()
        tables[COVARIATE_TABLE], names = Table(merged), names or []
    if not fitting:
        ids = [x for x in ids if any(table.lookup(x) for table in tables.values())]
        time = time if ids and any(table.lookup(time) for table in tables.values()) else None
    if time is not None and not ids:
        raise InputError(f"time={time!r} needs id=, the column that says whose each visit is.")
    if groups is not None:
        ids = [x for x in ids if time is not None or fold(x) != fold(groups)]
        tables = {name: _with_column(table, groups) for name, table in tables.items()}
    tables = {name: shapes.without_summary_rows(name, table) for name, table in tables.items()}
    tables = _without_blank_rows(tables, bool(ids))
    for name, table in tables.items() if fitting else ():
        shapes.refuse_matrix(name, table)
        if time is None and groups is None:
            shapes.refuse_long_table(name, table)
        if not ids:
            shapes.refuse_features_in_rows(name, table)
    notes = [note for table in tables.values() for note in table.notes]
    notes += label_subjects(tables, ids, groups)
    if time is not None:
        label_visits(tables, time)
    for name, table in tables.items() if fitting else ():
        if not ids:
            refuse_repeated_subjects(name, table, groups, [*(names or ()), *declared])
        if table.index is not None and (ids or groups is None):
            refuse_repeats(name, table.index, table.timed)
    extra = tables.pop(COVARIATE_TABLE, None)
    return Tables(tables, separate, extra, names, notes)


def _with_column(table: Table, label: object) -> Table:
    """Make a column of a level of a frame's index."""
    found = table.lookup(label)
    if found and not found[1] and table.frame is not None:
        return Table(table.frame.reset_index(found[0].name))
    return table


def _without_blank_rows(tables: Mapping[str, Table], by_id: bool) -> dict[str, Table]:
    """Remove files' empty rows, unless they hold the place of subjects in a join by position."""
    equal = len({table.length for table in tables.values()}) == 1
    holding = equal and not by_id and len({tuple(t.blank_rows) for t in tables.values()}) > 1
    kept = dict(tables)
    for name, table in tables.items():
        rows = table.blank_rows
        if rows and (not holding or has_own_ids(table)):
            kept[name] = table.without(rows, f"Skipped {len(rows):,} empty row(s) of {name!r}.")
    return kept


def _covariate_names(covariates: Any) -> list[Any] | None:
    if isinstance(covariates, str):
        path = Path(covariates)
        return None if path.suffix and len(covariates) < 255 and path.is_file() else [covariates]
    if isinstance(covariates, set | frozenset):
        return sorted(covariates, key=str)
    if not isinstance(covariates, list | tuple | pd.Index | KeysView):
        return None
    listed = list(covariates)
    names = all(isinstance(name, str | int | np.integer) for name in listed)
    # A list with a value a subject repeats itself, as a list of names does not.
    return listed if names and 2 * len(set(listed)) >= len(listed) else None


class AlignedColumns:
    """Selections of columns, aligned by subject."""

    def __init__(
        self,
        tables: Tables,
        channels: Mapping[str, Sequence[Selection]],
        covariates: Sequence[Selection],
        design: Iterable[str] = (),
    ) -> None:
        """Align the selections' tables, and those named in `design`."""
        self.channels, self.covariates = channels, covariates
        measured = {s.table for group in channels.values() for s in group}
        used = measured.union((s.table for s in covariates), design)
        self.tables = {name: table for name, table in tables.all.items() if name in used}
        self.subjects = align(self.tables, measured)
        parts = [part for group in (*channels.values(), covariates) for part in group]
        self.width = sum(len(part.labels) for part in parts)
        self.sparse_width = sum(len(x.labels) for x in parts if self.tables[x.table].sparse)

    def block(
        self, name: str | None, declared: Declared, fitted: Mapping[int, Categories] | None = None
    ) -> Block:
        """Return a channel's cells, or without a name the covariates'."""
        block = Block(name, len(self.subjects.index))
        for selection in self.covariates if name is None else self.channels[name]:
            order = self.subjects.rows.get(selection.table)
            block.add(self.tables[selection.table], selection, order, declared, fitted)
        return block
