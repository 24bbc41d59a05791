"""Fit the measurement model: every channel's encoder and decoder, under a free covariance."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import torch

from mc2vae_plugin.arrays import Bools, Floats
from mc2vae_plugin.data.cohort import Cohort
from mc2vae_plugin.errors import InputError
from mc2vae_plugin.measurement.calibration import Measurement, calibrate
from mc2vae_plugin.measurement.linear_fit import LinearFit, fit_linear_channels
from mc2vae_plugin.measurement.moments import EvidenceMoments
from mc2vae_plugin.measurement.options import ChannelOptions, read_options
from mc2vae_plugin.measurement.shape import kept_shapes

#: An evidence variance above this, on a latent of unit variance, earns a note.
_HOPELESS_ERROR = 10.0


@torch.no_grad()
def measure(
    cohort: Cohort,
    latents: str | int | Mapping[str, int | str] = "auto",
    *,
    anchors: Mapping[str, str] | None = None,
    reliability: Mapping[str, float] | None = None,
    decoder: Any = None,
    seed: int = 0,
    device: str = "cpu",
) -> Measurement:
    """Fit the channels and gather their evidence.

    By default tables get linear decoders, and images convolutional ones. `seed` matters only to
    neural decoders.
    """
    _check_device(device)
    fit, measurement = _measure_linear(
        cohort, read_options(cohort, latents, anchors, reliability), device
    )
    if decoder is None or isinstance(decoder, Mapping):
        images = {info.name: "conv" for info in cohort.channels if info.image_shape}
        decoder = {**images, **(decoder or {})} or "linear"
    if not (isinstance(decoder, str) and decoder == "linear"):
        measurement = _train(cohort, measurement, decoder, seed, device, latents != "auto")

    keeps_shape = kept_shapes(cohort, measurement, fit.straight, fit.exact)
    return replace(
        measurement,
        evidence=replace(measurement.evidence, keeps_shape=keeps_shape),
        notes=_notes(cohort.names, measurement.evidence.moments, fit.exact),
    )


def _measure_linear(
    cohort: Cohort, options: list[ChannelOptions], device: str
) -> tuple[LinearFit, Measurement]:
    """Fit linear channels to the sample, and once more with weights if it has odd subjects."""
    sample = Cohort.from_batch(cohort.sample, cohort.channels, cohort.covariates)
    fit = fit_linear_channels(sample, options, np.ones(len(sample)), device)
    pilot = calibrate(sample, fit.channels, fit.error_sd, fit.leakage)
    if any_odd := pilot.robustness.min() < 1:
        fit = fit_linear_channels(sample, options, pilot.robustness, device)
    elif len(sample) == len(cohort):
        return fit, pilot
    robustness: Floats | None = pilot.robustness
    if len(sample) < len(cohort):
        robustness = None if any_odd else np.ones(len(cohort))
    return fit, calibrate(cohort, fit.channels, fit.error_sd, fit.leakage, robustness)


def _check_device(device: str) -> None:
    try:
        torch.zeros(1, dtype=torch.float64, device=device).cpu()
    except (AssertionError, RuntimeError, TypeError) as error:  # torch raises all three
        raise InputError(
            f"The device {device!r} cannot be used: {str(error).splitlines()[0]}. "
            "Use 'cpu', or 'cuda' with a GPU build of torch."
        ) from error


def _train(
    cohort: Cohort, linear: Measurement, decoder: Any, seed: int, device: str, keep_latents: bool
) -> Measurement:
    """Train neural channels from the linear fit, and gather their evidence."""
    from mc2vae_plugin.measurement.neural.channel import NeuralChannel
    from mc2vae_plugin.measurement.neural.training import train_channels

    channels = train_channels(cohort, linear.model, decoder, seed, device, keep_latents).channels
    error_sd = [
        channel.mixing.cpu().numpy()
        if isinstance(channel, NeuralChannel)
        else linear.evidence.moments.error_sd[block]
        for channel, block in zip(channels, linear.model.layer.blocks(), strict=True)
    ]
    return calibrate(cohort, channels, np.concatenate(error_sd), robustness=linear.robustness)


def _notes(names: tuple[str, ...], moments: EvidenceMoments, exact: Bools) -> tuple[str, ...]:
    notes = [
        f"A latent of {names[m]} is almost all measurement error, so its values mean little "
        "and its edges may be missed. Check the channel's columns, or ask for fewer latents."
        for m in np.unique(moments.owner[moments.error.diagonal() > _HOPELESS_ERROR])
    ]
    if exact.any():
        notes.append(
            "Taken as exact, with no common factor from which to estimate measurement error: "
            f"{', '.join(names[m] for m in np.flatnonzero(exact))}. Noise in such a channel can "
            "leave false edges between its neighbours; reliability= corrects for it."
        )
    return tuple(notes)
