"""A panel's rows as they are, traits and past included, which is how users see them."""

from copy import deepcopy
from typing import NamedTuple

import numpy as np
import torch

from mc2vae_plugin.arrays import Bools, Floats
from mc2vae_plugin.errors import InputError
from mc2vae_plugin.measurement.calibration import Measurement
from mc2vae_plugin.measurement.moments import EvidenceMoments
from mc2vae_plugin.model.causal_layer import CausalLayer


class Panel(NamedTuple):
    """How the n rows of a panel relate to what is new at each visit."""

    #: Which channels change between visits, and were not randomised: (M,).
    changes: Bools
    #: `[i, j]`: whether i is a randomised arm, and may act on j: (M, M).
    arm_effects: Bools
    #: The total effects on the next visit, `Phi`: (D, D).
    lags: Floats
    #: What a subject's earlier visits leave unpredicted, NaN at the first and in gaps: (n, D).
    innovations: Floats

    @property
    def traits(self) -> list[int]:
        """The channels that neither change nor were randomised."""
        return [int(m) for m in np.flatnonzero(~self.changes & ~self.arm_effects.any(axis=1))]


def within_visits(
    moments: EvidenceMoments, scores: Floats, given: Floats, weights: Floats | None, arms: Bools
) -> EvidenceMoments:
    """Return the moments of `scores`, (n, D), less what the drift and covariates `given` explain.

    An arm may go with time, as when all start on control, so its effects compare like visits.
    """
    seen, left = ~np.isnan(scores), np.zeros_like(scores)
    weights = np.ones(len(scores)) if weights is None else weights
    root, share = np.sqrt(weights)[:, None], np.ones(len(arms))
    for j, rows in enumerate(seen.T):
        x, y = (given * root)[rows], scores[rows, j] - np.average(scores[rows, j], 0, weights[rows])
        y = y * root[rows, 0]
        left[rows, j] = y - x @ np.linalg.lstsq(x, y)[0]
        share[j] = left[:, j] @ left[:, j] / (y @ y)
    if (share[arms] < 1e-6).any():
        raise InputError(
            "A randomised channel is the same for all subjects at each visit, so its effects "
            "cannot be told from drift over time. Leave it out."
        )
    centred = np.nan_to_num(scores - np.nansum(scores.T * weights, 1) / (weights @ seen)) * root
    pairs, products = ((seen.T * weights) @ seen).clip(1e-300), left.T @ left
    covariance = moments.covariance - (centred.T @ centred - products) / pairs
    # An outcome may be absent from whole visits, so a slope is that among the rows with both.
    slopes = products[arms] / ((left.T[arms] ** 2) @ seen).clip(1e-300)
    variances = (covariance + moments.error).diagonal()[arms, None]
    covariance[np.ix_(arms, ~arms)] = cross = (slopes * variances)[:, ~arms]
    covariance[np.ix_(~arms, arms)] = cross.T
    return moments.with_covariance(covariance)


def visit_layer(
    measurement: Measurement, weights: Floats, panel: Panel, rows: EvidenceMoments
) -> CausalLayer:
    """Return the layer of one visit, given the same-visit `weights` A, (D, D).

    In `s = s A + e`, the noise e holds the traits and the past too. So it is correlated, and the
    latents keep their free covariance. An arm's total effect is its regression in `rows`.
    """
    moments, layer = measurement.evidence.moments, deepcopy(measurement.model.layer)
    covariance, eye = moments.plausible_covariance, np.eye(len(weights))
    reach = panel.arm_effects[np.ix_(moments.owner, moments.owner)]
    arms, totals = reach.any(axis=1), np.zeros_like(weights)
    within = rows.plausible_covariance
    totals[arms] = np.linalg.solve(within[np.ix_(arms, arms)], within[arms])
    weights = weights + totals @ (eye - weights) * reach
    root = np.linalg.cholesky((eye - weights).T @ covariance @ (eye - weights))
    layer.weights.copy_(torch.as_tensor(weights))
    layer.noise_root.copy_(torch.as_tensor(root))
    for totals_of in (layer.covariate_effects, layer.intercept):
        totals_of.sub_(totals_of @ layer.weights)
    return layer
