"""Numbers as people spell them."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

from mc2vae_plugin.errors import InputError
from mc2vae_plugin.spelling import fold

_ORNAMENTS = re.compile(r"^'|[$€£¥%]|(?<=\d)[ '\u2019](?=\d{3}(?!\d))")
_SPELLINGS = {
    mark: re.compile(
        rf"[+-]?(([1-9]\d{{0,2}}({group}\d{{2,3}})*{group}\d{{3}}|\d+)({point}\d*)?|{point}\d+)"
        r"(e[+-]?\d+)?|[+-]?inf(inity)?"
    )
    for mark, point, group in ((".", r"\.", ","), (",", ",", r"\."))
}


def is_number(cell: str) -> bool:
    """Say whether a cell is a number under either decimal mark."""
    return bool(_marks(cell))


def decimal_mark(cells: Iterable[str]) -> str:
    """Return "." or "," if the cells that can be read in one way only agree on it, else ""."""
    cells = list(cells)
    point = any(_marks(cell) == "." for cell in cells if "." in cell or cell.count(",") > 1)
    comma = any(_marks(cell) == "," for cell in cells if "," in cell or cell.count(".") > 1)
    return "" if point == comma else "." if point else ","


def _marks(cell: str) -> str:
    bare = _bare(cell)
    return "".join(mark for mark, spelling in _SPELLINGS.items() if spelling.fullmatch(bare))


def _bare(cell: str) -> str:
    bare = _ORNAMENTS.sub("", fold(cell).replace("−", "-")).strip()
    # Accountants write a negative number as (5) or 5-.
    if bare[-1:] in (")", "-"):
        return re.sub(r"^\((.+)\)$|^(.+)-$", r"-\1\2", bare)
    return bare


def parse_numbers(cells: Sequence[Any], where: str, decimal: str) -> list[float]:
    """Return numbers. The column's own decimal mark, if it shows one, overrides `decimal`."""
    texts = [cell for cell in cells if isinstance(cell, str)]
    mark = decimal_mark(texts) or decimal
    numbers = []
    for text in cells:
        if not isinstance(text, str):
            numbers.append(float(text))
            continue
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
    plain = [
        cell for cell, x in zip(cells, numbers, strict=True) if abs(x) > 1 and "%" not in str(cell)
    ]
    if plain and any("%" in text for text in texts):
        raise InputError(
            f"{where} holds percentages but also {plain[0]!r}. Give every cell a "
            "percent sign, or none."
        )
    return numbers
