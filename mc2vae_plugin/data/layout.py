"""Where a study's channels and covariates lie in its tables."""

from collections.abc import KeysView, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mc2vae_plugin.data.block import Block
from mc2vae_plugin.data.declarations import Declared
from mc2vae_plugin.data.grouping import Selection
from mc2vae_plugin.data.ids import drop_blank_rows, label_subjects
from mc2vae_plugin.data.subjects import align
from mc2vae_plugin.reading.cells import Categories
from mc2vae_plugin.reading.forms import is_mudata, open_table, open_tables
from mc2vae_plugin.reading.memory import in_memory_table
from mc2vae_plugin.reading.table import Table

#: The name, in messages, of a table that holds covariates only.
COVARIATE_TABLE = "(covariates)"


@dataclass(frozen=True)
class Tables:
    """The opened input."""

    #: The tables of `data`.
    data: dict[str, Table]
    #: Whether each of those stands for a channel.
    separate: bool
    #: A table that holds covariates only: the one passed, or else a MuData's `obs`.
    extra: Table | None
    #: The covariates' names, if they were given by name.
    covariate_names: list[Any] | None
    notes: list[str]

    @property
    def all(self) -> dict[str, Table]:
        """Every table, by name."""
        return self.data if self.extra is None else {**self.data, COVARIATE_TABLE: self.extra}


def open_input(
    data: Any, covariates: Any, id: object, wants_obs: bool = False, id_is_optional: bool = False
) -> Tables:
    """Open all tables, and index each by its subjects' ids.

    With `wants_obs`, a MuData's `obs` is opened although no covariate is named.
    """
    tables, separate = open_tables(data, id)
    names = _covariate_names(covariates)
    if names is None and covariates is not None:
        given = pd.DataFrame(covariates) if isinstance(covariates, Mapping) else covariates
        tables[COVARIATE_TABLE] = open_table(given, "covariates", id)
    elif (names or wants_obs) and is_mudata(data) and getattr(data, "obs", None) is not None:
        tables[COVARIATE_TABLE] = in_memory_table(data.obs, "obs")
    if id_is_optional and not any(table.names.find(id) for table in tables.values()):
        id = None
    tables = drop_blank_rows(tables, id)
    notes = [note for table in tables.values() for note in table.notes]
    notes += label_subjects(tables, id)
    extra = tables.pop(COVARIATE_TABLE, None)
    return Tables(tables, separate, extra, names, notes)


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
    ) -> None:
        self.channels, self.covariates = channels, covariates
        measured = {s.table for group in channels.values() for s in group}
        used = measured | {s.table for s in covariates}
        self.tables = {name: table for name, table in tables.all.items() if name in used}
        self.subjects = align(self.tables, measured)

    def block(
        self, name: str | None, declared: Declared, fitted: Mapping[int, Categories] | None = None
    ) -> Block:
        """Return a channel's cells, or without a name the covariates'."""
        block = Block(name, len(self.subjects.index))
        for selection in self.covariates if name is None else self.channels[name]:
            order = self.subjects.rows.get(selection.table)
            block.add(self.tables[selection.table], selection, order, declared, fitted)
        return block
