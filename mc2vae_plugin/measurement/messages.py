"""Every subject's messages from the encoders, and the latents' distribution that they imply."""

from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from mc2vae_plugin.arrays import Bools, Floats, Ints
from mc2vae_plugin.data.batch import Batch
from mc2vae_plugin.data.cohort import Cohort
from mc2vae_plugin.measurement.free_covariance import Gaussian, Readings, expect, fit_gaussian
from mc2vae_plugin.model.channel import Message
from mc2vae_plugin.model.vae import MultiChannelVAE
from mc2vae_plugin.progress import track

#: Evidence this many times as variable as the channel's best says nothing, and counts as absent.
_USELESS = 1e4
#: Subjects whose evidence's variance is within this factor of the best share their mean error.
_TYPICAL = 1.5
#: A subject who lacks more covariate columns, as with an unknown site among hundreds, would cost
#: their cube at every step. Unless most do, such subjects count as having no evidence.
_MOST_UNKNOWN = 50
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
        start, precisions = 0, dict[int, Floats]()
        for batch in track(cohort.batches(), "Encoding"):
            xs, c = as_tensors(batch, model.covariate_mean.device)
            messages, rows = model.evidence(xs, c), slice(start, start + len(c))
            values[rows] = torch.cat([*(score for score, _ in messages), c], dim=1).cpu().numpy()
            for m, new in enumerate(precision.cpu().numpy() for _, precision in messages):
                # Subjects share one precision until one of them differs.
                old = precisions.setdefault(m, new[:1])
                if len(old) > 1 or (new != old).any():
                    precisions[m] = old if len(old) > 1 else old.repeat(len(cohort), axis=0)
                    precisions[m][rows] = new
            start = rows.stop
        return cls(values, list(precisions.values()), model.layer.blocks())

    def rescaled(self, shift: Floats, root: Floats) -> "CohortMessages":
        """Return the messages about new latents, without a copy. `root` is block diagonal."""
        return replace(self, rescaling=(shift, root))

    def take(self, rows: Ints | slice) -> "CohortMessages":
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
                scores[_errors(precision)[1] > _USELESS, block] = np.nan
        return scores

    def fit_gaussian(self, weights: Floats) -> Gaussian:
        """Return the joint distribution of the latents and the covariates, over weighted rows."""
        readings, used = self._readings()
        share = weights @ used / weights.sum()
        fit = fit_gaussian(readings, weights * used / (weights @ used))
        return fit._replace(precision=share * fit.precision)

    def completed(self, gaussian: Gaussian) -> tuple[Floats, Floats]:
        """Return the centred values, with what gaps hide at its expectation, and the covariance
        that they would have without gaps."""
        if all(len(precision) == 1 for precision in self.precisions) and not np.isnan(
            self.values.sum()
        ):
            return self.values - gaussian.mean, np.linalg.inv(gaussian.precision)
        readings, used = self._readings()
        values, total = self.values.copy(), gaussian.covariance + readings.error
        if len(readings.rows):  # or else nothing need be compiled
            expect(readings, np.ones(len(values)), gaussian.mean, np.linalg.inv(total), values)
        values[~used] = gaussian.mean
        return values - gaussian.mean, total

    def _readings(self) -> tuple[Readings, Bools]:
        """Return the readings, and the rows that are used.

        Covariates are readings without error, so their gaps enter the likelihood too.
        """
        rough, size = np.isnan(self.values), self.values.shape[1]
        used = rough.sum(axis=1) <= _MOST_UNKNOWN
        used |= used.mean() < 0.5
        error = np.zeros((size, size))
        for block, precision in zip(self.blocks, self.precisions, strict=True):
            errors, spread = _errors(precision)
            error[block, block] = errors[spread <= _TYPICAL].mean(axis=0)
            rough[:, block] = (spread > _TYPICAL)[:, None]
        rows = np.flatnonzero(rough.any(axis=1) & used)
        rough, width = rough[rows], max(precision.shape[1] for precision in self.precisions)
        added = np.zeros((len(rows), self.blocks[-1].stop, width))
        for block, precision in zip(self.blocks, self.precisions, strict=True):
            if len(own := np.flatnonzero(rough[:, block.start])):
                extra = _added_precision(precision[rows[own]], error[block, block])
                for b in range(extra.shape[1]):
                    added[own, block.start + b : block.stop, b] = extra.diagonal(-b, 1, 2)
        return Readings(self.values, error, rows, rough, added), used


def as_tensors(batch: Batch, device: torch.device | str) -> tuple[list[Tensor], Tensor]:
    """Return a batch's channels and covariates on `device`; on the CPU they are not copied."""

    def tensor(values: Floats) -> Tensor:
        # torch warns about read-only arrays, although nothing here writes to them
        return torch.as_tensor(np.require(values, np.float64, "W"), device=device)

    return [tensor(x) for x in batch.channels.values()], tensor(batch.covariates)


def _errors(precision: Floats) -> tuple[Floats, Floats]:
    """Return a channel's error covariances, and the scores' variances relative to the least."""
    d = precision.shape[1]
    # An absent row's precision is the rounding error of a whole one, and may be negative.
    floored = precision + np.eye(d) * (1e-12 + 1e-13 * precision.max())
    error = 1 / floored if d == 1 else np.linalg.inv(floored)
    spread = 1 + error.trace(axis1=1, axis2=2) / d
    return error, spread / spread.min()


def _added_precision(precision: Floats, typical: Floats) -> Floats:
    """Return `(precision^-1 - typical)^-1`, (n, d, d), where the precision may be singular."""
    root = np.linalg.cholesky(typical)
    shares, axes = np.linalg.eigh(root.T @ precision @ root)
    shares, axes = shares.clip(0, 0.999), np.linalg.inv(root).T @ axes
    return np.asarray((axes * (shares / (1 - shares))[:, None]) @ axes.transpose(0, 2, 1))
