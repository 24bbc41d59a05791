"""Look over one channel's sample: remove its missing codes, and tell each column's kind."""

import numpy as np

from mc2vae_plugin.arrays import Bools, Floats, Ints
from mc2vae_plugin.data.block import Block
from mc2vae_plugin.data.treatments.codes import (
    MOST_LEVELS,
    find_codes,
    hides_code,
    zero_filled_rows,
)
from mc2vae_plugin.data.treatments.depth import WIDE, has_depth, look_like_counts
from mc2vae_plugin.data.treatments.statistics import ColumnStats
from mc2vae_plugin.data.treatments.steps import Indicators
from mc2vae_plugin.errors import InputError
from mc2vae_plugin.reading.table import Rows

#: A milder skewness bends no relation enough to matter.
LEAST_SKEW = 0.25
#: A floor or a ceiling holds at least this share of the values.
_PILE = 0.03
#: Values within this many standard deviations stay as they are; no normal sample goes further.
_REACH = 6.0
#: This share of a column, at each end, has no say in where its tails begin. In a normal column
#: it lies beyond so many standard deviations.
_OUTER, _OUTER_SCORE = 0.025, 1.96


class ColumnSurvey:
    """A channel's sample, without its missing codes and with its categories expanded.

    One thing is left open: whether the `skewed` columns are ranked. Other channels have a say.
    """

    def __init__(self, block: Block, rows: Rows) -> None:
        self.block, self.codes, self.columns = block, [*block.codes], block.columns
        x = self.columns.without_codes(block.take(rows))
        self.stats = ColumnStats(self._expand(x))
        if np.isinf([self.stats.low, self.stats.high]).any():
            self.columns.refuse_impossible(x)
        if (unusual := self._unusual()).any():
            self._remove_codes(unusual)
            self._find_counts()
        if counts := [j for j, kind in self.columns.types.items() if kind == "counts"]:
            self.columns.refuse_impossible(self.columns.without_codes(x), counts)
        self._refuse_zero_filling()
        #: The open columns that are lopsided even without their outermost values.
        self.skewed = np.zeros_like(unusual)
        #: (2, p): where each column's tails would begin.
        self.bounds = self.stats.centre + np.array([[-_REACH], [_REACH]]) * self.stats.spread
        if (unusual := unusual & self.open).any():
            self._examine(np.flatnonzero(unusual))
        self.bounds[:, ~self.open] = [[-np.inf], [np.inf]]

    @property
    def open(self) -> Bools:
        """The columns that may be reshaped: the undecided ones that vary, if not covariates."""
        return np.asarray((self.kinds == "") & self.stats.varies & bool(self.columns.channel))

    def _expand(self, x: Floats) -> Floats:
        kinds, levels, covariates = np.full(x.shape[1], "", "U11"), {}, not self.columns.channel
        types = self.columns.types
        for j, categories in self.columns.categories.items():
            if categories.ordered and not covariates:
                kinds[j] = "ordinal"
            elif len(categories.levels) > 1 and types.get(j) != "ordinal":
                levels[j] = len(categories.levels)
        kinds[list(types)] = list(types.values())
        kinds[list(levels)] = "categorical"
        self.indicators = Indicators.fit(x, levels, covariates) if levels else None
        #: The user's column behind each expanded column.
        self.source: Ints = self.indicators.source if self.indicators else np.arange(len(kinds))
        #: Each expanded column's entry of `COLUMN_TYPES`, or "" while that is undecided.
        self.kinds = kinds[self.source]
        return self.indicators.forward(x) if self.indicators else x

    def _chance_skew(self) -> Floats:
        """Return the skewness that one channel of normal columns in some hundreds shows."""
        return np.asarray(np.sqrt(12 / self.stats.count.clip(1) * np.log(100 * len(self.kinds))))

    def _unusual(self) -> Bools:
        """Flag the columns that are worth sorting: discrete, bounded, skewed, coded or far out."""
        stats, low, high = self.stats, self.stats.low, self.stats.high
        unusual = np.abs(stats.skewness) > np.maximum(LEAST_SKEW, self._chance_skew())
        unusual |= np.maximum(high - stats.centre, stats.centre - low) > (_REACH - 1) * stats.spread
        unusual |= (low == np.rint(low)) | (high == np.rint(high)) | hides_code(stats)
        ends = (stats.x == low) | (stats.x == high)
        if np.count_nonzero(ends) > 2 * len(low) or not stats.varies.all():
            unusual |= ends.sum(axis=0) > 2
        return np.asarray(unusual & stats.varies)

    def _remove_codes(self, unusual: Bools) -> None:
        """Turn evident codes into gaps, and refuse doubtful ones."""
        # Among many counts, some column's largest is bound to look like a code. A negative one is.
        counts = look_like_counts(self.stats, self.open)
        counted = (counts & (counts.sum() >= WIDE)) | (self.kinds == "counts")
        eligible = unusual & (self.kinds != "continuous") & (~counted | (self.stats.low < 0))
        eligible &= ~np.isin(self.source, list(self.columns.categories))
        x, first = self.stats.x, len(self.codes)
        for code in find_codes(self.stats, eligible, not self.columns.channel):
            k, j = code.column, int(self.source[code.column])
            if counted[k] and float(code.text) > 0:
                continue
            if code.certain:
                x = x.copy(order="K") if x is self.stats.x else x
                x[x[:, k] == float(code.text), k] = np.nan
                self.codes.append(code._replace(column=j))
            elif not self.kinds[k]:
                label = self.columns.labels[j]
                raise InputError(
                    f"{self.columns.describe(j)} is {code.text} in {code.cells:,} row(s), above a "
                    "few levels, so that could be a value or a code for a gap. Say which, with "
                    f'missing={{"{label}": [{code.text}]}} or column_types={{"{label}": '
                    '"ordinal"}. The name of a channel stands for all its columns.'
                )
        if found := self.codes[first:]:
            self.columns, self.stats = self.columns.with_codes(c[:2] for c in found), ColumnStats(x)

    def _find_counts(self) -> None:
        counts = look_like_counts(self.stats, self.open) & (self.stats.low >= 0)
        depth, channel = has_depth(self.stats, counts), self.columns.channel
        if depth is None:
            raise InputError(
                f"Channel {channel!r} could hold deep counts, whose overall level is a depth to "
                "remove, or intensities, whose level is signal. Say which, with "
                f'column_types={{"{channel}": "counts"}} or {{"{channel}": "log"}}.'
            )
        self.kinds[counts & depth] = "counts"

    def _refuse_zero_filling(self) -> None:
        channel = self.columns.channel
        if channel and (self.kinds == "").all() and (rows := zero_filled_rows(self.stats)):
            raise InputError(
                f"{rows:,} subjects are 0 in every column of channel {channel!r}, unlike all the "
                "others. If they were not measured, leave their cells empty, or pass "
                f'missing={{"{channel}": [0]}}. If the zeros are real, pass '
                f'column_types={{"{channel}": "continuous"}}.'
            )

    def _examine(self, columns: Ints) -> None:
        """Tell the kinds and the tails of some columns from their order statistics."""
        ranked, n = np.sort(self.stats.x[:, columns].T), self.stats.count[columns]  # gaps come last
        outer = np.minimum(np.ceil(_OUTER * n).astype(int), (n - 1) // 2)
        ranks = [0 * n, outer, (n - 1) // 2, n // 2, n - 1 - outer, n - 1]
        lowest, low, below, above, high, highest = ranked[np.arange(len(n)), ranks]
        levels = 1 + (ranked[:, 1:] > ranked[:, :-1]).sum(axis=1)
        few = (levels <= MOST_LEVELS) & (3 * levels <= n)
        pile = np.maximum((lowest == ranked.T).sum(axis=0), (highest == ranked.T).sum(axis=0))
        censored = (pile > np.maximum(np.maximum(3, _PILE * n), 2 * n / levels)) | (low == high)
        self.kinds[columns[censored]] = "censored"
        self.kinds[columns[few]] = np.where(levels[few] == 2, "binary", "ordinal")
        # Each side's reach follows its own spread, so that a real, long tail is left alone.
        median = below / 2 + above / 2
        sides = np.maximum([median - low, high - median], (high - low) / 2)
        self.bounds[:, columns] = median + _REACH / _OUTER_SCORE * sides * [[-1], [1]]
        # Without the outermost values, the skewness of a normal sample varies two thirds as much.
        limit = np.maximum(LEAST_SKEW, self._chance_skew()[columns] * 2 / 3)
        skewness = ColumnStats(np.clip(ranked.T, low, high)).skewness
        self.skewed[columns] = (np.abs(skewness) > limit) & ~few & ~censored
