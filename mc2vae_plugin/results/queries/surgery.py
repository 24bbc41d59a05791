"""Apply an intervention to the causal layer's equations."""

from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from mc2vae_plugin.arrays import Bools, Ints
from mc2vae_plugin.data.schema import Schema
from mc2vae_plugin.errors import InputError, NotIdentifiedError
from mc2vae_plugin.graph.equivalence import descendants
from mc2vae_plugin.model.causal_layer import settle
from mc2vae_plugin.model.vae import MultiChannelVAE
from mc2vae_plugin.results.interventions import (
    Action,
    Mechanism,
    Mixture,
    Rescale,
    Shift,
    finite_number,
)
from mc2vae_plugin.results.nodes import Nodes
from mc2vae_plugin.results.queries.simulation import latent_scale, latents_at, refuse_merged_levels


class Surgery:
    """A checked intervention, on which every member of the equivalence class agrees."""

    def __init__(self, model: MultiChannelVAE, nodes: Nodes, schema: Schema, do: Mixture) -> None:
        self.layer, self.nodes, self.weights = model.layer, nodes, do.weights
        self.centre, self.scale = latent_scale(model)
        self.options = [dict(_by_latent(model, nodes, schema, option)) for option in do.options]
        for option in self.options:
            self._refuse_unsettled(option)

    def assign(self, n: int, rng: np.random.Generator) -> Ints:
        """Draw the option that each of `n` subjects gets."""
        return rng.choice(len(self.options), size=n, p=self.weights)

    def reached(self, assigned: Ints) -> Bools:
        """Return whether each subject's intervention can move each latent, (n, D)."""
        reach = self.nodes.spread(descendants(self.nodes.require_member().dag))
        np.fill_diagonal(reach, True)
        return np.array([reach[list(option)].any(axis=0) for option in self.options])[assigned]

    def run(self, noise: Tensor, c: Tensor, assigned: Ints) -> Tensor:
        """Return the latents (n, D) that this noise and these covariates now lead to."""
        s = torch.empty_like(noise)
        for number in np.unique(assigned):
            rows = torch.from_numpy(assigned == number)
            s[rows] = self._solve(self.options[number], noise[rows], c[rows])
        return s

    def _solve(self, actions: Mapping[int, Action], noise: Tensor, c: Tensor) -> Tensor:
        def step(s: Tensor) -> Tensor:
            result = self.layer.mechanism(s, c) + noise
            for j, action in actions.items():
                if isinstance(action, Shift):
                    result[:, j] += action.by * self.scale[j]
                elif isinstance(action, Rescale):
                    result[:, j] += (action.by - 1) * noise[:, j]
                elif isinstance(action, Mechanism):
                    rest = c @ self.layer.covariate_effects[:, j] + noise[:, j]
                    result[:, j] = self.centre[j] + self._call(action, j, s) * self.scale[j] + rest
                else:
                    result[:, j] = self.centre[j] + float(action) * self.scale[j]
            return result.nan_to_num(0.0, 0.0, 0.0)  # early rounds may leave a function's domain

        s = settle(step, noise)
        for j, action in actions.items():
            if isinstance(action, Mechanism) and not self._call(action, j, s).isfinite().all():
                raise InputError(
                    f"The Mechanism for {self.nodes.latent_names[j]!r} returned NaN or infinity. "
                    "Latents are centred, so it must accept negative values too."
                )
        return s

    def _call(self, action: Mechanism, j: int, s: Tensor) -> Tensor:
        nodes = self.nodes
        parents = nodes.latents_of(nodes.require_member().dag[:, nodes.owner[j]])
        names = [nodes.latent_names[i] for i in parents]
        table = pd.DataFrame(((s - self.centre) / self.scale)[:, parents].numpy(), columns=names)
        try:
            return torch.tensor(np.broadcast_to(action.function(table), len(s)).astype(float))
        except (KeyError, ValueError) as error:
            raise InputError(
                f"The Mechanism for {nodes.latent_names[j]!r} failed ({error!r}). It gets a table "
                f"of its parents, {names}, and must return one value a row."
            ) from error

    def _refuse_unsettled(self, actions: Mapping[int, Action]) -> None:
        nodes = self.nodes
        nodes.require_member()
        fixed = {j for j, action in actions.items() if isinstance(action, float)}
        for node in dict.fromkeys(nodes.owner[list(actions)].tolist()):
            for other in nodes.undirected_neighbours(node).tolist():
                # Setting both ends removes the edge, whichever way it runs.
                if not fixed.issuperset([*nodes.latents_of(node), *nodes.latents_of(other)]):
                    a, b = nodes.names[node], nodes.names[other]
                    raise NotIdentifiedError(
                        f"What follows from changing {a!r} depends on the direction of the edge "
                        f"{a} -- {b}, which the data leave open. Settle it by fitting again with "
                        f"knowledge=Knowledge(required=[({a!r}, {b!r})]), or its reverse, or "
                        "with tiers. result.effect gives the range over both directions."
                    )


def _by_latent(
    model: MultiChannelVAE, nodes: Nodes, schema: Schema, option: Mapping[str, Action]
) -> Iterator[tuple[int, Action]]:
    """Yield each latent's action. A level sets all the latents of its channel.

    A binary channel has no value in between, so there 0 and 1 are levels if it is coded so.
    """
    for name, action in option.items():
        latent = nodes.place(name, "in do")
        node = int(nodes.owner[latent])
        scale = schema.scales.get(nodes.names[node])
        if scale and (isinstance(action, str) or action in scale.two_levels):
            values = latents_at(model, node, scale, action)
            refuse_merged_levels(model, node, scale)
            yield from zip(nodes.latents_of(node).tolist(), values.tolist(), strict=True)
        else:
            yield (
                latent,
                finite_number(action, f"do[{name!r}]") if isinstance(action, str) else action,
            )
