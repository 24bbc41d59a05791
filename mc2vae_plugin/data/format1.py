"""The steps that only results saved in format 1 have, so that those encode as they always did."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from mc2vae_plugin.arrays import Bools, Floats, Ints
from mc2vae_plugin.data.treatments.steps import Step
from mc2vae_plugin.data.treatments.terms import SQUARE, Term


@dataclass(frozen=True)
class Fences(Step):
    """Turns far values into gaps. With `whole_rows`, a row that has many goes whole."""

    #: (4, p): the low fence, the points halfway from the median to each fence, the high fence.
    limits: Floats
    whole_rows: Bools

    def forward(self, x: Floats) -> Floats:
        wild = (x < self.limits[0]) | (x > self.limits[3])
        far = ((x < self.limits[1]) | (x > self.limits[2])).sum(axis=1)
        wild[self.whole_rows & wild.any(axis=1) & (far >= max(2, x.shape[1] / 3))] = True
        return np.where(wild, np.nan, x)


@dataclass(frozen=True)
class Logs(Step):
    """Takes y = sign * log(sign * (x - edge)) of some columns."""

    columns: Ints
    sign: Floats
    edge: Floats

    def forward(self, x: Floats) -> Floats:
        y, distance = np.array(x, dtype=float), self.sign * (x[:, self.columns] - self.edge)
        y[:, self.columns] = self.sign * np.log(np.where(distance > 0, distance, np.nan))
        return y

    def backward(self, y: Floats, depth: Floats, snap: bool) -> Floats:
        distance = np.exp(np.minimum(self.sign * y[:, self.columns], 600))
        y[:, self.columns] = self.edge + self.sign * distance
        return y


@dataclass(frozen=True)
class RowFence(Step):
    """Makes a gap of a row whose root mean square over some working columns passes a limit."""

    columns: Ints
    limit: Floats

    def forward(self, x: Floats) -> Floats:
        cells = x[:, self.columns]
        far = np.nansum(cells**2, axis=1) > self.limit**2 * (~np.isnan(cells)).sum(axis=1)
        return np.where(far[:, None], np.nan, x)


def upgrade(old: Mapping[str, Any], is_channel: bool) -> dict[str, Any]:
    """Return the arrays that a scale needs today, given those that format 1 saved."""
    new = {f"standardise.{name}": old[name] for name in ("centre", "spread", "kept")}
    new["usual"] = old["fences.limits"][[0, 3]][:, old["kept"]]
    new["fences.whole_rows"] = np.array([is_channel])
    if "row_fence.columns" in old:
        new["row_fence.columns"] = np.searchsorted(old["kept"], old["row_fence.columns"])
    if "squares.columns" in old:
        new["terms.table"] = np.array([Term(SQUARE, j, j) for j in old["squares.columns"]])
        new["terms.weights"] = np.insert(old["squares.weights"], 2, 0, axis=0).T
    return new
