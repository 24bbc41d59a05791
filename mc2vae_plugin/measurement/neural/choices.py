"""Read the `decoder=` option."""

import copy
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import torch
from torch import nn

from mc2vae_plugin.data.batch import ChannelInfo
from mc2vae_plugin.errors import InputError
from mc2vae_plugin.measurement.neural.networks import Pair, module_shape
from mc2vae_plugin.spelling import respell, unknown_name

#: "linear", "mlp", "conv", or the user's own networks.
Choice: TypeAlias = str | Pair
_NAMES = ("linear", "mlp", "conv")


def read_choices(decoder: Any, channels: Sequence[ChannelInfo]) -> list[Choice]:
    """Return each channel's choice. A channel that a mapping leaves out stays linear."""
    if not isinstance(decoder, Mapping):
        if isinstance(decoder, str) and decoder == "conv":  # for every channel that can have it
            decoder = "mlp"
        return [read_choice(decoder, channel) for channel in channels]
    names = [channel.name for channel in channels]
    given = {respell(name, names): choice for name, choice in decoder.items()}
    for name in given:
        if name not in names:
            raise unknown_name("channel", name, names, "in decoder=")
    return [read_choice(given.get(channel.name, "linear"), channel) for channel in channels]


def read_choice(choice: Any, channel: ChannelInfo) -> Choice:
    """Check one channel's choice. For an image, "mlp" stands for the convolutional pair."""
    if isinstance(choice, str):
        if choice not in _NAMES:
            raise unknown_name("decoder", choice, _NAMES)
        if choice == "conv" and not channel.image_shape:
            raise InputError(
                f"Channel {channel.name!r} is a table, so it cannot have the decoder 'conv'. Use "
                "'mlp', or pass its images as an array of shape (subjects, height, width)."
            )
        return "conv" if choice == "mlp" and channel.image_shape else choice
    match choice:
        case [nn.Module() as encoder, nn.Module() as decoder]:
            _check_pair((encoder, decoder), channel)
            return encoder, decoder
    raise InputError(
        f"The decoder of channel {channel.name!r} must be one of {', '.join(_NAMES)} or a pair "
        f"(encoder, decoder) of torch.nn.Module, not a {type(choice).__name__}."
    )


def _check_pair(pair: Pair, channel: ChannelInfo) -> None:
    shape = (2, *module_shape(len(channel.columns), channel.image_shape))
    contract = (
        f"For channel {channel.name!r}, the encoder must map a batch of shape {shape} to "
        "(2, any width), and the decoder must map that back to the same shape"
    )
    encoder, decoder = copy.deepcopy(nn.ModuleList(pair)).float().cpu().eval()
    try:
        code = encoder(torch.zeros(shape, dtype=torch.float32))
        shapes = tuple(code.shape), tuple(decoder(code).shape)
    except Exception as error:  # the user's code may raise anything
        raise InputError(f"{contract}, but they raised: {error}") from error
    if len(shapes[0]) != 2 or shapes[1] != shape:
        raise InputError(f"{contract}, but they gave {shapes[0]} and then {shapes[1]}.")
