"""Look over one channel's sample: remove its missing codes, and tell each column's kind."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from mc2vae_plugin.arrays import Bools, Floats, Ints
from mc2vae_plugin.data.block import Block
from mc2vae_plugin.data.columns import describe_column
from mc2vae_plugin.data.declarations import COLUMN_TYPES, Declared, with_codes
from mc2vae_plugin.data.treatments.codes import (
    MOST_LEVELS,
    find_codes,
    hides_code,
    zero_filled_rows,
)
from mc2vae_plugin.data.treatments.depth import WIDE, has_depth, look_like_counts
from mc2vae_plugin.data.treatments.indicators import Indicators
from mc2vae_plugin.data.treatments.statistics import column_stats
from mc2vae_plugin.data.treatments.tails import OPEN, OUTER, OUTER_SCORE, REACH
from mc2vae_plugin.errors import InputError
from mc2vae_plugin.reading.table import Numbers, Rows

#: `ColumnSurvey.kinds` holds positions in this.
KINDS = ("", *COLUMN_TYPES)
UNDECIDED, CONTINUOUS, RANKED, LOG, BINARY, ORDINAL, CENSORED, CATEGORICAL, COUNTS = range(9)
#: A milder skewness bends no relation enough to matter.
LEAST_SKEW = 0.25
#: A floor or a ceiling holds at least this share of the values.
_PILE = 0.03


class ColumnSurvey:
    """A channel's sample, without its missing codes and with its categories expanded.

    One thing is left open: whether the `skewed` columns are ranked. Other channels have a say.
    """

    def __init__(self, block: Block, declared: Declared, rows: Rows) -> None:
        self.block, self.codes = block, [*block.codes]
        self.columns = columns = block.columns(declared)
        self.is_covariates = columns.channel is None
        given = columns.without_codes(block.take(rows))
        self._expand(given, declared.types)
        self._measure()
        if np.isinf(self.stats.low).any() or np.isinf(self.stats.high).any():
            columns.refuse_infinities(given)
        if (unusual := self._unusual()).any():
            self._settle_codes_and_counts(unusual)
        self._refuse_zero_filling()
        #: The undecided columns that are lopsided even without their outermost values.
        self.skewed = np.zeros_like(unusual)
        #: (2, p), as in `Tails`.
        self.bounds = self.stats.centre + np.array([[-REACH], [REACH]]) * self.stats.spread
        if (unusual := unusual & self.open).any():
            self._examine(np.flatnonzero(unusual))
        if not (reshaped := self.open).all():
            self.bounds[:, ~reshaped] = [[-OPEN], [OPEN]]

    @property
    def open(self) -> Bools:
        """The columns that may be reshaped: the undecided ones that vary, if not covariates."""
        return np.asarray((self.kinds == UNDECIDED) & self.stats.varies & (not self.is_covariates))

    def _expand(self, x: Numbers, types: Mapping[int, str]) -> None:
        kinds, levels = np.zeros(x.shape[1], dtype=int), {}
        for j, categories in self.columns.categories.items():
            if categories.ordered and not self.is_covariates:
                kinds[j] = ORDINAL
            elif len(categories.levels) > 1 and types.get(j) != "ordinal":
                kinds[j], levels[j] = CATEGORICAL, len(categories.levels)
        for j, kind in types.items():
            kinds[j] = CATEGORICAL if j in levels else KINDS.index(kind)
        self.indicators = Indicators.fit(x, levels, self.is_covariates) if levels else None
        #: The user's column behind each column of `x`.
        self.source: Ints = self.indicators.source if self.indicators else np.arange(len(kinds))
        self.x = np.asarray(self.indicators.forward(x) if self.indicators else x, dtype=float)
        self.kinds = kinds[self.source]

    def _measure(self) -> None:
        self.stats = column_stats(self.x)
        with np.errstate(invalid="ignore"):
            self.skewness = self.stats.skewness()
        # The skewness that one channel of normal columns in some hundreds shows by chance.
        chance = np.sqrt(6 / np.maximum(self.stats.count, 1) * 2 * np.log(100 * len(self.kinds)))
        self._skew_limit = np.maximum(LEAST_SKEW, chance)

    def _unusual(self) -> Bools:
        """Flag the columns that might be discrete, bounded, skewed, coded or contaminated."""
        stats, low, high = self.stats, self.stats.low, self.stats.high
        reach = np.maximum(high - stats.centre, stats.centre - low) / stats.spread
        unusual = (np.abs(self.skewness) > self._skew_limit) | (reach > REACH - 1)
        unusual |= (low == np.rint(low)) | (high == np.rint(high))
        unusual |= hides_code(self.x, stats)
        ends = self.x == low
        ends |= self.x == high
        if np.count_nonzero(ends) > 2 * len(low) or not stats.varies.all():
            unusual |= ends.sum(axis=0) > 2
        return np.asarray(unusual & stats.varies)

    def _settle_codes_and_counts(self, unusual: Bools) -> None:
        counts = look_like_counts(self.x, self.stats, self.skewness, self.open)
        # Among many counts, some column's largest is bound to look like a code.
        counted = (counts & (counts.sum() >= WIDE)) | (self.kinds == COUNTS)
        if self._remove_codes(unusual, counted):
            counts = look_like_counts(self.x, self.stats, self.skewness, self.open)
        counts &= self.stats.low >= 0
        depth, channel = has_depth(self.x, self.stats, counts), self.columns.channel
        if depth is None:
            raise InputError(
                f"Channel {channel!r} could hold deep counts, whose overall level is a depth to "
                "remove, or intensities, whose level is signal. Say which, with "
                f'column_types={{"{channel}": "counts"}} or {{"{channel}": "log"}}.'
            )
        self.kinds[counts & depth] = COUNTS

    def _refuse_zero_filling(self) -> None:
        channel, undeclared = self.columns.channel, not self.kinds.any()
        if channel and undeclared and (rows := zero_filled_rows(self.x, self.stats)):
            raise InputError(
                f"{rows:,} subjects are 0 in every column of channel {channel!r}, unlike all the "
                "others. If they were not measured, leave their cells empty, or pass "
                f'missing={{"{channel}": [0]}}. If the zeros are real, pass '
                f'column_types={{"{channel}": "continuous"}}.'
            )

    def _remove_codes(self, unusual: Bools, counted: Bools) -> bool:
        """Turn evident codes into gaps; in `counted` columns, only negative ones. Say if any."""
        eligible = unusual & (self.kinds != CONTINUOUS)
        if self.columns.categories:
            eligible &= ~np.isin(self.source, list(self.columns.categories))
        eligible &= ~counted | (self.stats.low < 0)
        found = find_codes(self.x, self.stats, eligible, self.is_covariates)
        found = [code for code in found if float(code.text) < 0 or not counted[code.column]]
        for text, k, cells, certain in found:
            if not certain and self.kinds[k] == UNDECIDED:
                label = str(self.columns.labels[self.source[k]])
                raise InputError(
                    f"{describe_column(self.columns.channel, label)} is {text} in {cells:,} "
                    "row(s), above a few levels, so that could be a value or a code for a gap. "
                    f'Say which, with missing={{"{label}": [{text}]}} or '
                    f'column_types={{"{label}": "ordinal"}}.'
                )
        if not (found := [code for code in found if code.certain]):
            return False
        self.x = self.x.copy(order="K")
        for code in found:
            self.x[self.x[:, code.column] == float(code.text), code.column] = np.nan
        found = [code._replace(column=int(self.source[code.column])) for code in found]
        self.codes += found
        missing = with_codes(self.columns.missing, [code[:2] for code in found])
        self.columns = replace(self.columns, missing=missing)
        self._measure()
        return True

    def _examine(self, columns: Ints) -> None:
        """Tell the kinds and the tails of some columns from their order statistics."""
        ranked, n = np.sort(self.x[:, columns].T), self.stats.count[columns]  # gaps come last

        def at(rank: Ints) -> Floats:
            return ranked[np.arange(len(n)), rank][:, None]

        levels = 1 + (ranked[:, 1:] > ranked[:, :-1]).sum(axis=1)
        few = (levels <= MOST_LEVELS) & (3 * levels <= n)
        pile = np.maximum(*((ranked == at(end)).sum(axis=1) for end in (0 * n, n - 1)))
        outer = np.minimum(np.ceil(OUTER * n).astype(int), (n - 1) // 2)
        low, high = at(outer), at(n - 1 - outer)
        censored = pile > np.maximum(np.maximum(3, _PILE * n), 2 * n / levels)
        censored |= (low == high)[:, 0]
        self.kinds[columns[censored]] = CENSORED
        self.kinds[columns[few]] = np.where(levels[few] == 2, BINARY, ORDINAL)
        # Each side's reach follows its own spread, so that a real, long tail is left alone.
        median = at((n - 1) // 2) / 2 + at(n // 2) / 2
        sides = np.maximum(np.hstack([median - low, high - median]), (high - low) / 2)
        self.bounds[:, columns] = (median + REACH / OUTER_SCORE * sides * [-1, 1]).T
        skewness = column_stats(np.clip(ranked, low, high).T).skewness()
        # Without the outermost values, the skewness of a normal sample varies two thirds as much.
        limit = np.maximum(LEAST_SKEW, self._skew_limit[columns] * 2 / 3)
        self.skewed[columns] = (np.abs(skewness) > limit) & ~few & ~censored
