"""What a method takes and returns.

A method is a function `fit(cohort, *, knowledge, seed, <its own keyword options>) -> Fit`,
registered in the entry-point group `mc2vae_plugin.methods`. One that cannot honour knowledge
leaves `knowledge` out of its signature, and `discover` then refuses to pass it any.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field

from mc2vae_plugin.arrays import Floats
from mc2vae_plugin.graph import Graph
from mc2vae_plugin.measurement.moments import EvidenceMoments
from mc2vae_plugin.model.vae import MultiChannelVAE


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
    #: The generative model on the working scale. Its layer follows one DAG of `graph`'s class.
    model: MultiChannelVAE | None = None
    #: What the user should know about this fit, in plain sentences.
    notes: tuple[str, ...] = ()
    #: Other graphs that the data leave plausible, likeliest first. Each stands for some DAG.
    rivals: tuple[Graph, ...] = ()
