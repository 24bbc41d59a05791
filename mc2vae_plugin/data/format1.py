"""The steps that only results saved in format 1 have, so that those encode as they always did."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from mc2vae_plugin.arrays import Floats, Ints
from mc2vae_plugin.data.treatments.tails import OPEN
from mc2vae_plugin.data.treatments.terms import SQUARE, Term, Terms


@dataclass(frozen=True)
class FencesAndLogs:
    """Turns far values into gaps, and takes y = sign * log(sign * (x - edge)) of some columns."""

    #: (4, p): the low fence, the points halfway from the median to each fence, the high fence.
    limits: Floats
    logged: Ints
    sign: Floats
    edge: Floats
    #: A row is a gap if its root mean square over these standardised columns passes the limit.
    row_columns: Ints
    row_limit: Floats

    def forward(self, x: Floats, whole_rows: bool) -> Floats:
        """Return a fenced and logged copy. A row that is far out in many cells may go whole."""
        wild = (x < self.limits[0]) | (x > self.limits[3])
        far = ((x < self.limits[1]) | (x > self.limits[2])).sum(axis=1)
        wild[whole_rows & wild.any(axis=1) & (far >= max(2, x.shape[1] / 3))] = True
        x = np.where(wild, np.nan, x)
        distance = self.sign * (x[:, self.logged] - self.edge)
        x[:, self.logged] = self.sign * np.log(np.where(distance > 0, distance, np.nan))
        return x

    def backward(self, y: Floats) -> Floats:
        """Invert the logarithms, given the (n, len(logged)) values."""
        return self.edge + self.sign * np.exp(np.minimum(self.sign * y, 600))

    def fence_rows(self, z: Floats) -> Floats:
        """Return standardised values with gaps for the rows beyond the limit."""
        cells = z[:, self.row_columns]
        far = np.nansum(cells**2, axis=1) > self.row_limit**2 * (~np.isnan(cells)).sum(axis=1)
        return np.where(far[:, None], np.nan, z)


def upgrade(arrays: Mapping[str, Any]) -> dict[str, Any]:
    """Return the fields of a `ChannelScale` that stand for a scale's format-1 arrays."""
    limits, none = arrays["fences.limits"], np.empty(0, dtype=int)
    logs = [arrays.get(f"logs.{name}", none) for name in ("columns", "sign", "edge")]
    rows = arrays.get("row_fence.columns", none), arrays.get("row_fence.limit", np.zeros(1))
    parts = {
        "format1": FencesAndLogs(limits, logs[0], logs[1], logs[2], *rows),
        "usual": np.clip(limits[[0, 3]], -OPEN, OPEN),
    }
    if (columns := arrays.get("squares.columns")) is not None:
        weights = np.insert(arrays["squares.weights"], 2, 0, axis=0).T
        parts["terms"] = Terms(np.array([Term(SQUARE, j, j) for j in columns]), weights)
    return parts
