"""How far a study is from the model.

Arrows are read from partial correlations that vanish. In a real cohort none does exactly: the
model errs by some tau, however many subjects there are, and a graph that is fitted more finely
than that takes chance cancellations for colliders. The search has explained every correlation
that it could, so tau is measured on what it never looked at: the model also holds that the size
of one channel's noise says nothing about the value of another's.
"""

import math

import numpy as np

from mc2vae_plugin.arrays import Floats
from mc2vae_plugin.graph.member import Member
from mc2vae_plugin.measurement.moments import standardise
from mc2vae_plugin.structure.estimate import as_matrix
from mc2vae_plugin.structure.sample import Sample
from mc2vae_plugin.structure.score import GraphScore

#: tau^2 over the squared correlation that is measured, part of which is harmless unevenness of
#: noise. Tuned on 32 real sets: half of it gives 1.6 times the wrong arrows and 1.25 times the
#: right ones, and twice it 0.7 and 0.85 times.
_HARMFUL = 0.5
#: The largest tau in those sets. More comes from one strong interaction among few channels.
_LARGEST = 0.1


def model_error(noises: Floats, sample: Sample) -> float:
    """Return tau^2 from the (n, D) `noises`, or 0 if their dependence could be chance.

    Each ordered pair gives a z-score for the correlation of |e_i| with e_j. Their mean size is
    used, so that one strong interaction does not speak for the study.
    """
    seen, owner, weights = ~np.isnan(noises), sample.moments.owner, sample.weights
    present = seen * weights[:, None]

    def standard(values: Floats) -> Floats:
        return standardise(np.where(seen, values, np.nan))[0]

    e = standard(standard(noises).clip(-3, 3))
    size = standard(np.abs(e))
    size -= e * (size * e).sum(axis=0) / (e * e).sum(axis=0).clip(1e-9)
    # The size of a binary noise is a line in it, which leaves nothing to test.
    tested = (owner[:, None] != owner) & (size.std(axis=0) > 0.05)[:, None]
    size, total = standard(size) * present, (present.T @ seen).clip(1e-9)
    products = size.T @ e - (size.T @ seen) * (present.T @ e) / total
    variance = (present.T @ present) * sample.design_effects[np.ix_(owner, owner)]
    z = np.abs(products / np.sqrt(variance + 1e-9))[tested & (variance > 0)]
    # Under the model this is 0, give or take sqrt((2 pi - 4) / pairs).
    excess = z.mean() ** 2 * math.pi / 2 - 1 if len(z) else 0
    if excess * math.sqrt(len(z)) <= 2 * math.sqrt(2 * math.pi - 4):
        return 0.0
    subjects = weights.sum() ** 2 / (weights @ weights) / sample.design_effects.min()
    return min(float(_HARMFUL * excess / subjects), _LARGEST**2)


def member_noises(score: GraphScore, member: Member) -> Floats:
    """Return what a graph's mechanisms leave of the sample's scores, (n, D)."""
    sample, features = score.sample, score.curves.features
    order = np.append(sample.channels, len(sample.channels))
    graph = np.ascontiguousarray(as_matrix(member)[np.ix_(order, order)])
    noises = sample.noises(member.dag[np.ix_(sample.channels, sample.channels)])
    if features is None or (slopes := score.curves(graph).slopes) is None:
        return noises
    fitted = np.hstack([np.nan_to_num(sample.values), features.values]) @ slopes
    return np.where(np.isnan(noises), np.nan, sample.values - fitted)
