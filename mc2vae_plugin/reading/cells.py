"""Decide what a column of text holds: numbers, however they are spelt, or categories."""

import re
from collections.abc import Collection, Sequence, Sized
from dataclasses import dataclass
from string import ascii_lowercase
from typing import Any

import numpy as np
import pandas as pd

from mc2vae_plugin.arrays import Floats, Ints
from mc2vae_plugin.errors import InputError
from mc2vae_plugin.names import listing
from mc2vae_plugin.reading.numbers import is_number, parse_numbers
from mc2vae_plugin.spelling import fold

#: These mean "missing" in any column.
_BLANKS = frozenset(
    {"", ".", "?", "n/a", "n.a.", "n.a", "<na>", "nan", "-nan", "nat"}
    | {"\\n", "#n/a", "#na", "#null!", "#div/0!", "#value!", "#ref!", "#num!", "#name?"}
)
#: These mostly do, but North America, a null genotype and a missing tooth are real categories.
GAP_WORDS = frozenset({"na", "null", "missing"})
#: Among numbers, these could also mean zero, or too little to detect.
_NOTHING = frozenset({"none", "nil", "nd", "n.d.", "n/d"})
#: These mean "missing" among numbers, but could be a real category.
_NOT_NUMBERS = _NOTHING | {"-", "--", "---", "–", "—", "..", "...", "unknown", "no data"}
_NOT_NUMBERS |= {"not available", "not applicable", "not done", "not measured"}
_NOT_NUMBERS |= {f".{letter}" for letter in ascii_lowercase}  # Stata's and SAS's own gaps
#: A column of these has no third category.
_PAIRS = {"yes", "no", "y", "n", "true", "false", "male", "female", "m", "f"}
#: Fully matches the folded label of a code that is no answer.
_NO_ANSWER = re.compile(
    r"(-?\d+\W+)?(i )?(refus(ed|al)|declined?|unknown|unsure|skipped|dk|(prefer|rather) not"
    r"|(do|does|did|can) ?n.?t (know|say|choose|remember|answer|apply)|can.t (say|choose|remember)"
    r"|no (answer|response|opinion|reply)"
    r"|not (applicable|answered|ascertained|asked|known|reported|stated|sure))\b.*|missing( data)?"
)
#: Beside one of these, "Declined" and "No response" are outcomes.
_OUTCOME = re.compile(r"improved|stable|partial|complete|remission")


@dataclass(frozen=True)
class Categories:
    """The levels of a categorical column. Its cells hold positions in `levels`."""

    levels: tuple[Any, ...]
    ordered: bool = False


class ValueLabel(str):
    """The label of a code in an SPSS or Stata file. Declarations may name either."""

    code: Any


def unanswered(labels: Collection[str]) -> set[str]:
    """Return those of a column's labels that, like "Refused", say that there is no answer."""
    outcomes = any(_OUTCOME.match(fold(label)) for label in labels)
    real = ("declined", "no response") if outcomes else ()
    return {x for x in labels if _NO_ANSWER.fullmatch(fold(x)) and fold(x) not in real}


def is_single(cell: object) -> bool:
    """Say whether a cell holds one value, as opposed to an array or a list."""
    return isinstance(cell, str | bytes) or not isinstance(cell, Sized)


def is_word(cell: str) -> bool:
    """Say whether a cell is neither a number nor a way to write a gap."""
    return fold(cell) not in _BLANKS | GAP_WORDS | _NOT_NUMBERS and not is_number(cell)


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
    keep: Collection[str] = (),
) -> tuple[Floats, Categories | None]:
    """Return a column as floats, with its categories if it has any.

    `missing` holds folded spellings, and `decimal` is the file's mark. With `categorical=None`,
    the cells decide. Among categories, those of `GAP_WORDS` that are in `keep` are categories too.
    """
    cells, distinct = _factorize(values, where)
    ordered = bool(getattr(values.dtype, "ordered", False))
    if categorical is None and isinstance(values.dtype, pd.CategoricalDtype):
        categorical = True
    sizes = np.bincount(cells + 1, minlength=len(distinct) + 1)[1:]
    # Below, k is a position among the distinct values.
    texts = list(map(cell_text, distinct))
    folded, gaps = list(map(fold, texts)), _BLANKS.union(missing)
    given = [k for k, text in enumerate(folded) if text not in gaps and (sizes[k] or ordered)]
    labels = {k: value for k, value in enumerate(distinct) if isinstance(value, ValueLabel)}
    given = [k for k in given if k not in labels or fold(cell_text(labels[k].code)) not in missing]
    present = [k for k in given if folded[k] not in GAP_WORDS]
    # The extra last entry serves the gaps, which `cells` marks with -1.
    lookup = np.full(len(distinct) + 1, np.nan)
    telling = [k for k in present if folded[k] not in _NOT_NUMBERS or k in labels]
    codes = [labels[k].code if k in labels else distinct[k] for k in telling]
    if not categorical and _are_numbers(codes, sizes[telling], where, categorical is False):
        lookup[telling] = numbers = parse_numbers(codes, where, decimal)
        unsure = [texts[k] for k in present if folded[k] in _NOTHING and k not in labels]
        if unsure and min(numbers, default=0) > 0:
            raise InputError(
                f"{where} holds {unsure[0]!r}, which could be a gap or a value below all the "
                f"others. Write its number, or declare it with missing={unsure[:1]}."
            )
        return lookup[cells], None
    others = [texts[k] for k in present]
    for k in (k for k in given if folded[k] in GAP_WORDS and sizes[k]):
        if _is_category(texts[k], others, where, categorical, () if ordered else keep):
            present = sorted([*present, k])
    levels, lookup[present] = _levels([distinct[k] for k in present], ordered)
    return lookup[cells], Categories(levels, ordered) if levels else None


def _are_numbers(values: Sequence[Any], sizes: Ints, where: str, required: bool) -> bool:
    """Say whether distinct values are numbers, and refuse a few words among numbers."""
    words = [k for k, value in enumerate(values) if not is_number(cell_text(value))]
    if words and (required or 2 * len(words) < len(values) or 2 * sizes[words].sum() < sizes.sum()):
        raise InputError(
            f"{where} holds numbers but also {listing(cell_text(values[k]) for k in words)}. "
            "Correct those cells, declare them in missing=, or, if the column is a category, say "
            "so in column_types=."
        )
    return not words and (required or len(values) > 0)


def _is_category(
    word: str, others: Sequence[str], where: str, declared: bool | None, keep: Collection[str]
) -> bool:
    """Say whether one of `GAP_WORDS` is a category, and refuse it if it could be either."""
    if set(map(fold, others)) <= _PAIRS or all(map(is_number, others)):
        return False
    fits_in = len(others) == 1 and word != "NULL"
    if word == "NA":
        genotypes = all(re.fullmatch(r"[ACGT]{2}|AB|BB", other) for other in others)
        fits_in = not genotypes and all(re.fullmatch(r"[A-Z]{2,5}", other) for other in others)
    if fits_in and not (declared or fold(word) in keep):
        raise InputError(
            f"{where} holds {word!r} beside {listing(others, 3)}. If it is a gap, declare it with "
            f'missing={[word]}, and if not, declare the column "categorical".'
        )
    return fits_in or fold(word) in keep


def level_key(value: object) -> str:
    """Return what two spellings of one category have in common."""
    text = cell_text(value)
    # Letter case is all that separates the genotypes AA, Aa and aa.
    return text if re.fullmatch(r"(?i)([a-z])\1", text) else fold(text)


def _factorize(values: "pd.Series[Any]", where: str) -> tuple[Ints, list[Any]]:
    if values.dtype.kind == "c":
        raise InputError(f"{where} holds complex numbers. Pass their real parts or magnitudes.")
    if isinstance(values.dtype, pd.CategoricalDtype):
        return values.cat.codes.to_numpy(), values.cat.categories.tolist()
    try:
        cells, distinct = pd.factorize(values)
        if not all(map(is_single, distinct[:1])):
            raise TypeError
    except (TypeError, NotImplementedError) as error:
        remedy = "Give each value its own column, as np.stack(column) does."
        raise InputError(f"{where} holds arrays or lists in its cells. {remedy}") from error
    return cells, distinct.tolist()


def _levels(values: Sequence[Any], ordered: bool) -> tuple[tuple[Any, ...], list[int]]:
    """Return one spelling of each level, and each value's position among them."""
    spellings: dict[str, Any] = {}
    for value in values if ordered else sorted(values, key=cell_text):
        plain = value if isinstance(value, int | float) else str(cell_text(value))
        spellings.setdefault(level_key(value), plain)
    keys = list(spellings) if ordered else sorted(spellings)
    position = {key: k for k, key in enumerate(keys)}
    return tuple(spellings[key] for key in keys), [position[level_key(v)] for v in values]
