"""Index each table by its subjects' ids, and by their visits if there are several."""

import re
from collections.abc import Mapping
from typing import Any

import pandas as pd

from mc2vae_plugin.data.joining.evident_ids import TELLING_LEVELS, evident_ids
from mc2vae_plugin.data.joining.subjects import refuse_repeats
from mc2vae_plugin.errors import InputError
from mc2vae_plugin.limits import MIN_SUBJECTS
from mc2vae_plugin.names import Names, listing
from mc2vae_plugin.reading.cells import cell_text
from mc2vae_plugin.reading.row_labels import CODE, ROW_LABELS, UNIT_NAME, is_id_name, is_saved_index
from mc2vae_plugin.reading.table import Table, nearest
from mc2vae_plugin.spelling import fold

_PLACE = re.compile(r"site|cent(er|re)|clinic|hospital|batch|plate|scanner|school|cohort")


def label_subjects(tables: Mapping[str, Table], ids: list[Any], groups: object) -> list[str]:
    """Index each table by the first of `ids` that it has, or else by evident ids. Return notes."""
    evident = {} if ids else evident_ids(tables, groups)
    for name, table in tables.items():
        wanted = [table.labels[evident[name]]] if name in evident else ids
        if found := next(filter(None, map(table.lookup, wanted)), None):
            _set_ids(name, table, *found)
        elif ids and table.named and not table.has_ids:
            hint = nearest(ids[0], {name: table})
            raise InputError(f"{name!r} has no id column {listing(ids)}. {hint}")
        elif evident and not table.labelled:
            table.index = None  # its row numbers are not to be matched with the others' ids
    return [
        f"Took column {str(table.labels[j])!r} of {name!r} as "
        + ("the subjects' ids." if j in table.keys else "row labels, not as a measurement.")
        for name, table in tables.items()
        for j in sorted(table.row_labels.union(table.keys))
        if not ids or j not in table.keys
    ]


def _set_ids(name: str, table: Table, ids: "pd.Series[Any]", keys: tuple[int, ...]) -> None:
    if not keys and table.index is not None and table.index.names == [ids.name]:
        return
    index = pd.Index(_complete(name, ids))
    if index.dtype.kind == "f" and (index.to_numpy() % 1 == 0).all():
        index = index.astype("int64")
    elif index.dtype.kind not in "biuf":
        index = pd.Index([cell_text(label) for label in index], dtype=object)
    if isinstance(table.index, pd.MultiIndex) and table.obs is None:
        table.obs = table.index.to_frame()  # another of its levels may be the time
    table.keys, table.index = keys, index.rename(None if is_saved_index(ids.name) else ids.name)


def label_visits(tables: Mapping[str, Table], time: object) -> None:
    """Index the tables that have the column `time` by (id, time). Their ids are set already."""
    found = {name: hit for name, table in tables.items() if (hit := table.lookup(time))}
    if not found:
        raise InputError(f"There is no time column {time!r}. {nearest(time, tables)}")
    # Read together, so that every table has the same type and order of visits.
    times = _ordered(pd.concat({n: _complete(n, hit[0]) for n, hit in found.items()}), time)
    for name, (values, keys) in found.items():
        table = tables[name]
        assert table.index is not None  # `label_subjects` refuses a table without
        levels = [table.index, pd.Index(times[name], name=values.name)]
        table.index, table.keys = pd.MultiIndex.from_arrays(levels), table.keys + keys
        table.timed = True


def _complete(name: str, values: "pd.Series[Any]") -> "pd.Series[Any]":
    values = values.reset_index(drop=True)
    blank = values.isna()
    if values.dtype.kind == "O":
        blank |= values.astype(str).str.strip() == ""
    if blank.any():
        raise InputError(
            f"Column {str(values.name)!r} of {name!r} is empty in {blank.sum():,} row(s), first "
            f"in data row {blank.to_numpy().argmax() + 1}. Fill it in, or remove those rows."
        )
    return values


def _ordered(times: "pd.Series[Any]", label: object) -> "pd.Series[Any]":
    """Return times as numbers, dates or ordered labels."""
    if times.dtype.kind in "iufmM" or getattr(times.dtype, "ordered", False):
        return times
    texts = times.astype(object).map(cell_text)
    if (numbers := pd.to_numeric(texts, errors="coerce")).notna().all():
        return numbers
    if (dates := pd.to_datetime(texts, format="ISO8601", errors="coerce")).notna().all():
        return dates
    parts = texts.str.extract(r"^(\D+)(\d+)$")
    if parts[0].notna().all() and parts[0].map(fold).nunique() == 1:
        steps = parts[1].astype(int)
        spelling = texts.groupby(steps).first()
        return steps.map(spelling).astype(pd.CategoricalDtype(list(spelling), ordered=True))
    raise InputError(
        f"The order of the times in column {label!r} is unknown: {listing(texts.unique())}. Write "
        "them as numbers, as dates like 2024-01-31, or as an ordered pandas Categorical."
    )


def refuse_repeated_subjects(name: str, table: Table, groups: object, declared: list[Any]) -> None:
    """Raise if a column that nobody `declared` shows that some rows are one subject's."""
    labels = {j: table.labels[j] for j in table.label_columns}
    named = [j for j, x in labels.items() if ROW_LABELS.fullmatch(str(x)) and not is_saved_index(x)]
    named += [j for j, x in labels.items() if UNIT_NAME.fullmatch(fold(x))]
    if (first := table.label_columns.get(0)) and all(CODE.fullmatch(str(x)) for x in first):
        named.append(0)
    columns = [pd.Index(table.column(j).dropna(), name=labels[j]) for j in named]
    if isinstance(index := table.index, pd.MultiIndex):
        columns += [index.get_level_values(str(x)) for x in index.names if is_id_name(x)]
    identified = groups is not None or any(ids.is_unique for ids in columns)
    for ids in columns:
        # "patient" with two values is a diagnosis, and `site_id` numbers no subjects.
        if is_id_name(ids.name):
            subjects = ids.nunique() > 2
        elif UNIT_NAME.fullmatch(fold(ids.name)):
            subjects = groups is None and ids.nunique() >= TELLING_LEVELS
        else:
            place = identified or _PLACE.search(fold(ids.name))
            subjects = ids.nunique() >= MIN_SUBJECTS and not place
        if subjects and not Names([ids.name]).finds_any([groups, *declared]):
            refuse_repeats(name, ids)
