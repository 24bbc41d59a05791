"""Tests on third and fourth cumulants, which Gaussian errors of measurement leave alone."""

import math

import numpy as np

from mc2vae_plugin.arrays import Floats, Ints
from mc2vae_plugin.kernels import in_place, quadratic_form
from mc2vae_plugin.structure.parameters import residual_weights

#: Fourth cumulants of fewer subjects are too erratic to carry an arrow.
_LEAST_SUBJECTS = 200


def non_normality(values: Floats, weights: Floats) -> Floats:
    """Return each column's Jarque-Bera statistic, chi-squared on 2 degrees if it is Gaussian."""
    share = weights[:, None] * ~np.isnan(values)
    share /= np.maximum(share.sum(axis=0), 1e-300)
    z = np.nan_to_num(values)
    z -= np.einsum("ij,ij->j", share, z)
    squares = z * z
    variance = np.einsum("ij,ij->j", share, squares) + 1e-300
    squares *= share
    skew = np.einsum("ij,ij->j", squares, z) / variance**1.5
    kurtosis = np.einsum("ij,ij,ij->j", squares, z, z) / variance**2 - 3
    return np.asarray((skew**2 / 6 + kurtosis**2 / 24) / np.einsum("ij,ij->j", share, share))


def dependence(
    columns: Floats,
    weights: Floats,
    covariance: Floats,
    error_sd: Floats,
    cause: int,
    effect: int,
    given: Ints,
) -> float:
    """Test the five cumulants that mix a cause x and its effect's noise u; chi-squared on 5.

    `columns` are the scores, (D, n), and both x and u are freed of those `given`. The slope that
    makes u comes from the latents' `covariance`, so it errs with the sample and with `error_sd`.
    """
    used = np.zeros(covariance.shape, dtype=bool)
    used[given, cause] = used[given, effect] = used[cause, effect] = True
    regressions = residual_weights(covariance, used)
    on_x, on_u = regressions[:, cause], regressions[:, effect]
    signal, moved = max(covariance[cause].dot(on_x), 1e-12), on_x * on_u * error_sd
    rows = np.zeros((8, len(weights)))
    x_variance, u_variance = _standardised(columns, weights, on_x, on_u, rows)
    if not x_variance:
        return 0.0
    slope_sd = math.sqrt(moved.dot(moved) * x_variance / u_variance) / signal
    cumulants, by_slope = _influences(rows, min(signal / x_variance, 1))
    influence, share = rows[3:], rows[2]
    influence -= influence.dot(share)[:, None]
    influence *= share
    spread = influence.dot(influence.T)
    spread[:3:2, :3:2] += np.multiply.outer(by_slope, by_slope) * slope_sd**2
    return quadratic_form(spread + 1e-12 * np.eye(5), np.array(cumulants), 0, 5, np.empty((5, 6)))


@in_place
def _standardised(
    columns: Floats, weights: Floats, on_x: Floats, on_u: Floats, rows: Floats
) -> tuple[float, float]:
    """Write x, u and the subjects' shares into the first `rows`, and return the two variances.

    Those are zero if too few subjects have all that they need.
    """
    xs, us, share = rows[0], rows[1], rows[2]
    for i in range(len(columns)):
        for row in range(len(xs) * (on_u[i] != 0 or on_x[i] != 0)):
            xs[row] += on_x[i] * columns[i, row]
            us[row] += on_u[i] * columns[i, row]
    total = seen = x_mean = u_mean = xx = uu = 0.0
    for row in range(len(xs)):
        x, u, w = xs[row], us[row], weights[row]
        if math.isnan(x + u):
            x = u = w = 0.0
        xs[row], us[row], share[row] = x, u, w
        total, seen, x_mean, u_mean = total + w, seen + (w > 0), x_mean + w * x, u_mean + w * u
        xx, uu = xx + w * x * x, uu + w * u * u
    if seen < _LEAST_SUBJECTS:
        return 0.0, 0.0
    x_mean, u_mean = x_mean / total, u_mean / total
    xx, uu = abs(xx / total - x_mean**2) + 1e-24, abs(uu / total - u_mean**2) + 1e-24
    x_scale, u_scale, scale = xx**-0.5, uu**-0.5, 1 / total
    for row in range(len(xs)):
        xs[row], us[row] = (xs[row] - x_mean) * x_scale, (us[row] - u_mean) * u_scale
        share[row] *= scale
    return xx, uu


@in_place
def _influences(rows: Floats, reliability: float) -> tuple[tuple[float, ...], tuple[float, float]]:
    """Write each subject's influence on the five mixed cumulants into the last `rows`.

    Returns the cumulants, and how the first and the third move with the slope.
    """
    xs, us, share, influence = rows[0], rows[1], rows[2], rows[3:]
    c = k21 = k12 = skew_x = skew_u = kurtosis_x = k31 = k22 = k13 = 0.0
    for row in range(len(xs)):
        x, u, w = xs[row], us[row], share[row]
        xx, xu, uu = x * x, x * u, u * u
        c, k21, k12 = c + w * xu, k21 + w * xx * u, k12 + w * uu * x
        skew_x, skew_u, kurtosis_x = (
            skew_x + w * xx * x,
            skew_u + w * uu * u,
            kurtosis_x + w * xx * xx,
        )
        k31, k22, k13 = k31 + w * xx * xu, k22 + w * xx * uu, k13 + w * uu * xu
    third, fourth = skew_x / reliability, (kurtosis_x - 3) / reliability
    for row in range(len(xs)):
        x, u = xs[row], us[row]
        xx, xu, uu = x * x, x * u, u * u
        influence[0, row] = xx * u - u - 2 * c * x - third * xu
        influence[1, row] = uu * x - x - 2 * c * u
        influence[2, row] = xu * (xx - 3 - fourth) - 3 * c * xx - skew_x * u - 3 * k21 * x
        influence[3, row] = xx * uu - xx - uu - 4 * c * xu - 2 * k21 * u - 2 * k12 * x
        influence[4, row] = xu * (uu - 3) - 3 * c * uu - skew_u * x - 3 * k12 * u
    return (k21, k12, k31 - 3 * c, k22 - 1 - 2 * c**2, k13 - 3 * c), (skew_x, kurtosis_x - 3)
