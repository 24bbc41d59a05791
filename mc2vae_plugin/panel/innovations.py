"""The evidence about what is new at each visit, from which the same-visit graph is found."""

from dataclasses import replace

import numpy as np

from mc2vae_plugin.arrays import Floats
from mc2vae_plugin.data.cohort import Cohort
from mc2vae_plugin.measurement.calibration import Measurement
from mc2vae_plugin.measurement.evidence import Evidence
from mc2vae_plugin.measurement.moments import EvidenceMoments, positive_definite
from mc2vae_plugin.panel.cross_lagged import Estimate
from mc2vae_plugin.panel.scores import Scores
from mc2vae_plugin.panel.visits import Visits
from mc2vae_plugin.panel.whole_visits import Panel


def new_evidence(
    measurement: Measurement,
    cohort: Cohort,
    visits: Visits,
    estimate: Estimate,
    scores: Scores,
    panel: Panel,
) -> Evidence:
    """Return evidence whose moments are the innovations', and as uncertain as the fit found."""
    old, (lags, covariance) = measurement.evidence.moments, estimate.value
    kept = panel.changes[old.owner]
    scale, usual = scores.scale, np.array([np.median(at[at >= 0]) for at in scores.level.T], int)
    error = positive_definite(scores.errors[usual, np.arange(len(usual))] + estimate.noise, 0.0)
    error = error + lags.T @ error @ lags  # both visits' errors blur an innovation
    later = np.lexsort([visits.position, visits.series])
    later = later[visits.position[later] > 0]
    n = min(effective_rows(covariance + error, estimate.nominal), len(later))

    later = later[:: -(-len(later) // len(measurement.evidence.weights))]
    # Channels without change keep their places as independent noise, which joins no edge.
    rng = np.random.default_rng(0)
    rows = rng.standard_normal((len(later), len(kept)))
    rows[:, kept] = panel.innovations[np.ix_(later, kept)]
    rows[:, kept] += np.where(scores.level[later] > usual + 1, np.nan, 0)
    # The rows mix several visits' errors, so their bends say nothing of a mechanism. Random signs
    # remove those, and leave the second moments of every resample as they were.
    rows *= rng.choice([-1, 1], (len(rows), 1))
    square, fresh, blur = np.ix_(kept, kept), np.eye(len(kept)), np.zeros_like(old.error)
    fresh[square], blur[square] = (x * np.outer(scale, scale) for x in (covariance, error))
    explained = old.explained + (old.covariance - fresh).diagonal()
    # Doubt about a variance beyond that of n rows weakens slopes as doubt about the error does.
    doubt, sampling = np.zeros(len(kept)), 2 * (covariance + error).diagonal() ** 2 / n
    variances = (estimate.nominal[:, 1] ** 2).sum(axis=0).diagonal()
    doubt[kept] = np.sqrt((variances - sampling).clip(0)) * scale**2
    moments = EvidenceMoments(old.sizes, n, fresh, blur, doubt, explained.clip(0))
    design = cohort.design.take(later)
    weights = np.ones(len(later)) if design.weight is None else design.weight
    design = replace(design, condition=None, conditions=(), targets=None)
    return Evidence(moments, rows, rows, weights, design, np.zeros(len(old.sizes), dtype=bool))


def effective_rows(total: Floats, errors: Floats) -> float:
    """Return the rows whose covariance `total` would be as uncertain as the innovations' is."""
    # A whitened covariance of n rows has variance 1 / n off its diagonal.
    whiten = np.linalg.inv(np.linalg.cholesky(positive_definite(total, 1e-6)))
    variances = ((whiten @ errors[:, 1] @ whiten.T) ** 2).sum(axis=0)
    return float(1 / variances[np.triu_indices(len(total), 1)].mean()) if len(total) > 1 else np.inf
