import numpy as np
import pytest

from mc2vae_plugin.data.row_design import RowDesign
from mc2vae_plugin.measurement.evidence import Evidence
from mc2vae_plugin.measurement.moments import EvidenceMoments


@pytest.fixture
def study():
    """Return a function from a graph to the evidence of noisy readings of its latents."""

    def make(member, rng, n=1000, error=0.3, error_sd=0.01):
        size = len(member.dag)
        weights = (
            member.dag * rng.uniform(0.4, 1.2, (size, size)) * rng.choice([-1, 1], (size, size))
        )
        inputs = rng.standard_normal((n, size)) + rng.standard_normal((n, 1)) * member.siblings
        for pair in np.argwhere(np.triu(member.confounded)):
            inputs[:, pair] += rng.standard_normal((n, 1))
        latents = inputs @ np.linalg.inv(np.eye(size) - weights)
        readings = latents / latents.std(axis=0) + error**0.5 * rng.standard_normal((n, size))
        noise, doubt = error * np.eye(size), np.full(size, error_sd * bool(error))
        covariance = np.cov(readings.T) - noise
        moments = EvidenceMoments((1,) * size, n, covariance, noise, doubt, np.zeros(size))
        return Evidence(moments, readings, readings, np.ones(n), RowDesign(), np.zeros(size, bool))

    return make
