"""Decide what a column of text holds: numbers, however they are spelt, or categories."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Sized
from dataclasses import dataclass
from string import ascii_lowercase
from typing import Any

import numpy as np
import pandas as pd

from mc2vae_plugin.arrays import Floats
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
_GAP_WORDS = frozenset({"na", "null", "missing"})
#: Among numbers, these could also mean zero, or too little to detect.
_NOTHING = frozenset({"none", "nil", "nd", "n.d.", "n/d"})
#: These mean "missing" among numbers, but could be a real category.
_NOT_NUMBERS = _NOTHING | {"-", "--", "---", "–", "—", "..", "...", "unknown", "no data"}
_NOT_NUMBERS |= {"not available", "not applicable", "not done", "not measured"}
_NOT_NUMBERS |= _GAP_WORDS | {f".{letter}" for letter in ascii_lowercase}  # as in Stata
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


#: Marks a column of ids, dates or remarks, which no model can use.
FREE_TEXT = Categories(())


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
    return fold(cell) not in _BLANKS | _NOT_NUMBERS and not is_number(cell)


def cell_text(value: object) -> str:
    """Return a cell as text, with 7.0 written as 7."""
    return str(int(value) if isinstance(value, float) and value.is_integer() else value).strip()


def level_key(value: object) -> str:
    """Return what two spellings of one category have in common."""
    text = unicodedata.normalize("NFKC", cell_text(value)).removesuffix(".")
    # Letter case is all that separates the genotypes AA, Aa and aa.
    return text if re.fullmatch(r"(?i)([a-z])\1", text) else fold(text)


class Cells:
    """A column, judged by its distinct values. `missing` holds the folded spellings of gaps."""

    def __init__(self, values: "pd.Series[Any]", where: str) -> None:
        self.where, self.length, self._dtype = where, len(values), values.dtype
        if values.dtype.kind == "c":
            raise InputError(f"{where} holds complex numbers. Pass their real parts or magnitudes.")
        self._ordered = bool(getattr(values.dtype, "ordered", False))
        scale = values.cat if self._ordered else None  # it keeps the levels that nobody chose
        try:
            rows, found = (scale.codes, scale.categories) if scale else values.factorize()
            if not all(map(is_single, found[:1])):
                raise TypeError
        except (TypeError, NotImplementedError) as error:
            remedy = "Give each value its own column, as np.stack(column) does."
            raise InputError(f"{where} holds arrays or lists in its cells. {remedy}") from error
        #: Each row's position k among the distinct values, or -1.
        self._rows, self._values = np.asarray(rows), found.tolist()
        self._sizes = np.bincount(self._rows + 1, minlength=len(found) + 1)[1:]
        self._texts = list(map(cell_text, self._values))
        self._folded = list(map(fold, self._texts))

    def _given(self, missing: Collection[str]) -> list[int]:
        gaps = _BLANKS.union(missing)
        codes = {k: x.code for k, x in enumerate(self._values) if isinstance(x, ValueLabel)}
        coded = {k for k, code in codes.items() if fold(cell_text(code)) in missing}
        return [k for k, text in enumerate(self._folded) if text not in gaps and k not in coded]

    def categories(
        self, missing: Collection[str], declared: bool, covariate: bool
    ) -> Categories | None:
        """Return the levels, or None for numbers: most values, or most cells, unless `declared`."""
        given, texts, folded = self._given(missing), self._texts, self._folded
        declared |= isinstance(self._dtype, pd.CategoricalDtype)
        telling = [k for k in given if folded[k] not in _NOT_NUMBERS and not declared]
        words = [k for k in telling if not is_number(texts[k])]
        if 2 * len(words) < len(telling) or 2 * sum(self._sizes[words]) < sum(self._sizes[telling]):
            return None
        others = [texts[k] for k in given if folded[k] not in _GAP_WORDS]
        spellings: dict[str, Any] = {}
        for k in given if self._ordered else sorted(given, key=texts.__getitem__):
            # A category of its own adjusts rightly, whether "NA" is a gap or North America.
            keep, value = covariate and not self._ordered, self._values[k]
            if folded[k] not in _GAP_WORDS or self._is_level(texts[k], others, declared, keep):
                plain = value if isinstance(value, int | float) else texts[k]
                spellings.setdefault(level_key(value), plain)
        levels = tuple(spellings[x] for x in (spellings if self._ordered else sorted(spellings)))
        return Categories(levels, self._ordered) if levels else None

    def _is_level(self, word: str, others: list[str], declared: bool, keep: bool) -> bool:
        """Say whether one of `_GAP_WORDS` is a category, and refuse it if it could be either."""
        if set(map(fold, others)) <= _PAIRS or all(map(is_number, others)):
            return False
        fits_in = len(others) == 1 and word != "NULL"
        if word == "NA":
            genotypes = all(re.fullmatch(r"[ACGT]{2}|AB|BB", other) for other in others)
            fits_in = not genotypes and all(re.fullmatch(r"[A-Z]{2,5}", other) for other in others)
        if fits_in and not (declared or keep):
            raise InputError(
                f"{self.where} holds {word!r} beside {listing(others, 3)}. If it is a gap, declare "
                f'it with missing={[word]}, and if not, declare the column "categorical".'
            )
        return fits_in or keep

    def read(
        self, missing: Collection[str], decimal: str, categories: Categories | None
    ) -> tuple[Floats, Counter[str]]:
        """Return numbers, or positions among `categories`, and the words that were gaps."""
        given = [k for k in self._given(missing) if self._sizes[k]]
        found = self._positions(given, categories) if categories else self._numbers(given, decimal)
        lookup, gaps = np.full(len(self._values) + 1, np.nan), Counter[str]()
        lookup[list(found)] = list(found.values())
        for k in np.flatnonzero(np.isnan(lookup[:-1]) & (self._sizes > 0)):
            gaps[self._texts[k]] += int(self._sizes[k])
        del gaps[""]
        return lookup[self._rows], gaps

    def _positions(self, given: list[int], categories: Categories) -> dict[int, float]:
        levels = {level_key(level): float(k) for k, level in enumerate(categories.levels)}
        found = {k: levels[key] for k in given if (key := level_key(self._texts[k])) in levels}
        unseen = [k for k in given if k not in found and self._folded[k] not in _GAP_WORDS]
        if unseen:
            raise InputError(
                f"{self.where} has the level(s) {listing(self._texts[k] for k in unseen)}, but the "
                f"model was fitted with {listing(categories.levels)}. Use those, or leave the "
                "cells empty."
            )
        return found

    def _numbers(self, given: list[int], decimal: str) -> dict[int, float]:
        codes = {k: getattr(self._values[k], "code", self._values[k]) for k in given}
        cells = {k: code for k, code in codes.items() if fold(code) not in _NOT_NUMBERS}
        numbers = parse_numbers(list(cells.values()), self.where, decimal)
        unsure = [self._texts[k] for k, code in codes.items() if fold(code) in _NOTHING]
        if unsure and min(numbers, default=0) > 0:
            raise InputError(
                f"{self.where} holds {unsure[0]!r}, which could be a gap or a value below all the "
                f"others. Write its number, or declare it with missing={unsure[:1]}."
            )
        return dict(zip(cells, numbers, strict=True))
