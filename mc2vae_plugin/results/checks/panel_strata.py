"""The strata of a panel, whose edges are between what is new at each visit and not between rows."""

from dataclasses import replace

import numpy as np

from mc2vae_plugin.arrays import Bools, Floats, Ints, group_sums
from mc2vae_plugin.measurement.moments import EvidenceMoments
from mc2vae_plugin.panel.whole_visits import Panel
from mc2vae_plugin.results.checks.strata import Strata


def panel_strata(
    rows: Strata, rescaled: Strata, panel: Panel, moments: EvidenceMoments, subject: Ints
) -> list[Strata]:
    """Return the innovations, and the same with the steady input that each subject's level needs.

    `rows` are the visits on their conditions' own scale, and `rescaled` as they were fitted.
    A level m is kept up by the input `m (I - Phi)`, so a shift does not show in its lagged effects.
    """
    kept, spreads = panel.changes[moments.owner], []
    for strata in (rows, rescaled):
        spreads.append(np.sqrt(_means(strata, _centred(strata, strata.scores) ** 2)) + 1e-9)
    stretch = (spreads[0] / spreads[1])[rows.condition]
    cell = np.unique(subject * rows.count + rows.condition, return_inverse=True)[1]
    seen = ~np.isnan(rows.scores)
    filled = np.where(seen, rows.scores, _means(rows, rows.scores)[rows.condition])
    level = (group_sums(filled, cell) / np.bincount(cell)[:, None])[cell]
    new = panel.innovations * stretch
    steady = new + level - level @ panel.lags
    return [_as_fitted(rows, values, stretch, moments, kept) for values in (new, steady)]


def _as_fitted(
    rows: Strata, values: Floats, stretch: Floats, moments: EvidenceMoments, kept: Bools
) -> Strata:
    """Return strata of the `kept` values, with the fitted covariance plus independent error.

    The values also hold what is unknown of the traits. Its variance counts as error, and its
    correlations are taken out, so that the pooled weights are those of the edges.
    """
    values, fitted = values[:, kept], moments.plausible_covariance[np.ix_(kept, kept)]
    centred, seen = np.nan_to_num(_centred(rows, values)), ~np.isnan(values)
    counts = ((seen.T * rows.weights) @ seen).clip(1e-9)
    found = (centred.T * rows.weights) @ centred / counts
    error = (found - fitted).diagonal().clip(0)
    recolour = _power(found, -0.5) @ _power(fitted + np.diag(error), 0.5)
    scores, errors = rows.scores.copy(), rows.errors.copy()
    scores[:, kept] = values - centred + centred @ recolour
    errors[:, kept] = error * stretch[:, kept] ** 2
    return replace(rows, scores=scores, errors=errors)


def _means(strata: Strata, values: Floats) -> Floats:
    return np.asarray(strata.sums(values) / strata.sums(1.0 * ~np.isnan(values)).clip(1e-12))


def _centred(strata: Strata, values: Floats) -> Floats:
    return np.asarray(values - _means(strata, values)[strata.condition])


def _power(matrix: Floats, exponent: float) -> Floats:
    values, vectors = np.linalg.eigh(matrix)
    return np.asarray((vectors * values.clip(1e-6) ** exponent) @ vectors.T)
