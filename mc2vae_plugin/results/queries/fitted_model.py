"""The generative model, spoken to in channel names and the user's own units."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from mc2vae_plugin.arrays import Floats
from mc2vae_plugin.data.cohort import Cohort
from mc2vae_plugin.data.schema import Schema
from mc2vae_plugin.measurement.messages import as_tensors
from mc2vae_plugin.model.vae import MultiChannelVAE
from mc2vae_plugin.results.interventions import Action, Mixture, as_mixture
from mc2vae_plugin.results.nodes import Nodes
from mc2vae_plugin.results.panel import refuse_trait
from mc2vae_plugin.results.queries.curved_posterior import follow_curves
from mc2vae_plugin.results.queries.simulation import draw_exogenous
from mc2vae_plugin.results.queries.surgery import Surgery
from mc2vae_plugin.results.request import whole_number

#: Subjects with gaps each have a posterior covariance, so only this many cells exist at a time.
_CELLS_AT_ONCE = 4_000_000
#: `sample` refuses to make more values than this, which would take 8 GB.
MOST_SAMPLED_CELLS = 10**9

Do = Mapping[str, Action] | Mixture | None


class FittedModel:
    """Answers questions about new or known subjects.

    `data` and `covariates` come in any form that `discover` takes, and are checked against the
    stored names. A channel may be absent. Answers map a channel's name to a DataFrame in the
    user's units, or to an array for images. In a panel a row is a visit, and `traits` are the nodes
    that cannot be acted on.
    """

    def __init__(
        self, network: MultiChannelVAE, schema: Schema, nodes: Nodes, seed: int, traits: list[int]
    ) -> None:
        self.network, self._traits = network, traits
        self._schema, self._nodes, self._seed = schema, nodes, seed
        self._names = [channel.name for channel in schema.channels]
        self._parts = list(zip(network.channels, network.layer.blocks(), strict=True))

    @torch.no_grad()
    def encode(self, data: Any, covariates: Any = None) -> pd.DataFrame:
        """Return each subject's expected latents, given all that is known of the subject."""
        cohort = self._schema.prepare(data, covariates).cohort
        means = [self.network.posterior(xs, c).mean for xs, c in self._chunks(cohort)]
        return pd.DataFrame(_join(means), cohort.index, self._nodes.latent_names)

    @torch.no_grad()
    def elbo(self, data: Any, covariates: Any = None) -> "pd.Series[float]":
        """Return each subject's ELBO on the working scale; for a linear model, log-likelihood."""
        cohort = self._schema.prepare(data, covariates).cohort
        bounds = [self.network.elbo(xs, c) for xs, c in self._chunks(cohort)]
        return pd.Series(_join(bounds), cohort.index, name="elbo")

    def score(self, data: Any, covariates: Any = None) -> float:
        """Return the mean ELBO a subject. Higher is better."""
        return float(self.elbo(data, covariates).mean())

    def reconstruct(self, data: Any, covariates: Any = None) -> dict[str, Any]:
        """Return every cell's expected value, free of its own noise."""
        prepared = self._schema.prepare(data, covariates)
        return {name: prepared.restore(name, x) for name, x in self._expected(prepared.cohort)}

    def impute(self, data: Any, covariates: Any = None) -> dict[str, Any]:
        """Fill each gap with its expected value. Observed cells come back untouched."""
        prepared = self._schema.prepare(data, covariates)
        return {name: prepared.filled(name, x) for name, x in self._expected(prepared.cohort)}

    @torch.no_grad()
    def sample(self, n: int, do: Do = None, *, seed: int | None = None) -> dict[str, Any]:
        """Simulate `n` new subjects, under the intervention `do` if given.

        Calls with one seed, by default the fit's, simulate the same subjects whatever `do` is.
        """
        width = sum(len(channel.columns) for channel in self._schema.channels)
        n = whole_number(n, "n", least=1, most=MOST_SAMPLED_CELLS // width)
        surgery = self._surgery(do)
        chooser, rng = self._generator(seed).spawn(2)

        def normals(count: int) -> Tensor:
            return torch.from_numpy(rng.standard_normal((n, count)))

        noise, c = draw_exogenous(
            self.network, normals(len(self._nodes.owner) + len(self.network.covariate_mean))
        )
        s = surgery.run(noise, c, surgery.assign(n, chooser))
        result = {}
        for name, (channel, block) in zip(self._names, self._parts, strict=True):
            x = channel.decode(s[:, block], normals(channel.n_private), c)
            x = x + normals(x.shape[1]) * channel.noise_variance().sqrt()
            result[name] = self._schema.restore(name, x.numpy())
        return result

    @torch.no_grad()
    def counterfactual(
        self, data: Any, do: Do, covariates: Any = None, *, seed: int | None = None
    ) -> dict[str, Any]:
        """Return what these subjects would have shown under the intervention `do`.

        Each keeps their own noise, private factors and gaps. `seed` serves a `Mixture`, and the
        rounding of whole numbers and levels.
        """
        surgery = self._surgery(do)
        prepared = self._schema.prepare(data, covariates)
        rng, layer = self._generator(seed), self.network.layer
        reached, pieces = [], []
        for xs, c in self._chunks(prepared.cohort):
            s = follow_curves(layer, self.network.evidence(xs, c), c).mean  # abduction
            assigned = surgery.assign(len(s), rng)
            new = surgery.run(s - layer.mechanism(s, c), c, assigned)  # action
            reached.append(surgery.reached(assigned))
            pieces.append([self._moved(m, x, s, new, c) for m, x in enumerate(xs)])  # prediction
        result, moved = {}, np.vstack(reached)
        for name, (_, block), *parts in zip(self._names, self._parts, *pieces, strict=True):
            rows = np.asarray(moved[:, block].any(axis=1))
            result[name] = prepared.changed(name, _join(parts), rows, rng)
        return result

    def __repr__(self) -> str:
        return f"FittedModel({len(self._names)} channels, {len(self._nodes.owner)} latents)"

    def _surgery(self, do: Do) -> Surgery:
        surgery = Surgery(self.network, self._nodes, self._schema, as_mixture(do))
        for node in (self._nodes.owner[j] for option in surgery.options for j in option):
            if node in self._traits:
                refuse_trait(self._nodes.names[node])
        return surgery

    def _moved(self, m: int, x: Tensor, old: Tensor, new: Tensor, c: Tensor) -> Tensor:
        channel, block = self._parts[m]
        h = channel.infer_private(x, old[:, block], c)
        before, after = (channel.decode(s[:, block], h, c) for s in (old, new))
        # Gaps get values here, as a redundant column may be rebuilt from them.
        return after + (x - before).nan_to_num()

    @torch.no_grad()
    def _expected(self, cohort: Cohort) -> list[tuple[str, Floats]]:
        pieces = []
        for xs, c in self._chunks(cohort):
            mean, cov = follow_curves(self.network.layer, self.network.evidence(xs, c), c)
            pieces.append(
                [
                    channel.predict(x, c, mean[:, block], cov[:, block, block])
                    for x, (channel, block) in zip(xs, self._parts, strict=True)
                ]
            )
        return [(name, _join(parts)) for name, *parts in zip(self._names, *pieces, strict=True)]

    def _chunks(self, cohort: Cohort) -> Iterator[tuple[list[Tensor], Tensor]]:
        """Yield the channels and the completed covariates of a bounded number of subjects."""
        rows = max(_CELLS_AT_ONCE // len(self._nodes.owner) ** 2, 1)
        for batch in cohort.batches():
            for start in range(0, len(batch), rows):
                xs, c = as_tensors(batch.take(slice(start, start + rows)), "cpu")
                yield xs, self.network.complete_covariates(c)

    def _generator(self, seed: int | None) -> np.random.Generator:
        return np.random.default_rng(self._seed if seed is None else whole_number(seed, "seed"))


def _join(parts: list[Tensor]) -> Floats:
    return (parts[0] if len(parts) == 1 else torch.cat(parts)).numpy()
