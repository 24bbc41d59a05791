"""Fit every channel's linear decoder: factors first, then what they share."""

from collections.abc import Mapping
from numbers import Integral

import torch
from torch import Tensor

from mc2vae_plugin.data.cohort import Cohort
from mc2vae_plugin.errors import InputError
from mc2vae_plugin.measurement.channel_factors import CovariateBasis, analyse, is_wide
from mc2vae_plugin.measurement.linear_decoder import Decoder, fit_decoder
from mc2vae_plugin.measurement.messages import as_tensors
from mc2vae_plugin.measurement.sharing import find_instruments
from mc2vae_plugin.progress import track
from mc2vae_plugin.spelling import respell

#: A channel needs this many subjects beyond the coefficients spent on covariates.
_MIN_FREEDOM = 5


@torch.no_grad()
def fit_linear_channels(
    cohort: Cohort, latents: str | int | Mapping[str, int | str], device: str
) -> list[Decoder]:
    """Return a decoder a channel, learnt from the cohort's sample."""
    wanted = _latent_counts(cohort, latents)
    xs, c = as_tensors(cohort.sample, device)
    designs = _designs(xs, c)
    xs = [design.select(x) for x, design in zip(xs, designs, strict=True)]
    factors = []
    for m in track(range(len(xs)), "Finding factors"):
        x, design, least = xs[m], designs[m], wanted[m] or 1
        if design.freedom < _MIN_FREEDOM + least:
            raise InputError(
                f"Channel {cohort.names[m]!r} has {len(x)} subjects, too few for {least} latent(s) "
                f"beside {c.shape[1]} covariate column(s). Add subjects, use fewer covariates or "
                "leave the channel out."
            )
        factors.append(analyse(x, design, is_wide(x, design), least))
    instruments = find_instruments(factors, len(c), wanted)
    return [
        fit_decoder(x, own, found, count or max(found.shape[1], 1))
        for x, own, found, count in zip(xs, factors, instruments, wanted, strict=True)
    ]


def _designs(xs: list[Tensor], c: Tensor) -> list[CovariateBasis]:
    """Return each channel's design, over the subjects from whom its decoder is learnt.

    An unknown covariate would pass for a factor that all channels share, so subjects who lack one
    wait until the evidence is gathered, unless they are most of the cohort.
    """
    known = ~c.isnan().any(dim=1)
    c = c.nan_to_num()
    everyone, complete = CovariateBasis.of(c), bool(known.all())
    designs = []
    for x in xs:
        if complete and not x.sum().isnan():
            designs.append(everyone)
            continue
        rows = ~x.isnan().all(dim=1)
        if int((rows & known).sum()) >= min(int(rows.sum()) / 3, 500):
            rows = rows & known
        designs.append(everyone if rows.all() else CovariateBasis.of(c, rows))
    return designs


def _latent_counts(cohort: Cohort, latents: object) -> list[int | None]:
    """Return each channel's number of latents, or None to let the data decide."""
    given = dict.fromkeys(cohort.names, latents)
    if isinstance(latents, Mapping):
        given = {respell(name, cohort.names): count for name, count in latents.items()}
    if unknown := [name for name in given if name not in cohort.names]:
        raise InputError(
            f"latents names {unknown[0]!r}, which is not a channel. "
            f"Choose from {', '.join(cohort.names)}."
        )
    counts: list[int | None] = []
    for channel in cohort.channels:
        count, p = given.get(channel.name, "auto"), len(channel.columns)
        if isinstance(count, str) and count == "auto":
            counts.append(None)
        elif not isinstance(count, Integral) or isinstance(count, bool) or count < 1:
            raise InputError(
                f"latents must be 'auto', a positive whole number or a mapping from channel to "
                f"either, but channel {channel.name!r} got {count!r}."
            )
        elif int(count) > p and isinstance(latents, Mapping):
            raise InputError(
                f"Channel {channel.name!r} has {p} usable column(s), so it cannot have {count} "
                f"latents. Ask for {p} or fewer."
            )
        else:
            counts.append(min(int(count), p))
    return counts
