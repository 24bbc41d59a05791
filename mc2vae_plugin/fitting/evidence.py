"""Every subject's evidence, and what it says about the latents' joint distribution."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from mc2vae_plugin.arrays import Floats
from mc2vae_plugin.data.batch import Batch
from mc2vae_plugin.data.cohort import Cohort
from mc2vae_plugin.fitting.free_covariance import Gaussian, Readings, fit_gaussian, unband
from mc2vae_plugin.model.channel import Evidence
from mc2vae_plugin.model.vae import MultiChannelVAE
from mc2vae_plugin.progress import track

#: Evidence with a larger error variance than this says nothing, and counts as absent.
_USELESS = 1e4
#: Subjects share a group, and its mean error, if their evidence's variance is within this factor.
_GROUP_RATIO = 1.5


@dataclass(frozen=True)
class CohortEvidence:
    """The evidence of all n subjects, a message a channel, and their covariates (n, q)."""

    messages: list[Evidence]
    covariates: Tensor

    @classmethod
    def collect(cls, model: MultiChannelVAE, cohort: Cohort) -> "CohortEvidence":
        """Run the encoders over the whole cohort, a batch at a time."""
        device = model.covariate_mean.device
        parts, covariates = [], []
        for batch in track(cohort.batches(), "Encoding"):
            xs, c = as_tensors(batch, device)
            parts.append(model.evidence(xs, c))
            covariates.append(c)
        return cls([_join(pieces) for pieces in zip(*parts, strict=True)], torch.cat(covariates))

    def take(self, rows: slice) -> "CohortEvidence":
        """Return the evidence of the given subjects."""
        messages = [
            Evidence(score[rows], precision if len(precision) == 1 else precision[rows])
            for score, precision in self.messages
        ]
        return CohortEvidence(messages, self.covariates[rows])

    def fit_gaussian(self) -> tuple[Gaussian, Floats]:
        """Return the joint distribution of latents and covariates, and their readings (n, D + q).

        Covariates are readings without error, so their gaps enter the likelihood too.
        """
        width = max(message.score.shape[1] for message in self.messages)
        c = self.covariates.cpu().numpy()
        channels = [_banded_errors(message, width) for message in self.messages]
        values = np.hstack([score for score, _, _ in channels] + [c])
        exact = np.zeros((c.shape[1], width))
        least = [errors[np.argmin(errors[:, :, 0].sum(axis=1))] for _, errors, _ in channels]
        least_error = np.vstack([*least, exact])
        levels = [level for _, _, level in channels if len(level) > 1]
        levels += [gaps for gaps in np.isnan(c).T if gaps.any()]
        if not levels:
            readings = Readings(values, np.array([0, len(values)]), least_error[None])
            return fit_gaussian(readings, unband(least_error)), values
        order = np.lexsort(levels)
        changes = np.diff(np.array(levels, dtype=np.int8)[:, order], axis=1).any(axis=0)
        starts = np.concatenate([[0], np.flatnonzero(changes) + 1, [len(values)]])
        grouped = np.tile(least_error, (len(starts) - 1, 1, 1))
        end = 0
        for _, errors, _ in channels:
            end += errors.shape[1]
            if len(errors) > 1:
                means = np.add.reduceat(errors[order], starts[:-1]) / np.diff(starts)[:, None, None]
                grouped[:, end - errors.shape[1] : end] = means
        return fit_gaussian(Readings(values[order], starts, grouped), unband(least_error)), values


def as_tensors(batch: Batch, device: torch.device | str) -> tuple[list[Tensor], Tensor]:
    """Return a batch's channels and covariates on `device`; on the CPU they are not copied."""

    def tensor(values: Floats) -> Tensor:
        # torch warns about read-only arrays, although nothing here writes to them
        return torch.as_tensor(np.require(values, np.float64, "W"), device=device)

    return [tensor(x) for x in batch.channels.values()], tensor(batch.covariates)


def _join(pieces: Sequence[Evidence]) -> Evidence:
    if len(pieces) == 1:
        return pieces[0]
    score = torch.cat([piece.score for piece in pieces])
    first = pieces[0].precision
    if len(first) == 1 and all(torch.equal(piece.precision, first) for piece in pieces):
        return Evidence(score, first)
    return Evidence(score, torch.cat([p.precision.expand(len(p.score), -1, -1) for p in pieces]))


def _banded_errors(message: Evidence, width: int) -> tuple[Floats, Floats, Floats]:
    """Return a channel's scores, NaN where absent, its banded errors and their level by subject."""
    score, precision = (part.cpu().numpy() for part in message)
    d = score.shape[1]
    floored = precision + np.eye(d) * (1e-12 + 1e-14 * precision.max(axis=(1, 2), keepdims=True))
    error = 1 / floored if d == 1 else np.linalg.inv(floored)
    banded = np.zeros((len(error), d, width))
    for b in range(d):
        banded[:, b:, b] = error.diagonal(-b, axis1=1, axis2=2)
    spread = 1 + banded[:, :, 0].mean(axis=1)
    level = np.floor(np.log(spread / spread.min()) / np.log(_GROUP_RATIO))
    absent = spread > _USELESS * spread.min()
    if absent.any():
        score = np.where(absent[:, None], np.nan, score)
    return score, banded, np.where(absent, -1, level)
