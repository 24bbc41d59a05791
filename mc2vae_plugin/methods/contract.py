"""What a method takes and returns.

A method is a function `fit(cohort, *, knowledge, seed, <its own keyword options>) -> Fit`,
registered in the entry-point group `mc2vae_plugin.methods`. One that cannot honour knowledge
leaves `knowledge` out of its signature, and `discover` then refuses to pass it any. One that
weighs graphs itself also names `bootstrap` and `n_jobs`; any other is refitted by `discover`.
Its module lists the designs that it honours in `DESIGNS`, and `discover` refuses any other.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field

from mc2vae_plugin.arrays import Floats
from mc2vae_plugin.graph import Graph
from mc2vae_plugin.graph.member import Member
from mc2vae_plugin.graph.posterior import GraphPosterior, Supports
from mc2vae_plugin.measurement.leaks import Leak
from mc2vae_plugin.measurement.moments import EvidenceMoments
from mc2vae_plugin.model.vae import MultiChannelVAE
from mc2vae_plugin.panel.lagged import Lagged
from mc2vae_plugin.panel.whole_visits import Panel


@dataclass(frozen=True)
class Fit:
    """A method's findings. Only `graph` and `latents` are required."""

    graph: Graph
    #: Every subject's latents, (n, D), channel after channel.
    latents: Floats
    #: Why each arrow (cause, effect) points as it does; by default, the method's name.
    oriented_by: Mapping[tuple[str, str], str] = field(default_factory=dict)
    #: By default `latents`, one a channel, taken as exact. Weights and effects come from these.
    moments: EvidenceMoments | None = None
    #: The generative model on the working scale. Its layer follows `member`.
    model: MultiChannelVAE | None = None
    #: What the user should know about this fit, in plain sentences.
    notes: tuple[str, ...] = ()
    #: The graphs that effects are averaged over; by default, `graph` alone.
    posterior: GraphPosterior | None = None
    #: What the tables show of each pair, if the method or a bootstrap has measured it.
    supports: Supports | None = None
    #: The number of whole refits behind `supports`.
    refits: int = 0
    #: The directed graph that the edges' weights belong to; by default, any that fits `graph`.
    member: Member | None = None
    #: Where the model's layer is curved: `moments` of the scores less all that the bends add.
    straightened: EvidenceMoments | None = None
    #: How the graph was found, for the methods paragraph; by default, `notes`.
    description: tuple[str, ...] = ()
    #: Columns that are linked to another channel other than through their own latents.
    leaks: tuple[Leak, ...] = ()
    #: The weight of each subject who counts for under a half, by row position.
    odd_subjects: Mapping[int, float] = field(default_factory=dict)
    #: Effects on the next visit, for a fit with `time`. `graph` and `moments` then describe what is
    #: new at each visit.
    lagged: Lagged | None = None
    #: What such a fit needs to answer questions, and the moments of its rows as they are.
    panel: Panel | None = None
    row_moments: EvidenceMoments | None = None

    @property
    def graphs(self) -> GraphPosterior:
        """`posterior`, or its default."""
        return self.posterior or GraphPosterior.certain(self.graph)
