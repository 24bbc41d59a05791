"""Read and check CausalVAE's concept labels."""

from typing import Any

import numpy as np
import pandas as pd

from mc2vae_plugin.errors import InputError

MOST_CONCEPTS = 20
LEAST_LABELLED = 50


def read_labels(labels: Any, index: pd.Index) -> pd.DataFrame:
    """Return standardised labels, a row for each subject of `index`, with NaN where unknown.

    A DataFrame is aligned by its index, and anything else by position.
    """
    table = _aligned(labels, index) if isinstance(labels, pd.DataFrame) else _placed(labels, index)
    table = table.set_axis([str(name) for name in table.columns], axis=1)
    if not 2 <= table.shape[1] <= MOST_CONCEPTS or not table.columns.is_unique:
        raise InputError(
            f"labels= needs from 2 to {MOST_CONCEPTS} columns with distinct names, one a concept, "
            f"but it has {table.shape[1]} with {table.columns.nunique()} distinct names."
        )
    table = pd.DataFrame({name: _numbers(table[name]) for name in table.columns}, index=index)
    complete = table.dropna()
    if len(complete) < LEAST_LABELLED:
        raise InputError(
            f"Only {len(complete)} subjects have every label, and at least {LEAST_LABELLED} must. "
            "Check that the labels' index matches the data's, or drop a sparse concept."
        )
    for name in table.columns[complete.nunique() < 2]:
        raise InputError(f"Column {name!r} of labels= is constant. Leave it out.")
    return (table - table.mean()) / table.std(ddof=0)


def _aligned(labels: pd.DataFrame, index: pd.Index) -> pd.DataFrame:
    if labels.index.equals(index):
        return labels
    if not labels.index.is_unique:
        repeated = labels.index[labels.index.duplicated()][0]
        raise InputError(f"labels= has several rows for subject {repeated!r}. Keep one a subject.")
    return labels.reindex(index)


def _placed(labels: Any, index: pd.Index) -> pd.DataFrame:
    values = np.asarray(labels, dtype=object)
    if values.ndim != 2 or len(values) != len(index):
        raise InputError(
            f"labels= must be a DataFrame, or an array with a row for each of the {len(index)} "
            f"subjects and a column a concept, but it has shape {values.shape}."
        )
    return pd.DataFrame(values, index, [f"concept{k + 1}" for k in range(values.shape[1])])


def _numbers(column: "pd.Series[Any]") -> "np.ndarray[Any, Any]":
    values = pd.to_numeric(column, errors="coerce").to_numpy(dtype=float, na_value=np.nan)
    wrong = ~np.isfinite(values) & column.notna().to_numpy()
    if wrong.any():
        raise InputError(
            f"Column {column.name!r} of labels= holds {column[wrong].iloc[0]!r}. Labels must be "
            "finite numbers, or NaN where unknown; code a yes-or-no concept as 0 and 1."
        )
    return values
