"""The acyclicity penalty, and the DAG that a penalised weight matrix stands for."""

import numpy as np
import torch
from torch import Tensor

from mc2vae_plugin.arrays import Bools, Floats
from mc2vae_plugin.graph.equivalence import descendants


def acyclicity(weights: Tensor, c: float) -> Tensor:
    """Return `tr[(I + (c / M) A∘A)^M] - M` (the preprint's Eq. 11): (..., M, M) -> (...).

    It is zero if `A` has no cycle, and positive otherwise.
    """
    size = weights.shape[-1]
    identity = torch.eye(size, dtype=weights.dtype, device=weights.device)
    walks: Tensor = torch.linalg.matrix_power(identity + c / size * weights**2, size)
    return walks.diagonal(dim1=-2, dim2=-1).sum(dim=-1) - size


def strongest_dag(weights: Floats, threshold: float) -> Bools:
    """Keep the weights larger than `threshold`, strongest first, unless they close a cycle.

    A penalty only makes cycles faint, so a threshold alone can leave one.
    """
    sizes = np.abs(weights)
    dag = np.zeros(sizes.shape, dtype=bool)
    for cause, effect in sorted(np.argwhere(sizes > threshold), key=lambda e: -sizes[e[0], e[1]]):
        dag[cause, effect] = cause != effect and not descendants(dag)[effect, cause]
    return dag
