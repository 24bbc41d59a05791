"""CausalVAE (Yang et al., 2021): the graph between labelled concepts of one channel."""

from typing import Any

import torch

from mc2vae_plugin.data.cohort import Cohort
from mc2vae_plugin.errors import InputError
from mc2vae_plugin.graph import Graph
from mc2vae_plugin.graph.member import Member
from mc2vae_plugin.measurement.messages import as_tensors
from mc2vae_plugin.measurement.moments import EvidenceMoments
from mc2vae_plugin.measurement.neural.choices import read_choices
from mc2vae_plugin.methods.causalvae.graph import learn_concept_graph
from mc2vae_plugin.methods.causalvae.labels import read_labels
from mc2vae_plugin.methods.causalvae.reach import concept_reach
from mc2vae_plugin.methods.causalvae.supervision import train_concept_channel
from mc2vae_plugin.methods.contract import Fit
from mc2vae_plugin.model.vae import MultiChannelVAE

#: The graph is between the labels, so one channel is enough.
MIN_CHANNELS = 1


def fit(
    cohort: Cohort, *, seed: int, labels: Any, decoder: Any = "mlp", device: str = "cpu"
) -> Fit:
    """Learn the concepts' graph, and an encoder and decoder whose latents are the concepts."""
    _check_study(cohort)
    concepts = read_labels(labels, cohort.index)
    (choice,) = read_choices(decoder, cohort.channels)
    if choice == "linear":
        raise InputError("CausalVAE needs a neural decoder: 'mlp', 'conv' or a pair of your own.")
    generator = torch.Generator().manual_seed(seed)
    complete = concepts.dropna().to_numpy()
    layer, adjacency = learn_concept_graph(torch.tensor(complete), generator)
    (x,), c = as_tensors(cohort.sample, device)
    known = torch.tensor(concepts.to_numpy(), device=device)
    reach = concept_reach(x, known, is_cause=adjacency.sum(axis=1) > 0)
    channel = train_concept_channel(x, known, reach, cohort.channels[0], choice, generator)
    model = MultiChannelVAE([channel.cpu()], layer)
    note = (
        f"CausalVAE learnt the graph from the labels of {len(complete)} subjects, starting from no "
        "edges, under an acyclicity penalty; the labels also supervised the encoder and decoder."
    )
    return Fit(
        Graph(concepts.columns, adjacency),
        model.posterior([x.cpu()], c.cpu()).mean.numpy(),
        moments=EvidenceMoments.of_exact(complete),
        model=model,
        notes=(note,),
        member=Member.plain(layer.weights.numpy() != 0),
    )


def _check_study(cohort: Cohort) -> None:
    if len(cohort.channels) != 1:
        raise InputError(
            f"CausalVAE takes one channel, but the data have {len(cohort.channels)}. Pass "
            "{name: images} or {name: table}, or use method='mc2vae' for a graph between channels."
        )
    if cohort.covariates:
        raise InputError("CausalVAE takes no covariates. Add them to labels= as further concepts.")
    if len(cohort) > len(cohort.sample):
        raise InputError(
            f"CausalVAE takes at most {len(cohort.sample):,} subjects, but the data have "
            f"{len(cohort):,}. Fit a random subset, then call result.model.encode on the rest."
        )
