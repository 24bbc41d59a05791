"""Total effects of one contrast: ask each class of graphs, and average what they answer."""

import math
from collections.abc import Callable, Iterator
from functools import cached_property, partial

import numpy as np

from mc2vae_plugin.arrays import Bools, Floats, Ints
from mc2vae_plugin.graph.knowledge import Constraints
from mc2vae_plugin.graph.member import Member
from mc2vae_plugin.graph.posterior import GraphPosterior
from mc2vae_plugin.results.effects.averaging import Averages, average
from mc2vae_plugin.results.effects.classes import Answers, ClassEffects
from mc2vae_plugin.results.effects.columns import ColumnRegression
from mc2vae_plugin.results.effects.contrast import Contrast
from mc2vae_plugin.results.effects.curved import CurvedEffects
from mc2vae_plugin.results.effects.linear import LinearWeights
from mc2vae_plugin.results.effects.orientations import unsettled_outcomes
from mc2vae_plugin.results.regression import LatentRegression

#: The posterior is read at this many evenly spaced points, two for each tail of an interval.
_POINTS = 80


class TotalEffects:
    """`doubt` is `ClassEffects`'s. `plain` regresses the scores as they are, bends and all."""

    def __init__(
        self,
        linear: LinearWeights,
        curved: CurvedEffects | None,
        plain: LatentRegression,
        posterior: GraphPosterior,
        knowledge: Constraints,
        doubt: float,
    ) -> None:
        self._linear, self._curved, self._nodes = linear, curved, linear.nodes
        self.plain, self._posterior, self._knowledge = plain, posterior, knowledge
        self._doubt = doubt

    def of(
        self, contrast: Contrast, outcomes: Ints, binary: bool, column: ColumnRegression | None
    ) -> Averages:
        """Return the effects on the `outcomes`, or on a `column` of which they are the latents.

        A `binary` cause has no values between its levels, along which a curve could run.
        """
        weights, node = np.array([weight for weight, _ in self._classes]), self._node(contrast)
        step = float(np.linalg.norm(contrast.values[1] - contrast.values[0]))
        response = (
            column.responses.get(self._nodes.names[node]) if column and contrast.cells else None
        )
        # A regression on levels has their curve in it already.
        stepwise = bool(response and len(response.levels))
        regression = self._linear.regression if stepwise else self.plain
        straight = stepwise or (binary and bool(self._knowledge.randomised[node]))
        answers = list(self._answers(contrast, outcomes, regression, straight))
        if column:
            regress = partial(self._regress_column, contrast, outcomes, column, regression)
            if response and contrast.cells:
                drawn = regress(self._nodes.require_member().dag[:, node])[:, 0]
                regress = partial(
                    regress, known=(drawn, response.contrast(*contrast.cells, column.place))
                )
                step = max(step, 1.0)
            answers = [_on_column(answer, column.loadings, regress) for answer in answers]
        # What the drawn graph leaves open is not identified, whichever way most graphs lean.
        open_ = unsettled_outcomes(self._nodes.marks, node)[self._nodes.owner[outcomes]]
        return average(weights / weights.sum(), answers, step, open_.any() if column else open_)

    def _node(self, contrast: Contrast) -> int:
        return int(self._nodes.owner[contrast.latents[0]])

    @cached_property
    def _classes(self) -> list[tuple[float, ClassEffects]]:
        posterior, linear = self._posterior, self._linear
        points = np.searchsorted(np.cumsum(posterior.weights), (np.arange(_POINTS) + 0.5) / _POINTS)
        found = []
        for k, count in zip(*np.unique(points, return_counts=True), strict=True):
            if member := Member.of_class(posterior, k):
                known = (self._nodes, linear.regression, linear.moments)
                pattern = self._nodes.closed(posterior.patterns[k])
                found.append((float(count), ClassEffects(*known, pattern, member, self._doubt)))
        return found

    def _answers(
        self, contrast: Contrast, outcomes: Ints, regression: LatentRegression, straight: bool
    ) -> Iterator[Answers]:
        """Yield each class's readings of the whole contrast."""
        latents = contrast.latents.tolist()
        steps, node = contrast.values[1] - contrast.values[0], self._node(contrast)
        forbidden = self._knowledge.forbidden[node]
        for _, known in self._classes:
            parts = [
                known.regressed(i, forbidden, regression)
                if self._knowledge.randomised[node]
                else known.answers(i, forbidden)
                for i in latents
            ]
            inflation = self._linear.inflation.total[latents][:, None]
            estimates = np.tensordot(steps, [part.estimates for part in parts], 1)
            variances = np.array([part.variances for part in parts]) * inflation
            variances = np.tensordot((steps**2).clip(1e-30), variances, 1)
            first = parts[0]
            answer = Answers(
                estimates[:, outcomes], variances[:, outcomes], first.unsettled[outcomes],
                first.reached[outcomes], first.parents,
            )  # fmt: skip
            if self._curved and len(latents) == 1 and not straight:
                answer = self._along_curves(self._curved, contrast, outcomes, answer)
            yield answer

    def _along_curves(
        self, curved: CurvedEffects, contrast: Contrast, outcomes: Ints, answer: Answers
    ) -> Answers:
        """Replace the straight readings of the effects that pass through a curve."""
        cause, (start, end) = int(contrast.latents[0]), contrast.values[:, 0].tolist()
        estimates, variances = answer.estimates.copy(), answer.variances.copy()
        for r, k in np.argwhere((variances > 0) & (variances < math.inf) & answer.reached):
            if curved.passes(cause, outcome := int(outcomes[k])):
                parents = answer.parents[r] if answer.unsettled[k] else None
                estimates[r, k], variance = curved.total(cause, outcome, (start, end), parents)
                variances[r, k] = variance * self._linear.inflation.total[cause, outcome]
        return answer._replace(estimates=estimates, variances=variances)

    def _regress_column(
        self,
        contrast: Contrast,
        own: Ints,
        column: ColumnRegression,
        regression: LatentRegression,
        parents: Bools,
        known: tuple[Floats, tuple[float, float]] | None = None,
    ) -> Floats:
        """Return the contrast's slopes and variances, for the column and then for its latents.

        `known` is the column's pair under the drawn parents, and the better one that replaces it.
        """
        total = np.zeros((2, 1 + len(own)))
        for i, step in zip(contrast.latents, contrast.values[1] - contrast.values[0], strict=True):
            given = self._nodes.adjustment(i, parents)
            slopes, variances = regression.slopes(np.array([i]), own, given)
            variances = variances * self._linear.inflation.total[i, own]
            found = np.column_stack([column.slope(i, given), np.vstack([slopes, variances])])
            total += found * [[step], [max(step**2, 1e-30)]]
        total[1] = total[1].clip(1e-300)
        if known:
            drawn, (estimate, variance) = known
            ratio = total[1, 0] / drawn[1] if drawn[1] < math.inf else 1
            total[:, 0] = estimate + total[0, 0] - drawn[0], max(variance * ratio, 1e-300)
        return total


def _on_column(answer: Answers, loadings: Floats, regress: Callable[[Bools], Floats]) -> Answers:
    """Regress the column itself, and add what the graph changes in its latents' regression."""
    slopes, variances = np.array([regress(parents) for parents in answer.parents]).swapaxes(0, 1)
    estimate = slopes[:, 0] + (answer.estimates - slopes[:, 1:]) @ loadings
    # The graph makes the column's estimate more exact by no more than it does its latents'.
    gain = (answer.variances / variances[:, 1:]).max(axis=1).clip(1e-9, 1)
    added = (answer.variances - variances[:, 1:]) @ (loadings**2).clip(1e-300)
    variance = np.maximum(variances[:, 0] + added, gain * variances[:, 0])
    estimates, variances = np.where(answer.variances.any(axis=1), [estimate, variance], 0)
    unsettled, reached = answer.unsettled[:1], answer.reached[:1]
    return Answers(estimates[:, None], variances[:, None], unsettled, reached, answer.parents)
