"""The subjects from whom a channel is learnt: their covariates, weights and groups."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import torch
from torch import Tensor


@dataclass(frozen=True)
class CovariateBasis:
    """The intercept and covariates of the n subjects, among N, who have a channel."""

    #: Everyone's, shared between channels: (N, 1 + q).
    whole: Tensor
    #: The weighted products of the n subjects' columns: (1 + q, 1 + q).
    gram: Tensor
    #: The square roots of their weights, (n, 1), or None if all weigh 1.
    root_weights: Tensor | None
    #: The group of each, (n,), or None if they are independent.
    groups: Tensor | None
    #: Their positions, (n,), or None for all.
    rows: Tensor | None = None
    #: By how much their dependence has shrunk the weights.
    design_effect: float = 1.0
    #: As in `RowDesign`.
    absorbed: float = 0.0

    @classmethod
    def of(
        cls,
        covariates: Tensor,
        weights: Tensor | None = None,
        groups: Tensor | None = None,
        absorbed: float = 0.0,
    ) -> "CovariateBasis":
        """Return the basis of all rows of complete covariates."""
        whole = torch.cat([covariates.new_ones(len(covariates), 1), covariates], dim=1)
        roots = None if weights is None else weights.sqrt()[:, None]
        weighed = whole if roots is None else whole * roots
        return cls(whole, weighed.T @ weighed, roots, groups, absorbed=absorbed)

    def within(self, kept: Tensor) -> "CovariateBasis":
        """Return the basis of the rows that are `kept`, (N,), from that of all rows."""
        if kept.all():
            return self
        rows, lost = kept.nonzero()[:, 0], self.whole[~kept]
        if self.root_weights is not None:
            lost = lost * self.root_weights[~kept]
        roots, groups = (None if x is None else x[rows] for x in (self.root_weights, self.groups))
        return replace(
            self, gram=self.gram - lost.T @ lost, root_weights=roots, groups=groups, rows=rows
        )

    def deflated(self, x: Tensor, wide: bool) -> "CovariateBasis":
        """Return the basis on which the groups count as the independent subjects they are worth.

        Where rows of a group correlate r in each of two variates, the variance of their product's
        sum grows by `1 + (m - 1) r^2`, for groups of m (Kish 1965). r is that of the most lasting
        combination of the columns `x`, so that every test is safe. In a wide channel, whose
        combinations could follow any grouping, it is a typical column's.
        """
        if self.groups is None:
            return self
        sizes = self.groups.bincount()
        pairs, x = max(float((sizes * (sizes - 1)).sum()), 1), x.nan_to_num()
        x = x - self.matrix @ (self.inverse @ (self.matrix.T @ self.weigh(self.weigh(x))))
        sums = x.new_zeros(len(sizes), x.shape[1]).index_add(0, self.groups, x)
        if wide:
            shares = sums.square().sum(dim=0) / x.square().sum(dim=0).clamp_min(1e-12)
        else:
            total = x.T @ x + 1e-6 * len(x) * torch.eye(x.shape[1], device=x.device)
            shares = torch.linalg.eigvals(torch.linalg.solve(total, sums.T @ sums)).real.max()
        lasting = ((shares - 1) * len(x) / pairs).clamp(0, 1)
        effect = 1 + pairs / len(x) * float(lasting.square().mean())
        roots = self.weigh(x.new_ones(len(x), 1)) / math.sqrt(effect)
        return replace(self, gram=self.gram / effect, root_weights=roots, design_effect=effect)

    @property
    def matrix(self) -> Tensor:
        """(n, 1 + q). It is not kept, as hundreds of sites would make it large."""
        return self.select(self.whole)

    @cached_property
    def inverse(self) -> Tensor:
        """The pseudo-inverse of `gram`."""
        inverse: Tensor = torch.linalg.pinv(self.gram, hermitian=True, rtol=1e-10)
        return inverse

    @cached_property
    def freedom(self) -> float:
        """The subjects' total weight, less the coefficients spent on the covariates."""
        spent = round(float((self.inverse * self.gram).sum()))
        return float(self.gram[0, 0]) * (1 - self.absorbed) - spent / self.design_effect

    def select(self, values: Tensor) -> Tensor:
        """Keep the rows of the subjects who have the channel."""
        return values if self.rows is None else values.index_select(0, self.rows)

    def weigh(self, values: Tensor) -> Tensor:
        """Scale those subjects' rows so that plain products of columns are weighted sums."""
        return values if self.root_weights is None else values * self.root_weights

    def unweigh(self, values: Tensor) -> Tensor:
        """Invert `weigh`."""
        return values if self.root_weights is None else values / self.root_weights.clamp_min(1e-9)
