"""Roughly what an edge must save, to guide the search, and what some pairs pay on top."""

import math

import numpy as np

from mc2vae_plugin.arrays import Floats
from mc2vae_plugin.graph.knowledge import Constraints
from mc2vae_plugin.measurement.moments import EvidenceMoments
from mc2vae_plugin.structure.sample import Sample

#: Where curves explain shares a and b of two channels' noises, what the model misses is taken to
#: give these a squared correlation of about `price * _SHARED * sqrt(a b)`, with a and b at most
#: `_ROUGHEST`. Both were set on the `curved` family and the light tunnel; the largest link that
#: they can hide is a partial correlation of about 0.1.
_ROUGHEST, _SHARED = 0.03, 0.02


def edge_prices(sample: Sample, knowledge: Constraints) -> Floats:
    """Return, roughly, the deviance that an arrow and a hidden cause must save: (2, M + 1, M + 1).

    What knowledge rules out has no finite price.
    """
    prices = np.tile(_rough_price(sample.moments, 1), (2, 1, 1))
    prices[0, :-1, :-1][knowledge.forbidden] = math.inf
    prices[:, :, -1] = prices[1, -1] = math.inf
    randomised = np.flatnonzero(knowledge.randomised)
    prices[:, :, randomised] = prices[1, randomised] = math.inf
    return prices


def _rough_price(moments: EvidenceMoments, unmeasured: int = 0) -> Floats:
    sizes = [*moments.sizes, *[1] * unmeasured]
    sparsity = 2 * math.log(max(len(moments.sizes) / 3, 1))
    return np.asarray(math.log(moments.n) * (0.7 + np.outer(sizes, sizes) / 2) + sparsity)


def surcharge(sample: Sample, roughness: Floats) -> Floats:
    """Return a surcharge on the pairs whose evidence the likelihood overrates.

    Some pairs are seen together in fewer subjects than the moments take for granted, or vary mostly
    between groups. And where mechanisms are curved no model is exact, so what it misses in two
    channels correlates by a little, however many subjects there are.
    """
    first = np.cumsum([0, *sample.moments.sizes[:-1]])
    seen = (~np.isnan(sample.values[:, first])).astype(np.float32)
    both = np.maximum(seen.T @ seen, 1).astype(float)
    overrated = np.outer(both.diagonal(), both.diagonal()) / len(seen) / both
    overrated *= sample.design_effects / sample.design_effects.min()
    rough = np.sqrt(roughness.clip(max=_ROUGHEST))
    overrated += sample.moments.n * _SHARED * np.outer(rough, rough)
    return np.asarray(_rough_price(sample.moments) * np.maximum(overrated - 1, 0))
