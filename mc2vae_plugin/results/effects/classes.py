"""What one class of graphs says about the effects of one cause."""

from functools import cached_property
from itertools import islice
from typing import NamedTuple

import numpy as np

from mc2vae_plugin.arrays import Bools, Floats
from mc2vae_plugin.graph.equivalence import descendants
from mc2vae_plugin.graph.member import Member
from mc2vae_plugin.measurement.moments import EvidenceMoments
from mc2vae_plugin.results.effects.orientations import (
    MOST_PARENT_SETS,
    parent_sets,
    possible_descendants,
    unsettled_outcomes,
)
from mc2vae_plugin.results.nodes import Nodes
from mc2vae_plugin.results.regression import LatentRegression
from mc2vae_plugin.structure.estimate import GraphEstimate


class Answers(NamedTuple):
    """The effects of one standard deviation of a cause on all D latents, in R readings."""

    #: An exact zero has no variance, and an effect without bounds an infinite one: (R, D).
    estimates: Floats
    variances: Floats
    #: Whether the readings disagree, and whether any has a causal path: (D,).
    unsettled: Bools
    reached: Bools
    #: The cause's parents in each reading.
    parents: list[Bools]


class ClassEffects:
    """The effects in one class, whose graphs differ in the direction of its undirected edges.

    A missing edge is an effect too small to see. Beside a causal path, such effects count with the
    share `doubt`, which lies between taking the graph as given (0) and assuming nothing (1).
    """

    def __init__(
        self,
        nodes: Nodes,
        regression: LatentRegression,
        moments: EvidenceMoments,
        pattern: Bools,
        member: Member,
        doubt: float,
    ) -> None:
        self._nodes, self._regression, self._moments = nodes, regression, moments
        self._pattern, self._member, self._doubt = pattern, member, doubt
        self._above = descendants(pattern & ~pattern.T) | np.eye(len(pattern), dtype=bool)

    @cached_property
    def _estimate(self) -> GraphEstimate:
        return GraphEstimate(self._moments, self._member)

    def answers(self, cause: int, forbidden: Bools) -> Answers:
        """Return a reading for each set of parents that the cause may have.

        `forbidden`, (M,), are the channels that knowledge says the cause cannot act on.
        """
        owner, pattern = self._nodes.owner, self._pattern
        node = int(owner[cause])
        reached, unsettled = possible_descendants(pattern, node), unsettled_outcomes(pattern, node)
        choices = list(islice(parent_sets(pattern, node), MOST_PARENT_SETS + 1))
        if len(choices) > MOST_PARENT_SETS:
            choices, boundless = [self._member.dag[:, node]], unsettled
        else:
            boundless = np.zeros_like(unsettled)
        slopes, variances = np.array(
            [self._adjusted(self._regression, cause, parents) for parents in choices]
        ).swapaxes(0, 1)
        confounded = self._member.hidden[node]
        settled = (reached & ~unsettled)[owner]
        if confounded.any() or settled.any():
            implied, (total, variance) = self._implied(cause), self._estimate.totals(cause)
            own = next(
                k
                for k, parents in enumerate(choices)
                if (parents == self._member.dag[:, node]).all()
            )
            doubt = np.where(settled, self._doubt, 1.0)
            unseen = variances[own] if confounded.any() else (variances[own] - variance).clip(0)
            # Without a direct edge, the graph cannot tell a hidden cause from an effect beside it.
            masked = (confounded & ~(pattern[node] | pattern[:, node]))[owner]
            fitted = np.where(unsettled[owner], slopes, total + doubt * (slopes[own] - implied))
            spread = np.where(unsettled[owner], variances, variance + doubt * unseen)
            if masked.any():
                fitted = np.vstack([fitted, np.where(masked, slopes, fitted)])
                spread = np.vstack([spread, np.where(masked, variances, spread)])
                choices, unsettled = choices * 2, unsettled | (confounded & ~pattern[node])
            slopes, variances = fitted, spread
        zero = np.array([self._above[:, parents].any(axis=1) for parents in choices])
        zero = (zero | (forbidden & ~reached))[:, owner] | (owner == node)
        variances = np.where(boundless[owner], np.inf, np.where(zero, 0, variances))
        unsettled = unsettled[owner] & ~zero.all(axis=0) | boundless[owner]
        return Answers(np.where(zero, 0, slopes), variances, unsettled, reached[owner], choices)

    def regressed(self, cause: int, forbidden: Bools, regression: LatentRegression) -> Answers:
        """Return the one reading of a randomised cause: a regression, whatever the graph."""
        owner, nobody = self._nodes.owner, np.zeros_like(forbidden)
        reached = possible_descendants(self._pattern, int(owner[cause]))
        possible = (~forbidden | reached)[owner] & (owner != owner[cause])
        slopes, variances = (x[None] * possible for x in self._adjusted(regression, cause, nobody))
        return Answers(slopes, variances, nobody[owner], reached[owner], [nobody])

    def _adjusted(
        self, regression: LatentRegression, cause: int, parents: Bools
    ) -> tuple[Floats, Floats]:
        """Regress every latent on the cause and its parents, under the free covariance."""
        given, everyone = self._nodes.adjustment(cause, parents), np.arange(len(self._nodes.owner))
        slopes, variances = regression.slopes(np.array([cause]), everyone, given)
        return slopes[0], variances[0].clip(0)

    def _implied(self, cause: int) -> Floats:
        """Return the slopes that `_adjusted` would give if the graph fitted exactly."""
        parents = self._member.dag[:, self._nodes.owner[cause]]
        predictors = np.append(cause, self._nodes.adjustment(cause, parents))
        rows = self._estimate.covariance[predictors]
        return np.asarray(np.linalg.lstsq(rows[:, predictors], rows, rcond=None)[0][0])
