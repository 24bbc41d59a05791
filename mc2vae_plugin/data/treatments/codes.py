"""Find undeclared missing-value codes, such as -99 among ratings of 1 to 7."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from mc2vae_plugin.arrays import Bools, Floats, Ints
from mc2vae_plugin.data.treatments.statistics import ColumnStats
from mc2vae_plugin.reading.cells import cell_text

_LONG = [int("9" * k + last) for k in range(1, 8) for last in "9876"]
_LONG += [int(digit * k) for k in range(2, 7) for digit in "876"]
_LARGE = np.array([*_LONG, 99.9, 99.99, 999.9, 999.99, 9999.9])
#: These stand for gaps whatever the column, if they lie apart from its other values.
_CODES = np.r_[_LARGE, -_LARGE, -9:-6, -4:0]
#: These do so only above a short scale.
_DIGITS = (6, 7, 8, 9)
#: These are looked for even between a column's real values.
_HIDDEN = (-99.0, -999.0, -9999.0)
#: A column with more distinct values than this is continuous.
MOST_LEVELS = 12
#: A value that is seen this often is no accident.
_REPEATED = 3
#: A scale ends where this many subjects have one level and none the next. A tail thins out.
_ABRUPT = 10
#: Below this share of a column, it hardly matters how a value is read.
_RARE = 0.01
#: An item's levels are placed by this many of the channel's columns.
_ITEMS = 30
#: Standard errors that show a level to be out of order, and if most items lack that level.
_SURE, _LIKELY = 3.5, 2.0


class Code(NamedTuple):
    """A value that stands for a gap in one column."""

    text: str
    column: int
    cells: int
    #: False if it could as well be a real value.
    certain: bool = True


def hides_code(stats: ColumnStats) -> Bools:
    """Flag the columns in which a common code is repeated between other values."""
    found = np.zeros_like(stats.varies)
    for code in _HIDDEN:
        if ((stats.low < code) & (stats.high > code)).any() and (hits := stats.x == code).any():
            found |= hits.sum(axis=0) >= _REPEATED
    return found


def find_codes(stats: ColumnStats, eligible: Bools, covariates: bool) -> list[Code]:
    """Return the codes of the eligible columns.

    Among `covariates`, a level in doubt is none: it gets a term of its own if it needs one, which
    is right under both readings.
    """
    at_end = np.isin([stats.low, stats.high], [*_CODES, *_DIGITS]).any(axis=0)
    found, above = [], {}
    for j in np.flatnonzero(eligible & (at_end | hides_code(stats))).tolist():
        values, sizes = np.unique(stats.x[~np.isnan(stats.x[:, j]), j], return_counts=True)
        recurs = bool(np.sum(stats.low == values[0]) > 1)
        coded = np.isin(values, [*_apart(values, sizes, recurs), *_among(values, sizes)])
        codes = _listed(j, values[coded], sizes[coded])
        values, sizes = values[~coded], sizes[~coded]
        for code in codes:
            # Above a few spaced levels, such as doses of 0, 10 and 30, a 99 may be the next.
            spaced = len(values) <= MOST_LEVELS and np.ptp(values) > 2 * len(values)
            step = float(code.text) - values[-1]
            if not (spaced and step > 0 and code.cells >= _RARE * sizes.sum()):
                found.append(code)
            elif not covariates:
                found.append(code._replace(certain=step > 3 * np.ptp(values)))
        levels = int(np.argmin(np.append(np.diff(values) == 1, False))) + 1
        scale = 1 < levels < len(values) and values[0] in (0, 1)
        # Levels that end in 6 and 7 have skipped one, as codes in a row go on to 8 or 9.
        if scale and np.isin(values[levels:], _DIGITS).all() and values[-2:].tolist() != [6, 7]:
            above[j] = values[levels - 1], _listed(j, values[levels:], sizes[levels:])
        elif levels == len(values) and not covariates and _breaks_order(stats, j, values[-1]):
            found.append(Code(cell_text(values[-1]), j, int(sizes[-1]), certain=False))
    return found + (_above_scales(stats, above) if above and not covariates else [])


def _above_scales(stats: ColumnStats, above: Mapping[int, tuple[float, list[Code]]]) -> list[Code]:
    """Judge single digits, given each column's last level before them.

    They are certain where most of a channel's columns stop at that level, as items of a scale do.
    """
    tops, found = stats.high.copy(), []
    tops[list(above)] = [top for top, _ in above.values()]
    for j, (top, codes) in above.items():
        items = tops == top
        shared = items.sum() > max(1, len(items) / 3)
        # Counts reach the next level in one column and not in another, and then each stands alone.
        pooled = items if shared and not (stats.x == top + 1).any() else [j]
        at_top = np.sum(stats.x[:, pooled] == top, axis=0)
        if at_top.sum() >= _ABRUPT and at_top.mean() >= _REPEATED:
            rare = sum(code.cells for code in codes) < _RARE * stats.count[j]
            found += [code._replace(certain=shared or rare) for code in codes]
    return found


def _breaks_order(stats: ColumnStats, j: int, top: float) -> bool:
    """Say whether the subjects at an item's top level are nearer the average than the level below.

    They are placed by the channel's other columns, with weights from the item's lower levels.
    """
    item, others = stats.x[:, j], stats.z[:, np.setdiff1d(np.arange(len(stats.low))[:_ITEMS], j)]
    lower, below, at = item < top - 1, item == top - 1, item == top
    if top not in _DIGITS or at.sum() < _REPEATED or not lower.any():
        return False
    score = others @ ((item[lower] - item[lower].mean()) @ others[lower])
    drop = score[below].mean() - score[at].mean()
    error = score.std() * np.sqrt(1 / below.sum() + 1 / at.sum())
    sure = _LIKELY if np.median(stats.high) == top - 1 else _SURE
    return bool(drop > max(sure * error, score[below].mean() / 2))


def zero_filled_rows(stats: ColumnStats) -> int:
    """Count the subjects who are 0 in every column, unless the others make that look natural."""
    x, least = stats.x, max(_REPEATED, _RARE * len(stats.x))
    if x.shape[1] < 2 or np.count_nonzero(x[:, 0] == 0) < least or (stats.high == 1).all():
        return 0
    zeros = x == 0
    filled = zeros.all(axis=1)
    if (rows := int(filled.sum())) < least:
        return 0
    # Two or three amounts may be 0 together by right, as a non-smoker's are.
    few, lone = x.shape[1] <= 3, zeros[~filled].sum()
    if lone < _RARE * rows and (not few or (stats.low < 0).any()):
        return rows
    if few and lone >= rows:  # as two parents' years of school are
        return 0
    # Where 0 is the floor, as of a symptom scale, the others must lie 3 deviations above it.
    totals = np.nanmean(x[~filled & ~np.isnan(x).all(axis=1)], axis=1)
    apart = len(totals) > 0 and np.nanmin(stats.low) >= 0 and totals.mean() > 3 * totals.std()
    return rows if apart else 0


def _listed(column: int, values: Floats, sizes: Ints) -> list[Code]:
    pairs = zip(values.tolist(), sizes.tolist(), strict=True)
    return [Code(cell_text(value), column, cells) for value, cells in pairs]


def _apart(values: Floats, sizes: Ints, recurs: bool) -> Iterator[float]:
    """Yield the codes at either end that stand apart from all other values."""
    is_code = np.isin(values, _CODES)
    for order in (slice(None), slice(None, None, -1)):
        outward, counts, coded = values[order], sizes[order], is_code[order]
        if coded.all():
            return
        # An end may hold several codes (97, 98, 99), next to real values that look like codes.
        first, last = np.flatnonzero(~coded)[[0, -1]]
        for k in range(first, 0, -1):
            rest = slice(k, last + 1)
            if _stands_apart(outward[k - 1], counts[:k].max(), outward[rest], counts[rest], recurs):
                yield from outward[:k]
                break


def _stands_apart(code: float, size: int, rest: Floats, sizes: Ints, recurs: bool) -> bool:
    """Judge a code of `size` cells, given the other values from the nearest onwards.

    It `recurs` if the column's lowest value is that of another column too.
    """
    if len(rest) < 2:
        return code <= -99 or code >= 999
    gap, step, span = abs(code - rest[0]), np.abs(np.diff(rest)).min(), np.ptp(rest)
    negative, repeated = code < 0 <= rest.min(), size >= _REPEATED
    if abs(code) > 9:
        spread = np.sqrt(np.cov(rest, fweights=sizes))
        return bool(negative or gap > 3 * span or (repeated and gap > max(3 * step, 2 * spread)))
    # A short code is the only negative value, and either off the grid or beyond a clear void.
    void = gap < step or sizes[0] * (gap / step - 1) >= _ABRUPT or (recurs and gap > step)
    return bool(negative and len(rest) > 2 and void and (repeated or recurs or gap > span))


def _among(values: Floats, sizes: Ints) -> Iterator[float]:
    """Yield the common codes that are repeated far more often than the values around them."""
    for k in np.flatnonzero(np.isin(values, _HIDDEN)).tolist():
        around = sizes[np.argsort(np.abs(values - values[k]))[1 : MOST_LEVELS + 1]]
        if len(values) > MOST_LEVELS and sizes[k] > _REPEATED * around.max():
            yield values[k]
