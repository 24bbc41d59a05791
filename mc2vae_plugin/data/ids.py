"""Find each table's column of ids, and index the table by it."""

from collections.abc import Mapping

import pandas as pd

from mc2vae_plugin.data.subjects import comparable, has_labels, refuse_repeats
from mc2vae_plugin.errors import InputError
from mc2vae_plugin.reading.cells import cell_text, is_number
from mc2vae_plugin.reading.header import is_id_name, is_saved_index
from mc2vae_plugin.reading.table import FrameTable, Table
from mc2vae_plugin.spelling import fold, suggestion


def drop_blank_rows(tables: Mapping[str, Table], id: object) -> dict[str, Table]:
    """Remove files' empty rows, unless they hold the place of subjects in a join by position."""
    several = len(tables) > 1 and len({table.length for table in tables.values()}) == 1
    holding = several and id is None and len({tuple(t.blank_rows) for t in tables.values()}) > 1
    kept = dict(tables)
    for name, table in tables.items():
        if table.blank_rows and isinstance(table, FrameTable):
            if holding and _evident_id(table) is None:
                continue
            kept[name] = FrameTable(table.frame.drop(index=list(table.blank_rows)), indexed=False)
            kept[name].decimal, kept[name].notes = table.decimal, table.notes
    return kept


def label_subjects(tables: Mapping[str, Table], id: object) -> list[str]:
    """Index each table by its column of ids, be that named by `id` or evident. Return notes."""
    if id is None:
        for name, key in _evident_ids(tables).items():
            _set_ids(name, tables[name], key)
    else:
        for name, table in tables.items():
            _use_named_id(name, table, id)
    return [
        f"Took column {str(table.labels[j])!r} of {name!r} as "
        + ("the subjects' ids." if j == table.key else "row labels, not as a measurement.")
        for name, table in tables.items()
        for j in sorted(table.bookkeeping())
        if id is None or j != table.key
    ]


def _evident_ids(tables: Mapping[str, Table]) -> dict[str, int]:
    """Return the id columns to join on, where no `id` was named."""
    found = {name: key for name, t in tables.items() if (key := _evident_id(t)) is not None}
    found |= _shared_ids(tables)
    others = [table for name, table in tables.items() if name not in found]
    if len(found) == 1:
        ((name, key),) = found.items()
        table, ids = tables[name], tables[name].column(key)
        if not others:
            return found if table.index is None and ids.is_unique and ids.notna().all() else {}
        return found if not has_labels(table) and all(map(_has_ids, others)) else {}
    # Whole numbers from two different numberings would match, and match wrongly.
    numberings = {
        "a saved index" if is_saved_index(label := tables[name].labels[key]) else repr(fold(label))
        for name, key in found.items()
        if all(is_number(str(cell)) for cell in tables[name].column(key).iloc[:20])
    }
    if numberings and any(has_labels(table) and not _has_ids(table) for table in others):
        numberings.add("a DataFrame's index")
    if len(numberings) > 1:
        raise InputError(
            f"The tables number their subjects by {' and by '.join(sorted(numberings))}, which "
            "may not agree. Give them one column of ids, and name it in id=."
        )
    for table in others if found else ():
        table.index = table.index if has_labels(table) else None
    return found


def _shared_ids(tables: Mapping[str, Table]) -> dict[str, int]:
    """Return columns of one name, or else first columns, that hold mostly the same labels."""
    unlabelled = {name: t for name, t in tables.items() if not _has_ids(t) and len(t.labels) > 1}
    holders: dict[str, dict[str, int]] = {}
    for name, table in unlabelled.items():
        for j in table.outer_columns:
            holders.setdefault(fold(table.labels[j]), {})[name] = j
    shared = [label for label, keys in holders.items() if len(keys) > 1]
    ranked = sorted(shared, key=lambda label: (-len(holders[label]), not is_id_name(label)))
    firsts = {name: 0 for name, table in unlabelled.items() if table.named}
    for keys in (*(holders[label] for label in ranked), firsts):
        if len(keys) > 1 and all(_stands_out(tables[name], j) for name, j in keys.items()):
            columns = {name: pd.Index(tables[name].column(j).dropna()) for name, j in keys.items()}
            first, *rest = comparable(columns).values()
            if all(2 * ids.isin(first).sum() > min(len(ids), len(first)) for ids in rest):
                return keys
    return {}


def _stands_out(table: Table, j: int) -> bool:
    """Say whether a column could be ids, and is neither row numbers nor one of a table of ranks."""
    if not table.could_label(j) or is_saved_index(table.labels[j]):
        return False
    return not all(map(table.could_label, table.outer_columns))


def _evident_id(table: Table) -> int | None:
    """Prefer a column named as an id, then a leading one of distinct words, then a saved index."""
    labelling = sorted(table.bookkeeping())
    named = [j for j in labelling if is_id_name(table.labels[j])]
    first = int(labelling == [0])
    if not named and first < len(table.labels) and not table.numeric[first]:
        values = table.column(first).dropna()
        words = not any(is_number(str(value)) for value in values.iloc[:20])
        if words and len(values) > 10 and values.is_unique:
            return first
    return next(iter(named or labelling), None)


def _has_ids(table: Table) -> bool:
    """Say whether the index holds real ids, as opposed to row numbers in some order."""
    index = table.index
    return index is not None and (index.name is not None or index.dtype.kind not in "iu")


def _use_named_id(name: str, table: Table, id: object) -> None:
    found = table.names.find(id)
    if found:
        _set_ids(name, table, found[0])
    elif table.named and not has_labels(table):
        raise InputError(f"{name!r} has no id column {id!r}. {suggestion(id, table.labels)}")
    elif table.index is not None:
        refuse_repeats(name, table.index)


def _set_ids(name: str, table: Table, key: int) -> None:
    ids, label = table.column(key), table.labels[key]
    blank = ids.isna()
    if ids.dtype.kind not in "biuf":
        ids = ids.astype(object).map(cell_text)
        blank |= ids == ""
    if blank.any():
        raise InputError(
            f"Column {str(label)!r} of {name!r} gives no id for {blank.sum():,} row(s), first at "
            f"data row {blank.to_numpy().argmax() + 1}. Fill in the ids, or remove those rows."
        )
    table.key, table.index = key, pd.Index(ids).rename(None if is_saved_index(label) else label)
    refuse_repeats(name, table.index)
