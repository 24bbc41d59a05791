"""Fit every channel's linear decoder: factors first, then what they share, then the leaks."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from mc2vae_plugin.arrays import Bools, Floats
from mc2vae_plugin.data.cohort import Cohort
from mc2vae_plugin.errors import InputError
from mc2vae_plugin.measurement.basis import CovariateBasis
from mc2vae_plugin.measurement.channel_factors import analyse, is_wide
from mc2vae_plugin.measurement.cross_moments import CrossMoments
from mc2vae_plugin.measurement.leaks import Leakage, find_leaks
from mc2vae_plugin.measurement.linear_decoder import fit_decoder
from mc2vae_plugin.measurement.messages import as_tensors
from mc2vae_plugin.measurement.options import ChannelOptions
from mc2vae_plugin.measurement.sharing import find_sharing, is_block
from mc2vae_plugin.measurement.weights import row_weights
from mc2vae_plugin.model.linear_channel import LinearChannel
from mc2vae_plugin.progress import track

#: A channel needs this many subjects beyond the coefficients spent on covariates.
_MIN_FREEDOM = 5


class LinearFit(NamedTuple):
    """All channels' decoders, with the fields of `Decoder` joined."""

    channels: list[LinearChannel]
    error_sd: Floats  # (D,)
    exact: Bools  # (M,)
    straight: Bools  # (M,)
    leakage: Leakage | None


@torch.no_grad()
def fit_linear_channels(
    cohort: Cohort, options: Sequence[ChannelOptions], robustness: Floats, device: str
) -> LinearFit:
    """Learn the decoders from the cohort's sample, whose rows have these robustness weights."""
    xs, c = as_tensors(cohort.sample, device)
    design, known, factors = cohort.sample.design, ~c.isnan().any(dim=1), []
    weights, complete = row_weights(design, robustness), bool(known.all())
    groups = design.subject if design.group is None else design.group
    everyone = CovariateBasis.of(
        c.nan_to_num(),
        None if (weights == 1).all() else c.new_tensor(weights),
        None if groups is None else torch.tensor(groups, device=device),
        design.absorbed,
    )
    for m in track(range(len(xs)), "Finding factors"):
        whole = complete and not math.isnan(xs[m][:, 0].sum())
        basis = everyone if whole else everyone.within(_teachers(xs[m], known))
        x, least = basis.select(xs[m]), options[m].latents or 1
        if basis.freedom < _MIN_FREEDOM + least:
            raise InputError(
                f"Channel {cohort.names[m]!r} has {len(x)} subjects, too few for {least} latent(s) "
                f"beside {c.shape[1]} covariate column(s). Add subjects, use fewer covariates or "
                "leave the channel out."
            )
        wide = is_wide(x, basis)
        own = analyse(x, basis.deflated(x, wide), wide, least)
        category = not wide and cohort.channels[m].discrete and _exclusive(x)
        factors.append(own.as_block(category) if category or (not wide and is_block(own)) else own)
    cross = CrossMoments.of(factors, len(c))
    sharings = find_sharing(factors, cross, options)
    decoders = list(map(fit_decoder, sharings, options, cross.by_column))
    return LinearFit(
        [decoder.channel for decoder in decoders],
        np.concatenate([decoder.error_sd for decoder in decoders]),
        np.array([decoder.exact for decoder in decoders]),
        np.array([decoder.straight for decoder in decoders]),
        find_leaks(cohort.channels, decoders, cross),
    )


def _exclusive(x: Tensor) -> bool:
    """Tell whether the columns indicate the levels of one category, of which a subject has one."""
    # Centred indicators are positive only at their level.
    return bool((x > 0).sum(dim=1).max() <= 1)


def _teachers(x: Tensor, known: Tensor) -> Tensor:
    """Return the subjects from whom a channel's decoder is learnt, (n,).

    An unknown covariate would pass for a factor that all channels share, so subjects who lack one
    wait until the evidence is gathered, unless they are most of the cohort.
    """
    rows = ~x.isnan().all(dim=1)
    both = rows & known
    return both if int(both.sum()) >= min(int(rows.sum()) / 3, 500) else rows
