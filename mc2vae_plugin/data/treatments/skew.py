"""Decide whether skewed columns stay as they are, or go to their normal scores.

A column that is skewed because its latent is must stay linear, since arrows are read from that
shape. One that its assay has skewed must not. The right scale is the one on which the column is
a straight line in what predicts it, with even noise.

For a standardised predictor t and residual e, the log-likelihood that a row loses by that model
is, to third order (an Edgeworth expansion), a twelfth of

    3 E[t t e]^2  +  3 E[t e e]^2  +  E[e e e]^2.
    a bend           uneven noise     skewed noise

Each function takes the same columns on both scales, standardised, with zeros in their gaps.
"""

import numpy as np

from mc2vae_plugin.arrays import Bools, Floats
from mc2vae_plugin.data.treatments.statistics import leading_components

#: The misfit times n that sampling alone gives, for each column.
_CHANCE = 10.0
#: One-column channels are ranked if that divides their misfit by this. On simulated studies the
#: ratio is near 1 for curved effects, which fit neither scale. For real assays it is 2 to 30.
_GAIN = 2.0
#: Beyond this many standard deviations, a few odd subjects would decide alone.
_CLIP = 4.0


def ranks_fit_channel(linear: Floats, ranked: Floats, skewed: Bools) -> bool:
    """Say whether a channel's `skewed` columns have more even and symmetric noise when ranked.

    Their predictor is a curve in the common factors, as a decoder may bend but its noise may not.
    """

    def misfit(z: Floats) -> float:
        factors = leading_components(z, z.shape[1] // 2)
        bounded = np.clip(factors, 1 - _CLIP, _CLIP - 1)
        basis = np.linalg.qr(np.c_[np.ones(len(z)), factors, bounded**2, bounded[:, 0] ** 3])[0]
        fitted = basis @ (basis.T @ z[:, skewed])
        t, e = _unit(fitted), _unit(z[:, skewed] - fitted)
        return float(len(z) * np.mean(3 * _moment(t, e, e) + _moment(e, e, e)))

    return misfit(linear) > misfit(ranked) + _CHANCE


def ranks_fit_lone_columns(linear: Floats, ranked: Floats, others: Floats) -> Bools:
    """Say which skewed one-column channels relate to the rest of the study better when ranked.

    `others` are the other channels' components. Either of a pair may be the cause, and an
    effect's own noise may be skewed, so a pair counts in its better direction and without that.
    """

    def misfits(own: Floats) -> Floats:
        pool, found = np.hstack([own, others]), []
        for j, column in enumerate(own.T):
            strength = np.abs(column @ pool)
            strength[j] = -1
            b = pool[:, np.argsort(-strength)[: min(3, pool.shape[1] - 1)]]
            a = np.broadcast_to(column[:, None], b.shape)
            r = np.mean(a * b, axis=0)
            pairs = [(_unit(x), _unit(y - r * x)) for x, y in ((a, b), (b, a))]
            ways = [3 * _moment(t, t, e) + 3 * _moment(t, e, e) for t, e in pairs]
            found.append(np.minimum(*ways).sum())
        return np.asarray(len(own) * np.array(found))

    evidence = np.log(misfits(linear) / (_GAIN * (misfits(ranked) + _CHANCE)) + 1e-12)
    # A study's columns mostly come from like assays, so each follows the others unless it is sure.
    typical = np.median(evidence)
    return np.asarray((typical > 0) | (evidence + typical > 0))


def _moment(a: Floats, b: Floats, c: Floats) -> Floats:
    """Return E[a b c]^2 for each column."""
    return np.asarray(np.mean(a * b * c, axis=0) ** 2)


def _unit(x: Floats) -> Floats:
    clipped = np.clip(x / (x.std(axis=0) + 1e-12), -_CLIP, _CLIP)
    return np.asarray(clipped - clipped.mean(axis=0))
