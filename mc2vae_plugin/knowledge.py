"""What the user already knows about the graph."""

from dataclasses import dataclass

import numpy as np

from mc2vae_plugin.arrays import Bools


@dataclass(frozen=True)
class Constraints:
    """Knowledge as matrices over the channels: `[i, j]` speaks of the arrow i -> j."""

    required: Bools
    forbidden: Bools

    @classmethod
    def none(cls, n_channels: int) -> "Constraints":
        """Return the constraints that every graph meets."""
        return cls(*np.zeros((2, n_channels, n_channels), dtype=bool))

    def __bool__(self) -> bool:
        return bool(self.required.any() or self.forbidden.any())
