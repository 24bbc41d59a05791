"""Links between channels that pass by their latents, and what they add to the scores' covariance.

With `N` a channel's noise covariance and `e` its encoder, `P = N^-1 (I - W e')` removes the latents
from its columns. Under the model `P x` is uncorrelated with every other channel. Two kinds of leak
show there: two columns share an error, or a column loads on another channel's latent. Each is a
cell of a sparse matrix, chosen by its score test and fitted by generalised least squares.
"""

import math
from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.special import chdtri

from mc2vae_plugin.arrays import Floats, Ints
from mc2vae_plugin.data.batch import ChannelInfo
from mc2vae_plugin.measurement.cross_moments import ROUNDING, CrossMoments
from mc2vae_plugin.measurement.linear_decoder import Decoder
from mc2vae_plugin.measurement.moments import positive_definite
from mc2vae_plugin.measurement.sparse_fit import Image, select_cells

#: The chance of a false leak, of each kind, in a study.
_ALPHA = 0.05
#: No loading can be seen on a latent unless the channel's own leave this much of its variance.
_LEAST_DISTINCT = 0.2


class Leak(NamedTuple):
    """A column that is linked to another channel other than through its own channel's latents."""

    channel: str
    column: str
    other_channel: str
    #: The column with which it shares an error, or None if it loads on the other's latent.
    other_column: str | None
    #: The correlation of the column's noise with that column's noise, or with that latent.
    correlation: float


class Leakage(NamedTuple):
    """The leaks, and their effect on the scores t of the D latents s."""

    leaks: tuple[Leak, ...]
    #: What they add to the covariance of different channels' scores: (D, D).
    covariance: Floats
    #: B in `t = (I + B) s + error`: (D, D).
    mixing: Floats


def find_leaks(
    infos: Sequence[ChannelInfo], decoders: Sequence[Decoder], cross: CrossMoments
) -> Leakage | None:
    """Return the study's leaks, or None if it has none."""
    if all(decoder.stripper is None for decoder in decoders):
        return None
    residuals, leaks = _Residuals(decoders, cross), []
    encoder, owner, parts = residuals.encoder, residuals.owner, cross.parts

    with_scores, shared = residuals.with_scores.copy(), np.zeros((len(owner), len(owner)))
    for a, b, sizes in _shared_errors(residuals):
        theta = sizes * np.outer(residuals.noise_sd[a], residuals.noise_sd[b])
        with_scores[parts[a]] -= residuals.strippers[a] @ theta @ encoder[parts[b]]
        with_scores[parts[b]] -= residuals.strippers[b] @ theta.T @ encoder[parts[a]]
        shared += encoder[parts[a]].T @ theta @ encoder[parts[b]]
        for j, k in np.argwhere(sizes):
            names = infos[a].name, infos[a].columns[j], infos[b].name, infos[b].columns[k]
            leaks.append(Leak(*names, float(sizes[j, k])))
    shared += shared.T

    total = encoder.T @ cross.gram @ encoder / cross.together[np.ix_(owner, owner)]
    latent = np.where(owner[:, None] == owner, np.eye(len(owner)), total - shared)
    mixing = np.zeros_like(shared)
    # What an arm of a trial does to one column, it does to the channel.
    arms = np.array([info.discrete and d.exact for info, d in zip(infos, decoders, strict=True)])
    # Bends relate all of a channel's residuals to other latents, which no few loadings describe.
    for a in (m for m in residuals.strippers if not decoders[m].bent):
        # A loading on the part of another latent that s_a predicts is in W. The rest is u = H s.
        rest = np.eye(len(owner)) - latent * (owner == a)
        spread = np.einsum("ij,ij->i", rest @ latent, rest)
        others = np.flatnonzero((owner != a) & (spread > _LEAST_DISTINCT) & ~arms[owner])
        rest, unit = rest[others], np.outer(residuals.noise_sd[a], spread[others] ** -0.5)
        sizes = _cross_loadings(residuals, a, others, with_scores, rest, latent, total, unit)
        mixing[owner == a] = decoders[a].reader.T @ (sizes * unit) @ rest
        # A column's loadings on several latents of a channel are one leak, named by the largest.
        found = sorted(np.argwhere(sizes).tolist(), key=lambda cell: abs(sizes[*cell]))
        for (j, b), size in {(j, owner[others[k]]): sizes[j, k] for j, k in found}.items():
            leaks.append(Leak(infos[a].name, infos[a].columns[j], infos[b].name, None, float(size)))
    if not leaks:
        return None
    leaks.sort(key=lambda leak: -abs(leak.correlation))
    spurious = mixing @ latent
    return Leakage(tuple(leaks), shared + spurious + spurious.T, mixing)


class _Residuals:
    """The covariances of `P x`, over the readings of all channels; zero for those not tested."""

    def __init__(self, decoders: Sequence[Decoder], cross: CrossMoments) -> None:
        self.cross, members = cross, np.arange(len(decoders))
        self.strippers = {m: d.stripper for m, d in enumerate(decoders) if d.stripper is not None}
        self.noise_sd = [np.sqrt(decoder.noise) for decoder in decoders]
        self.channel = np.repeat(members, [len(decoder.reader) for decoder in decoders])  # (P,)
        self.owner = np.repeat(members, [decoder.reader.shape[1] for decoder in decoders])  # (D,)
        self.encoder = np.zeros((len(self.channel), len(self.owner)))
        for m, decoder in enumerate(decoders):
            self.encoder[cross.parts[m], self.owner == m] = decoder.reader
        half, full = np.zeros(cross.gram.shape), np.zeros(cross.gram.shape)
        for m, stripper in self.strippers.items():
            half[cross.parts[m]] = stripper @ cross.gram[cross.parts[m]]
        for m, stripper in self.strippers.items():
            full[cross.parts[m]] = stripper @ half[:, cross.parts[m]].T
            # Where columns are nearly collinear, their residuals drown in rounding.
            rounding = ROUNDING * stripper**2 @ cross.gram.diagonal()[cross.parts[m]]
            full[cross.parts[m], cross.parts[m]] += np.diag(rounding)
        counts = cross.together[self.channel]
        self.counts = counts[:, self.channel]  # (P, P)
        self.covariance = full / self.counts  # (P, P)
        self.with_scores = half @ self.encoder / counts[:, self.owner]  # (P, D)
        self.n_columns = sum(map(len, self.strippers.values()))


def _shared_errors(residuals: _Residuals) -> Iterator[tuple[int, int, Floats]]:
    """Yield the pairs of channels that share errors, with the errors' correlations, (p, p')."""
    covariance, parts = residuals.covariance, residuals.cross.parts
    variance = np.outer(covariance.diagonal(), covariance.diagonal()) / residuals.counts
    entry = chdtri(1, _ALPHA / math.comb(residuals.n_columns, 2))
    suspects = residuals.channel[np.argwhere(covariance**2 > entry * variance + 1e-12)]
    for a, b in sorted(set(map(tuple, suspects[suspects[:, 0] < suspects[:, 1]].tolist()))):
        cells, sides = (parts[a], parts[b]), (residuals.strippers[a], residuals.strippers[b])
        unit = np.outer(residuals.noise_sd[a], residuals.noise_sd[b])
        image = Image(covariance[cells], *sides, variance[cells], unit)
        yield a, b, select_cells(image, partial(_error_prices, entry))


def _error_prices(entry: float, rows: list[int], columns: list[int], z: Floats) -> Floats:
    """Pair each column with at most one other, as the items of two visits pair off.

    Once two channels share an error, only their remaining cells count towards multiplicity.
    """
    remaining = max((len(z) - len(rows)) * (len(z.T) - len(rows)), 1)
    price = chdtri(1, _ALPHA / remaining) if rows else entry
    # Few columns cannot tell two positive covariances from one negative, which is rarer.
    prices = price * np.where(z > 0, 1.0, 2.0)
    prices[rows] = prices[:, columns] = np.inf
    return prices


def _cross_loadings(
    residuals: _Residuals,
    a: int,
    others: Ints,
    with_scores: Floats,
    rest: Floats,
    latent: Floats,
    total: Floats,
    unit: Floats,
) -> Floats:
    """Return the loadings, (p, others), of channel a's columns on `rest @ s`, in `unit`s."""
    part, stripper = residuals.cross.parts[a], residuals.strippers[a]
    # Most columns must be sound, or the latent itself could as well be the leak.
    most_rows = (len(stripper) - np.count_nonzero(residuals.owner == a)) // 2
    if not most_rows or not len(others):
        return np.zeros((len(stripper), len(others)))
    n = residuals.cross.together[a, a]
    thinning = n / residuals.cross.together[a, residuals.owner[others]]
    signal, noise = rest @ latent @ rest.T, rest @ total @ rest.T
    noise += np.diag(noise.diagonal() * (thinning - 1))
    price = chdtri(1, _ALPHA / (residuals.n_columns * len(total)))
    observed, spread = with_scores[part] @ rest.T, residuals.covariance.diagonal()[part] / n
    # A loading shows nearly as well in its own latent's score, which is quicker to test.
    if (observed**2 < price / 2 * np.outer(spread, noise.diagonal())).all():
        return np.zeros(observed.shape)
    gain = np.linalg.solve(positive_definite(noise, _LEAST_DISTINCT / 10), signal)
    right = signal @ gain
    variance = np.outer(spread, right.diagonal())

    def prices(rows: list[int], columns: list[int], z: Floats) -> Floats:
        uses = np.bincount(rows, minlength=len(z))
        open_rows = (uses == 1) | ((uses == 0) & (np.count_nonzero(uses) < most_rows))
        return np.where(open_rows, price, np.inf)[:, None]

    return select_cells(Image(observed @ gain, stripper, right, variance, unit), prices)
