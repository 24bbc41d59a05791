"""Numbers as people spell them."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

from mc2vae_plugin.errors import InputError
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


def _readings(cell: str) -> dict[str, str]:
    """Return a cell as `float` takes it, under each decimal mark that makes it a number."""
    bare = _ORNAMENTS.sub("", fold(cell).replace("−", "-")).strip()
    if bare[-1:] in (")", "-"):  # accountants write a negative number as (5) or 5-
        bare = re.sub(r"^\((.+)\)$|^(.+)-$", r"-\1\2", bare)
    fitting = (marks for marks, spelling in _SPELLINGS.items() if spelling.fullmatch(bare))
    return {mark: bare.replace(group, "").replace(mark, ".") for mark, group in fitting}


def is_number(cell: str) -> bool:
    """Say whether a cell is a number under either decimal mark."""
    return bool(_readings(cell))


def decimal_mark(cells: Iterable[str]) -> str:
    """Return "." or "," if the cells that can be read in one way only agree on it, else ""."""
    cells = list(cells)
    point = any(list(_readings(x)) == ["."] for x in cells if "." in x or x.count(",") > 1)
    comma = any(list(_readings(x)) == [","] for x in cells if "," in x or x.count(".") > 1)
    return "" if point == comma else "." if point else ","


def parse_numbers(cells: Sequence[Any], where: str, decimal: str) -> list[float]:
    """Return numbers. The column's own decimal mark, if it shows one, overrides `decimal`."""
    mark = decimal_mark(cell for cell in cells if isinstance(cell, str)) or decimal
    numbers = [_parse(x, where, mark) if isinstance(x, str) else float(x) for x in cells]
    plain = [c for c, x in zip(cells, numbers, strict=True) if abs(x) > 1 and "%" not in str(c)]
    if plain and any("%" in str(cell) for cell in cells):
        raise InputError(f"{where} holds percentages but also {plain[0]!r}. Give it a % sign too.")
    return numbers


def _parse(text: str, where: str, mark: str) -> float:
    readings = {point: float(plain) for point, plain in _readings(text).items()}
    mark = mark or ("?" if "," in text else ".")
    if len(set(readings.values())) > 1 and mark not in readings:
        raise InputError(
            f"{where} holds {text!r}, which is ambiguous: it could be {readings['.']:g} or "
            f"{readings[',']:g}. Save the numbers with a decimal point and no thousands "
            "separator, in a comma-separated file."
        )
    return readings.get(mark, max(readings.values())) / (100 if "%" in text else 1)
