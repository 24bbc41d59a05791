"""The doubt that lasting traits leave when subjects have only two visits.

Two visits cannot separate traits from lags, so the model is fitted without traits. If they have
covariance T, and the first visit S, then to first order the fit has added `S^-1 T (I - Phi)` to
`Phi`, and `(I - Phi)' T (I - Phi)` to the innovations' covariance. Both count as error.
"""

from itertools import product

import numpy as np
from scipy.special import logsumexp, softmax

from mc2vae_plugin.arrays import Floats
from mc2vae_plugin.measurement.moments import positive_definite
from mc2vae_plugin.panel.cross_lagged import Estimate
from mc2vae_plugin.panel.prior import EFFECT

#: The spread of a study's correlations between traits is one of these. In any study, a share of
#: the pairs has the widest.
_SPREADS, _EXCEPTIONS = np.array([0.025, 0.05, 0.1, 0.2, 0.4, 0.8]), 0.1
#: The prior chance that one latent predicts another, through a lagged or a same-visit edge.
_CHANCE = 0.25
#: The first order is rough, so each effect also errs on its own, by this share of its doubt; and
#: persistence by all of it. At zero, a study with traits and no lags lists 0.6 false edges.
_ROUGH = 0.5


def with_trait_doubt(estimate: Estimate) -> Estimate:
    """Return the estimate of a model without traits, with errors that allow for them."""
    lags, size = estimate.value[0], len(estimate.first)
    inverse, left = np.linalg.inv(positive_definite(estimate.first, 1e-3)), np.eye(size) - lags
    # A trait may account for any share of what looks like persistence, and the mean square of a
    # uniform share is a third.
    stable, (a, b) = lags.diagonal().clip(0.1, 0.9), np.triu_indices(size)
    variances = stable / (1 - stable) / inverse.diagonal() / np.sqrt(3)
    traits, entry = np.zeros((len(a), size, size)), np.arange(len(a))
    traits[entry, a, b] = traits[entry, b, a] = np.sqrt(variances[a] * variances[b])
    errors = np.stack([inverse @ traits @ left, left.T @ traits @ left], axis=1)
    # A latent's own trait only dilutes its effects on others, so it cannot explain them away.
    errors[entry[a == b], 0, np.arange(size)] *= np.eye(size)

    if (pairs := a < b).any():
        ends = np.column_stack([a, b])[pairs]
        both = ends, ends[:, ::-1]  # a on b, and b on a
        known = np.concatenate([estimate.nominal, errors[~pairs]])[:, 0][:, *both]
        slopes = errors[np.flatnonzero(pairs)[:, None], 0, *both]
        spread = _correlations(lags[both], np.einsum("npi,npj->pij", known, known), slopes)
        errors[pairs] *= spread[:, None, None, None]

    alone = np.zeros((size**2, 2, size, size))
    rough = np.sqrt((errors[:, 0] ** 2).sum(axis=0)) * np.where(np.eye(size), 1, _ROUGH)
    alone[:, 0] = np.diag(rough.ravel()).reshape(-1, size, size)
    nominal, robust = (
        np.concatenate([x, errors, alone]) for x in (estimate.nominal, estimate.robust)
    )
    return estimate._replace(nominal=nominal, robust=robust)


def _correlations(effects: Floats, sampling: Floats, slopes: Floats) -> Floats:
    """Return the root mean square that the data leave to each pair's correlation of traits.

    A correlation moves a pair's two `effects`, (pairs, 2), together by `slopes`, whereas a lag
    moves one. So traits are in doubt where both effects are alike, or are so in many pairs.
    """
    edges = np.array(list(product((0, 1), repeat=2)))  # (4, 2)
    prior = np.log(np.where(edges, _CHANCE, 1 - _CHANCE)).sum(axis=1)
    shared = np.multiply.outer(_SPREADS**2, slopes[:, :, None] * slopes[:, None])
    total = (sampling + shared)[:, :, None] + EFFECT**2 * edges[:, None] * np.eye(2)
    inverse = np.linalg.inv(total)  # (spreads, pairs, 4, 2, 2)
    misfit, pull, known = (
        np.einsum("pi,speij,pj->spe", x, inverse, y)
        for x, y in ((effects, effects), (slopes, effects), (slopes, slopes))
    )
    logs = prior - (np.linalg.slogdet(total)[1] + misfit) / 2
    variance = _SPREADS[:, None, None] ** 2
    squares = variance + variance**2 * (pull**2 - known)

    def with_exceptions(usual: Floats, widest: Floats) -> Floats:
        return np.concatenate([usual, np.broadcast_to(widest[-1], usual.shape)], axis=2)

    logs = with_exceptions(logs + np.log1p(-_EXCEPTIONS), logs + np.log(_EXCEPTIONS))
    squares = (softmax(logs, axis=2) * with_exceptions(squares, squares)).sum(axis=2)
    return np.asarray(np.sqrt(softmax(logsumexp(logs, axis=2).sum(axis=1)) @ squares))
