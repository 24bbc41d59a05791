"""Whether supports mean what they say."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from mc2vae_plugin.errors import InputError
from mc2vae_plugin.metrics.claims import Truth


def check_pairs(pairs: pd.DataFrame, truth: Truth) -> pd.DataFrame:
    """Return a result's `pairs` with `linked` and `right`: 1, 0, or NaN where the truth is silent.

    `linked` is what `support` forecasts. `right`, that source -> target would be a right arrow,
    is what `direction_support` forecasts.
    """
    i, j = (pd.Index(truth.nodes).get_indexer(pd.Index(pairs[end])) for end in ("source", "target"))
    if (i < 0).any() or (j < 0).any():
        strangers = sorted({*pairs["source"], *pairs["target"]} - set(truth.nodes))
        raise InputError(f"The truth has no channels {strangers}; it has {truth.nodes}.")
    linked = np.select([truth.present | truth.confounded, truth.absent], [1.0, 0.0], np.nan)
    right = np.select([truth.right, truth.impossible], [1.0, 0.0], np.nan)
    return pairs.assign(linked=linked[i, j], right=right[i, j])


def calibration_curve(
    support: ArrayLike, outcome: ArrayLike, *, bins: int = 4, study: ArrayLike | None = None
) -> pd.DataFrame:
    """Split the range of `support` evenly, and set each bin's mean beside its share of true claims.

    `std_error` is that of their difference. Rows of one `study` need not be independent.
    Outcomes that are NaN are left out, and an empty bin holds NaN.
    """
    rows = pd.DataFrame(
        {"support": np.asarray(support, float), "share": np.asarray(outcome, float)}
    )
    if not rows["support"].between(0, 1).all() or bins < 1:
        raise InputError("Every support must lie from 0 to 1, and bins must be at least 1.")
    rows["study"] = rows.index if study is None else np.asarray(study)
    rows["bin"] = np.minimum(rows["support"] * bins, bins - 1).astype(int)
    rows = rows.dropna(subset="share")
    by_bin = rows.groupby("bin")
    curve = by_bin[["support", "share"]].mean().assign(count=by_bin.size())

    # The sandwich estimate: sqrt(G / (G - 1) * sum of each study's squared residual sum) / count.
    gap = rows["share"] - rows["support"]
    residual = gap - gap.groupby(rows["bin"]).transform("mean")
    sums = residual.groupby([rows["bin"], rows["study"]]).sum().groupby("bin")
    curve["std_error"] = sums.std() * np.sqrt(sums.size()) / curve["count"]

    edges = np.linspace(0, 1, bins + 1)
    curve = pd.DataFrame({"low": edges[:-1], "high": edges[1:]}).join(curve)
    return curve.assign(count=curve["count"].fillna(0).astype(int))
