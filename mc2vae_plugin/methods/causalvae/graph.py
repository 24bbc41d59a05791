"""Learn CausalVAE's graph and mechanisms from the concept labels, starting from no edges."""

import math
from itertools import permutations
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from mc2vae_plugin.arrays import Bools
from mc2vae_plugin.graph.equivalence import cpdag, propagate
from mc2vae_plugin.measurement.neural.trainer import Schedule, train
from mc2vae_plugin.methods.acyclicity import acyclicity, strongest_dag
from mc2vae_plugin.methods.causalvae.mask_layer import STEEPEST, MaskFunctions, MaskLayer

#: A penalised graph keeps whichever direction it meets first, so many are grown at once.
_MOST_RESTARTS = 120
_GROW = Schedule(rounds=6, steps=50, batch_size=64, learning_rate=0.04)
_PRUNE = Schedule(rounds=4, steps=50, batch_size=128, learning_rate=0.01)
#: Added to each residual variance, so that an exact mechanism has a finite likelihood.
_FLOOR = 3e-3
#: The price of a mask function's squared weights, in nats over all subjects.
_DECAY = 30.0
#: An edge must move its effect by at least this many standard deviations.
_THRESHOLD = 0.07
#: Every restart keeps the edges that its order needs, so the sparsest is the one to trust. This
#: price, in nats a subject, yields only to a restart that found a mechanism the others missed.
_EDGE_PRICE = 1.0


class ConceptGraph(NamedTuple):
    """The fitted layer, and its graph, in which an edge that fits both ways is undirected."""

    layer: MaskLayer
    adjacency: Bools


class _Restarts(nn.Module):
    """Every restart's `A`, which starts at zero, and mask functions."""

    def __init__(self, labels: Tensor, generator: torch.Generator) -> None:
        super().__init__()
        self.labels, self.generator = labels, generator
        n, size = labels.shape
        #: The weakest partial correlation that earns an edge: three times chance, or 0.1.
        self.least = max(0.1, 3 / math.sqrt(n))
        if math.factorial(size) <= _MOST_RESTARTS:
            rank = torch.tensor(list(permutations(range(size))))
        else:
            rank = torch.rand(_MOST_RESTARTS, size, generator=generator)
        self.allowed = rank[:, :, None] < rank[:, None, :]
        self.functions = MaskFunctions(len(rank), size, generator)
        self.free_weights = nn.Parameter(torch.zeros(self.allowed.shape))

    def weights(self) -> Tensor:
        return self.free_weights * self.allowed

    def exogenous(self, labels: Tensor) -> Tensor:
        """Return `z - g(A ∘ z)`, (R, C, n)."""
        factors: Tensor = labels.T - self.functions(labels, self.weights())
        return factors

    def misfit(self, labels: Tensor) -> Tensor:
        """Return `-log p(labels)` a subject, up to a constant: (R,)."""
        return 0.5 * (self.exogenous(labels).square().mean(dim=2) + _FLOOR).log().sum(dim=1)

    def strengths(self, labels: Tensor) -> Tensor:
        """Return how far each concept's mean moves without each parent, (R, C, C).

        A move that fitted noise could account for counts as zero.
        """
        weights = self.weights()
        whole = self.functions(labels, weights)
        masks = ~torch.eye(labels.shape[1], dtype=torch.bool)[..., None]
        moves = [(whole - self.functions(labels, weights * mask)).std(dim=2) for mask in masks]
        strengths = torch.stack(moves, dim=1)
        chance = 1.5 * self.least * (labels.T - whole).std(dim=2)
        return torch.where(strengths > chance[:, None], strengths, 0)

    def dependent(self, labels: Tensor) -> Tensor:
        """Return the pairs whose exogenous factors are correlated in value or size, (R, C, C)."""
        factors = self.exogenous(labels)
        both = torch.cat([factors, factors.abs()], dim=1)
        both = both - both.mean(dim=2, keepdim=True)
        both = both / (both.square().mean(dim=2, keepdim=True) + _FLOOR).sqrt()
        size = labels.shape[1]
        correlations = (both @ both.mT / len(labels)).view(-1, 2, size, 2, size)
        return correlations.abs().amax(dim=(1, 3)) > 1.5 * self.least

    def descend(self, schedule: Schedule, penalised: bool) -> None:
        """Minimise the misfit, with or without the acyclicity and sparsity penalties."""

        def loss(rows: Tensor) -> Tensor:
            total = self.misfit(self.labels[rows]).sum()
            total = total + _DECAY / len(self.labels) * self.functions.outputs.square().sum()
            if not penalised:
                return total
            # The sparsity penalty flattens, so that it hardly shrinks a strong edge.
            slopes = STEEPEST * self.weights()
            sparsity = self.least * (2 * slopes.abs()).log1p().sum() / 2
            return total + sparsity + 10 * acyclicity(slopes, c=len(self.labels.T)).sum()

        rows = torch.arange(len(self.labels))
        train(self, loss, rows, schedule, self.generator, name="the concept graph")


@torch.no_grad()
def learn_concept_graph(labels: Tensor, generator: torch.Generator) -> ConceptGraph:
    """Fit `p(z)` to complete, standardised labels, (n, C).

    Each restart first grows edges along its own order of the concepts. Then every edge is
    allowed, and the penalties decide which stay.
    """
    restarts = _Restarts(labels.float(), generator).float()
    judges = restarts.labels[:1024]
    restarts.descend(_GROW, penalised=False)
    restarts.allowed = ~torch.eye(labels.shape[1], dtype=torch.bool).expand_as(restarts.allowed)
    restarts.descend(_PRUNE, penalised=True)
    dags = np.array([strongest_dag(a, _THRESHOLD) for a in restarts.strengths(judges).numpy()])
    restarts.allowed = torch.as_tensor(dags)
    restarts.descend(_PRUNE, penalised=False)

    # A restart also pays for the edges that it lacks, so that losing one is no gain.
    needed = np.triu(dags | dags.transpose(0, 2, 1) | restarts.dependent(judges).numpy(), 1)
    best = int((restarts.misfit(judges).numpy() + _EDGE_PRICE * needed.sum(axis=(1, 2))).argmin())
    layer = _layer(restarts, best, labels)
    return ConceptGraph(layer, _supported(dags[best], layer, labels, restarts.least))


def _layer(restarts: _Restarts, index: int, labels: Tensor) -> MaskLayer:
    layer = MaskLayer(labels.shape[1]).requires_grad_(False)
    functions = restarts.functions.state_dict()
    layer.functions.load_state_dict({key: value[[index]] for key, value in functions.items()})
    layer.weights.copy_(restarts.weights()[index])
    exogenous = labels - layer.mechanism(labels, labels[:, :0])
    layer.functions.intercepts.add_(exogenous.mean(dim=0)[:, None])
    layer.noise_root.copy_(exogenous.std(dim=0).clamp_min(1e-3).diag())
    layer.curve_mean.copy_(labels.mean(dim=0))
    layer.curve_covariance.copy_(labels.T.cov() + _FLOOR * torch.eye(labels.shape[1]))
    return layer


def _supported(dag: Bools, layer: MaskLayer, labels: Tensor, least: float) -> Bools:
    """Keep the arrows that colliders settle, and those into a clearly curved mechanism."""
    fitted = layer.mechanism(labels, labels[:, :0])
    design = torch.cat([labels.new_ones(len(labels), 1), labels], dim=1)
    graph = cpdag(dag)
    for child, parents in enumerate(dag.T):
        line = design[:, [True, *parents.tolist()]]
        bend = fitted[:, child] - line @ (line.pinverse() @ fitted[:, child])
        if bend.std() > 2 * least * layer.noise_root[child, child]:
            graph[child, parents] = False
    return propagate(graph)
