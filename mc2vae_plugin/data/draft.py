"""Examine one channel's sample, and propose a treatment for each of its columns."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from mc2vae_plugin.arrays import Bools, Floats, Ints
from mc2vae_plugin.data.block import describe_column
from mc2vae_plugin.data.scale import Columns
from mc2vae_plugin.data.treatments.codes import evident_codes, hides_code
from mc2vae_plugin.data.treatments.counts import find_counts
from mc2vae_plugin.data.treatments.depth import WIDE, find_estimated_counts, has_depth
from mc2vae_plugin.data.treatments.fences import NO_LIMITS, USUAL_LIMITS, fit_limits
from mc2vae_plugin.data.treatments.indicators import Indicators
from mc2vae_plugin.data.treatments.logs import Logs, fit_logs, is_skewed
from mc2vae_plugin.data.treatments.profile import looks_unusual, profile_columns
from mc2vae_plugin.data.treatments.ranked import Ranked
from mc2vae_plugin.data.treatments.scores import MOST_LEVELS, count_levels, is_censored
from mc2vae_plugin.errors import InputError
from mc2vae_plugin.reading.cells import cell_text
from mc2vae_plugin.reading.table import Numbers

#: At most this many of a channel's columns help to decide on logarithms.
_PEERS = 200
#: Counts without a depth are scored as ordinal if their mean is below this.
_LOW_COUNT = 30
#: `ColumnSurvey.kinds` holds positions in this.
KINDS = ("", "continuous", "log", "binary", "ordinal", "censored", "categorical", "counts")
UNDECIDED, CONTINUOUS, LOG, BINARY, ORDINAL, CENSORED, CATEGORICAL, COUNTS = range(len(KINDS))


class ColumnSurvey:
    """A channel's sample with its missing codes removed and its categories expanded.

    All but one decision is made here. Whether the `proposed` logarithms are taken may depend
    on the other channels.
    """

    def __init__(self, columns: Columns, raw: Numbers, types: dict[int, str]) -> None:
        self.columns, self.is_covariates = columns, columns.channel is None
        #: (code, the user's column, cells) for each undeclared missing code.
        self.codes: list[tuple[str, int, int]] = []
        self.proposed: Logs | None = None
        given = columns.without_codes(raw)
        self._expand(given, types)
        self._survey()
        if np.isinf(self.profile.low).any() or np.isinf(self.profile.high).any():
            columns.refuse_infinities(given)
        unusual = self.suspects.any()
        if unusual:
            self._settle_counts()
        self._set_usual_limits()
        if unusual:
            self._fence_counts()
            settled = np.isin(self.kinds, [CONTINUOUS, CATEGORICAL, COUNTS])
            self._examine(np.flatnonzero(self.suspects & ~settled))

    @property
    def _open(self) -> Bools:
        """The columns that may be reshaped: the undeclared ones, except among covariates."""
        return np.asarray((self.kinds == UNDECIDED) & (not self.is_covariates))

    def _expand(self, x: Numbers, types: dict[int, str]) -> None:
        kinds = np.zeros(x.shape[1], dtype=int)
        levels = {}
        for j, categories in self.columns.categories.items():
            if categories.ordered and not self.is_covariates:
                kinds[j] = ORDINAL
            elif len(categories.levels) > 1 and types.get(j) != "ordinal":
                kinds[j], levels[j] = CATEGORICAL, len(categories.levels)
        for j, kind in types.items():
            kinds[j] = CATEGORICAL if j in levels else KINDS.index(kind)
        self.indicators = Indicators.fit(x, levels) if levels else None
        #: The user's column behind each column of `x`.
        self.source: Ints = self.indicators.source if self.indicators else np.arange(len(kinds))
        self.x = np.asarray(self.indicators.forward(x) if self.indicators else x, dtype=float)
        self.kinds = kinds[self.source]

    def _survey(self) -> None:
        self.profile = profile_columns(self.x)
        with np.errstate(invalid="ignore"):
            self.skewness, self.kurtosis = self.profile.shape()
            unusual = looks_unusual(self.x, self.profile, self.skewness, self.kurtosis)
        self._hidden = hides_code(self.x, self.profile)
        self.suspects = (unusual | self._hidden | (self.kinds > 0)) & self.profile.varies

    def _remove_codes(self, negative_only: Bools) -> None:
        columns = np.flatnonzero(self.suspects & ~np.isin(self.kinds, [CONTINUOUS, CATEGORICAL]))
        found = list(evident_codes(self.x, self.profile, columns, self._hidden, negative_only))
        if not found:
            return
        self.x, missing = self.x.copy(order="K"), dict(self.columns.missing)
        for code, j in found:
            hits, text, column = self.x[:, j] == code, cell_text(code), int(self.source[j])
            self.x[hits, j] = np.nan
            missing[text] = [*(missing.get(text) or []), column]
            self.codes.append((text, column, int(hits.sum())))
        self.columns = replace(self.columns, missing=missing)
        self._survey()

    def _settle_counts(self) -> None:
        """Find the counts, and with that knowledge the missing codes of all columns."""
        counts = find_counts(self.x, self.profile, self.skewness, self._open)
        wide = counts & (counts.sum() >= WIDE)
        self._remove_codes(negative_only=wide | (self.kinds == COUNTS))
        if self.codes and not wide.any():
            # A few items with 99 for a gap are as skewed as counts, until the code is gone.
            counts = find_counts(self.x, self.profile, self.skewness, self._open)
        if not counts.any():
            counts = find_estimated_counts(self.x, self.profile, self.skewness, self._open)
        counts &= self.profile.low >= 0
        if has_depth(self.x, counts):
            self.kinds[counts] = COUNTS
        else:
            # Their noise hides the gain of a logarithm, and their skew would pass for curves.
            self.kinds[counts & (self.profile.centre < _LOW_COUNT)] = ORDINAL

    def _set_usual_limits(self) -> None:
        profile = self.profile
        self.limits = profile.centre + USUAL_LIMITS * profile.spread
        unfenced = ~profile.varies | (self.kinds != UNDECIDED)
        if unfenced.any():
            self.limits[:, unfenced] = NO_LIMITS

    def _fence_counts(self) -> None:
        counted = self.kinds == COUNTS
        if (negative := np.flatnonzero(counted & (self.profile.low < 0))).size:
            label = self.columns.labels[self.source[negative[0]]]
            raise InputError(
                f"{describe_column(self.columns.channel, label)} is declared as counts but holds "
                "negative values. List them in missing=, or give it another type."
            )
        self.limits[0, counted] = 0

    def _examine(self, columns: Ints) -> None:
        if not len(columns):
            return
        x = self.x[:, columns]
        ranked, undecided = Ranked(x), self._open[columns]
        limits = self.limits[:, columns] = fit_limits(x, ranked)
        levels = count_levels(ranked, limits)
        few = (levels <= MOST_LEVELS) & (3 * levels <= ranked.count)
        censored = ~few & is_censored(ranked, limits, levels)
        self.kinds[columns[undecided & few]] = ORDINAL
        self.kinds[columns[undecided & censored]] = CENSORED
        self.kinds[columns[(self.kinds[columns] == ORDINAL) & (levels == 2)]] = BINARY
        skewed = undecided & ~few & ~censored & (ranked.count >= 10) & is_skewed(ranked)
        skewed |= self.kinds[columns] == LOG
        if skewed.any():
            self.proposed = fit_logs(x[:, skewed], columns[skewed], limits[:, skewed])

    def forms(self, columns: Ints) -> Floats:
        """Return (2, n, p) columns of unit length: linear, and with the proposed logarithms."""
        x, (low, _, _, high) = self.x[:, columns], self.limits[:, columns]
        linear = np.where((x < low) | (x > high), np.nan, x)
        logged = linear.copy(order="K")
        if self.proposed:
            _, here, there = np.intersect1d(columns, self.proposed.columns, return_indices=True)
            logged[:, here] = self.proposed.subset(there).forward(linear[:, here])
        profiles = [profile_columns(form) for form in (linear, logged)]
        return np.array([p.z / np.sqrt(np.maximum(p.count, 1)) for p in profiles])

    @cached_property
    def peers(self) -> tuple[Ints, Floats]:
        """Columns that stand for the channel, whatever their order, and their `forms`."""
        columns = np.argsort(self.kurtosis)
        columns = np.sort(columns[:: -(-len(columns) // _PEERS)])
        return columns, self.forms(columns)
