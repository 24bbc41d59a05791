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
    #: The size of an edge, in standard deviations of its effect's own noise.
    edge_size: tuple[float, float] = (0.5, 1.5)
    edge_spread: Literal["uniform", "log-uniform"] = "uniform"
    #: Causes that nobody measured, and how many channels each acts on. A cause of two channels
    #: picks two without an edge.
    hidden_causes: int = 0
    hidden_children: int = 2
    #: How many times one column in each of two channels shares an error, as from one device.
    shared_errors: int = 0
    #: The share of columns that also load a little on another channel's latent.
    leaky_columns: float = 0.0
    #: The share of subjects whose every channel measures a latent that is far off.
    outliers: float = 0.0
    #: Rows a subject, and the chance of leaving the study before each later visit.
    visits: int = 1
    dropout: float = 0.0
    #: The shares of a latent's noise, and of a column's, that stay with a subject over visits.
    lasting_noise: float = 0.0
    lasting_error: float = 0.0
    #: Effects on another channel at the next visit, two of which form a feedback loop. With any,
    #: latents also persist, drift over visits and have correlated lasting traits.
    lagged_edges: int = 0
    #: The size of those traits, in standard deviations of a latent's noise.
    trait_size: float = 1.0
    #: Sites shift and rescale the latents' noise and the columns.
    sites: int = 1
    #: Arms beside a control. Each shifts one channel; every second also cuts it from its causes.
    arms: int = 0

    def __post_init__(self) -> None:
        pairs = self.channels * (self.channels - 1) // 2
        shares = [self.leaky_columns, self.outliers, self.dropout]
        shares += [self.lasting_noise, self.lasting_error]
        simple_latents = not self.arms and self.latents[1] == 1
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
            "trait_size must not be negative": self.trait_size >= 0,
            "absent_channels and absent_cells must be shares below 1": (
                0 <= self.absent_channels < 1 and 0 <= self.absent_cells < 1
            ),
            "noise must be gaussian or skewed": self.noise in ("gaussian", "skewed"),
            "mechanism must be linear or curved": self.mechanism in ("linear", "curved"),
            "measurement must be linear, warped, ordinal or counts": (
                self.measurement in ("linear", "warped", "ordinal", "counts")
            ),
            "edge_size must be a rising range above 0": 0 < self.edge_size[0] <= self.edge_size[1],
            "edge_spread must be uniform or log-uniform": (
                self.edge_spread in ("uniform", "log-uniform")
            ),
            "hidden_causes must be from 0 to the number of pairs without an edge": (
                0 <= self.hidden_causes <= pairs - self.edges
            ),
            "hidden_children must be from 2 to channels": (
                2 <= self.hidden_children <= self.channels
            ),
            f"shared_errors must be from 0 to {pairs}": 0 <= self.shared_errors <= pairs,
            "leaky_columns, outliers, dropout, lasting_noise and lasting_error must be shares": all(
                0 <= share < 1 for share in shares
            ),
            "visits and sites must be at least 1": self.visits >= 1 and self.sites >= 1,
            "arms must be from 0 to channels": 0 <= self.arms <= self.channels,
            "a study has sites or arms, not both": self.sites == 1 or not self.arms,
            f"lagged_edges must be from 0 to {2 * pairs}": 0 <= self.lagged_edges <= 2 * pairs,
            "lagged_edges need two visits or more, linear edges, no arms and one latent each": (
                not self.lagged_edges
                or (self.visits > 1 and self.mechanism == "linear" and simple_latents)
            ),
        }
        for rule, holds in rules.items():
            if not holds:
                raise InputError(f"Cannot simulate this design: {rule}.")

    @property
    def identifies_dag(self) -> bool:
        """Whether the data settle every arrow. Linear Gaussian data settle only the CPDAG."""
        return self.noise != "gaussian" or self.mechanism != "linear"
