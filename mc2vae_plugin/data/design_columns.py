"""Read each row's group, weight, condition, subject and time from the user's columns."""

from collections.abc import Iterable, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from mc2vae_plugin.arrays import Bools, Floats, Ints
from mc2vae_plugin.data.layout import COVARIATE_TABLE, AlignedColumns, Tables
from mc2vae_plugin.data.row_design import RowDesign
from mc2vae_plugin.errors import InputError
from mc2vae_plugin.limits import MAX_SITES, MIN_OVERLAP, refuse_above
from mc2vae_plugin.names import listing
from mc2vae_plugin.reading.cells import cell_text, level_key, read_column
from mc2vae_plugin.reading.table import nearest
from mc2vae_plugin.spelling import respell, unknown_name


@dataclass(frozen=True)
class DesignColumns:
    """What a fitted study's design was read from, so that new data may carry it too."""

    #: The column of each option that has one: groups, sample_weight, time or conditions.
    names: dict[str, str] = field(default_factory=dict)
    #: As in `RowDesign`.
    conditions: tuple[str, ...] = ()


def column_names(given: Mapping[str, Any]) -> dict[str, str]:
    """Return, by option, the column that it names or that its Series is called after."""
    names = {k: x.name if isinstance(x, pd.Series) else x for k, x in given.items()}
    return {option: name for option, name in names.items() if isinstance(name, str)}


def with_times(data: Any, time: Any) -> tuple[Any, Any]:
    """Return the data and the name of its time column, which is added if `time` holds values."""
    if time is None or np.ndim(time) == 0:
        return data, time
    if not isinstance(data, pd.DataFrame) or np.shape(time) != (len(data),):
        raise InputError("time= must name a column, or have an entry for each row of a DataFrame.")
    name = column_names({"time": time}).get("time", "(time)")
    positional = isinstance(time, pd.Series) and time.index.equals(pd.RangeIndex(len(data)))
    return data.assign(**{name: time.array if positional else time}), name


def design_positions(tables: Tables, names: Mapping[str, str]) -> dict[str, set[int]]:
    """Return the tables that hold the named columns, and the positions that those take."""
    taken: dict[str, set[int]] = {}
    for label in names.values():
        for name, table in tables.all.items():
            if found := table.lookup(label):
                taken.setdefault(name, set()).update(found[1])
    return taken


def without_design(tables: Tables, taken: Mapping[str, set[int]]) -> Tables:
    """Return the tables with the design's columns set aside, as ids are."""
    kept = dict(tables.all)
    for name in (name for name, positions in taken.items() if positions):
        table = kept[name] = copy(kept[name])
        table.keys = (*table.keys, *taken[name])
        emptied = len(table.row_labels.union(table.keys)) == len(table.labels)
        if emptied and not table.names.finds_any(tables.covariate_names or ()):
            del kept[name]
    extra = kept.pop(COVARIATE_TABLE, None)
    return replace(tables, data=kept, extra=extra)


def read_design(
    layout: AlignedColumns, given: Mapping[str, Any], fitted: DesignColumns | None = None
) -> RowDesign:
    """Return the design, given each option's column name or values.

    New data passes what was `fitted`. It may lack any column, and have few rows.
    """
    parts: dict[str, Any] = {}
    if any(table.timed for table in layout.tables.values()):
        index = layout.subjects.index
        parts["subject"] = parts["group"] = pd.factorize(index.get_level_values(0), sort=True)[0]
        parts["time"] = _as_numbers(index.get_level_values(1))
    for option in ("groups", "sample_weight", "conditions"):
        if (values := _values(layout, option, given.get(option), fitted is None)) is None:
            continue
        if option == "sample_weight":
            parts["weight"] = _weights(values, layout)
            continue
        codes, levels = pd.factorize(values, sort=True)
        labels = tuple(map(cell_text, levels.tolist()))
        if fitted is None and len(labels) < 2:
            raise InputError(f"{option}= is {labels[0]!r} in every row. Leave the option out.")
        if option == "groups":
            parts["group"] = codes
        else:
            parts["condition"], parts["conditions"] = _conditions(codes, labels, fitted)
    return RowDesign(**parts)


def read_targets(targets: Any, conditions: Sequence[str], names: Sequence[str]) -> Bools | None:
    """Return `RowDesign.targets`. A condition that is not listed acts on no channel."""
    if targets is None:
        return None
    if not isinstance(targets, Mapping):
        raise InputError('targets= must map conditions to channels, as in {"drug": ["mek"]}.')
    if not conditions:
        raise InputError("targets= needs conditions=, the column that holds each row's condition.")
    acts = np.zeros((len(conditions), len(names)), dtype=bool)
    places = {level_key(level): k for k, level in enumerate(conditions)}
    places |= {level: k for k, level in enumerate(conditions)}
    for level, channels in targets.items():
        if (k := places.get(level, places.get(level_key(level)))) is None:
            raise unknown_name("condition", level, conditions, "in targets=")
        listed = isinstance(channels, Iterable) and not isinstance(channels, str)
        for channel in channels if listed else [] if channels is None else [channels]:
            if (name := respell(channel, names)) not in names:
                raise unknown_name("channel", channel, names, "in targets=")
            acts[k, names.index(name)] = True
    return acts if acts.any() else None


def _values(layout: AlignedColumns, option: str, given: Any, required: bool) -> Any:
    """Return a Series with an entry for each of the study's rows, or None if there is none."""
    if given is None:
        return None
    values = _entries(layout, option, given) if np.ndim(given) else _column(layout, given)
    if values is None and required:
        hint = nearest(given, layout.tables)
        raise InputError(f"There is no column {given!r} for {option}=. {hint}")
    if values is None or not (required or values.notna().any()):
        return None
    if values.dtype.kind == "O" and not isinstance(values.dtype, pd.CategoricalDtype):
        codes, labels = pd.factorize(values)
        plain = [x.strip() or None if isinstance(x, str) else x for x in labels.tolist()]
        values = _ordered(pd.Series(plain), codes)
    _refuse_rows(layout, values.isna().to_numpy(), f"{option}= is missing")
    return values


def _column(layout: AlignedColumns, label: Any) -> Any:
    """Return a column from all the tables that have it, which must agree."""
    holders = {n: hit[0] for n, table in layout.tables.items() if (hit := table.lookup(label))}
    values = None
    for name, column in holders.items():
        other = _ordered(column, layout.subjects.rows.get(name))
        if values is None:
            values = other
        elif (values.astype(object) != other.astype(object))[values.notna() & other.notna()].any():
            raise InputError(f"Column {label!r} differs between {listing(holders)}. Keep only one.")
        elif values.isna().any():
            values = pd.Series(np.where(values.notna(), values, other))
    return values


def _entries(layout: AlignedColumns, option: str, given: Any) -> Any:
    """Match a Series to the rows by its labels, and anything else by position."""
    if np.ndim(given) != 1:
        raise InputError(f"{option}= must name one column, or have one entry a row.")
    values, index, tables = pd.Series(given), layout.subjects.index, layout.tables
    if not values.index.equals(pd.RangeIndex(len(values))):
        frames = {n: t.frame for n, t in tables.items() if t.frame is not None}
        tables = {n: tables[n] for n, frame in frames.items() if frame.index.equals(values.index)}
        if not tables and values.index.is_unique:
            return _ordered(values, values.index.get_indexer(index))
    fitting = [name for name, table in tables.items() if table.length == len(values)]
    rows = [layout.subjects.rows.get(name, np.arange(len(index))) for name in fitting]
    if not rows or (np.array(rows) != rows[0]).any():
        raise InputError(
            f"{option}= has {len(values):,} entries, which cannot be matched by position, as the "
            "tables differ from it in length or from each other in order. Name a column, or pass "
            "a Series that is indexed by the ids."
        )
    return _ordered(values, rows[0])


def _refuse_rows(layout: AlignedColumns, bad: Bools, fault: str) -> None:
    if bad.any():
        rows = f"{bad.sum():,} row(s): {listing(layout.subjects.index[bad], 3)}"
        raise InputError(f"{fault} for {rows}. Correct or remove those rows.")


def _ordered(values: "pd.Series[Any]", rows: Ints | None) -> "pd.Series[Any]":
    """Take rows by position, with a gap for -1."""
    plain = values.reset_index(drop=True)
    return plain if rows is None else plain.reindex(rows).reset_index(drop=True)


def _weights(values: "pd.Series[Any]", layout: AlignedColumns) -> Floats:
    if values.dtype.kind in "biuf":
        weights = values.to_numpy(float)
    else:
        decimal = max(table.decimal for table in layout.tables.values())
        weights = read_column(values, "sample_weight=", (), decimal, False)[0]
    usable = np.isfinite(weights) & (weights >= 0)
    _refuse_rows(layout, ~usable, "sample_weight= is negative, infinite or missing")
    if not weights.any():
        raise InputError("sample_weight= is 0 in every row. Give the rows positive weights.")
    return np.asarray(weights / weights.mean())


def _conditions(
    codes: Ints, labels: tuple[str, ...], fitted: DesignColumns | None
) -> tuple[Ints, tuple[str, ...]]:
    if fitted:
        known = pd.Index(fitted.conditions).get_indexer(pd.Index(labels))
        if unseen := [label for label, k in zip(labels, known, strict=True) if k < 0]:
            raise InputError(
                f"The data has the condition(s) {listing(unseen)}, but the model was fitted on "
                f"{listing(fitted.conditions)}. Use those, or leave the column out."
            )
        return known[codes], fitted.conditions
    if small := [labels[k] for k in np.flatnonzero(np.bincount(codes) < MIN_OVERLAP)]:
        raise InputError(
            f"conditions= has too few rows in {listing(small)}: each needs at least "
            f"{MIN_OVERLAP}. Merge small conditions, remove their rows, or use groups=."
        )
    refuse_above(MAX_SITES, len(labels), "conditions", "Merge them, or use groups=.")
    return codes, labels


def _as_numbers(times: pd.Index) -> Floats:
    if isinstance(times, pd.CategoricalIndex):
        return np.asarray(times.codes, dtype=float)
    if isinstance(times, pd.DatetimeIndex):
        times = times.tz_localize(None) - pd.Timestamp(0)
    days = times / pd.Timedelta(days=1) if isinstance(times, pd.TimedeltaIndex) else times
    return np.asarray(days, dtype=float)
