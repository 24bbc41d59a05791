"""Direct effects from one visit to the next, and how sure the data are of each.

With same-visit weights A, the direct lagged effects are `B = Phi (I - A)`. So a channel's column of
B depends on its same-visit parents, and is averaged over the graphs that the posterior holds.
"""

from collections.abc import Iterator
from functools import cache
from itertools import islice
from typing import NamedTuple

import numpy as np
from scipy.sparse.csgraph import connected_components
from scipy.special import logsumexp, softmax

from mc2vae_plugin.arrays import Bools, Floats, Ints
from mc2vae_plugin.graph.equivalence import propagate
from mc2vae_plugin.graph.posterior import GraphPosterior
from mc2vae_plugin.measurement.moments import positive_definite
from mc2vae_plugin.panel.cross_lagged import Estimate
from mc2vae_plugin.panel.prior import EFFECT

#: The prior spread of a latent's effect on itself, where it has one.
_PERSISTENCE = 0.5
#: The likeliest classes, the orientations of each of their undirected parts, and the sets of
#: sources that a search keeps. Beyond these, what is left out has almost no weight.
_CLASSES, _ORIENTATIONS, _BEAM = 20, 120, 16


class Lagged(NamedTuple):
    """`[i, j]` speaks of channel i at one visit and channel j at the next: (M, M)."""

    #: In latent standard deviations. Between several latents, the strongest effect, unsigned.
    weight: Floats
    std_error: Floats
    support: Floats
    #: The time from one visit to the next, in the units of `RowDesign.time`.
    step: float

    def resampled(self, support: Floats | None) -> "Lagged":
        """Return the effects with the mean support of bootstrap refits, if there were any."""
        return self if support is None else self._replace(support=support)


def weigh_lags(estimate: Estimate, owner: Ints, scale: Floats, posterior: GraphPosterior) -> Floats:
    """Return the weights, standard errors and supports, (3, M, M), between all M channels.

    The estimate's latents belong to the channels `owner`, and were divided by `scale`.
    """

    @cache
    def family(target: int, parents: tuple[int, ...]) -> tuple[float, Floats]:
        return _family(estimate, owner, scale, target, parents, len(posterior.patterns[0]))

    logs, means = [], []
    for weight, pattern in islice(
        zip(posterior.weights, posterior.patterns, strict=True), _CLASSES
    ):
        log, mean = np.log(weight), np.zeros((3, *pattern.shape))
        part = connected_components(pattern & pattern.T)[1]
        for label in np.unique(part[owner]):
            targets = np.intersect1d(np.flatnonzero(part == label), owner).tolist()
            dags = list(islice(_orientations(pattern, part == label), _ORIENTATIONS))
            found = [[family(j, tuple(np.flatnonzero(g[:, j]))) for j in targets] for g in dags]
            evidence = np.array([sum(x for x, _ in row) for row in found])
            columns = np.array([[x for _, x in row] for row in found])
            mean[:, :, targets] = np.einsum("g,gjsi->sij", softmax(evidence), columns)
            log += logsumexp(evidence) - np.log(len(dags))
        logs.append(log)
        means.append(mean)
    weights, squares, support = np.tensordot(softmax(logs), means, 1)
    return np.array([weights, np.sqrt((squares - weights**2).clip(0)), support.clip(0, 1)])


def _orientations(pattern: Bools, among: Bools) -> Iterator[Bools]:
    """Yield the ways to direct the undirected edges `among` some channels."""
    for a, b in np.argwhere(pattern & pattern.T & among)[:1]:
        for edge in ((a, b), (b, a)):
            chosen = pattern.copy()
            chosen[edge] = False
            yield from _orientations(propagate(chosen), among)
        return
    yield pattern


def _family(
    estimate: Estimate,
    owner: Ints,
    scale: Floats,
    target: int,
    parents: tuple[int, ...],
    count: int,
) -> tuple[float, Floats]:
    """Return a log marginal likelihood, and each source's weight, mean square and support."""
    lags, covariance = estimate.value
    own, given = np.flatnonzero(owner == target), np.flatnonzero(np.isin(owner, parents))
    inverse = np.linalg.inv(positive_definite(covariance, 1e-3)[np.ix_(given, given)])
    release = np.eye(len(owner))[:, own]  # the target's columns of I - A
    release[given] = -inverse @ covariance[np.ix_(given, own)]
    nominal, robust = (
        (x[:, 0] @ release - lags[:, given] @ inverse @ x[:, 1, given] @ release).reshape(
            len(x), -1
        )
        for x in (estimate.nominal, estimate.robust)
    )
    # A sandwich over few units is too small in some directions, so the nominal one is its floor.
    root = np.linalg.cholesky(nominal.T @ nominal + 1e-12 * np.eye(nominal.shape[1]))
    white = np.linalg.solve(root, robust.T)
    sampling = root @ positive_definite(white @ white.T, 1.0) @ root.T
    effects, source = lags @ release, np.repeat(owner, len(own))
    log, support = _weigh_sources(effects.ravel(), sampling, source, target, count)

    found, units = np.zeros((3, count)), scale[own] / scale[:, None]
    for m in np.unique(owner):
        block, slope = (effects * units)[owner == m], units[owner == m].ravel()
        if block.size > 1:
            left, _, right = np.linalg.svd(block)
            slope = slope * np.outer(left[:, 0], right[0]).ravel()
        weight = slope @ effects[owner == m].ravel()
        variance = slope @ sampling[np.ix_(source == m, source == m)] @ slope
        found[:, m] = weight, weight**2 + variance, support[m]
    return log, found


def _weigh_sources(
    effects: Floats, sampling: Floats, source: Ints, target: int, count: int
) -> tuple[float, Floats]:
    """Sum over sets of sources, whose effects are normal a priori, and zero outside the set."""
    channels = np.arange(count)
    free = np.isin(channels, source)
    # One lagged cause a channel is expected, beside its own past, and at most one pair in five.
    chance = np.where(channels == target, 0.5, 1 / max(free.sum() - 1, 5))
    slab = np.where(source == target, _PERSISTENCE, EFFECT) ** 2
    sets, logs = np.empty((0, len(free)), dtype=bool), np.empty(0)
    new = (channels == target)[None]
    while len(new):
        total = sampling + (new[:, source] * slab)[:, :, None] * np.eye(len(source))
        misfit = np.linalg.slogdet(total)[1] + np.linalg.inv(total) @ effects @ effects
        prior = np.log(np.where(new, chance, 1 - chance))[:, free].sum(axis=1)
        sets, logs = np.vstack([sets, new]), np.append(logs, prior - misfit / 2)
        flipped = sets[np.argsort(-logs)[:_BEAM], None] ^ np.eye(len(free), dtype=bool)[free]
        known = set(map(bytes, sets))
        unseen = {bytes(x): x for x in flipped.reshape(-1, len(free)) if bytes(x) not in known}
        new = np.array(list(unseen.values()))
    return float(logsumexp(logs)), softmax(logs) @ sets
