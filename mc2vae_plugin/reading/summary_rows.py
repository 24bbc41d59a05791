"""Leave out the rows that sum up the others."""

import re
from collections import Counter

import numpy as np

from mc2vae_plugin.errors import InputError
from mc2vae_plugin.names import listing
from mc2vae_plugin.reading.table import GLANCE, FrameTable, Table

TOTAL = re.compile(r"(.+ |sub-?)?totals?( .+)?:?", re.IGNORECASE)
_STATISTIC = re.compile(
    r"(overall |column |std\.? ?|standard )?(sum|means?|average|avg|median|mode|min(imum)?"
    r"|max(imum)?|range|count|n|valid|missing|s\.?d|std|st\.? ?dev|dev(iation)?|var(iance)?|sem?"
    r"|err(or)?|cv|iqr|q[13]|(25|50|75)%|skew(ness)?|kurt(osis)?|overall|all)[.:]?",
    re.IGNORECASE,
)
#: A printed mean is within this many standard deviations of the true one.
_ROUNDING = 0.01
#: The last rows, whose values are compared with those statistics.
_LAST = 5


def without_summary_rows(table: Table, name: str) -> Table:
    """Drop totals anywhere, and other statistics above or below the subjects."""
    if not isinstance(table, FrameTable) or not table.length:
        return table
    columns = [table.column(j) for j, numeric in enumerate(table.numeric[:2]) if not numeric]
    indexes = [table.index] if table.index is not None and table.index.dtype.kind == "O" else []
    found: dict[int, str] = {}
    for cells in (column.tolist() for column in (*columns, *indexes)):
        texts = [cell if isinstance(cell, str) else "" for cell in cells]
        # A word that recurs in its column, as "total" beside "partial", is a value.
        totals = Counter(x for x in texts if "total" in x.lower() and TOTAL.fullmatch(x.strip()))
        labels = {x for x, count in totals.items() if count == 1 or "subtotal" in x.lower()}
        found |= {i: x for i, x in enumerate(texts) if x in labels} if labels else {}
        for rows in (range(table.length), reversed(range(table.length))):
            for i in (i for i in rows if i not in table.blank_rows and i not in found):
                if not _STATISTIC.fullmatch(texts[i].strip()) or texts.count(texts[i]) > 1:
                    break
                found[i] = texts[i]
    if found:
        note = f"Skipped {len(found)} summary row(s) of {name!r}: {listing(found.values())}."
        table = table.without(list(found), note)
    if table.index is None:
        _refuse_unlabelled(table, name)
    return table


def _refuse_unlabelled(table: Table, name: str) -> None:
    """Whatever its label says, and in any language, a summary row shows in its values."""
    numeric = np.flatnonzero(table.numeric)
    if len(numeric) < 3 or table.length < GLANCE + _LAST:
        return
    values = table.numbers(numeric[:: -(-len(numeric) // 8)], slice(None))  # eight suffice
    seen, above = np.isfinite(values), values[:-_LAST]
    cells = np.where(seen, values, 0)
    sums, counts = cells.cumsum(axis=0), seen.cumsum(axis=0).clip(1)
    tolerance = _ROUNDING * np.ma.array(cells, mask=~seen)[:-_LAST].std(axis=0).filled(0)
    ends = np.array([np.fmin.reduce(above), np.fmax.reduce(above)])
    # A real subject may well be at an end of every short scale, and of every sorted column.
    short = [len(np.unique(column)) <= GLANCE for column in above[:1000].T]
    ends[:, (ends == above[-1]).any(axis=0) | short] = np.nan
    for k in range(len(above), table.length):
        close = np.abs([sums[k - 1], sums[k - 1] / counts[k - 1], *ends] - values[k]) < tolerance
        most = max(2, 0.75 * seen[k].sum())
        # Subjects whose gaps were filled with means are alike, and all over the table.
        if close.sum(axis=1).max() > most >= (values[:k] == values[k]).sum(axis=1).max():
            raise InputError(
                f"Data row {k + 1:,} of {name!r} holds the sums, means or extremes of the rows "
                "above it. Remove the summary rows."
            )
