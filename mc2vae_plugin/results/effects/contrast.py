"""The two settings of a cause that an effect compares."""

from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from mc2vae_plugin.arrays import Floats, Ints
from mc2vae_plugin.data.scale import ChannelScale
from mc2vae_plugin.model.vae import MultiChannelVAE
from mc2vae_plugin.reading.cells import cell_text
from mc2vae_plugin.results.interventions import finite_number
from mc2vae_plugin.results.queries.simulation import latents_at


class Contrast(NamedTuple):
    """Latents of one channel, each moved from `values[0]` to `values[1]` standard deviations."""

    latents: Ints
    values: Floats  # (2, latents)
    #: How a sentence names it.
    words: str = ""
    #: The two values as a one-column channel's cells hold them, if they were given so.
    cells: tuple[float, float] | None = None

    @classmethod
    def in_deviations(cls, latent: int, between: Any, level: str | None) -> "Contrast":
        """Move one latent. A binary channel's rises with its `level`."""
        values = [[finite_number(value, "Each value of between")] for value in between]
        return cls(np.array([latent]), np.array(values), f"towards {level}" if level else "")

    @classmethod
    def in_own_values(
        cls, model: MultiChannelVAE, channel: int, scale: ChannelScale, between: Any
    ) -> "Contrast":
        """Move a one-column channel from one of its values to another."""
        start, end = map(cell_text, between)
        values = np.array([latents_at(model, channel, scale, value) for value in between])
        latents = np.arange(sum(model.layer.sizes))[model.layer.blocks()[channel]]
        low, high = (float(scale.cells_with(value)[0, scale.sources[0]]) for value in between)
        return cls(latents, values, f"{end} against {start}", (low, high))


def has_one_column(scale: ChannelScale) -> bool:
    """Tell whether a channel's values are those of a single column."""
    return len(set(scale.sources.tolist())) == 1


def names_levels(scale: ChannelScale | None, between: Any) -> bool:
    """Tell whether `between` holds levels, and not numbers of standard deviations."""
    if any(isinstance(value, bool) or not isinstance(value, Real) for value in between):
        return True
    return bool(scale and all(value in scale.two_levels for value in between))
