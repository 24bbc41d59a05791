"""What the user says about columns: their missing codes and their types."""

import re
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from numbers import Real
from typing import Any

from mc2vae_plugin.errors import InputError
from mc2vae_plugin.names import Names
from mc2vae_plugin.reading.cells import cell_text
from mc2vae_plugin.spelling import fold, suggestion

COLUMN_TYPES = ("continuous", "log", "binary", "ordinal", "censored", "categorical", "counts")


@dataclass(frozen=True)
class Declared:
    """Declarations for one channel, by column position."""

    types: dict[int, str] = field(default_factory=dict)
    #: A code's folded spelling -> the columns in which it means "missing", or None for all.
    missing: dict[str, list[int] | None] = field(default_factory=dict)

    def missing_in(self, column: int) -> set[str]:
        """Return the codes that apply to a column."""
        return {code for code, where in self.missing.items() if where is None or column in where}


def numeric_codes(missing: Mapping[str, list[int] | None]) -> list[tuple[float, list[int] | None]]:
    """Return the entries of `Declared.missing` that are numbers."""
    number = re.compile(r"[+-]?(\d+\.?\d*(e[+-]?\d+)?|inf)")
    return [(float(code), where) for code, where in missing.items() if number.fullmatch(code)]


def read_declarations(
    labels: Mapping[str, Sequence[Hashable]], missing: Any, column_types: Any
) -> dict[str, Declared]:
    """Return each channel's declarations. A key is a column, a pattern or a channel."""
    declared = {name: Declared() for name in labels}
    if column_types is not None and not isinstance(column_types, Mapping):
        raise InputError('column_types must map names to types, as in {"site": "categorical"}.')
    if missing is not None and not isinstance(missing, Mapping):
        for channel in declared.values():
            channel.missing.update(dict.fromkeys(_codes(missing)))
        missing = None
    if not (missing or column_types):
        return declared
    names = {name: Names(columns) for name, columns in labels.items()}
    for key, codes in (missing or {}).items():
        for name, columns in _targets(key, "missing", labels, names).items():
            for code in _codes(codes):
                declared[name].missing[code] = [*(declared[name].missing.get(code) or []), *columns]
    # A column's own entry overrides its channel's.
    for key, kind in sorted((column_types or {}).items(), key=lambda e: str(e[0]) not in labels):
        if kind not in COLUMN_TYPES:
            raise InputError(
                f"column_types gives {key!r} the unknown type {kind!r}. "
                f"{suggestion(kind, COLUMN_TYPES)}"
            )
        for name, columns in _targets(key, "column_types", labels, names).items():
            declared[name].types.update(dict.fromkeys(columns, str(kind)))
    return declared


def _codes(codes: Any) -> list[str]:
    listed = list(codes) if isinstance(codes, Iterable) and not isinstance(codes, str) else [codes]
    listed = [code for code in listed if code is not None]  # None is a gap already
    if not all(isinstance(code, str | Real) for code in listed):
        raise InputError(f"missing must list numbers or words, as in [-99], not {codes!r:.80}.")
    return [fold(cell_text(code)) for code in listed]


def _targets(
    key: Any, option: str, labels: Mapping[str, Sequence[Hashable]], names: Mapping[str, Names]
) -> dict[str, list[int]]:
    if str(key) in labels:
        return {str(key): list(range(len(labels[str(key)])))}
    found = {name: columns.find(key) or columns.glob(key) for name, columns in names.items()}
    if not any(found.values()):
        known = [*labels, *(label for columns in labels.values() for label in columns)]
        raise InputError(
            f"{option} names {key!r}, which is no channel, column of a channel or covariate. "
            f"{suggestion(key, known)}"
        )
    return {name: columns for name, columns in found.items() if columns}
