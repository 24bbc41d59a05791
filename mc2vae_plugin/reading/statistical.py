"""Read SPSS, Stata and SAS files, with their labels and their declared missing values."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from mc2vae_plugin.names import listing
from mc2vae_plugin.reading.cells import ValueLabel, cell_text, unanswered
from mc2vae_plugin.reading.table import Table
from mc2vae_plugin.spelling import fold


def read_statistical(path: Path, kind: str, pyreadstat: Any) -> Table:
    """Return the table in a file whose suffix is `kind`."""
    read = getattr(pyreadstat, "read_" + {"zsav": "sav", "xpt": "xport"}.get(kind, kind))
    # Asked for as values, so that they can be counted. The other two readers give gaps at once.
    options = {} if kind in ("por", "xpt") else {"user_missing": True}
    if kind == "xpt" and path.stat().st_size % 80:
        raise ValueError("it is cut off")  # the format has no count of rows, only 80-byte records
    try:
        frame, meta = read(str(path), **options)
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError) as error:
        raise ValueError(str(error)) from error
    columns, gaps = dict(frame.items()), {}
    for name in {*meta.variable_value_labels, *meta.missing_ranges, *meta.missing_user_values}:
        values, labels = frame[name], meta.variable_value_labels.get(name, {})
        missing = values.isin(meta.missing_user_values.get(name, ()))  # Stata's .a, and SAS's .A
        for span in meta.missing_ranges.get(name, ()):
            missing |= values.between(span["lo"], span["hi"])
        missing |= values.isin(_unanswered(values[~missing], labels))
        if missing.any():
            gaps[name] = int(missing.sum())
        columns[name] = _labelled(values[~missing].infer_objects().reindex(frame.index), labels)
    table = Table(pd.DataFrame(columns))
    if gaps:
        cells = f"{sum(gaps.values()):,} cell(s) of {listing(sorted(gaps))}"
        table.notes = (f"Read {cells} as missing, as {path.name!r} declares or labels them.",)
    return table


def _unanswered(values: "pd.Series[Any]", labels: Mapping[Any, str]) -> list[Any]:
    """Return the codes labelled like "Refused". In the middle of a scale, "Not sure" is real."""
    texts = unanswered(labels.values())
    codes = [code for code, text in labels.items() if text in texts]
    real = values[~values.isin(codes)].dropna()
    seen = set(codes).intersection(values) if len(real) else ()
    return [code for code in seen if not real.min() < code < real.max()]


def _labelled(values: "pd.Series[Any]", labels: Mapping[Any, str]) -> "pd.Series[Any]":
    """Return labels if every value has one. Labels on a scale's ends alone change nothing."""
    codes = sorted(values.dropna().unique().tolist())
    if not codes or not all(code in labels for code in codes):
        return values
    texts = [labels[code] for code in codes]
    if len(set(map(fold, texts))) < len(texts):
        texts = [f"{labels[code]} ({cell_text(code)})" for code in codes]
    levels = list(map(ValueLabel, texts))
    for level, code in zip(levels, codes, strict=True):
        level.code = code
    dtype = pd.CategoricalDtype(pd.Index(levels, dtype=object), ordered=values.dtype.kind != "O")
    return pd.Series(pd.Categorical.from_codes(pd.Categorical(values, codes).codes, dtype=dtype))
