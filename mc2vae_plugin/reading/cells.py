"""Decide what a column of text holds: numbers, however they are spelt, or categories."""

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from mc2vae_plugin.arrays import Floats, Ints
from mc2vae_plugin.errors import InputError
from mc2vae_plugin.limits import MAX_LEVELS
from mc2vae_plugin.names import listing
from mc2vae_plugin.spelling import fold

#: These mean "missing" in any column.
BLANKS = frozenset(
    {"", ".", "?", "na", "n/a", "n.a.", "n.a", "<na>", "nan", "-nan", "nat", "null", "missing"}
    | {"\\n", "#n/a", "#na", "#null!", "#div/0!", "#value!", "#ref!", "#num!", "#name?"}
)
#: These mean "missing" among numbers, but could be a real category.
_NOT_NUMBERS = frozenset(
    {"-", "--", "---", "–", "—", "..", "...", "none", "nil", "unknown", "nd", "n.d.", "n/d"}
    | {"not available", "not applicable", "not done", "not measured", "no data"}
)
_ORNAMENTS = re.compile(r"^'|[$€£¥%]|(?<=\d)[ '\u2019](?=\d{3}(?!\d))")
_SPELLINGS = {
    mark: re.compile(
        rf"[+-]?(([1-9]\d{{0,2}}({group}\d{{2,3}})*{group}\d{{3}}|\d+)({point}\d*)?|{point}\d+)"
        r"(e[+-]?\d+)?|[+-]?inf(inity)?"
    )
    for mark, point, group in ((".", r"\.", ","), (",", ",", r"\."))
}


@dataclass(frozen=True)
class Categories:
    """The levels of a categorical column. Its cells hold positions in `levels`."""

    levels: tuple[Any, ...]
    ordered: bool = False


def is_number(cell: str) -> bool:
    """Say whether a cell is a number under either decimal mark."""
    bare = _bare(cell)
    return any(spelling.fullmatch(bare) for spelling in _SPELLINGS.values())


def decimal_mark(cells: Iterable[str]) -> str:
    """Return "." or "," if the cells that can be read in one way only agree on it, else ""."""
    marks = set()
    for cell in map(_bare, cells):
        fitting = [mark for mark, spelling in _SPELLINGS.items() if spelling.fullmatch(cell)]
        if len(fitting) == 1:
            marks.add(fitting[0])
    return marks.pop() if len(marks) == 1 else ""


def cell_text(value: object) -> str:
    """Return a cell as text, with 7.0 written as 7."""
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return str(value).strip()


def read_column(
    values: "pd.Series[Any]",
    where: str,
    missing: Collection[str],
    decimal: str,
    categorical: bool | None,
) -> tuple[Floats, Categories | None]:
    """Return a column as floats, with its categories if it has any.

    `missing` holds folded spellings, and `decimal` is the file's decimal mark: "" if it is
    unknown, "?" if even a point is in doubt. With `categorical=None`, the cells decide.
    """
    if values.dtype.kind == "c":
        raise InputError(f"{where} holds complex numbers. Pass their real parts or magnitudes.")
    ordered = False
    if isinstance(values.dtype, pd.CategoricalDtype):
        cells, distinct = values.cat.codes.to_numpy(), values.cat.categories.tolist()
        categorical, ordered = categorical is not False, bool(values.dtype.ordered)
    else:
        cells, distinct = _factorize(values, where)
    texts = [cell_text(value) for value in distinct]
    sizes = np.bincount(cells + 1, minlength=len(texts) + 1)[1:]
    present = [
        k
        for k, text in enumerate(map(fold, texts))
        if text not in BLANKS and text not in missing and (sizes[k] or ordered)
    ]
    # The extra last entry serves the gaps, which `cells` marks with -1.
    lookup = np.full(len(texts) + 1, np.nan)
    if not categorical:
        telling = [k for k in present if fold(texts[k]) not in _NOT_NUMBERS]
        words = [k for k in telling if not is_number(texts[k])]
        if not words and (telling or categorical is False):
            lookup[telling] = _numbers([texts[k] for k in telling], where, decimal)
            return lookup[cells], None
        numbers = len(telling) - len(words)
        mostly_numbers = numbers > len(words) or 2 * sizes[words].sum() < sizes[telling].sum()
        if mostly_numbers or categorical is False:
            raise InputError(
                f"{where} holds numbers but also {listing(texts[k] for k in words)}. Correct "
                "those cells, declare them in missing=, or, if the column is a category, say "
                "so in column_types=."
            )
    levels, lookup[present] = _levels([distinct[k] for k in present], ordered)
    return lookup[cells], Categories(levels, ordered) if levels else None


def level_key(value: object) -> str:
    """Return what two spellings of one category have in common."""
    text = cell_text(value)
    # Letter case is all that separates the genotypes AA, Aa and aa.
    return text if re.fullmatch(r"(?i)([a-z])\1", text) else fold(text)


def is_free_text(categories: Categories, subjects: int) -> bool:
    """Say whether a column has too many levels to be a category."""
    return len(categories.levels) > min(MAX_LEVELS, max(10, subjects // 2))


def _factorize(values: "pd.Series[Any]", where: str) -> tuple[Ints, list[Any]]:
    try:
        cells, distinct = pd.factorize(values)
    except (TypeError, NotImplementedError) as error:
        raise InputError(f"{where} holds lists or other objects. Give a value a cell.") from error
    return cells, distinct.tolist()


def _bare(cell: str) -> str:
    bare = _ORNAMENTS.sub("", fold(cell).replace("−", "-")).strip()
    # Accountants write a negative number as (5) or 5-.
    if bare[-1:] in (")", "-"):
        return re.sub(r"^\((.+)\)$|^(.+)-$", r"-\1\2", bare)
    return bare


def _numbers(texts: Sequence[str], where: str, decimal: str) -> list[float]:
    mark = decimal_mark(texts) or decimal
    numbers = []
    for text in texts:
        bare = _bare(text)
        readings = {
            point: float(bare.replace(group, "").replace(point, "."))
            for point, group in (".,", ",.")
            if _SPELLINGS[point].fullmatch(bare)
        }
        if len(set(readings.values())) == 1:
            number = readings.popitem()[1]
        elif mark in readings or (not mark and "," not in bare):
            number = readings[mark or "."]
        else:
            raise InputError(
                f"{where} holds {text!r}, which is ambiguous: it could be {readings['.']:g} or "
                f"{readings[',']:g}. Save the numbers with a decimal point and no thousands "
                "separator, in a comma-separated file."
            )
        numbers.append(number / 100 if "%" in text else number)
    return numbers


def _levels(values: Sequence[Any], ordered: bool) -> tuple[tuple[Any, ...], list[int]]:
    """Return one spelling of each level, and each value's position among them."""
    spellings: dict[str, Any] = {}
    for value in values if ordered else sorted(values, key=cell_text):
        plain = value if isinstance(value, int | float) else cell_text(value)
        spellings.setdefault(level_key(value), plain)
    keys = list(spellings) if ordered else sorted(spellings)
    position = {key: k for k, key in enumerate(keys)}
    return tuple(spellings[key] for key in keys), [position[level_key(v)] for v in values]
