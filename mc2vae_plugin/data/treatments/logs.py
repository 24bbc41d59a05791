"""The shifted logarithm, for columns that the assay has skewed.

A column that is skewed because its latent is must stay linear, since arrows are read from that
shape. The two cases differ in how the column relates to others: the right scale is the one on
which it correlates best with them.
"""

from dataclasses import dataclass

import numpy as np

from mc2vae_plugin.arrays import Bools, Floats, Ints
from mc2vae_plugin.data.treatments.ranked import Ranked


@dataclass(frozen=True)
class Logs:
    """y = sign * log(sign * (x - edge)), which keeps each column's direction."""

    columns: Ints
    sign: Floats
    edge: Floats

    def forward(self, x: Floats) -> Floats:
        """Transform the (n, len(columns)) values. Those past the edge become gaps."""
        distance = self.sign * (x - self.edge)
        return self.sign * np.log(np.where(distance > 0, distance, np.nan))

    def backward(self, y: Floats) -> Floats:
        """Invert `forward`."""
        return self.edge + self.sign * np.exp(np.minimum(self.sign * y, 600))

    def subset(self, chosen: Bools | Ints) -> "Logs":
        """Keep the chosen columns."""
        return Logs(self.columns[chosen], self.sign[chosen], self.edge[chosen])


def is_skewed(ranked: Ranked) -> Bools:
    """Flag the columns whose central 80% is clearly lopsided."""
    low, median, high = ranked.quantiles([0.1, 0.5, 0.9])
    threshold = np.maximum(0.1, 2.5 / np.sqrt(ranked.count))
    return np.asarray(np.abs(high + low - 2 * median) > threshold * (high - low))


def fit_logs(x: Floats, columns: Ints, limits: Floats) -> Logs:
    """Choose each column's edge so that its logarithm follows normal quantiles best."""
    from scipy.special import ndtr, ndtri

    low, median, high = Ranked(x).quantiles([0.1, 0.5, 0.9])
    sign = np.where(high + low >= 2 * median, 1.0, -1.0)
    # A wild value on the short side would drag the edge along.
    ranked = Ranked(np.where(np.where(sign > 0, x < limits[0], x > limits[3]), np.nan, x))
    n = ranked.count[:, None]
    spaced = np.linspace(ndtri(0.5 / ranked.count), 1.6, 24, axis=1)
    ranks = (ndtr(spaced) * n).astype(int)
    normal = ndtri((ranks + 0.5) / n)
    normal -= normal.mean(axis=1, keepdims=True)
    values = ranked.at(ranks, sign)
    smallest = values[:, 0]
    width = sign * median - smallest
    width = np.where(width > 0, width, ranked.at(n - 1, sign)[:, 0] - smallest)
    above = (values - smallest[:, None]) / width[:, None]

    def fit(log_offset: Floats) -> Floats:
        y = np.log(above + np.exp(log_offset)[:, None])
        y -= y.mean(axis=1, keepdims=True)
        return np.asarray((y * normal).sum(axis=1) / np.sqrt((y * y).sum(axis=1) + 1e-300))

    best = np.full(len(columns), -4.0)
    for step in (4, 2, 1, 0.5, 0.25):
        trials = best + step * np.array([[-1], [0], [1]])
        best = np.choose(np.argmax([fit(trial) for trial in trials], axis=0), trials)
    return Logs(columns, sign, sign * (smallest - np.exp(best) * width))


def prefer_logs(own: Floats, peers: Floats, itself: Bools, one_latent: bool) -> Bools:
    """Say which columns relate to their peers better as logarithms.

    `own` is (2, n, p) and `peers` (2, n, q): columns of unit length, linear and then logged
    (the same twice for a peer that is not skewed). `itself` (p, q) marks a column among its
    peers. `one_latent` is False if the peers may be the columns' causes and effects.
    """
    n = own.shape[1]
    linear, logged = (np.abs(form.T @ peers) for form in own)
    related = (logged[1] ** 2 > min(0.3, 16 / n)) & ~itself
    linear, logged = linear.max(axis=0), logged.max(axis=0)
    gain = ((logged - linear) * logged * related).sum(axis=1)
    # The standard error of a difference between two correlations that share a variable.
    unlike = np.maximum(1 - np.einsum("ij,ij->j", own[0], own[1]), 1e-9)[:, None]
    errors = np.sqrt(2 * unlike * np.maximum(1 - logged**2, 1e-6) / n)
    evidence = gain / np.maximum((errors * logged * related).sum(axis=1), 1e-12)
    if not one_latent:
        # A logarithm also gains by squeezing an effect's skewed noise. But a linear effect is
        # straight in one direction as it stands, whereas lognormal pairs are so only as logs.
        bend_linear = np.minimum(_bend(own[0], peers[0]), _bend(peers[0], own[0]).T)
        bend_logged = np.maximum(_bend(own[1], peers[1]), _bend(peers[1], own[1]).T)
        straighter = ((bend_linear - bend_logged) * logged * related).sum(axis=1) > 0
        return np.asarray(straighter & (evidence > 1))
    # A channel's columns mostly come from one assay, so a column in doubt follows the others.
    votes = np.clip(evidence[related.any(axis=1)], -3, 3)
    assay = votes.sum() > np.sqrt(len(votes)) / 2
    return np.asarray(evidence > (-2 if assay else 3))


def _bend(a: Floats, b: Floats) -> Floats:
    """Return (p, q): the size of a's partial correlation with b squared, given b."""
    square = b**2 - 1 / len(b)
    square -= b * (b * square).sum(axis=0)
    square /= np.sqrt((square**2).sum(axis=0)) + 1e-9
    return np.asarray(np.abs(a.T @ square) / np.sqrt(np.maximum(1 - (a.T @ b) ** 2, 1e-9)))
