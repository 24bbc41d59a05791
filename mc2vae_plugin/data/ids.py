"""Index each table by its subjects' ids, and by their visits if there are several."""

import re
from collections.abc import Mapping
from typing import Any

import pandas as pd

from mc2vae_plugin.data.evident_ids import CODE, TELLING, evident_ids
from mc2vae_plugin.data.joining import refuse_repeats
from mc2vae_plugin.errors import InputError
from mc2vae_plugin.limits import MIN_SUBJECTS
from mc2vae_plugin.names import Names, listing
from mc2vae_plugin.reading.cells import cell_text
from mc2vae_plugin.reading.table import ROW_LABELS, Table, is_id_name, is_saved_index, nearest
from mc2vae_plugin.spelling import fold

#: These name the subjects if they have many values, and a trait if they have few.
_UNIT = re.compile(r"subj|person|individual|donor|animal|mouse|rat|pig|dog|monkey|student")
_PLACE = re.compile(r"site|cent(er|re)|clinic|hospital|batch|plate|scanner|school|cohort")


def index_tables(tables: Mapping[str, Table], ids: list[Any], time: Any, groups: Any) -> list[str]:
    """Index each table by the first of `ids` that it has, or else by evident ids. Return notes."""
    if time is not None and not ids:
        raise InputError(f"time={time!r} needs id=, the column that says whose each visit is.")
    for table in tables.values() if groups is not None and time is None else ():
        if (x := table.index) is not None and fold(x.name) == fold(groups) and not x.is_unique:
            table.index = pd.RangeIndex(table.length)  # it labels the groups, not the rows
    evident, notes = {} if ids else evident_ids(tables, groups), []
    times = {} if time is None else _times(tables, time)
    for name, table in tables.items():
        wanted = [table.labels[evident[name]]] if name in evident else ids
        roles = dict.fromkeys(table.row_labels, "row labels, not as a measurement")
        if found := [x for x in map(table.lookup, wanted) if x is not None]:
            table.index = _as_ids(name, found[0])
            for j in table.names.find(found[0].name)[:1]:
                table.taken[j], roles[j] = "the ids", "" if ids else "the subjects' ids"
        elif ids and table.named and not table.has_ids:
            raise InputError(
                f"{name!r} has no id column {listing(ids)}. {nearest(ids[0], [table])}"
            )
        elif evident and not table.labelled:
            table.index = None  # its row numbers are not to be matched with the others' ids
        if name in times and table.index is not None:
            table.index, table.timed = pd.MultiIndex.from_arrays([table.index, times[name]]), True
        for j in sorted(filter(roles.get, roles)):
            notes.append(f"Took column {str(table.labels[j])!r} of {name!r} as {roles[j]}.")
    return notes


def _as_ids(name: str, values: "pd.Series[Any]") -> pd.Index:
    ids: pd.Index = pd.Index(_complete(name, values))
    if ids.dtype.kind == "f" and (ids.to_numpy() % 1 == 0).all():
        ids = ids.astype("int64")
    elif ids.dtype.kind not in "biuf":
        ids = pd.Index(list(map(cell_text, ids)), dtype=object)
    ids.name = None if is_saved_index(values.name) else values.name
    return ids


def _complete(name: str, values: "pd.Series[Any]") -> "pd.Series[Any]":
    blank = values.isna() | (values.dtype.kind == "O" and values.astype(str).str.strip() == "")
    if blank.any():
        raise InputError(
            f"Column {str(values.name)!r} of {name!r} is empty in {blank.sum():,} row(s), first "
            f"in data row {blank.to_numpy().argmax() + 1}. Fill it in, or remove those rows."
        )
    return values


def _times(tables: Mapping[str, Table], label: object) -> "dict[str, pd.Series[Any]]":
    """Return the tables' times, as numbers, dates or ordered labels of one type."""
    found = {n: _complete(n, x) for n, t in tables.items() if (x := t.lookup(label)) is not None}
    if not found:
        raise InputError(f"There is no time column {label!r}. {nearest(label, tables.values())}")
    times = pd.concat(found)
    if times.dtype.kind not in "iufmM" and not getattr(times.dtype, "ordered", False):
        times = _ordered(times.astype(object).map(cell_text), label)
    return {name: times[name].rename(column.name) for name, column in found.items()}


def _ordered(texts: "pd.Series[Any]", label: object) -> "pd.Series[Any]":
    if (numbers := pd.to_numeric(texts, errors="coerce")).notna().all():
        return numbers
    if (dates := pd.to_datetime(texts, format="ISO8601", errors="coerce")).notna().all():
        return dates
    parts = texts.str.extract(r"^(\D+)(\d+)$")
    if parts[0].notna().all() and parts[0].map(fold).nunique() == 1:
        spelling = texts.groupby(steps := parts[1].astype(int)).first()
        return steps.map(spelling).astype(pd.CategoricalDtype(list(spelling), ordered=True))
    raise InputError(
        f"The order of the times in column {label!r} is unknown: {listing(texts.unique())}. Write "
        "them as numbers, as dates like 2024-01-31, or as an ordered pandas Categorical."
    )


def refuse_repeated_subjects(name: str, table: Table, groups: object, declared: list[Any]) -> None:
    """Raise if a column that nobody `declared` shows that some rows are one subject's."""
    labels = {j: table.labels[j] for j in table.label_columns}
    named = [j for j, x in labels.items() if ROW_LABELS.fullmatch(str(x)) and not is_saved_index(x)]
    named += [j for j, x in labels.items() if _UNIT.fullmatch(fold(x))]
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
        elif _UNIT.fullmatch(fold(ids.name)):
            subjects = groups is None and ids.nunique() >= TELLING
        else:
            place = identified or _PLACE.search(fold(ids.name))
            subjects = ids.nunique() >= MIN_SUBJECTS and not place
        if subjects and not Names([ids.name]).finds_any([groups, *declared]):
            refuse_repeats(name, ids)
