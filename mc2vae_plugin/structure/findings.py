"""The graph that a posterior supports, why its arrows point as they do, and its curves."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mc2vae_plugin.arrays import Bools, Floats
from mc2vae_plugin.graph import Graph
from mc2vae_plugin.graph.equivalence import colliders, cpdag
from mc2vae_plugin.graph.knowledge import Constraints
from mc2vae_plugin.graph.member import Member
from mc2vae_plugin.graph.posterior import GraphPosterior, Supports
from mc2vae_plugin.measurement.evidence import Evidence
from mc2vae_plugin.measurement.moments import EvidenceMoments
from mc2vae_plugin.structure.controls import undisturbed_evidence
from mc2vae_plugin.structure.curves import CurveTerm
from mc2vae_plugin.structure.estimate import as_matrix
from mc2vae_plugin.structure.sample import Sample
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
    #: What weights and effects rest on: the rows in which no experiment can have cut an edge.
    moments: EvidenceMoments
    curves: Curves | None


def conclude(
    score: GraphScore,
    posterior: GraphPosterior,
    supports: Supports,
    names: Sequence[str],
    knowledge: Constraints,
    evidence: Evidence,
) -> Findings:
    """Draw the graph by the posterior's supports."""
    graph = supports.draw(names, knowledge.forbidden)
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
    controls = undisturbed_evidence(evidence, member)
    curves = _curves(controls, member.dag, score.curves.may_bend[back])
    return Findings(graph, member, oriented_by, controls.moments, curves)


def _curves(evidence: Evidence, dag: Bools, may_bend: Bools) -> Curves | None:
    """Fit the DAG's mechanisms, and return them if any bends."""
    if not (dag & may_bend).any():
        return None
    sample, moments = Sample.of(evidence), evidence.moments
    order = np.ix_(sample.channels, sample.channels)
    term = CurveTerm(sample, (dag & may_bend)[order], additive=False)
    bends = term(np.pad(dag[order], (0, 1)).astype(np.int8))
    if term.features is None or bends.total is None or bends.slopes is None:
        return None
    latents, size, raw = sample.latents, len(moments.owner), term.features.on_basis(bends.slopes)
    spread = np.zeros((size, raw.shape[1], size))
    spread[np.ix_(latents, np.arange(raw.shape[1]), latents)] = raw
    covariance, square = moments.covariance.copy(), np.ix_(latents, latents)
    covariance[square] = bends.total - moments.error[square]
    return Curves(spread[:, 0], spread[:, 1:], moments.with_covariance(covariance))
