"""Numbers as people spell them."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

from mc2vae_plugin.errors import InputError
from mc2vae_plugin.names import listing
from mc2vae_plugin.spelling import fold

_ORNAMENTS = re.compile(r"^'|[$€£¥%]|(?<=\d)[ '\u2019](?=\d{3}(?!\d))")
#: By decimal mark and thousands separator.
_SPELLINGS = {
    (mark, group): re.compile(
        rf"[+-]?(([1-9]\d{{0,2}}([{group}]\d{{2,3}})*[{group}]\d{{3}}|\d+)([{mark}]\d*)?"
        rf"|[{mark}]\d+)(e[+-]?\d+)?|[+-]?inf(inity)?"
    )
    for mark, group in ((".", ","), (",", "."))
}


def _readings(cell: object) -> dict[str, float]:
    """Return a cell's value under each decimal mark that makes it a number; none for a word."""
    bare = _ORNAMENTS.sub("", fold(cell).replace("−", "-").replace("\uff0e", ".")).strip()
    if bare[-1:] in (")", "-"):  # accountants write a negative number as (5) or 5-
        bare = re.sub(r"^\((.+)\)$|^(.+)-$", r"-\1\2", bare)
    fitting = (marks for marks, spelling in _SPELLINGS.items() if spelling.fullmatch(bare))
    return {mark: float(bare.replace(group, "").replace(mark, ".")) for mark, group in fitting}


def is_number(cell: object) -> bool:
    """Say whether a cell is a number under either decimal mark."""
    return bool(_readings(cell))


def decimal_mark(cells: Iterable[object]) -> str:
    """Return "." or "," if the texts that can be read in one way only agree on it, else ""."""
    texts = [cell for cell in cells if isinstance(cell, str)]
    point = any(list(_readings(x)) == ["."] for x in texts if "." in x or x.count(",") > 1)
    comma = any(list(_readings(x)) == [","] for x in texts if "," in x or x.count(".") > 1)
    return "" if point == comma else "." if point else ","


def parse_numbers(cells: Sequence[Any], where: str, decimal: str) -> list[float]:
    """Return numbers. The column's own decimal mark, if it shows one, overrides `decimal`."""
    found, decimal, numbers = list(map(_readings, cells)), decimal_mark(cells) or decimal, []
    if words := [cell for cell, values in zip(cells, found, strict=True) if not values]:
        raise InputError(
            f"{where} holds numbers but also {listing(words)}. Correct those cells, declare them "
            "in missing=, or, if the column is a category, say so in column_types=."
        )
    for cell, values in zip(cells, found, strict=True):
        mark = "." if not isinstance(cell, str) else decimal or ("?" if "," in cell else ".")
        if len(set(values.values())) > 1 and mark not in values:
            raise InputError(
                f"{where} holds {cell!r}, which is ambiguous: it could be {values['.']:g} or "
                f"{values[',']:g}. Save the numbers with a decimal point and no thousands "
                "separator, in a comma-separated file."
            )
        numbers.append(values.get(mark, max(values.values())) / (100 if "%" in str(cell) else 1))
    plain = [c for c, x in zip(cells, numbers, strict=True) if abs(x) > 1 and "%" not in str(c)]
    if plain and any("%" in str(cell) for cell in cells):
        raise InputError(f"{where} holds percentages but also {plain[0]!r}. Give it a % sign too.")
    return numbers
