"""A panel's rows as they are, traits and past included, which is how users see them."""

from copy import deepcopy
from typing import NamedTuple

import numpy as np
import torch

from mc2vae_plugin.arrays import Bools, Floats
from mc2vae_plugin.measurement.calibration import Measurement
from mc2vae_plugin.model.causal_layer import CausalLayer


class Panel(NamedTuple):
    """How the n rows of a panel relate to what is new at each visit."""

    #: Which channels change between visits: (M,).
    changes: Bools
    #: `[i, j]`: whether i is a randomised arm, which does not change, and may act on j: (M, M).
    arm_effects: Bools
    #: The total effects on the next visit, `Phi`: (D, D).
    lags: Floats
    #: What a subject's earlier visits leave unpredicted, NaN at the first and in gaps: (n, D).
    innovations: Floats

    @property
    def traits(self) -> list[int]:
        """The channels that neither change nor were randomised."""
        return [int(m) for m in np.flatnonzero(~self.changes & ~self.arm_effects.any(axis=1))]


def visit_layer(measurement: Measurement, weights: Floats, panel: Panel) -> CausalLayer:
    """Return the layer of one visit, given the same-visit `weights` A, (D, D).

    In `s = s A + e`, the noise e holds the traits and the past too. So it is correlated, and the
    latents keep their free covariance. An arm's weights give it its regression as total effect.
    """
    moments, layer = measurement.evidence.moments, deepcopy(measurement.model.layer)
    covariance, eye = moments.plausible_covariance, np.eye(len(weights))
    reach = panel.arm_effects[np.ix_(moments.owner, moments.owner)]
    arms, totals = reach.any(axis=1), np.zeros_like(weights)
    totals[arms] = np.linalg.solve(covariance[np.ix_(arms, arms)], covariance[arms])
    weights = weights + totals @ (eye - weights) * reach
    root = np.linalg.cholesky((eye - weights).T @ covariance @ (eye - weights))
    layer.weights.copy_(torch.as_tensor(weights))
    layer.noise_root.copy_(torch.as_tensor(root))
    for totals_of in (layer.covariate_effects, layer.intercept):
        totals_of.sub_(totals_of @ layer.weights)
    return layer
