"""CausalVAE's causal layer: linear effects, and a mildly nonlinear function of masked parents."""

from typing import Any

import torch
from torch import Tensor, nn

from mc2vae_plugin.model.causal_layer import CausalLayer

#: A mechanism's slope in a parent is at most about this many times their entry of A.
STEEPEST = 4
_HIDDEN, _SHARPNESS = 16, 4


class MaskFunctions(nn.Module):
    """`g_j(A_j ∘ z)` for every concept j, in R independent copies. Each is linear at first."""

    def __init__(self, copies: int, n_concepts: int, generator: torch.Generator) -> None:
        super().__init__()
        shape = (copies, n_concepts)
        self.directions = nn.Parameter(
            torch.randn(*shape, n_concepts, _HIDDEN, generator=generator)
        )
        self.offsets = nn.Parameter(torch.randn(*shape, 1, _HIDDEN, generator=generator))
        self.outputs = nn.Parameter(torch.zeros(*shape, _HIDDEN, 1))
        self.intercepts = nn.Parameter(torch.zeros(*shape, 1))

    def forward(self, z: Tensor, weights: Tensor) -> Tensor:
        """Return each concept's mean, (R, C, n), from `z` (n, C) and `A` (R, C, C)."""
        # Unbounded weights could amplify a faint entry of A, and so slip a cycle past the penalty.
        directions = nn.functional.normalize(self.directions, dim=3) * (STEEPEST - 1)
        outputs = self.outputs / self.outputs.norm(dim=2, keepdim=True).clamp_min(1)
        inputs = z @ (weights.mT[..., None] * directions * _SHARPNESS) + self.offsets
        bends = (nn.functional.silu(inputs) @ outputs)[..., 0] / _SHARPNESS
        means: Tensor = weights.mT @ z.T + bends + self.intercepts
        return means


class MaskLayer(CausalLayer):
    """`z_j = g_j(A_j ∘ z) + e_j`, over concepts that all belong to one channel."""

    def __init__(self, n_concepts: int) -> None:
        super().__init__([n_concepts], n_covariates=0, curved=True)
        self.functions = MaskFunctions(1, n_concepts, torch.Generator()).double()

    def config(self) -> dict[str, Any]:
        return {"n_concepts": len(self.weights)}

    def mechanism(self, s: Tensor, c: Tensor) -> Tensor:
        mean: Tensor = self.functions(s, self.weights[None])[0].T
        return mean
