"""Read each row's group, weight, condition, subject and time from the user's columns."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from mc2vae_plugin.arrays import Bools, Floats
from mc2vae_plugin.data.row_design import RowDesign
from mc2vae_plugin.data.tables import Tables
from mc2vae_plugin.errors import InputError
from mc2vae_plugin.limits import MAX_SITES, MIN_OVERLAP, refuse_above
from mc2vae_plugin.names import listing
from mc2vae_plugin.reading.cells import Cells, cell_text, level_key
from mc2vae_plugin.reading.table import is_default, nearest
from mc2vae_plugin.spelling import respell, unknown_name


class DesignColumns(NamedTuple):
    """What a fitted study's design was read from, so that new data may carry it too."""

    #: The column of each option that has one: groups, sample_weight, time or conditions.
    names: dict[str, str]
    #: As in `RowDesign`.
    conditions: tuple[str, ...]


def name_design(data: Any, given: Mapping[str, Any]) -> tuple[Any, dict[str, str]]:
    """Return the data, with any times that came as values, and the column of each option."""
    labels = {k: x.name if isinstance(x, pd.Series) else x for k, x in given.items()}
    names = {option: name for option, name in labels.items() if isinstance(name, str)}
    if not np.ndim(time := given["time"]):
        return data, names
    if not isinstance(data, pd.DataFrame) or np.shape(time) != (len(data),):
        raise InputError("time= must name a column, or have an entry for each row of a DataFrame.")
    time = time.array if isinstance(time, pd.Series) and is_default(time.index) else time
    return data.assign(**{names.setdefault("time", "(time)"): time}), names


def read_design(
    tables: Tables, given: Mapping[str, Any], fitted: DesignColumns | None
) -> RowDesign:
    """Return the design, given each option's column name or values. New data may lack any."""
    parts: dict[str, Any] = {}
    if any(table.timed for table in tables.values()):
        parts["subject"] = parts["group"] = tables.index.get_level_values(0).factorize(sort=True)[0]
        parts["time"] = _as_numbers(tables.index.get_level_values(1))
    for option, wanted in ((k, x) for k, x in given.items() if k != "time" and x is not None):
        values = _entries(tables, option, wanted) if np.ndim(wanted) else _column(tables, wanted)
        if fitted and (values is None or values.isna().all()):
            continue
        if values is None:
            hint = nearest(wanted, tables.values())
            raise InputError(f"There is no column {wanted!r} for {option}=. {hint}")
        if values.dtype == object or values.dtype == "string":
            values = values.map(lambda x: x.strip() or None if isinstance(x, str) else x)
        _refuse_rows(tables, values.isna().to_numpy(), f"{option}= is missing")
        if option == "sample_weight":
            parts["weight"] = _weights(values, tables)
            continue
        codes, levels = pd.factorize(values, sort=True)
        if not fitted and len(levels) < 2:
            raise InputError(f"{option}= is {cell_text(levels[0])!r} in every row. Leave it out.")
        if option == "groups":
            parts["group"] = codes
            continue
        labels = tuple(map(cell_text, levels.tolist()))
        parts["conditions"] = known = fitted.conditions if fitted else labels
        if unseen := [label for label in labels if label not in known]:
            raise InputError(
                f"The data has the condition(s) {listing(unseen)}, but the model was fitted on "
                f"{listing(known)}. Use those, or leave the column out."
            )
        if not fitted and len(small := levels[np.bincount(codes) < MIN_OVERLAP]):
            raise InputError(
                f"conditions= has too few rows in {listing(map(cell_text, small))}: each needs at "
                f"least {MIN_OVERLAP}. Merge small conditions, remove their rows, or use groups=."
            )
        refuse_above(MAX_SITES, len(labels), "conditions", "Merge them, or use groups=.")
        parts["condition"] = np.array([known.index(label) for label in labels])[codes]
    return RowDesign(**parts)


def read_targets(targets: Any, conditions: Sequence[str], names: Sequence[str]) -> Bools | None:
    """Return `RowDesign.targets`. A condition that is not listed acts on no channel."""
    if not isinstance(targets, Mapping | None):
        raise InputError('targets= must map conditions to channels, as in {"drug": ["mek"]}.')
    if targets is not None and not conditions:
        raise InputError("targets= needs conditions=, the column that holds each row's condition.")
    acts = np.zeros((len(conditions), len(names)), dtype=bool)
    places = {key(level): k for key in (level_key, str) for k, level in enumerate(conditions)}
    for level, channels in (targets or {}).items():
        if (k := places.get(level, places.get(level_key(level)))) is None:
            raise unknown_name("condition", level, conditions, "in targets=")
        listed = isinstance(channels, Iterable) and not isinstance(channels, str)
        for channel in channels if listed else [] if channels is None else [channels]:
            if (name := respell(channel, names)) not in names:
                raise unknown_name("channel", channel, names, "in targets=")
            acts[k, names.index(name)] = True
    return acts if acts.any() else None


def _column(tables: Tables, label: Any) -> Any:
    """Return a column from all the tables that have it, which must agree."""
    if not (holders := tables.holders(label)):
        return None
    values, *others = (tables.aligned(name, x) for name, x in holders.items())
    for other in others:
        if (values.astype(object) != other.astype(object))[values.notna() & other.notna()].any():
            raise InputError(f"Column {label!r} differs between {listing(holders)}. Keep only one.")
        values = pd.Series(np.where(values.notna(), values, other)) if values.hasnans else values
    return values


def _entries(tables: Tables, option: str, given: Any) -> Any:
    """Match a Series to the rows by its labels, and anything else by position."""
    if np.ndim(given) != 1:
        raise InputError(f"{option}= must name one column, or have one entry a row.")
    values = pd.Series(given)
    fitting = [name for name, table in tables.items() if table.length == len(values)]
    if not is_default(values.index):
        fitting = [name for name in fitting if values.index.equals(tables[name].given_index)]
        if not fitting and values.index.is_unique:
            return values.reindex(tables.index)
    found = [tables.aligned(name, values) for name in fitting]
    # A frame that was sorted or filtered keeps the row numbers that its own Series has.
    for name, table in tables.items() if isinstance(given, pd.Series) else ():
        if (rows := table.given_index) is None or rows.name or is_default(rows):
            continue
        if is_default(values.index) and rows.isin(values.index).all():
            return tables.aligned(name, values.reindex(rows))
    if not found or not all(map(found[0].equals, found)):
        raise InputError(
            f"{option}= has {len(values):,} entries, which cannot be matched by position, as the "
            "tables differ from it in length or from each other in order. Name a column, or pass "
            "a Series that is indexed by the ids."
        )
    return found[0]


def _refuse_rows(tables: Tables, bad: Bools, fault: str) -> None:
    if bad.any():
        rows = f"{bad.sum():,} row(s): {listing(tables.index[bad], 3)}"
        raise InputError(f"{fault} for {rows}. Correct or remove those rows.")


def _weights(values: "pd.Series[Any]", tables: Tables) -> Floats:
    if values.dtype.kind not in "biuf":
        decimal = max(table.decimal for table in tables.values())
        values = pd.Series(Cells(values, "sample_weight=").read((), decimal, None)[0])
    weights = values.to_numpy(float)
    usable = np.isfinite(weights) & (weights >= 0)
    _refuse_rows(tables, ~usable, "sample_weight= is negative, infinite or missing")
    if not weights.any():
        raise InputError("sample_weight= is 0 in every row. Give the rows positive weights.")
    return np.asarray(weights / weights.mean())


def _as_numbers(times: pd.Index) -> Floats:
    if isinstance(times, pd.DatetimeIndex):
        times = times.tz_localize(None) - pd.Timestamp(0)
    days = times / pd.Timedelta(days=1) if isinstance(times, pd.TimedeltaIndex) else times
    return np.asarray(getattr(days, "codes", days), dtype=float)
