"""How far a study is from the model.

Arrows are read from partial correlations that vanish. In a real cohort none does exactly: the
model errs by some tau, however many subjects there are, and a graph that is fitted more finely
than that takes chance cancellations for colliders. The search has explained every correlation
that it could, so tau is measured on what it never looked at: the model also holds that the size
of one channel's noise says nothing about the value of another's.
"""

import math
from typing import NamedTuple

import numpy as np

from mc2vae_plugin.arrays import Bools, Floats
from mc2vae_plugin.graph.equivalence import extend
from mc2vae_plugin.graph.posterior import GraphPosterior
from mc2vae_plugin.measurement.moments import standardise
from mc2vae_plugin.structure.sample import Sample
from mc2vae_plugin.structure.score import GraphScore

#: The share of the measured overdispersion that counts, as part is harmless unevenness of noise.
#: Tuned on 32 real sets: half of it gives 1.6 times the wrong arrows and 1.25 times the right
#: ones, and twice it 0.6 and 0.65 times.
_HARMFUL = 0.5
#: The largest tau in those sets. More comes from one strong interaction among few channels.
_LARGEST = 0.1


class ModelError(NamedTuple):
    """`1 + n tau^2`: how many subjects count as one."""

    study: float
    #: The most that it can be between each channel and those without a link to it: (M,).
    channels: Floats


def model_error(noises: Floats, sample: Sample, links: Bools) -> ModelError:
    """Measure the dependence between the (n, D) `noises` of channels with these `links`.

    The z-scores' mean size is used, so that one strong interaction does not speak for the study.
    """
    z, owner, weights = _z_scores(noises, sample), sample.moments.owner, sample.weights
    subjects = weights.sum() ** 2 / (weights @ weights) / sample.design_effects.min()

    def inflation(pairs: Bools, errors: float) -> float:
        """Return the estimate from these pairs, raised by so many standard errors."""
        if not len(own := z[pairs & ~np.isnan(z)]):
            return math.inf if errors else 1.0
        # Under the model this is 1, give or take sqrt((2 pi - 4) / pairs).
        overdispersion = own.mean() ** 2 * math.pi / 2
        overdispersion *= math.exp(errors * math.sqrt((2 * math.pi - 4) / len(own)))
        squared = np.clip((_HARMFUL * overdispersion - 1) / subjects, 0, _LARGEST**2)
        return float(1 + sample.moments.n * squared)

    study, apart = inflation(np.ones(z.shape, dtype=bool), 0), ~links[np.ix_(owner, owner)]
    touching = [(owner == m) | (owner == m)[:, None] for m in range(len(links))]
    return ModelError(study, np.array([min(inflation(apart & x, 2), study) for x in touching]))


def _z_scores(noises: Floats, sample: Sample) -> Floats:
    """Return |z| for the correlation of each |e_i| with each e_j of another channel, else NaN."""
    seen, owner = ~np.isnan(noises), sample.moments.owner
    present = seen * sample.weights[:, None]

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
    return np.where(tested & (variance > 0), np.abs(products) / np.sqrt(variance + 1e-9), np.nan)


def likeliest_noises(score: GraphScore, posterior: GraphPosterior) -> Floats:
    """Return what the likeliest graph's mechanisms leave of the sample's scores, (n, D)."""
    sample, features = score.sample, score.curves.features
    # Undirected edges are directed in the sample's order of channels, which is not the user's.
    pattern = posterior.patterns[0][np.ix_(sample.channels, sample.channels)]
    dag = pattern & ~pattern.T if (member := extend(pattern)) is None else member
    noises, graph = sample.noises(dag), np.pad(dag, (0, 1)).astype(np.int8)
    if features is None or (slopes := score.curves(graph).slopes) is None:
        return noises
    fitted = np.hstack([np.nan_to_num(sample.values), features.values]) @ slopes
    return np.where(np.isnan(noises), np.nan, sample.values - fitted)
