"""Make a trained encoder's output mean what the graph's score takes it to mean."""

import math

import torch
from torch import Tensor

from mc2vae_plugin.measurement.neural.channel import NeuralChannel

#: Simulated subjects: enough to know the error variance to under 2%.
_SUBJECTS = 8192
#: A wide channel gets fewer, to bound memory. Its error is small in any case.
_FEWEST_SUBJECTS, _CELLS = 1024, 1 << 23
_MOST_MIXING, _MOST_FACTORS = 0.3, 10


@torch.no_grad()
def calibrate_evidence(
    channel: NeuralChannel, x: Tensor, c: Tensor, latents: Tensor, generator: torch.Generator
) -> None:
    """Set the channel so that `t = s + error`, with an error of the stated variance.

    The encoder's own variances are too small on average, and some are nearly infinite. So new
    subjects are drawn from the decoder, with `latents` (n, d) and the gaps of `x` (n, p), and the
    encoder's score is regressed on the latents that made them.
    """
    n = min(_SUBJECTS, max(_CELLS // x.shape[1], _FEWEST_SUBJECTS))
    present = (~x.isnan().all(dim=1)).nonzero()[:, 0]
    rows = present[torch.randint(len(present), (n,), generator=generator).to(x.device)]

    def normal(width: int) -> Tensor:
        return torch.randn(n, width, generator=generator, dtype=x.dtype).to(x.device)

    s, c = latents[rows], c[rows]
    drawn = channel.decode(s, normal(channel.n_private), c)
    drawn += normal(x.shape[1]) * channel.noise_variance().sqrt()
    score, information = channel.raw_score(drawn.masked_fill(x[rows].isnan(), torch.nan), c)

    design = torch.cat([s.new_ones(n, 1), s], dim=1)
    weighted = design * information.mean(dim=1, keepdim=True)
    line = torch.linalg.solve(weighted.T @ design, weighted.T @ score)  # score = design @ line
    undo = torch.linalg.inv(line[1:])
    channel.calibration = torch.cat([-line[:1] @ undo, undo])
    error = ((score - line[0]) @ undo - s) * information.sqrt()
    channel.relative_precision = torch.linalg.inv(error.T @ error / n)


def mixing(s: Tensor, h: Tensor, expected: Tensor) -> Tensor:
    """Estimate the variance that the private factors `h` (n, k) add to the latents `s` (n, d).

    No decoder can show this. But true private factors are unrelated to what the other channels
    expect of the latents, (n, d), so whatever they add to predicting that was taken from `s`.
    """
    n, h = (
        len(s),
        h[:, : min(math.isqrt(len(s)) // 3, _MOST_FACTORS)],
    )  # few enough products to regress on
    own = torch.cat([s.new_ones(n, 1), s, s**2], dim=1)
    products = (torch.cat([s.new_ones(n, 1), s, h], dim=1)[:, :, None] * h[:, None]).flatten(1)

    def unexplained(design: Tensor) -> Tensor:
        solver = torch.linalg.pinv(design, rtol=1e-6)
        freedom = (n - (solver.T * design).sum()).clamp_min(1)
        residual: Tensor = expected - design @ (solver @ expected)
        return torch.div(residual.square().sum(dim=0), freedom)

    alone = unexplained(own)
    gain = alone - unexplained(torch.cat([own, products], dim=1))
    return (
        (gain / (expected.var(dim=0) - alone).clamp_min(1e-12)).nan_to_num().clamp(0, _MOST_MIXING)
    )
