"""Give each numeric covariate the form that its effect on the channels calls for."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from mc2vae_plugin.arrays import Floats
from mc2vae_plugin.data.learning import ScaledSample
from mc2vae_plugin.data.treatments.groups import names_groups
from mc2vae_plugin.data.treatments.squares import Squares
from mc2vae_plugin.reading.table import Numbers


def coded_groups(
    covariates: ScaledSample, raw: Numbers, channels: Sequence[Floats], declared: Collection[int]
) -> list[int]:
    """Return the user's numeric columns that act as categories, other than `declared` ones."""
    columns = covariates.scale.columns
    x = np.asarray(columns.without_codes(raw), dtype=float)
    settled = {*columns.categories, *declared}
    return [j for j in range(x.shape[1]) if j not in settled and names_groups(x[:, j], channels)]


def with_squares(
    covariates: ScaledSample, channels: Sequence[Floats], declared: Collection[int]
) -> ScaledSample:
    """Add a square for each column with a curved effect, other than `declared` ones."""
    scale = covariates.scale
    source = (scale.indicators.source[scale.kept] if scale.indicators else scale.kept).tolist()
    free = np.flatnonzero([j not in declared for j in source])
    squares = Squares.fit(covariates.values, free, channels)
    if not squares:
        return covariates
    remarks = dict(scale.remarks)
    for j in (source[k] for k in squares.columns):
        remarks[j] = "; ".join(filter(None, [remarks.get(j), "its square is adjusted for too"]))
    scale = replace(scale, squares=squares, remarks=remarks)
    return replace(covariates, scale=scale, values=squares.forward(covariates.values))
