"""A study's tables: opened, indexed by subject, and joined."""

from collections.abc import Hashable, KeysView, Mapping
from itertools import product
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from mc2vae_plugin.arrays import Ints
from mc2vae_plugin.data.cohort import SAMPLE_ROWS
from mc2vae_plugin.data.evident_ids import own_ids
from mc2vae_plugin.data.ids import index_tables, refuse_repeated_subjects
from mc2vae_plugin.data.joining import align, refuse_repeats
from mc2vae_plugin.limits import MAX_CELLS, MAX_COLUMNS, MAX_SPARSE_CELLS, refuse_above
from mc2vae_plugin.reading.forms import open_table, open_tables
from mc2vae_plugin.reading.shapes import refuse_other_shapes, without_summary_rows
from mc2vae_plugin.reading.table import Table
from mc2vae_plugin.spelling import fold

#: The name, in messages, of a table that holds covariates only.
COVARIATES = "(covariates)"
#: Columns in order, as runs of (a table's name, positions in it).
Selection: TypeAlias = list[tuple[str, Ints]]


class Tables(dict[str, Table]):
    """Every table by name, indexed by its subjects' ids, or with a time by (id, time)."""

    #: Set by `join`: the subjects, and their rows in each table that is in another order, or -1.
    index: pd.Index
    rows: dict[str, Ints]

    def __init__(
        self, data: Any, covariates: Any, id: object, design: Mapping[str, str], fitting: bool
    ) -> None:
        """`design` names the column of each option. New data may lack those, and repeat ids."""
        ids = [] if id is None else list(id) if isinstance(id, list) else [id]
        #: Whether each table of `data` stands for a channel.
        tables, self.separate = open_tables(data, ids)
        #: The covariates' names, or None if they came as a table.
        self.covariates = _names(covariates)
        if self.covariates is None:
            tables[COVARIATES] = open_table(covariates, "covariates", ids)
        elif obs := [t.obs for t in tables.values() if t.obs is not None and t.obs.size]:
            merged = pd.concat(obs).groupby(level=0, sort=False).first() if obs[1:] else obs[0]
            tables[COVARIATES] = Table(merged, merged.index)
        super().__init__({name: without_summary_rows(name, t) for name, t in tables.items()})

        time, groups = design.get("time"), design.get("groups")
        if not fitting:
            ids = list(filter(self.holders, ids))
            time = time if ids and self.holders(time) else None
        if time is None and groups is not None:  # groups repeat, so they are no ids
            ids = [x for x in ids if fold(x) != fold(groups)]
        self._skip_blank_rows(by_id=bool(ids))
        if fitting:
            refuse_other_shapes(self, has_ids=bool(ids), repeats=bool(time or groups))
        self.notes = [note for table in self.values() for note in table.notes]
        self.notes += index_tables(self, ids, time, groups)
        for name, table in self.items() if fitting else ():
            if not ids:
                declared = [*(self.covariates or ()), *design.values()]
                refuse_repeated_subjects(name, table, groups, declared)
            if table.index is not None and (ids or groups is None):
                refuse_repeats(name, table.index, table.timed)
        #: The tables that hold some of the design.
        self._designed = {name for label in design.values() for name in self.holders(label)}
        for label, table in product(design.values(), self.values()):
            table.taken |= dict.fromkeys(table.names.find(label)[:1], "the design")

    def _skip_blank_rows(self, by_id: bool) -> None:
        """Remove empty rows, unless they hold the place of subjects in a join by position."""
        equal = len({table.length for table in self.values()}) == 1
        holding = equal and not by_id and len({tuple(t.blank_rows) for t in self.values()}) > 1
        for name, table in self.items():
            if (rows := table.blank_rows) and (not holding or own_ids(table)):
                self[name] = table.without(rows, f"Skipped {len(rows):,} empty row(s) of {name!r}.")

    @property
    def data(self) -> dict[str, Table]:
        """The tables that may hold channels: not those with covariates or the design alone."""
        used = (name for name, table in self.items() if {*table.taken.values()} - {"the ids"})
        spent = {COVARIATES, *(name for name in used if not len(self[name].free))}
        return {name: table for name, table in self.items() if name not in spent}

    def holders(self, label: object) -> "dict[str, pd.Series[Any]]":
        """Return a column from each table that has it."""
        return {name: x for name, t in self.items() if (x := t.lookup(label)) is not None}

    def labels(self, selection: Selection) -> list[Hashable]:
        """Return the labels of some columns."""
        runs = ((self[name].labels, columns.tolist()) for name, columns in selection)
        return [labels[j] for labels, columns in runs for j in columns]

    def join(self, channels: Mapping[str, Selection], covariates: Selection) -> None:
        """Align the tables that hold the channels, the covariates or the design. Drop the rest."""
        measured = {name for selection in channels.values() for name, _ in selection}
        for name in self.keys() - measured.union(dict(covariates), self._designed):
            del self[name]
        self.index, self.rows, notes = align(self, measured)
        self.notes += notes
        runs = [run for selection in (*channels.values(), covariates) for run in selection]
        width = sum(len(columns) for _, columns in runs)
        sparse = sum(len(columns) for name, columns in runs if self[name].sparse)
        rows, remedy = min(len(self.index), SAMPLE_ROWS), "Keep the most variable columns."
        refuse_above(MAX_COLUMNS, width, "columns", remedy)
        refuse_above(MAX_CELLS, rows * width, f"cells in {rows:,} rows", remedy)
        refuse_above(MAX_SPARSE_CELLS, rows * sparse, f"sparse cells in {rows:,} rows", remedy)

    def aligned(self, name: str, values: "pd.Series[Any]") -> "pd.Series[Any]":
        """Put a table's column in the order of the subjects, with gaps for those that it lacks."""
        values = values.reset_index(drop=True)
        return values.reindex(self.rows.get(name, values.index)).reset_index(drop=True)


def _names(covariates: Any) -> list[Any] | None:
    if isinstance(covariates, str):
        path = Path(covariates)
        return None if path.suffix and len(covariates) < 255 and path.is_file() else [covariates]
    if covariates is None or isinstance(covariates, set | frozenset):
        return sorted(covariates or (), key=str)
    if not isinstance(covariates, list | tuple | pd.Index | KeysView):
        return None
    names = all(isinstance(name, str | int | np.integer) for name in covariates)
    # A list with a value a subject repeats itself, as a list of names does not.
    return list(covariates) if names and 2 * len(set(covariates)) >= len(covariates) else None
