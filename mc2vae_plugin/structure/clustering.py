"""How much less rows are worth when they come in groups."""

import numpy as np

from mc2vae_plugin.arrays import Floats, group_sums
from mc2vae_plugin.measurement.evidence import Evidence
from mc2vae_plugin.measurement.moments import positive_definite


def design_effects(evidence: Evidence) -> Floats:
    """Return how many times groups inflate the variance of each pair's covariance, (M, M).

    It is `1 + (m - 1) r_i r_j` for groups of m rows and intraclass correlations r (Scott and Holt
    1982). A channel's r is the largest among its scores, alone or given all other scores.
    """
    moments, group = evidence.moments, evidence.design.group
    if group is None:
        return np.ones((len(moments.sizes),) * 2)
    alone = np.nan_to_num(evidence.residuals)
    given = alone @ np.linalg.inv(positive_definite(moments.covariance + moments.error, 1e-9))
    seen = np.tile(~np.isnan(evidence.residuals), 2) * evidence.weights[:, None]
    values = np.hstack([alone, given])
    squares, weights = (seen * values) ** 2, seen**2
    # Sums over the pairs of different rows in one group
    products = (group_sums(seen * values, group) ** 2).sum(axis=0) - squares.sum(axis=0)
    pairs = (group_sums(seen, group) ** 2).sum(axis=0) - weights.sum(axis=0)
    variance = squares.sum(axis=0) / weights.sum(axis=0)
    correlation = (products / variance / pairs.clip(1e-9)).clip(0, 1)
    root = np.zeros(len(moments.sizes))
    # A sample of the rows keeps that share of each row's m - 1 partners.
    share = evidence.weights.sum() ** 2 / (evidence.weights @ evidence.weights) / moments.n
    partners = pairs.clip(0) / weights.sum(axis=0) / min(share, 1)
    np.maximum.at(root, np.tile(moments.owner, 2), correlation * np.sqrt(partners))
    return 1 + np.outer(root, root)
