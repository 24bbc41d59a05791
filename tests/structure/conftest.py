import numpy as np
import pytest

from mc2vae_plugin.measurement.moments import EvidenceMoments


@pytest.fixture
def evidence_moments():
    """Return a function from a DAG to the moments of noisy readings of its latents."""

    def make(dag, rng, n=1000, error=0.3, error_sd=0.01):
        size = len(dag)
        weights = dag * rng.uniform(0.4, 1.2, dag.shape) * rng.choice([-1, 1], dag.shape)
        latents = rng.standard_normal((n, size)) @ np.linalg.inv(np.eye(size) - weights)
        readings = latents / latents.std(axis=0) + error**0.5 * rng.standard_normal((n, size))
        noise = error * np.eye(size)
        covariance = np.cov(readings.T) - noise
        return EvidenceMoments(
            (1,) * size, n, covariance, noise, np.full(size, error_sd), np.zeros(size)
        )

    return make
