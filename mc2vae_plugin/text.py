"""Names and numbers as text, the same in every output."""

import math
import unicodedata
from collections.abc import Iterable


def printable(value: object) -> str:
    """Return `value` as one line in which control characters show, rather than act."""
    text = str(value)
    if text.isprintable():
        return text
    return "".join(ascii(c)[1:-1] if _is_control(c) else c for c in text)


def shortened(value: object, width: int) -> str:
    """Cut out the middle of a long name: names that share a start often differ at the end."""
    text = printable(value)
    if len(text) <= width:
        return text
    return f"{text[: width // 2]}…{text[-((width - 1) // 2) :]}"


def decimal(value: float) -> str:
    """Return two decimals, or nothing for NaN."""
    return "" if math.isnan(value) else f"{value:z.2f}"


def percent(share: float) -> str:
    """Return a whole percentage, or nothing for NaN."""
    return "" if math.isnan(share) else f"{share:z.0%}"


def counted(number: int, noun: str) -> str:
    """Return, for example, "1 edge" or "2,000 subjects"."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def listed(names: Iterable[str], most: int = 8) -> str:
    """Return "a, b and c", with a count in place of the end of a long list."""
    items = list(names)
    if len(items) > most:
        items[most - 1 :] = [f"{len(items) - most + 1:,} more"]
    return f"{', '.join(items[:-1])} and {items[-1]}" if len(items) > 1 else "".join(items)


def _is_control(character: str) -> bool:
    return unicodedata.category(character) in ("Cc", "Cs", "Cn", "Zl", "Zp")
