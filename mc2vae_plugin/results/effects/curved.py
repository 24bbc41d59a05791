"""Weights and total effects of curved mechanisms, by simulation from the causal layer."""

from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from mc2vae_plugin.arrays import Bools, Floats
from mc2vae_plugin.graph.equivalence import descendants
from mc2vae_plugin.model.causal_layer import settle
from mc2vae_plugin.model.curves import bend_basis
from mc2vae_plugin.model.vae import MultiChannelVAE
from mc2vae_plugin.results.nodes import Nodes
from mc2vae_plugin.results.queries.simulation import (
    balanced_normals,
    draw_exogenous,
    latent_scale,
    links_of,
)
from mc2vae_plugin.results.regression import LatentRegression

_SUBJECTS = 4096
#: A typical change of slope from one standard deviation to the next that counts as a curve.
_VISIBLE_BEND = 0.15


class CurvedEffects:
    """Estimates come with their sampling variance, in latent standard deviations.

    Latent j's mechanism is a regression on features `F_j` of its parents. The variance of an
    estimate whose gradient in those coefficients is `g_j` is `sum_j g_j' Cov_j g_j`.
    """

    def __init__(self, nodes: Nodes, model: MultiChannelVAE, regression: LatentRegression) -> None:
        self.nodes, self.layer, self.regression = nodes, model.layer, regression
        self.centre, self.scale = latent_scale(model)
        width = len(nodes.owner)
        normals = balanced_normals(_SUBJECTS, 2 * width + len(model.covariate_mean))
        self.noise, self.c = draw_exogenous(model, normals[:, width:])
        with torch.no_grad():
            self.s = settle(lambda s: self.layer.mechanism(s, self.c) + self.noise, self.noise)
        error_sd = torch.from_numpy(np.sqrt(regression.error.diagonal())) * self.scale
        self.evidence = self.s + normals[:, :width] * error_sd
        self.bent: Tensor = self.layer.bends.ne(0).any(dim=1) | self._visibly_bent()
        self.linked = links_of(self.layer)
        self._totals: dict[tuple[object, ...], tuple[float, float]] = {}
        reach = descendants(nodes.spread(nodes.marks) | self.linked.numpy()) | np.eye(
            width, dtype=bool
        )
        self._through_curves = reach @ self.bent.numpy() @ reach

    def passes(self, cause: int, outcome: int) -> bool:
        """Tell whether a path from one latent to another may run through a curve."""
        return bool(self._through_curves[cause, outcome])

    def bends(self, cause: int, effect: int) -> bool:
        """Tell whether that arrow is curved."""
        return bool(self.bent[self.nodes.block(cause, effect)].any())

    def coefficients(self, cause: int, effect: int) -> tuple[Floats, Floats]:
        """Return the average slopes on the edge between two nodes, and their variances."""
        rows, columns = self.nodes.latents_of(cause), self.nodes.latents_of(effect)
        slopes, variances = np.zeros((2, len(rows), len(columns)))
        for (a, b), _ in np.ndenumerate(slopes):
            i, j = int(rows[a]), int(columns[b])
            nudge = torch.zeros_like(self.scale)
            nudge[i] = 1e-4 * self.scale[i]
            ahead, unit = self.s + nudge, 1e-4 * self.scale[j]
            rise = self.layer.mechanism(ahead, self.c) - self.layer.mechanism(self.s, self.c)
            gradient = (self._features(ahead, j) - self._features(self.s, j)).mean(dim=0) / unit
            slopes[a, b] = (rise[:, j].mean() / unit).item()
            variances[a, b] = (gradient @ self._covariances[j] @ gradient).item()
        return slopes, variances

    @torch.no_grad()
    def curve(self, cause: int, effect: int, grid: Floats) -> Floats:
        """Return what one latent adds to another at each value of `grid`, zero at its mean."""
        s = self.centre.repeat(len(grid) + 1, 1)
        s[1:, cause] += torch.from_numpy(grid) * self.scale[cause]
        mean = self.layer.mechanism(s, self.c[:1].expand(len(s), -1))[:, effect]
        return np.asarray((mean[1:] - mean[0]) / self.scale[effect])

    def total(
        self, cause: int, outcome: int, between: tuple[float, float], parents: Bools | None
    ) -> tuple[float, float]:
        """Return the effect of one latent on another, as fitted or where it has these parents."""
        key = cause, outcome, between, None if parents is None else parents.tobytes()
        if key not in self._totals:
            moved = torch.arange(len(self.scale)) == cause
            self._totals[key] = (
                self._contrast(cause, outcome, between, moved, moved.double())
                if parents is None
                or not len(self.nodes.undirected_neighbours(self.nodes.owner[cause]))
                else self._total_given(cause, outcome, between, parents)
            )
        return self._totals[key]

    def _total_given(
        self, cause: int, outcome: int, between: tuple[float, float], parents: Bools
    ) -> tuple[float, float]:
        """Return the effect in the members of the class where the cause has these parents.

        Undirected edges are straight. So the latents that they tie to the cause follow it by
        their regression slopes, and the layer's own mechanisms carry the change on from there.
        """
        lines = self.nodes.marks & self.nodes.marks.T
        tied = torch.from_numpy(descendants(lines)[self.nodes.owner[cause]][self.nodes.owner])
        paths = torch.linalg.inv(torch.eye(len(tied)) - self.layer.weights)
        root = (paths.T @ self.layer.noise_root).detach()
        predictors = np.append(cause, self.nodes.adjustment(cause, parents))
        slopes = (torch.linalg.pinv(root[predictors].T) @ root.T)[0]
        effect, variance = self._contrast(cause, outcome, between, tied, slopes)
        # The slopes are estimates too. Past the tied latents, allow for the least certain.
        others = np.flatnonzero(tied.numpy() & (slopes.abs().numpy() > 1e-9))
        _, doubt = self.regression.slopes(predictors[:1], others, predictors[1:])
        relative = doubt[0] / slopes[others].numpy() ** 2
        share = relative[others == outcome] if outcome in others else relative
        return effect, variance + effect**2 * float(share.max(initial=0))

    @torch.enable_grad()
    def _contrast(
        self, cause: int, outcome: int, between: tuple[float, float], moved: Tensor, slopes: Tensor
    ) -> tuple[float, float]:
        """Return `E[outcome | do(end)] - E[outcome | do(start)]`, and its variance."""
        (low, before), (high, after) = (
            self._response(cause, outcome, value, moved, slopes) for value in between
        )
        gradients = [b - a for a, b in zip(before, after, strict=True)]
        variance = sum(g @ cov @ g for g, cov in zip(gradients, self._covariances, strict=True))
        return high - low, float(variance)

    def _response(
        self, cause: int, outcome: int, value: float, moved: Tensor, slopes: Tensor
    ) -> tuple[float, list[Tensor]]:
        """Return the outcome's mean under `do(cause = value)`, and each mechanism's gradient."""
        change = self.centre[cause] + value * self.scale[cause] - self.s[:, cause]
        held = self.s + change[:, None] * slopes
        noise = self.noise.clone().requires_grad_()
        s = settle(lambda s: held.where(moved, self.layer.mechanism(s, self.c) + noise), held)
        mean = s[:, outcome].mean() / self.scale[outcome]
        # A small change to a mechanism acts as the same change to its noise would.
        (pull,) = torch.autograd.grad(mean, noise)
        return mean.item(), [pull[:, j] @ self._features(s.detach(), j) for j in range(len(moved))]

    @torch.no_grad()
    def _visibly_bent(self) -> Tensor:
        """Return `[i, j]`: whether j's mechanism, spline or not, departs from a line in i."""
        s, c = self.s[:256], self.c[:256]
        rows = []
        for step in self.scale.diag():
            below, middle, above = (self.layer.mechanism(s + k * step, c) for k in (-1, 0, 1))
            rows.append((below - 2 * middle + above).square().mean(dim=0).sqrt())
        return torch.stack(rows) > _VISIBLE_BEND * self.scale

    def _features(self, s: Tensor, j: int) -> Tensor:
        bends = bend_basis(s[:, self.bent[:, j]]).flatten(1)
        return torch.cat([torch.ones_like(s[:, :1]), self.c, s[:, self.linked[:, j]], bends], dim=1)

    @cached_property
    def _covariances(self) -> list[Tensor]:
        """Each mechanism's `Cov_j`: that of a regression on what the evidence says of `F_j`."""
        result = []
        for j in range(len(self.scale)):
            seen = self._features(self.evidence, j)
            known = seen @ (torch.linalg.pinv(seen) @ self._features(self.s, j))
            outcome = self.evidence[:, j : j + 1]
            residual = outcome - known @ (torch.linalg.pinv(known) @ outcome)
            bread = torch.linalg.pinv(known.T @ known, hermitian=True)
            meat = (known * residual).T @ (known * residual)
            result.append(bread @ meat @ bread * len(seen) / self.regression.n)
        return result
