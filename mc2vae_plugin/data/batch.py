"""Subjects on the working scale: what models and methods compute on."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from mc2vae_plugin.arrays import Floats, Ints
from mc2vae_plugin.data.row_design import RowDesign


@dataclass(frozen=True)
class ChannelInfo:
    """What a method needs to know about a channel, beside its values."""

    name: str
    #: One label a working column. A text column gives several, a dropped column none.
    columns: tuple[str, ...]
    #: Whether every working column is a continuous measurement, merely shifted and scaled.
    #: Only then does the shape of the channel's distribution say anything about its latent.
    keeps_shape: bool = True
    #: (height, width) or (height, width, colours) for an image, whose pixels are the columns.
    image_shape: tuple[int, ...] | None = None
    #: Whether every working column takes few values: binary, ordinal or categorical.
    discrete: bool = False
    #: For a channel of one binary column: the level that its working column rises with.
    level: str | None = None


@dataclass(frozen=True)
class Batch:
    """Rows of every channel, aligned by subject. Treat the arrays as read-only.

    Columns have about zero mean and unit variance (an image's pixels share one scale).
    A gap is NaN, and a subject who lacks a channel has a row of NaN there.
    """

    #: Channel name -> float64 (n, p), in input order.
    channels: Mapping[str, Floats]
    #: float64 (n, q), with text as indicator columns; q may be 0.
    covariates: Floats
    #: Where each row stands in the study's design.
    design: RowDesign = field(default_factory=RowDesign)

    def __len__(self) -> int:
        return len(self.covariates)

    def take(self, rows: Ints | slice) -> "Batch":
        """Return the batch of the given rows."""
        channels = {name: x[rows] for name, x in self.channels.items()}
        return Batch(channels, self.covariates[rows], self.design.take(rows))
