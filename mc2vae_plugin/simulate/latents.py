"""Random graphs, and latents that follow them."""

from collections.abc import Callable
from graphlib import TopologicalSorter

import numpy as np

from mc2vae_plugin.arrays import Bools, Floats, Ints
from mc2vae_plugin.simulate.design import Design

Curve = Callable[[Floats], Floats]


def relu(values: Floats) -> Floats:
    return np.maximum(values, 0.0)


MECHANISMS: tuple[Curve, ...] = (np.tanh, np.abs, np.cos, relu)


def standardise(values: Floats) -> Floats:
    """Give each column mean 0 and variance 1. A constant column becomes zeros."""
    spread = values.std(axis=0)
    return np.asarray((values - values.mean(axis=0)) / np.where(spread > 0, spread, 1.0))


def signed_sizes(rng: np.random.Generator, *shape: int) -> Floats:
    """Draw numbers of size 0.5 to 1.5 and either sign."""
    return np.asarray(rng.uniform(0.5, 1.5, shape) * rng.choice([-1.0, 1.0], shape))


def edge_weights(count: int, design: Design, rng: np.random.Generator) -> Floats:
    """Draw `count` weights of either sign, with the design's sizes."""
    if design.edge_spread == "uniform":
        sizes = rng.uniform(*design.edge_size, count)
    else:
        low, high = np.log(design.edge_size)
        sizes = np.exp(rng.uniform(low, high, count))
    return np.asarray(sizes * rng.choice([-1.0, 1.0], count))


def random_dag(nodes: int, edges: int, rng: np.random.Generator) -> Bools:
    """Draw `edges` distinct pairs and direct them along a random order of the nodes."""
    early, late = np.triu_indices(nodes, 1)
    chosen = rng.choice(len(early), edges, replace=False)
    order = rng.permutation(nodes)
    dag = np.zeros((nodes, nodes), dtype=bool)
    dag[order[early[chosen]], order[late[chosen]]] = True
    return dag


def random_weights(dag: Bools, owner: Ints, design: Design, rng: np.random.Generator) -> Floats:
    """Return (D, D) weights in which each edge joins one or two pairs of latents.

    `owner[d]` is the channel of latent d.
    """
    weights = np.zeros((len(owner), len(owner)))
    for cause, effect in np.argwhere(dag):
        pairs = np.argwhere(np.outer(owner == cause, owner == effect))
        joined = rng.choice(pairs, min(len(pairs), int(rng.integers(1, 3))), replace=False)
        weights[joined[:, 0], joined[:, 1]] = edge_weights(len(joined), design, rng)
    return weights


def hidden_children(dag: Bools, design: Design, rng: np.random.Generator) -> Ints:
    """Return the channels of each hidden cause, (causes, children)."""
    if not design.hidden_causes:
        return np.empty((0, design.hidden_children), dtype=np.int64)
    if design.hidden_children == 2:
        unjoined = np.argwhere(np.triu(~(dag | dag.T), 1))
        return np.asarray(rng.choice(unjoined, design.hidden_causes, replace=False))
    orders = [rng.permutation(len(dag)) for _ in range(design.hidden_causes)]
    return np.sort(np.array(orders)[:, : design.hidden_children])


def gaussian_noise(subjects: int, owner: Ints, rng: np.random.Generator) -> Floats:
    """Draw (n, D) unit noise, with correlations of up to 0.5 inside a channel's block."""
    in_block = np.bincount(owner)[owner] > 1
    shared = rng.uniform(-0.7, 0.7, len(owner)) * in_block
    common = rng.standard_normal((subjects, owner.max() + 1))[:, owner]
    return np.asarray(shared * common + np.sqrt(1 - shared**2) * rng.standard_normal(common.shape))


def skewed_noise(subjects: int, owner: Ints, rng: np.random.Generator) -> Floats:
    """Draw (n, D) unit noise, each column uniform, Laplace, exponential or gamma."""
    families: list[Callable[[], Floats]] = [
        lambda: rng.uniform(size=subjects),
        lambda: rng.laplace(size=subjects),
        lambda: rng.exponential(size=subjects),
        lambda: rng.gamma(2.0, size=subjects),
    ]
    return standardise(np.column_stack([families[rng.integers(4)]() for _ in owner]))


def run_mechanisms(
    weights: Floats,
    inputs: Floats,
    curves: np.random.Generator | None = None,
    cut: Bools | None = None,
) -> tuple[Floats, Floats]:
    """Return latents s_j = sum_i weights[i, j] f_ij(s_i) + inputs_j, and their rescaled weights.

    Each latent is standardised before its children see it, so that neither variance nor R² reveals
    the causal order. Each f is the identity, or is drawn with `curves` and has unit variance.
    Where `cut`, (n, D), is true, a latent ignores its causes.
    """
    latents, weights = inputs.copy(), weights.copy()
    parents: dict[int, list[int]] = {
        j: np.flatnonzero(weights[:, j]).tolist() for j in range(len(weights))
    }
    for j in TopologicalSorter(parents).static_order():
        for i in parents[j]:
            cause = latents[:, i]
            if curves is not None:
                curve = MECHANISMS[curves.integers(len(MECHANISMS))]
                cause = standardise(curve(curves.uniform(1.0, 2.0) * cause))
            latents[:, j] += weights[i, j] * (cause if cut is None else cause * ~cut[:, j])
        weights[:, j] /= latents[:, j].std()
        latents[:, j] = standardise(latents[:, j])
    return latents, weights
