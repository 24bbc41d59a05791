import numpy as np
from scipy.stats import chi2, jarque_bera

from mc2vae_plugin.structure.cumulants import dependence, non_normality


def test_non_normality_is_jarque_bera_on_the_observed_values():
    values = np.random.default_rng(0).gamma(3, size=(500, 3))
    values[:40, 1] = np.nan
    expected = jarque_bera(values, axis=0, nan_policy="omit").statistic
    assert np.allclose(non_normality(values, np.ones(500)), expected)


def test_the_true_direction_fits_through_measurement_error_and_the_reverse_does_not():
    rng, error, statistics = np.random.default_rng(0), 0.4, []
    for _ in range(100):
        cause, noise = rng.exponential(size=(2, 3000)) - 1
        pair = np.array([cause, 0.7 * cause + 0.7 * noise]) + rng.normal(0, error**0.5, (2, 3000))
        known = pair, np.ones(3000), np.cov(pair) - error * np.eye(2), np.zeros(2)
        statistics.append([dependence(*known, x, 1 - x, np.empty(0, int)) for x in (0, 1)])
    forward, backward = np.mean(np.array(statistics) > chi2.isf(0.01, 5), axis=0)
    assert forward <= 0.05
    assert backward >= 0.95
