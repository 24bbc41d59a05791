"""Measurements beside their targets. A target is met if it lies within two standard errors."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

_ROUNDING = 1e-9


class Measured(NamedTuple):
    """NaN stands for a value that could not be measured, or for a single run's standard error."""

    value: float = math.nan
    std_error: float = math.nan


def mean_of(values: "pd.Series[float]") -> Measured:
    """Return the mean over independent studies."""
    return ratio_of(values, values.notna().astype(float))


def ratio_of(hits: "pd.Series[Any]", totals: "pd.Series[Any]") -> Measured:
    """Return sum(hits) / sum(totals) over independent studies, with the delta method's error."""
    if not totals.sum():
        return Measured()
    ratio = hits.sum() / totals.sum()
    residuals = hits - ratio * totals
    return Measured(ratio, residuals.std() * np.sqrt(residuals.count()) / totals.sum())


@dataclass(frozen=True)
class Criterion:
    """One measure of one data set or family. Without bounds it is shown and not judged."""

    data: str
    measure: str
    measured: Measured
    least: float = -math.inf
    most: float = math.inf
    #: How the value is written.
    form: str = ".1f"
    #: Runs that did not finish. A mean over the others meets no target.
    failed: int = 0

    @property
    def verdict(self) -> str:
        value, std_error = self.measured
        if math.isnan(value) and self.failed:
            return "not run"
        if not self.target:
            return ""
        if math.isnan(value):
            return "not measured"
        shortfall = max(self.least - value, value - self.most) - _ROUNDING
        if self.failed or shortfall > 2 * np.nan_to_num(std_error):
            return "missed"
        return "met" if shortfall <= 0 else "met within error"

    @property
    def found(self) -> str:
        value, std_error = self.measured
        if math.isnan(value):
            return "-"
        margin = "" if math.isnan(std_error) else f" ± {2 * std_error:{self.form}}"
        return f"{value:z{self.form}}{margin}"

    @property
    def target(self) -> str:
        least, most = (f"{bound:{self.form}}" for bound in (self.least, self.most))
        if math.isfinite(self.least):
            return f"{least} to {most}" if math.isfinite(self.most) else f"≥ {least}"
        return f"≤ {most}" if math.isfinite(self.most) else ""


def by_measure(criteria: Iterable[Criterion]) -> pd.DataFrame:
    """Return a row a criterion."""
    rows = [(c.data, c.measure, c.found, c.target, c.verdict) for c in criteria]
    return pd.DataFrame(rows, columns=["data", "measure", "found", "target", "verdict"])


def by_data(criteria: Iterable[Criterion]) -> pd.DataFrame:
    """Return a row a data set and a column a measure, with each target in brackets."""
    groups: dict[str, list[Criterion]] = {}
    for criterion in criteria:
        groups.setdefault(criterion.data, []).append(criterion)
    cells = [
        {"data": data} | {c.measure: c.found + f" ({c.target})" * bool(c.target) for c in group}
        for data, group in groups.items()
    ]
    return pd.DataFrame(cells).fillna("").assign(verdict=[_joint(g) for g in groups.values()])


def _joint(criteria: list[Criterion]) -> str:
    verdicts = {c.verdict for c in criteria}
    if "not run" in verdicts:
        return "not run"
    if failed := max(c.failed for c in criteria):
        return f"{failed} of the runs failed"
    if missed := [c.measure for c in criteria if c.verdict == "missed"]:
        return f"missed: {', '.join(missed)}"
    return next((v for v in ("not measured", "met within error", "met") if v in verdicts), "")
