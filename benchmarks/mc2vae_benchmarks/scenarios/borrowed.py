"""Studies whose latents come from elsewhere, measured through our channels."""

import random
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mc2vae_benchmarks.scenarios.dataset import Dataset, Reference
from mc2vae_benchmarks.scenarios.files import read_network
from mc2vae_plugin.errors import InputError
from mc2vae_plugin.graph import Graph
from mc2vae_plugin.simulate import Design, observe
from mc2vae_plugin.simulate.latents import standardise

#: cdt's `sigmoid_mix` is left out because its generator fails.
CDT_MECHANISMS = ("linear", "polynomial", "sigmoid_add", "gp_add", "gp_mix", "nn")


def from_network(path: Path, design: Design, rng: np.random.Generator) -> Dataset:
    """Draw latents from a published linear Gaussian network."""
    weights, noise_sizes = read_network(path)
    noise = rng.standard_normal((design.subjects, len(weights))) * noise_sizes.to_numpy()
    values = np.linalg.solve(np.eye(len(weights)) - weights.to_numpy().T, noise.T).T
    latents = pd.DataFrame(values, columns=weights.columns)
    return _measured(latents, weights, design, rng, as_cpdag=True)


def from_cdt_generator(mechanism: str, design: Design, rng: np.random.Generator) -> Dataset:
    """Draw latents from cdt's generator.

    Its roots are made Gaussian, so that the linear mechanism settles the CPDAG and no more.
    """
    import networkx as nx

    toolkit = _cdt_data()
    with _borrowed_generators(int(rng.integers(2**32))):
        latents, graph = toolkit.AcyclicGraphGenerator(
            mechanism,
            initial_variable_generator=toolkit.causal_mechanisms.gaussian_cause,
            npoints=design.subjects,
            nodes=design.channels,
            parents_max=3,
        ).generate()
    as_cpdag = mechanism == "linear"
    return _measured(latents, nx.to_pandas_adjacency(graph), design, rng, as_cpdag=as_cpdag)


def from_sachs(design: Design, rng: np.random.Generator) -> Dataset:
    """Use cells drawn from Sachs et al. (2005), on a log scale. The consensus graph has a cycle."""
    import networkx as nx

    cells, graph = _cdt_data().load_dataset("sachs")
    if design.subjects > len(cells):
        raise InputError(f"The Sachs data have {len(cells)} cells, so n cannot be larger.")
    latents = cells.sample(design.subjects, random_state=rng).apply(np.log)
    return _measured(latents, nx.to_pandas_adjacency(graph), design, rng, as_cpdag=False)


def _measured(
    latents: pd.DataFrame,
    edges: pd.DataFrame,
    design: Design,
    rng: np.random.Generator,
    *,
    as_cpdag: bool,
) -> Dataset:
    # Sources list their nodes in causal order, which a method must not be handed.
    names = [str(name) for name in rng.permutation(latents.columns)]
    values = standardise(latents[names].to_numpy(dtype=float))
    data = observe({name: values[:, [m]] for m, name in enumerate(names)}, design, rng)
    graph = Graph(names, edges.loc[names, names])
    truth = pd.DataFrame(values, columns=names)
    return Dataset({"data": data}, Reference.of_graph(graph, as_cpdag=as_cpdag, latents=truth))


def _cdt_data() -> Any:
    from mc2vae_adapters.toolkits import import_cdt

    return import_cdt().data


@contextmanager
def _borrowed_generators(seed: int) -> Iterator[None]:
    """cdt takes no seed and draws from the global generators: seed them, then put them back."""
    import torch

    from mc2vae_adapters.toolkits import PROCESS_SETTINGS

    with PROCESS_SETTINGS, torch.random.fork_rng(devices=[]):
        python_state, numpy_state = random.getstate(), np.random.get_state()  # noqa: NPY002
        random.seed(seed)
        np.random.seed(seed)  # noqa: NPY002
        torch.default_generator.manual_seed(seed)
        try:
            yield
        finally:
            random.setstate(python_state)
            np.random.set_state(numpy_state)  # noqa: NPY002
