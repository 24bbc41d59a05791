"""Regressions among latents, with standard errors that allow for measurement error."""

import numpy as np
from scipy.special import chdtrc

from mc2vae_plugin.arrays import Floats, Ints
from mc2vae_plugin.measurement.moments import EvidenceMoments


class LatentRegression:
    """The free covariance of the latents given the covariates, with latents at unit variance."""

    def __init__(self, moments: EvidenceMoments) -> None:
        covariance = moments.plausible_covariance
        variance = covariance.diagonal() + moments.explained
        scale = np.sqrt(np.outer(variance, variance))
        self.n = moments.n
        #: What each latent is divided by.
        self.scale: Floats = np.sqrt(variance)
        self.covariance: Floats = covariance / scale
        self.error: Floats = moments.error / scale
        #: The covariance of the evidence itself, S.
        self.observed: Floats = (moments.covariance + moments.error) / scale
        self._error_sd = moments.error_sd / variance

    def slopes(self, causes: Ints, outcomes: Ints, given: Ints) -> tuple[Floats, Floats]:
        """Regress `outcomes` on `causes` and `given`; return the causes' slopes and variances."""
        predictors = np.concatenate([causes, given])
        readers = np.zeros((len(self.covariance), len(causes)))
        readers[predictors] = self._inverse(predictors)[:, : len(causes)]
        slopes = readers.T @ self.covariance[:, outcomes]
        residuals = self._residuals(outcomes, predictors)
        # The diagonal of `_sampling`, without the rest.
        spreads = [((self.observed @ x) * x).sum(axis=0) for x in (readers, residuals)]
        wishart = np.outer(*spreads) + (readers.T @ self.observed @ residuals) ** 2
        doubt = (readers.T**2 * self._error_sd**2) @ residuals**2
        return slopes, wishart / max(self.n - len(predictors) - 1, 1) + doubt

    def dependence(self, first: Ints, second: Ints, given: Ints) -> tuple[float, float]:
        """Return the strongest partial correlation between two blocks, and Wald's p-value."""
        a, b = self._residuals(first, given), self._residuals(second, given)
        cross = (a.T @ self.covariance @ b).ravel()
        wald = cross @ np.linalg.pinv(self._sampling(a, b, len(given)), hermitian=True) @ cross
        spread = np.outer(*((r.T @ self.covariance @ r).diagonal().clip(1e-12) for r in (a, b)))
        correlations = np.clip(cross / np.sqrt(spread.ravel()), -1, 1)
        return float(max(correlations, key=abs)), float(chdtrc(len(cross), max(wald, 0)))

    def _residuals(self, latents: Ints, given: Ints) -> Floats:
        """Return columns r such that `r's` is a latent less its regression on `given`: (D, k)."""
        contrasts = np.eye(len(self.covariance))[:, latents]
        contrasts[given] -= self._inverse(given) @ self.covariance[given][:, latents]
        return contrasts

    def _sampling(self, a: Floats, b: Floats, spent: int) -> Floats:
        """Return the sampling covariance of the entries of `a' covariance b`.

        The covariance errs as S does, which is Wishart, and by the doubt about the error.
        """
        cross = a.T @ self.observed @ b
        wishart = np.kron(a.T @ self.observed @ a, b.T @ self.observed @ b)
        wishart += np.einsum("il,kj->ijkl", cross, cross).reshape(wishart.shape)
        doubt = np.einsum("d,di,dj->dij", self._error_sd, a, b).reshape(len(a), -1)
        return np.asarray(wishart / max(self.n - spent - 1, 1) + doubt.T @ doubt)

    def _inverse(self, latents: Ints) -> Floats:
        return np.linalg.inv(self.covariance[np.ix_(latents, latents)])
