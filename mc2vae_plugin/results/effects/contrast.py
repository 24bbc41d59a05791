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
        return cls(latents, values, f"{end} against {start}")


def has_one_column(scale: ChannelScale) -> bool:
    """Tell whether a channel's values are those of a single column."""
    return len(set(scale.sources.tolist())) == 1


def two_levels(scale: ChannelScale) -> tuple[Any, Any] | None:
    """Return a binary channel's lower and higher level."""
    if scale.info.level is None:
        return None
    j = int(scale.sources[0])
    cells = scale.restore(np.array([[-1e3], [1e3]]), snap=True)[:, j]
    categories = scale.columns.categories.get(j)
    low, high = (categories.levels[int(cell)] if categories else float(cell) for cell in cells)
    return low, high


def names_levels(between: Any) -> bool:
    """Tell whether `between` holds something other than numbers of standard deviations."""
    return any(isinstance(value, bool) or not isinstance(value, Real) for value in between)
