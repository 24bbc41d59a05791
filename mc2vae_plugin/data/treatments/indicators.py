"""Indicator columns for categories."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from mc2vae_plugin.arrays import Floats, Ints


@dataclass(frozen=True)
class Indicators:
    """Replaces each categorical column by one for every level but a reference level."""

    #: The user's column behind each expanded column.
    source: Ints
    #: The level that each expanded column indicates, or -1 for a numeric one.
    level: Ints
    #: (2, k): the categorical columns, and the level of each that has no indicator.
    reference: Ints

    @classmethod
    def fit(cls, x: Floats, levels: Mapping[int, int], commonest: bool) -> "Indicators":
        """Expand the columns of `x` whose numbers of levels are given.

        The reference is the `commonest` level, or else the first, which every sample agrees on.
        """
        widths = np.ones(x.shape[1], dtype=int)
        widths[list(levels)] = [count - 1 for count in levels.values()]
        source = np.repeat(np.arange(len(widths)), widths)
        level, reference = np.full(len(source), -1), []
        for j, count in levels.items():
            sizes = np.bincount(x[~np.isnan(x[:, j]), j].astype(int), minlength=count)
            reference.append(sizes.argmax() if commonest else 0)
            level[source == j] = np.delete(np.arange(count), reference[-1])
        return cls(source, level, np.array([list(levels), reference]))

    def forward(self, x: Floats) -> Floats:
        """Expand the user's columns."""
        wide, text = np.array(x[:, self.source], dtype=float), self.level >= 0
        cells = wide[:, text]
        wide[:, text] = np.where(np.isnan(cells), np.nan, cells == self.level[text])
        return wide

    def backward(self, wide: Floats) -> Floats:
        """Return the user's columns, each category at its likeliest level."""
        x = wide[:, np.unique(self.source, return_index=True)[1]]
        for j, reference in self.reference.T:
            shares = wide[:, self.source == j]
            rest = 1 - shares.sum(axis=1)
            levels = np.append(self.level[self.source == j], reference)
            likeliest = levels[np.column_stack([shares, rest]).argmax(axis=1)]
            x[:, j] = np.where(np.isnan(rest), np.nan, likeliest)
        return x
