"""Find undeclared missing-value codes, such as -99 among ratings of 1 to 7."""

from collections.abc import Iterator

import numpy as np

from mc2vae_plugin.arrays import Bools, Floats, Ints
from mc2vae_plugin.data.treatments.profile import ColumnStats

_LONG = [int("9" * k + last) for k in range(1, 8) for last in "987"]
_LONG += [int(digit * k) for k in range(2, 7) for digit in "87"]
_POSITIVE = np.array([8, 9, *_LONG, 99.9, 99.99, 999.9, 999.99, 9999.9])
_CODES = np.sort([*_POSITIVE, *-_POSITIVE, -1, -2, -3, -4, -7])
#: Codes that are looked for even between a column's real values.
_HIDDEN = (-99.0, -999.0, -9999.0)


def hides_code(x: Floats, profile: ColumnStats) -> Bools:
    """Flag the columns in which a common code is repeated."""
    found = np.zeros(x.shape[1], dtype=bool)
    for code in _HIDDEN:
        if ((profile.low < code) & (profile.high > code)).any() and (hits := x == code).any():
            found |= hits.sum(axis=0) > 2
    return found


def evident_codes(
    x: Floats, profile: ColumnStats, columns: Ints, hidden: Bools, negative_only: Bools
) -> Iterator[tuple[float, int]]:
    """Yield (code, column) for values that cannot be measurements."""
    at_top = np.isin(profile.high[columns], _CODES) & ~negative_only[columns]
    for j in columns[np.isin(profile.low[columns], _CODES) | at_top | hidden[columns]]:
        values, sizes = np.unique(x[~np.isnan(x[:, j]), j], return_counts=True)
        for code in {*_apart(values, sizes), *_among(values, sizes)}:
            if code < 0 or not negative_only[j]:
                yield float(code), int(j)


def zero_filled_rows(x: Floats, profile: ColumnStats) -> int:
    """Count the subjects who are 0 in every column, if 0 is otherwise almost never seen."""
    if x.shape[1] < 3 or not ((profile.low <= 0) & (profile.high >= 0)).all():
        return 0
    zeros = x == 0
    rows = int(zeros.all(axis=1).sum())
    return rows if rows > 2 and zeros.sum() < 1.01 * rows * x.shape[1] else 0


def _apart(values: Floats, sizes: Ints) -> Iterator[float]:
    """Yield the codes at either end that stand far from all other values."""
    is_code = np.isin(values, _CODES)
    ends = [int(np.argmin(is_code)), int(np.argmin(is_code[::-1]))]
    # Each end may hold several codes (97, 98, 99) next to real values that look like codes (8, 9).
    for side, depth in enumerate(ends):
        for k in range(min(depth, 4), 0, -1):
            order = slice(None, None, -1 if side else 1)
            outward, counts = values[order], sizes[order]
            far = np.flatnonzero(~is_code[order] | (np.abs(outward) < 10))
            inner = slice(k, far[-1] + 1)
            if _stands_apart(outward[k - 1], counts[:k].sum(), outward[inner], counts[inner]):
                yield from outward[:k]
                break


def _stands_apart(code: float, size: int, rest: Floats, sizes: Ints) -> bool:
    if len(rest) < 2:
        return code <= -99 or code >= 999
    gap, step = abs(code - rest[0]), abs(rest[1] - rest[0])
    if gap >= np.ptp(rest) and abs(code) >= 77:
        return True
    if size < 3:
        return False
    if code < 0 <= rest.min() and len(rest) > 2 and gap >= 2 * step:
        return True
    return bool(gap >= 3 * step and gap > 2 * np.sqrt(np.cov(rest, fweights=sizes)))


def _among(values: Floats, sizes: Ints) -> Iterator[float]:
    """Yield the common codes that are repeated far more often than the values around them."""
    for k in np.flatnonzero(np.isin(values, _HIDDEN)).tolist():
        around = np.delete(sizes[max(0, k - 5) : k + 6], min(k, 5))
        fractional = (values % 1 != 0).mean() > 0.9
        if len(around) > 4 and sizes[k] >= (3 if fractional else 8) * around.mean():
            yield values[k]
