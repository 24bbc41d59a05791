"""What the user says about columns: their missing codes and their types."""

import re
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain, product
from numbers import Real
from typing import Any

from mc2vae_plugin.errors import InputError
from mc2vae_plugin.names import Names
from mc2vae_plugin.reading.cells import cell_text
from mc2vae_plugin.spelling import fold, suggestion

COLUMN_TYPES = (
    "continuous",
    "ranked",
    "log",
    "binary",
    "ordinal",
    "censored",
    "categorical",
    "counts",
)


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


def with_codes(
    missing: Mapping[str, list[int] | None], codes: Iterable[tuple[str, int]]
) -> dict[str, list[int] | None]:
    """Return `Declared.missing` with further (code, column) pairs."""
    added: dict[str, set[int]] = {}
    for code, column in codes:
        added.setdefault(fold(code), set(missing.get(fold(code)) or ())).add(column)
    return {**missing, **{code: sorted(columns) for code, columns in added.items()}}


def read_declarations(
    channels: Mapping[str, Sequence[Hashable]],
    covariates: Sequence[Hashable],
    missing: Any,
    column_types: Any,
) -> tuple[dict[str, Declared], Declared]:
    """Return each channel's declarations, and the covariates', given their columns' labels.

    A key of `missing` or `column_types` is a column, a pattern or a channel.
    """
    if not isinstance(column_types, Mapping | None):
        raise InputError('column_types must map names to types, as in {"site": "categorical"}.')
    by_key = missing if isinstance(missing, Mapping) else {}
    everywhere = [] if isinstance(missing, Mapping) else _codes(missing)
    labels: dict[Any, Sequence[Hashable]] = {**channels, None: covariates}
    declared = {block: Declared(missing=dict.fromkeys(everywhere)) for block in labels}
    names = {block: Names(labels[block]) for block in labels if by_key or column_types}

    def targets(key: Any, option: str) -> list[tuple[Declared, list[int]]]:
        if str(key) in channels:
            return [(declared[str(key)], list(range(len(channels[str(key)]))))]
        found = {block: columns.find(key) or columns.glob(key) for block, columns in names.items()}
        if not any(found.values()):
            hint = suggestion(key, chain(channels, *labels.values()))
            raise InputError(f"{option} names {key!r}, which is no channel or used column. {hint}")
        return [(declared[block], columns) for block, columns in found.items() if columns]

    for key, codes in by_key.items():
        for (block, columns), code in product(targets(key, "missing"), _codes(codes)):
            block.missing[code] = [*(block.missing.get(code) or []), *columns]
    # A column's own entry overrides its channel's.
    for key, kind in sorted((column_types or {}).items(), key=lambda e: str(e[0]) not in channels):
        if kind not in COLUMN_TYPES:
            hint = suggestion(kind, COLUMN_TYPES)
            raise InputError(f"column_types gives {key!r} the unknown type {kind!r}. {hint}")
        for block, columns in targets(key, "column_types"):
            block.types.update(dict.fromkeys(columns, str(kind)))
    return {name: declared[name] for name in channels}, declared[None]


def _codes(codes: Any) -> list[str]:
    listed = list(codes) if isinstance(codes, Iterable) and not isinstance(codes, str) else [codes]
    listed = [code for code in listed if code is not None]  # None is a gap already
    if not all(isinstance(code, str | Real) for code in listed):
        raise InputError(f"missing must list numbers or words, as in [-99], not {codes!r:.80}.")
    return [fold(cell_text(code)) for code in listed]
