"""Withhold the arrows that rest on finer detail than the model gets right."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from mc2vae_plugin.arrays import Bools, Floats, Ints
from mc2vae_plugin.graph.equivalence import colliders, descendants, propagate
from mc2vae_plugin.graph.knowledge import Constraints
from mc2vae_plugin.graph.posterior import LINK_BAR, GraphPosterior, Supports
from mc2vae_plugin.measurement.evidence import Evidence
from mc2vae_plugin.structure.model_error import likeliest_noises, model_error
from mc2vae_plugin.structure.score import GraphScore
from mc2vae_plugin.structure.search import build_score, explore

#: The graphs that stand for a posterior once its arrows are in doubt.
_DRAWS = 128


class Tempered(NamedTuple):
    """What a study says once the model's error is allowed for."""

    supports: Supports
    #: The graphs that effects are averaged over.
    posterior: GraphPosterior
    #: The subjects that the study is worth for directions, if that is fewer than it has.
    worth: float | None = None


def temper(
    score: GraphScore,
    posterior: GraphPosterior,
    evidence: Evidence,
    knowledge: Constraints,
    resamples: int,
    seed: int,
) -> Tempered:
    """Search again with the `n / (1 + n tau^2)` subjects that the study is worth for directions.

    Arrows can only lose support by it, and not if knowledge directs them. Links keep theirs.
    """
    own, order = posterior.supports, score.sample.channels
    links = (own.link > LINK_BAR)[np.ix_(order, order)]
    error = model_error(likeliest_noises(score, posterior), score.sample, links)
    if error.study == 1:
        return Tempered(own, posterior)
    worth = evidence.moments.n / error.study
    fewer = replace(evidence, moments=replace(evidence.moments, n=worth))
    coarse = explore(build_score(fewer, knowledge), resamples, seed).supports.direction
    # An arrow rests on its source's missing links, which can be exact in a rough study, as a
    # randomised cause's are. So it loses only its source's share of what the search loses.
    share = np.log(error.channels[np.argsort(order), None]) / np.log(error.study)
    lost = share * (1 - coarse / own.direction.clip(1e-9)).clip(0)
    kept = np.where(knowledge.required | knowledge.forbidden.T, 1, 1 - lost)
    turned = _turned(posterior, kept, order)
    return Tempered(own._replace(direction=own.direction * kept), turned, worth)


def _turned(posterior: GraphPosterior, kept: Floats, channels: Ints) -> GraphPosterior:
    """Return draws of the posterior in which each arrow stays as often as it is `kept`, (M, M).

    A draw that loses one keeps its links, and directs them by a random order.
    """
    rng, parts = np.random.default_rng(0), []
    places = np.searchsorted(np.cumsum(posterior.weights), (np.arange(_DRAWS) + 0.5) / _DRAWS)
    for k, level in zip(places, (rng.permutation(_DRAWS) + 0.5) / _DRAWS, strict=True):
        pattern = posterior.patterns[k]
        arrows, keys = pattern & ~pattern.T, rng.random(len(kept))[np.argsort(channels)]
        if (arrows & (kept < level)).any():
            pattern = _redirected(pattern | pattern.T, arrows & (kept >= level), keys)
        hidden = posterior.confounded[[k]], posterior.siblings[[k]]
        parts.append(GraphPosterior(np.ones(1), pattern[None], *hidden))
    return GraphPosterior.mix(parts)


def _redirected(links: Bools, arrows: Bools, keys: Floats) -> Bools:
    """Return the class of a DAG that has these `arrows`, and otherwise follows rising `keys`."""
    above = descendants(arrows) | np.eye(len(keys), dtype=bool)
    rank = np.argsort(np.lexsort((above.sum(axis=0), (keys[:, None] * above).max(axis=0))))
    dag = links & (rank[:, None] < rank)
    return propagate(links & ~(arrows | colliders(dag)).T)
