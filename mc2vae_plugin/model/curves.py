"""The curved part of additive mechanisms (the preprint's Eq. 1)."""

import torch
from torch import Tensor

#: Where a curve may bend, in latent standard deviations. Beyond the outer knots it is straight.
KNOTS = (-2.6, -1.3, -0.5, 0.0, 0.5, 1.3, 2.6)
N_BENDS = len(KNOTS) - 2


def bend_basis(s: Tensor) -> Tensor:
    """Return the nonlinear functions of a natural cubic spline: (...) -> (..., N_BENDS)."""
    knots = torch.tensor(KNOTS, dtype=s.dtype, device=s.device)
    cubes = (s[..., None] - knots).clamp_min(0) ** 3
    slopes = (cubes[..., :-1] - cubes[..., -1:]) / (knots[-1] - knots[:-1])
    return slopes[..., :-1] - slopes[..., -1:]
