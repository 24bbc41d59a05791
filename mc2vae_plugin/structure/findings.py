"""The graph that a posterior supports, why its arrows point as they do, and its curves."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from mc2vae_plugin.arrays import Bools, Floats
from mc2vae_plugin.graph import Graph
from mc2vae_plugin.graph.equivalence import colliders, cpdag
from mc2vae_plugin.graph.knowledge import Constraints
from mc2vae_plugin.graph.member import Member
from mc2vae_plugin.graph.posterior import GraphPosterior
from mc2vae_plugin.measurement.moments import EvidenceMoments
from mc2vae_plugin.structure.estimate import as_matrix
from mc2vae_plugin.structure.score import GraphScore


class Curves(NamedTuple):
    """A member's curved mechanisms, over the evidence's D latents."""

    #: The straight part that goes with the bends, (D, D), and the bends, (D, N_BENDS, D).
    weights: Floats
    bends: Floats
    #: The moments of the scores less all that the bends add, which follow the linear model.
    straightened: EvidenceMoments


class Findings(NamedTuple):
    """The drawn graph, and one fully directed graph that stands for it."""

    graph: Graph
    member: Member
    oriented_by: dict[tuple[str, str], str]
    curves: Curves | None


def conclude(
    score: GraphScore,
    posterior: GraphPosterior,
    names: Sequence[str],
    knowledge: Constraints,
    moments: EvidenceMoments,
) -> Findings:
    """Draw the graph by the posterior's supports. `moments` are the evidence's, in its order."""
    graph = posterior.supports.draw(names, knowledge.forbidden)
    member, channels = Member.closest(graph, posterior), score.sample.channels
    order = np.append(channels, len(channels))
    described = score.describe(np.ascontiguousarray(as_matrix(member)[np.ix_(order, order)]))
    back = np.ix_(*[np.argsort(channels)] * 2)
    collides = colliders(member.dag) | member.hidden.any(axis=0)
    reasons: dict[str, Bools] = {
        "knowledge": knowledge.required | knowledge.forbidden.T,
        "intervention": score.by_experiment[back],
        "collider": collides,
        "propagation": ~cpdag(member.dag).T,
        "nonlinearity": described.bends.curved[back],
        "non-gaussianity": described.by_shape[back],
    }
    words = np.select(list(reasons.values()), list(reasons), "propagation")
    oriented_by = {(names[i], names[j]): str(words[i, j]) for i, j in np.argwhere(graph.arrows)}
    curves, bends = None, described.bends
    if score.curves.features and bends.total is not None and bends.slopes is not None:
        latents, size = score.sample.latents, len(moments.owner)
        raw = score.curves.features.on_basis(bends.slopes)
        spread = np.zeros((size, raw.shape[1], size))
        spread[np.ix_(latents, np.arange(raw.shape[1]), latents)] = raw
        covariance, square = moments.covariance.copy(), np.ix_(latents, latents)
        covariance[square] = bends.total - moments.error[square]
        explained = moments.explained + (moments.covariance - covariance).diagonal()
        straightened = replace(moments, covariance=covariance, explained=explained)
        curves = Curves(spread[:, 0], spread[:, 1:], straightened)
    return Findings(graph, member, oriented_by, curves)
