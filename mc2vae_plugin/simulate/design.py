"""What to simulate."""

from dataclasses import dataclass
from typing import Literal

from mc2vae_plugin.errors import InputError


@dataclass(frozen=True)
class Design:
    """A family of random studies. Each pair is a range from which every channel draws its value."""

    subjects: int = 2000
    channels: int = 10
    edges: int = 15
    columns: tuple[int, int] = (5, 30)
    latents: tuple[int, int] = (1, 1)
    #: The share of signal in the best linear score, with private factors counted as noise. It
    #: holds before columns are bent, cut into levels or counted.
    reliability: tuple[float, float] = (0.6, 0.9)
    private_factors: int = 0
    #: The size of a private factor's loadings relative to a latent's.
    private_strength: tuple[float, float] = (0.8, 1.4)
    noise: Literal["gaussian", "skewed"] = "gaussian"
    mechanism: Literal["linear", "curved"] = "linear"
    measurement: Literal["linear", "warped", "ordinal", "counts"] = "linear"
    covariates: int = 0
    #: The share of subjects who lack each channel but the first.
    absent_channels: float = 0.0
    absent_cells: float = 0.0

    def __post_init__(self) -> None:
        pairs = self.channels * (self.channels - 1) // 2
        rules = {
            "subjects must be at least 2": self.subjects >= 2,
            "channels must be at least 2": self.channels >= 2,
            f"edges must be from 0 to {pairs} for {self.channels} channels": (
                0 <= self.edges <= pairs
            ),
            "columns must be a rising range from 1": 1 <= self.columns[0] <= self.columns[1],
            "latents must be a rising range from 1": 1 <= self.latents[0] <= self.latents[1],
            "reliability must be a rising range strictly between 0 and 1": (
                0 < self.reliability[0] <= self.reliability[1] < 1
            ),
            "private_factors must be fewer than the columns of the narrowest channel": (
                0 <= self.private_factors < self.columns[0]
            ),
            "covariates must not be negative": self.covariates >= 0,
            "absent_channels and absent_cells must be shares below 1": (
                0 <= self.absent_channels < 1 and 0 <= self.absent_cells < 1
            ),
            "noise must be gaussian or skewed": self.noise in ("gaussian", "skewed"),
            "mechanism must be linear or curved": self.mechanism in ("linear", "curved"),
            "measurement must be linear, warped, ordinal or counts": (
                self.measurement in ("linear", "warped", "ordinal", "counts")
            ),
        }
        for rule, holds in rules.items():
            if not holds:
                raise InputError(f"Cannot simulate this design: {rule}.")

    @property
    def identifies_dag(self) -> bool:
        """Whether the data settle every arrow. Linear Gaussian data settle only the CPDAG."""
        return self.noise != "gaussian" or self.mechanism != "linear"
