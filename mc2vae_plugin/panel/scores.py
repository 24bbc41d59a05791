"""Every visit's scores, and the part of their error that is new at each visit."""

from typing import NamedTuple

import numpy as np

from mc2vae_plugin.arrays import Bools, Floats, Ints
from mc2vae_plugin.data.cohort import Cohort
from mc2vae_plugin.measurement.calibration import Measurement
from mc2vae_plugin.measurement.messages import CohortMessages
from mc2vae_plugin.measurement.residuals import unique_noise
from mc2vae_plugin.panel.visits import successive

#: Rows share their mean error if their scores' variances are within this factor.
_ALIKE = 1.5
#: The error may account for this share of the change between visits, so that some is left.
_MOST_ERROR = 0.9
#: A latent with less error than this was taken as exact, so its noise may have any size.
_EXACT = 1e-3


class Scores(NamedTuple):
    """The scores of D latents at n visits, less the covariates' effects, over `scale`."""

    values: Floats  # (n, D), NaN where a channel is absent
    #: Gaps leave a channel's error at one of L levels: each score's, or -1 if absent, (n, D).
    level: Ints
    #: `[l, i]` is row i of the errors' covariance if latent i is at level l: (L, D, D).
    errors: Floats
    #: How well the size of each error is known, as a standard deviation: (D,).
    doubt: Floats
    #: The typical change of each score between visits, (D,).
    scale: Floats

    @classmethod
    def of(
        cls,
        y: Floats,
        messages: CohortMessages,
        cohort: Cohort,
        measurement: Measurement,
        kept: Bools,
    ) -> "Scores":
        """Return the latents that are `kept`, given all rows' scores `y` and their `messages`."""
        moments = measurement.evidence.moments
        level, errors = _error_levels(messages, moments.error, ~np.isnan(y))
        y, level, errors = y[:, kept], level[:, kept], errors[:, kept][:, :, kept]
        changes = [np.subtract(*successive(cohort.design, column[:, None])) for column in y.T]
        scale = np.array([change.std() for change in changes]) / np.sqrt(2)
        passing = 1 - _lasting_error(cohort, measurement)[moments.owner[kept]]
        usual = [errors[at[at >= 0], i, i].mean() for i, at in enumerate(level.T)]
        share = usual * passing / scale**2
        factor = np.sqrt(passing / np.maximum(share / _MOST_ERROR, 1)) / scale
        doubt = np.hypot(moments.error_sd[kept] * factor**2, (share - _MOST_ERROR).clip(0))
        doubt = np.where(share < _EXACT, 1.0, doubt)
        return cls(y / scale, level, errors * np.outer(factor, factor), doubt, scale)


def _error_levels(messages: CohortMessages, usual: Floats, seen: Bools) -> tuple[Ints, Floats]:
    """Return `Scores.level` and `Scores.errors`, on the latents' own scale."""
    level, found = np.where(seen, 0, -1), []
    for block, precision in zip(messages.blocks, messages.precisions, strict=True):
        if len(precision) > 1:
            rows = seen[:, block.start]
            error = np.linalg.pinv(precision[rows], hermitian=True)
            spread = np.log1p(error.trace(axis1=1, axis2=2))
            at = np.unique((spread - spread.min()) // np.log(_ALIKE), return_inverse=True)[1]
            level[rows, block] = at[:, None]
            found += [(k, block, error[at == k].mean(axis=0)) for k in range(at.max() + 1)]
    errors = np.tile(usual, (level.max() + 1, 1, 1))
    for k, block, error in found:
        errors[k, block, block] = error
    return level, errors


def _lasting_error(cohort: Cohort, measurement: Measurement) -> Floats:
    """Return the share of each channel's error that stays with a subject, and so is a trait."""
    shares = []
    for noise in unique_noise(measurement.model, cohort.sample):
        before, after = successive(cohort.sample.design, noise)
        power = np.nansum((before**2 + after**2) / 2)
        shares.append(np.nansum(before * after) / power if power > 1e-6 * len(before) else 0.0)
    return np.clip(shares, 0, 1)
