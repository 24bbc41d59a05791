"""Rows that are not subjects: summary rows are left out, and tables of other shapes refused."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from itertools import permutations

import numpy as np
import pandas as pd

from mc2vae_plugin.errors import InputError
from mc2vae_plugin.names import listing
from mc2vae_plugin.reading.table import GLANCE, Table, is_id_name, is_saved_index
from mc2vae_plugin.spelling import fold

TOTAL = re.compile(r"(?i)(.+ |sub-?)?totals?( .+)?:?")
_STATISTIC = re.compile(
    r"(?i)(overall |column |std\.? ?|standard )?(sum|means?|average|avg|median|mode|min(imum)?"
    r"|max(imum)?|range|count|n|valid|missing|s\.?d|std|st\.? ?dev|dev(iation)?|var(iance)?|sem?"
    r"|err(or)?|cv|iqr|q[13]|(25|50|75)%|skew(ness)?|kurt(osis)?|overall|all)[.:]?"
)
#: The last rows, whose values are compared with the statistics of those above.
_LAST = 5
_FEATURE_NAME = re.compile(
    r"(ensembl|entrez|hgnc|hugo)?[ _.]?(gene|transcript|probe(set)?|protein|peptide|metabolite"
    r"|lipid|compound|analyte|feature|variable|test|assay|marker|snp|cpg|otu|asv|taxon|symbol|id_ref)s?"
    r"([ _.]?(ids?|names?|symbol))?"
)
_FEATURE = re.compile(
    r"(ens[a-z]*|gene|feature|probe|protein|otu|asv|cg|rs|ilmn)[ _.-]?\d.*|\d.*_at"
)
_VALUE_NAME = re.compile(r"value|result|measurement|expression|abundance|intensity|aval|.*stresn")
_SUBJECT = re.compile(
    r"(s|p(?=\d{3})|pt|id|sample|sub|subj|subject|patient|participant|case|control|donor|mouse|gsm"
    r"|[se]rr|tcga)[ _.-]?\d+([_.-].*)?"
)
#: A long table has few columns: the subject, the feature, the value, and some about them.
_LONG_COLUMNS = 12
#: Among so many rows, no common factor of two channels explains this share of all the variance.
_CORNER, _LEVEL = 200, 0.75


def without_summary_rows(name: str, table: Table) -> Table:
    """Drop totals anywhere, and other statistics above or below the subjects."""
    if table.frame is None:
        return table
    columns = [table.column(j) for j, numeric in enumerate(table.numeric[:2]) if not numeric]
    indexes = [table.index] if table.index is not None and table.index.dtype.kind == "O" else []
    found: dict[int, str] = {}
    for cells in (column.tolist() for column in (*columns, *indexes)):
        texts = [cell if isinstance(cell, str) else "" for cell in cells]
        # A word that recurs in its column, as "total" beside "partial", is a value.
        totals = Counter(x for x in texts if "total" in x.lower() and TOTAL.fullmatch(x.strip()))
        labels = {x for x, count in totals.items() if count == 1 or "subtotal" in x.lower()}
        found |= {i: x for i, x in enumerate(texts) if x in labels}
        for rows in (range(table.length), reversed(range(table.length))):
            for i in (i for i in rows if i not in table.blank_rows and i not in found):
                if not _STATISTIC.fullmatch(texts[i].strip()) or texts.count(texts[i]) > 1:
                    break
                found[i] = texts[i]
    note = f"Skipped {len(found)} summary row(s) of {name!r}: {listing(found.values())}."
    table = table.without(list(found), note)
    # A label with a digit is a subject's, and summary rows come last.
    if table.index is None or (indexes and not re.search(r"\d", str(table.index[-1:].tolist()))):
        _refuse_unlabelled_summary(name, table)
    return table


def _refuse_unlabelled_summary(name: str, table: Table) -> None:
    """Whatever its label says, and in any language, a summary row shows in its values."""
    numeric = np.flatnonzero(table.numeric)
    if len(numeric) < 3 or table.length < GLANCE + _LAST:
        return
    eight = numeric[:: -(-len(numeric) // 8)]  # so many suffice
    values = np.asfortranarray(table.numbers(eight, slice(None)))  # quicker to sum by column
    seen, above = np.isfinite(values), values[:-_LAST]
    sums, counts = np.where(seen, values, 0).cumsum(axis=0), seen.cumsum(axis=0).clip(1)
    # A printed statistic is within a hundredth of a standard deviation of the true one.
    tolerance = 0.01 * np.ma.masked_invalid(above).std(axis=0).filled(0)
    ends = np.array([np.fmin.reduce(above), np.fmax.reduce(above)])
    # A real subject may well be at an end of every short scale, and of every sorted column.
    short = np.array([len(np.unique(column)) <= GLANCE for column in above[:1000].T])
    ends[:, (ends == above[-1]).any(axis=0) | short] = np.nan
    for k in range(len(above), table.length):
        rest, row, most = values[:k], values[k], max(2, 0.75 * seen[k].sum())
        close = np.abs([sums[k - 1], sums[k - 1] / counts[k - 1], *ends] - row) < tolerance
        # A median has at most half on either side. If many share it, so may a real subject.
        beyond = np.maximum((rest < row - tolerance).sum(0), (rest > row + tolerance).sum(0))
        rare = seen[k] & ~short & (10 * ((same := rest == row).sum(0) - 1) < counts[k - 1])
        matches = max(close.sum(axis=1).max(), (rare & (2 * beyond <= counts[k - 1])).sum())
        # Subjects whose gaps were filled with means are alike, and all over the table.
        if matches > most >= same.sum(axis=1).max():
            raise InputError(
                f"Data row {k + 1:,} of {name!r} holds the medians, sums, means or extremes of the "
                "rows above it. Remove the summary rows."
            )


def refuse_other_shapes(tables: Mapping[str, Table], has_ids: bool, repeats: bool) -> None:
    """Raise unless rows are subjects. The user may have said that they have ids, or repeat."""
    for name, table in tables.items():
        _refuse_matrix(name, table)
        if not repeats:
            _refuse_long_table(name, table)
        if not has_ids:
            # Were the columns subjects, all tables would share them.
            shared = all(x in other.labels for x in table.labels[-1:] for other in tables.values())
            _refuse_features_in_rows(name, table, shared)


def _refuse_matrix(name: str, table: Table) -> None:
    """Raise if a table is square and symmetric, or one triangle of that."""
    columns = np.flatnonzero(table.numeric)[-table.length :]
    if table.length < 3 or not table.length <= table.numeric.sum() <= table.length + 1:
        return
    corner = table.numbers(columns[:GLANCE], slice(GLANCE)).astype(float)
    pairs = np.triu_indices(len(corner), 1)
    upper, lower = corner[pairs], corner.T[pairs]
    one_sided = np.isnan(upper).all() != np.isnan(lower).all()
    if one_sided or (np.ptp(upper) > 0 and np.allclose(upper, lower)):
        raise InputError(
            f"{name!r} is square and symmetric, like a matrix of correlations, covariances or "
            "distances. Pass the measurements themselves, with a row a subject."
        )


def _refuse_features_in_rows(name: str, table: Table, shared: bool) -> None:
    """Raise if the rows are named or valued as features are, or the columns as subjects are."""
    if table.index is not None and table.labelled:
        title, first = table.index.name, table.index[:GLANCE].tolist()
    elif 0 in table.label_columns and len(table.labels) > 1:
        title, first = table.labels[0], table.label_columns[0]
    else:
        return
    words = all(isinstance(label, str) for label in first) and 2 * len(set(first)) > len(first)
    if not words or is_id_name(title):
        return
    columns = table.labels[-GLANCE:]
    named = _FEATURE_NAME.fullmatch(fold(title)) or _all(_FEATURE, first)
    unknown = len(columns) == GLANCE and table.named and not _all(_SUBJECT, first)
    if named or (unknown and (_all(_SUBJECT, columns) or (shared and _rows_set_the_level(table)))):
        raise InputError(
            f"{name!r} seems to have features in rows ({listing(first, 3)}) and subjects in "
            f"columns ({listing(columns[-3:])}). Transpose it, as pandas does with .T. If the rows "
            "are your subjects, name their labels in id=."
        )


def _rows_set_the_level(table: Table) -> bool:
    """Features differ in level, and subjects far less. Say whether rows and columns do so."""
    columns = np.flatnonzero(table.numeric)[-GLANCE:]
    ranks = pd.DataFrame(table.numbers(columns, slice(_CORNER))).stack().rank()
    # The shares of the ranks' variance that lie between rows, and between columns.
    rows, across = (ranks.groupby(level=k).transform("mean").var() for k in (0, 1))
    return bool(len(columns) == GLANCE and rows > _LEVEL * ranks.var() and GLANCE * across < rows)


def _refuse_long_table(name: str, table: Table) -> None:
    """Raise if each row is one value, found by a subject and the name of a feature."""
    if not 3 <= len(table.labels) <= _LONG_COLUMNS or table.numeric.all():
        return
    codes = {j: pd.factorize(table.column(j))[0] + 1 for j in table.label_columns}
    levels = {j: int(x.max(initial=0)) for j, x in codes.items()}
    columns = [j for j, label in enumerate(table.labels) if not is_saved_index(label)]
    for subject, feature in permutations(codes, 2):
        # Most subjects recur, and most of their pairs with a feature are there.
        crossed = 1.5 * levels[subject] < table.length > levels[subject] * levels[feature] / 2
        values = [j for j in columns if j not in (subject, feature) and table.numeric[j]]
        if table.numeric[feature] or not (crossed and values):
            continue
        varied = max(values, key=lambda j: table.column(j).nunique())
        who, what, value = (table.labels[j] for j in (subject, feature, varied))
        named = _FEATURE_NAME.fullmatch(fold(what)) or _VALUE_NAME.fullmatch(fold(value))
        pairs = pd.Index(codes[subject] * (levels[feature] + 1) + codes[feature])
        if (named or len(columns) == 3) and pairs.is_unique:
            raise InputError(
                f"{name!r} seems to be a long table, with a row for each value. Give each subject "
                f"a row, as pandas does with .pivot(index={who!r}, columns={what!r}, "
                f"values={value!r}). If {what!r} holds visits, name it in time=."
            )


def _all(pattern: re.Pattern[str], labels: Iterable[object]) -> bool:
    return all(pattern.fullmatch(fold(label)) for label in labels)
