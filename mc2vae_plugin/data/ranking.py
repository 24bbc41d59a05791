"""Choose which of a study's skewed columns go to their normal scores."""

from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np
import pandas as pd

from mc2vae_plugin.arrays import Bools, Floats
from mc2vae_plugin.data.scale import MOST_RESHAPED
from mc2vae_plugin.data.survey import LEAST_SKEW, ColumnSurvey
from mc2vae_plugin.data.treatments.skew import ranks_fit_channel, ranks_fit_lone_columns
from mc2vae_plugin.data.treatments.statistics import column_stats, leading_components
from mc2vae_plugin.data.treatments.tails import Tails

#: This many columns stand for a wide channel, and this many rows for a large study.
_COLUMNS, _ROWS = 30, 5000


def choose_ranked(
    surveys: Mapping[str, ColumnSurvey], settled: Sequence[Floats], covariates: Floats
) -> dict[str, Bools]:
    """Return the columns to rank, given the working values of the other, `settled` channels.

    Columns are judged after adjustment for the (n, q) covariates, since a shift in a few subjects
    skews a column that is linear in it.
    """
    if not surveys:
        return {}
    from scipy.special import ndtri

    rows = slice(None, None, -(-len(covariates) // _ROWS))
    known = column_stats(covariates[rows]).z if covariates.size else covariates
    adjusted = partial(_adjusted, known, np.linalg.pinv(known.T @ known))
    chosen, lone, others = {}, {}, []
    for name, survey in surveys.items():
        # Columns that span the channel from its most skewed to its least, whatever their order.
        order = np.lexsort((-np.abs(survey.skewness), ~survey.skewed))
        order = order[survey.stats.varies[order]]
        columns = order[:: -(-len(order) // _COLUMNS)]
        x = pd.DataFrame(survey.x[rows, columns])
        linear = adjusted(Tails(survey.bounds[:, columns]).forward(x.to_numpy()))
        ranked = adjusted(ndtri((x.rank().to_numpy() - 0.5) / x.count().to_numpy()))
        skewed = survey.skewed[columns] & (np.abs(column_stats(linear).skewness()) > LEAST_SKEW)
        if skewed.any() and len(columns) == 1:
            lone[name] = linear, ranked
            continue
        if skewed.any() and ranks_fit_channel(linear, ranked, skewed):
            # Once the channel's shape is lost, its columns are straightest on one common scale.
            chosen[name] = survey.open if survey.skewed.mean() > MOST_RESHAPED else survey.skewed
        others.append(ranked if name in chosen else linear)
    if lone:
        others += [adjusted(z[rows, :: -(-z.shape[1] // _COLUMNS)]) for z in settled if z.size]
        linear, ranked = map(np.hstack, zip(*lone.values(), strict=True))
        components = np.hstack([linear[:, :0], *(leading_components(z, 1) for z in others)])
        better = ranks_fit_lone_columns(linear, ranked, components)
        chosen |= {name: surveys[name].skewed for name in np.array(list(lone))[better].tolist()}
    return chosen


def _adjusted(known: Floats, inverse: Floats, x: Floats) -> Floats:
    """Return the standardised residuals of `x` on `known`, with zeros in its gaps."""
    z = column_stats(x).z
    if not known.size:
        return z
    return column_stats(np.where(np.isnan(x), x, z - known @ (inverse @ (known.T @ z)))).z
