"""Choose which of a study's skewed columns go to their normal scores."""

from collections.abc import Mapping

import numpy as np

from mc2vae_plugin.arrays import Bools, Floats, Ints
from mc2vae_plugin.data.scale import MOST_RESHAPED
from mc2vae_plugin.data.survey import LEAST_SKEW, ColumnSurvey
from mc2vae_plugin.data.treatments.scores import NormalScores
from mc2vae_plugin.data.treatments.skew import ranks_fit_channel, ranks_fit_lone_columns
from mc2vae_plugin.data.treatments.statistics import column_stats, leading_components
from mc2vae_plugin.data.treatments.tails import Tails

#: This many columns stand for a wide channel, and this many rows for a large study.
_COLUMNS, _ROWS = 30, 5000


def choose_ranked(
    surveys: Mapping[str, ColumnSurvey], covariates: Floats, condition: Ints | None
) -> dict[str, Bools]:
    """Return the columns to rank, for the channels that have any.

    Columns are judged after adjustment for the (n, q) covariates and each row's condition, since
    a shift in a few subjects skews a column that is linear in it.
    """
    if not any(survey.skewed.any() for survey in surveys.values()):
        return {}
    rows = slice(None, None, -(-len(covariates) // _ROWS))
    strata = np.zeros(len(covariates[rows]), dtype=int) if condition is None else condition[rows]
    known = _within(covariates[rows], strata)
    inverse = np.linalg.pinv(known.T @ known, hermitian=True) if known.size else np.empty((0, 0))

    def scale(survey: ColumnSurvey, ranked: bool) -> Floats:
        """Return a channel's representatives, adjusted and standardised, with zeros in gaps."""
        columns = _representatives(survey)
        x = survey.x[rows, columns]
        z = _within(_scored(x) if ranked else Tails(survey.bounds[:, columns]).forward(x), strata)
        return column_stats(np.where(np.isnan(x), x, z - known @ (inverse @ (known.T @ z)))).z

    chosen, lone = {}, []
    for name, survey in surveys.items():
        if not survey.skewed.any():
            continue
        linear = scale(survey, False)
        skewed = survey.skewed[_representatives(survey)]
        skewed &= np.abs(column_stats(linear).shape()[0]) > LEAST_SKEW
        if skewed.any() and linear.shape[1] == 1:
            lone.append(name)
        elif skewed.any() and ranks_fit_channel(linear, scale(survey, True), skewed):
            # Once the channel's shape is lost, its columns are straightest on one common scale.
            whole = survey.skewed.mean() > MOST_RESHAPED
            chosen[name] = survey.open if whole else survey.skewed
    if lone:
        others = [
            leading_components(scale(survey, name in chosen), 1)
            for name, survey in surveys.items()
            if name not in lone and survey.stats.varies.any()
        ]
        linear, ranked = (np.hstack([scale(surveys[n], r) for n in lone]) for r in (False, True))
        better = ranks_fit_lone_columns(linear, ranked, np.hstack([linear[:, :0], *others]))
        chosen |= {name: surveys[name].skewed for name in np.array(lone)[better].tolist()}
    return chosen


def _representatives(survey: ColumnSurvey) -> Ints:
    """Return columns that span the channel from its most skewed to its least, in any order."""
    varying = np.flatnonzero(survey.stats.varies)
    order = varying[np.lexsort((-np.abs(survey.skewness[varying]), ~survey.skewed[varying]))]
    return order[:: -(-len(order) // _COLUMNS)]


def _scored(x: Floats) -> Floats:
    seen, scored = np.flatnonzero(~np.isnan(x).all(axis=0)), x.copy()
    if len(seen):
        scores = NormalScores.fit(x[:, seen], seen, np.zeros(len(seen), dtype=bool))
        scored[:, seen] = scores.forward(x[:, seen])
    return scored


def _within(x: Floats, strata: Ints) -> Floats:
    """Return deviations from the strata's means, with zeros in the gaps."""
    seen, deviations = ~np.isnan(x), np.nan_to_num(x)
    for column, held in zip(deviations.T, seen.T, strict=True):
        column -= held * (np.bincount(strata, column) / (np.bincount(strata, held) + 1e-9))[strata]
    return deviations
