"""The channels' evidence, reduced to the second moments that the graph's score needs."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from mc2vae_plugin.arrays import Bools, Floats, Ints


@dataclass(frozen=True)
class EvidenceMoments:
    """`t ~ N(0, covariance + error)` over `n` subjects, with the covariates' effects removed.

    Channel m owns `sizes[m]` consecutive latents, D in all. With gaps, `error` and `n` describe
    the complete study that would be about as informative.
    """

    sizes: tuple[int, ...]
    n: float
    #: The latents' free covariance given the covariates, corrected for measurement error: (D, D).
    covariance: Floats
    #: The covariance of the evidence's error, V: (D, D). Zero for values taken as exact.
    error: Floats
    #: How well the diagonal of V is itself known, as a standard deviation: (D,).
    error_sd: Floats
    #: The latents' variance that the covariates explain: (D,).
    explained: Floats

    @classmethod
    def of_exact(cls, values: Floats) -> "EvidenceMoments":
        """Summarise one number a channel, (n, M), taken at face value."""
        n, m = values.shape
        zeros = np.zeros(m)
        return cls((1,) * m, n, np.cov(values.T, bias=True), np.diag(zeros), zeros, zeros)

    @property
    def natural_order(self) -> Ints:
        """An order of the channels that the data set, so that no search depends on the user's."""
        return np.argsort(np.bincount(self.owner, (self.covariance**2).sum(axis=0)))

    def select(self, order: Ints, kept: Bools) -> "EvidenceMoments":
        """Return the moments of the latents that are `kept`, with the channels in this order."""
        latents = np.argsort(np.argsort(order)[self.owner], kind="stable")
        latents = latents[kept[latents]]
        square = np.ix_(latents, latents)
        return EvidenceMoments(
            tuple(np.bincount(self.owner[kept])[order].tolist()),
            self.n,
            self.covariance[square],
            self.error[square],
            self.error_sd[latents],
            self.explained[latents],
        )

    def with_covariance(self, covariance: Floats) -> "EvidenceMoments":
        """Return moments with another covariance, whose latents keep their unit of measurement."""
        explained = self.explained + (self.covariance - covariance).diagonal()
        return replace(self, covariance=covariance, explained=explained)

    @cached_property
    def plausible_covariance(self) -> Floats:
        """`covariance` made positive definite, which removing the error can undo."""
        return positive_definite(
            self.covariance, 1e-7 + self.error.diagonal().max() / self.n**0.5 / 10
        )

    @cached_property
    def owner(self) -> Ints:
        """The channel of each latent, (D,)."""
        return np.repeat(np.arange(len(self.sizes)), self.sizes)


def positive_definite(matrix: Floats, floor: float) -> Floats:
    """Return the nearest symmetric matrix with no eigenvalue below `floor`."""
    values, vectors = np.linalg.eigh(matrix)
    return np.asarray((vectors * np.maximum(values, floor)) @ vectors.T)


def standardise(values: Floats) -> tuple[Floats, Floats]:
    """Return columns at zero mean and unit variance with zeros in gaps, and their counts."""
    ones, seen = np.ones(len(values)), ~np.isnan(values)
    if seen.all():
        counts = np.full(values.shape[1], float(len(values)))
        z = values - ones @ values / counts
    else:
        counts = np.maximum(ones @ seen, 1)
        z = np.where(seen, values, 0)
        z = (z - ones @ z / counts) * seen
    z *= 1 / np.sqrt(np.einsum("ij,ij->j", z, z) / counts + 1e-300)
    return z, counts
