"""Every subject's messages from the encoders, and the latents' distribution that they imply."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from mc2vae_plugin.arrays import Floats, Ints
from mc2vae_plugin.data.batch import Batch
from mc2vae_plugin.data.cohort import Cohort
from mc2vae_plugin.measurement.free_covariance import (
    Gaussian,
    Readings,
    fit_gaussian,
    unband,
    weigh_readings,
)
from mc2vae_plugin.model.channel import Message
from mc2vae_plugin.model.vae import MultiChannelVAE
from mc2vae_plugin.progress import track

#: Evidence this many times as variable as the channel's best says nothing, and counts as absent.
_USELESS = 1e4
#: Subjects share a group, and its mean error, if their evidence's variance is within this factor.
_GROUP_RATIO = 1.5
_CELLS_AT_ONCE = 1_000_000


@dataclass(frozen=True)
class CohortMessages:
    """The messages of n subjects. They are held once, as n may be in the millions."""

    #: The scores t of the D latents, then the q covariates: (n, D + q).
    values: Floats
    #: Each channel's precision, (n or 1, d, d), and its columns in `values`.
    precisions: list[Floats]
    blocks: list[slice]
    #: A change of latents, `old = shift + root @ new`, that `take` applies to the rows it returns.
    rescaling: tuple[Floats, Floats] | None = None

    @classmethod
    def collect(cls, model: MultiChannelVAE, cohort: Cohort) -> "CohortMessages":
        """Run the encoders over the whole cohort, a batch at a time."""
        values = np.empty((len(cohort), sum(model.layer.sizes) + len(cohort.covariates)))
        start, lengths, precisions = 0, [], []
        for batch in track(cohort.batches(), "Encoding"):
            xs, c = as_tensors(batch, model.covariate_mean.device)
            scores, weights = zip(*model.evidence(xs, c), strict=True)
            values[start : start + len(c)] = torch.cat([*scores, c], dim=1).cpu().numpy()
            start += len(c)
            lengths.append(len(c))
            precisions.append([weight.cpu().numpy() for weight in weights])
        joined = [_join(pieces, lengths) for pieces in zip(*precisions, strict=True)]
        return cls(values, joined, model.layer.blocks())

    def rescaled(self, shift: Floats, root: Floats) -> "CohortMessages":
        """Return the messages about new latents, without a copy. `root` is block diagonal."""
        return replace(self, rescaling=(shift, root))

    def take(self, rows: slice) -> "CohortMessages":
        """Return a copy of the given subjects' messages."""
        values = self.values[rows].copy()
        precisions = [p if len(p) == 1 else p[rows] for p in self.precisions]
        if self.rescaling:
            shift, root = self.rescaling
            values[:, : len(root)] = (values[:, : len(root)] - shift) @ np.linalg.inv(root).T
            pairs = zip(self.blocks, precisions, strict=True)
            precisions = [root[b, b].T @ precision @ root[b, b] for b, precision in pairs]
        return CohortMessages(values, precisions, self.blocks)

    def posterior_means(self, model: MultiChannelVAE) -> Floats:
        """Return the subjects' posterior means under the model's layer, (n, D)."""
        n, size = len(self.values), self.blocks[-1].stop
        shared = all(len(precision) == 1 for precision in self.precisions)
        step, means = max(_CELLS_AT_ONCE // (size if shared else size**2), 1), np.empty((n, size))
        for start in range(0, n, step):
            rows = slice(start, start + step)
            messages, c = self.take(rows).tensors(model.covariate_mean.device)
            posterior = model.layer.posterior(messages, model.complete_covariates(c))
            means[rows] = posterior.mean.cpu().numpy()
        return means

    def tensors(self, device: torch.device) -> tuple[list[Message], Tensor]:
        """Return a message a channel, and the covariates."""
        values = torch.as_tensor(self.values, device=device)
        messages = [
            Message(values[:, block], torch.as_tensor(precision, device=device))
            for block, precision in zip(self.blocks, self.precisions, strict=True)
        ]
        return messages, values[:, self.blocks[-1].stop :]

    def scores(self) -> Floats:
        """Return a copy of the scores, (n, D), with NaN where a channel is absent."""
        scores = self.values[:, : self.blocks[-1].stop].copy()
        for block, precision in zip(self.blocks, self.precisions, strict=True):
            if len(precision) > 1:
                scores[_banded_errors(precision, precision.shape[1])[1] < 0, block] = np.nan
        return scores

    def fit_gaussian(self, weights: Floats) -> Gaussian:
        """Return the joint distribution of the latents and the covariates, over weighted rows."""
        return fit_gaussian(*self._readings(weights / weights.sum())[:2])

    def completed(self, gaussian: Gaussian) -> tuple[Floats, Floats]:
        """Return the centred values, with what gaps hide at its expectation, and the covariance
        that they would have without gaps."""
        values = self.values - gaussian.mean
        if all(len(precision) == 1 for precision in self.precisions) and not np.isnan(values.sum()):
            return values, np.linalg.inv(gaussian.precision)
        readings, least_error, order = self._readings(np.ones(len(values)))
        total = gaussian.covariance + least_error
        values[order] = weigh_readings(readings, gaussian.mean, gaussian.covariance)[0] @ total
        return values, total

    def _readings(self, weights: Floats) -> tuple[Readings, Floats, Ints | slice]:
        """Return the rows grouped by their gaps, the least error, and the rows' new order.

        Covariates are readings without error, so their gaps enter the likelihood too.
        """
        n, width = len(self.values), max(precision.shape[1] for precision in self.precisions)
        c = self.values[:, self.blocks[-1].stop :]
        channels = [_banded_errors(precision, width) for precision in self.precisions]
        least = [errors[np.argmin(errors[:, :, 0].sum(axis=1))] for errors, _ in channels]
        least_error = np.vstack([*least, np.zeros((c.shape[1], width))])
        levels = [level for _, level in channels if len(level) > 1]
        levels += [gaps for gaps in np.isnan(c).T if gaps.any()]
        if not levels:
            readings = Readings(self.values, np.array([0, n]), least_error[None], weights)
            return readings, unband(least_error), slice(None)
        order = np.lexsort(levels)
        changes = np.diff(np.array(levels, dtype=np.int8)[:, order], axis=1).any(axis=0)
        starts = np.concatenate([[0], np.flatnonzero(changes) + 1, [n]])
        grouped, values = np.tile(least_error, (len(starts) - 1, 1, 1)), self.values[order]
        for block, (errors, level) in zip(self.blocks, channels, strict=True):
            if len(errors) > 1:
                values[level[order] < 0, block] = np.nan
                totals = np.add.reduceat(errors[order], starts[:-1])
                grouped[:, block] = totals / np.diff(starts)[:, None, None]
        return Readings(values, starts, grouped, weights[order]), unband(least_error), order


def as_tensors(batch: Batch, device: torch.device | str) -> tuple[list[Tensor], Tensor]:
    """Return a batch's channels and covariates on `device`; on the CPU they are not copied."""

    def tensor(values: Floats) -> Tensor:
        # torch warns about read-only arrays, although nothing here writes to them
        return torch.as_tensor(np.require(values, np.float64, "W"), device=device)

    return [tensor(x) for x in batch.channels.values()], tensor(batch.covariates)


def _join(pieces: Sequence[Floats], lengths: Sequence[int]) -> Floats:
    first, *rest = pieces
    if not rest or (len(first) == 1 and all(np.array_equal(piece, first) for piece in rest)):
        return first
    shapes = [(length, *first.shape[1:]) for length in lengths]
    return np.concatenate(list(map(np.broadcast_to, pieces, shapes)))


def _banded_errors(precision: Floats, width: int) -> tuple[Floats, Ints]:
    """Return a channel's banded error covariances, and their level by subject: -1 if absent."""
    d = precision.shape[1]
    floored = precision + np.eye(d) * (1e-12 + 1e-14 * precision.max(axis=(1, 2), keepdims=True))
    error = 1 / floored if d == 1 else np.linalg.inv(floored)
    banded = np.zeros((len(error), d, width))
    for b in range(d):
        banded[:, b:, b] = error.diagonal(-b, axis1=1, axis2=2)
    spread = 1 + banded[:, :, 0].sum(axis=1) / d
    spread /= spread.min()
    level = np.where(spread > _USELESS, -1, np.log(spread) // np.log(_GROUP_RATIO))
    return banded, level.astype(np.int8)
