"""Total effects, averaged over the posterior."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri

from mc2vae_plugin.arrays import Bools, Floats, Ints
from mc2vae_plugin.errors import InputError
from mc2vae_plugin.graph.member import Member
from mc2vae_plugin.graph.posterior import ARROW_BAR, GraphPosterior
from mc2vae_plugin.results.effects.classes import Answers, ClassEffects
from mc2vae_plugin.results.effects.curved import CurvedEffects
from mc2vae_plugin.results.effects.linear import LinearWeights
from mc2vae_plugin.results.interventions import finite_number

_TAIL = 0.025
_Z = -float(ndtri(_TAIL))
#: The posterior is read at this many evenly spaced points, two for each tail of an interval.
_POINTS = 80
#: Bounds wider than this many standard deviations for each of the cause say nothing.
_WIDEST = 6.0


@dataclass(frozen=True)
class Effect:
    """The total effect of one latent on another, in latent standard deviations.

    `low` to `high` is a 95% interval over the posterior, and holds every direction that an
    undirected edge may take. Unless the effect is `identified`, `estimate` is NaN. It is
    `contested` if enough of the posterior gives another answer to widen the interval.
    """

    cause: str
    outcome: str
    estimate: float
    low: float
    high: float
    identified: bool
    contested: bool
    #: The share of the posterior in which a causal path may lead from the cause to the outcome.
    path_support: float

    def __str__(self) -> str:
        subject = f"The effect of {self.cause} on {self.outcome}"
        span = f"{self.low:z.2f} to {self.high:z.2f}"
        if math.isinf(self.high - self.low):
            return f"{subject} is unknown: the data cannot bound it."
        if self.low == self.high == 0:
            return f"{subject} is zero, as the causal order rules it out."
        if not self.identified:
            return (
                f"{subject} is not identified: it ranges from {span} SD, depending on directions "
                "or hidden causes that the data leave open."
            )
        widened = " Graphs that fit almost as well disagree, and the bounds allow for it."
        return (
            f"{subject} is {self.estimate:z.2f} SD (95% interval {span}).{widened * self.contested}"
        )


class TotalEffects:
    """`forbidden`, (M, M), are the arrows that knowledge rules out; `doubt` is `ClassEffects`'s."""

    def __init__(
        self,
        linear: LinearWeights,
        curved: CurvedEffects | None,
        posterior: GraphPosterior,
        forbidden: Bools,
        doubt: float,
    ) -> None:
        self._linear, self._curved, self._nodes = linear, curved, linear.nodes
        self._posterior, self._forbidden, self._doubt = posterior, forbidden, doubt

    def one(self, cause: str, outcome: str, between: Any) -> Effect:
        """Return the change in the outcome's mean as the cause is set from one value to another."""
        i = self._nodes.place(cause, "as the cause")
        j = self._nodes.place(outcome, "as the outcome")
        if i == j:
            raise InputError(f"The cause and the outcome are both {cause!r}. Name two channels.")
        if np.shape(between) != (2,):
            raise InputError(f"between must be two values such as (0, 1), but got {between!r}.")
        start, end = (finite_number(value, "Each value of between") for value in between)
        self._nodes.require_member()
        return next(self._effects(i, np.array([j]), (start, end)))

    def table(self) -> pd.DataFrame:
        """Return a row for each pair of channels whose effect is not exactly zero."""
        nodes = self._nodes
        firsts = np.searchsorted(nodes.owner, np.arange(len(nodes.names) if nodes.member else 0))
        effects = [x for i in firsts for x in self._effects(i, firsts[firsts != i], (0.0, 1.0))]
        types = {"estimate": float, "low": float, "high": float, "identified": bool}
        types |= {"contested": bool, "path_support": float}
        rows = [vars(effect) for effect in effects if effect.low or effect.high]
        return pd.DataFrame(rows, columns=["cause", "outcome", *types]).astype(types)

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

    def _effects(
        self, cause: int, outcomes: Ints, between: tuple[float, float]
    ) -> Iterator[Effect]:
        forbidden, step = self._forbidden[self._nodes.owner[cause]], between[1] - between[0]
        weights = np.array([weight for weight, _ in self._classes])
        weights /= weights.sum()
        answers = [known.answers(cause, forbidden) for _, known in self._classes]
        # Within a class nothing favours a direction, so its lowest and highest readings count.
        ends = np.empty((2, 2, len(answers), len(outcomes)))  # (low, high), (estimate, error)
        for k, answer in enumerate(answers):
            estimates = answer.estimates[:, outcomes] * step
            errors = np.sqrt(answer.variances[:, outcomes]) * (abs(step) or 1e-300)
            if self._curved:
                self._follow_curves(cause, outcomes, between, answer, estimates, errors)
            for end, sign in enumerate((1, -1)):
                chosen = np.argmin(sign * estimates - _Z * errors, axis=0), np.arange(len(outcomes))
                ends[end, :, k] = estimates[chosen], errors[chosen]
        low = _quantile(weights, ends[0, 0], ends[0, 1], _TAIL)
        high = -_quantile(weights, -ends[1, 0], ends[1, 1], _TAIL)
        settled = ~np.array([answer.unsettled[outcomes] for answer in answers])
        estimates, errors = ends[0]
        order = np.argsort(estimates, axis=0, kind="stable")
        middle = order[(np.cumsum(weights[order], axis=0) < 0.5).sum(axis=0), np.arange(len(low))]
        estimate, error = (x[middle, np.arange(len(low))] for x in (estimates, errors))
        agreeing = weights @ (
            settled & (np.abs(estimates - estimate) <= _Z * np.maximum(errors, error))
        )
        paths = weights @ np.array([answer.reached[outcomes] for answer in answers])
        # Where the order is as sure as a drawn arrow and hardly any graph has a path, it is zero.
        ordered = (weights @ (ends[:, 1] == 0).all(axis=0) > ARROW_BAR) & (paths < _TAIL)
        low[ordered] = high[ordered] = estimate[ordered] = 0
        agreeing[ordered], names = 1, self._nodes.latent_names
        for k, outcome in enumerate(outcomes.tolist()):
            bounded = high[k] - low[k] <= _WIDEST * abs(step) + 1e-9
            identified = bool(bounded and agreeing[k] > ARROW_BAR)
            yield Effect(
                names[cause],
                names[outcome],
                float(estimate[k]) if identified else math.nan,
                float(low[k]) + 0.0 if bounded else -math.inf,
                float(high[k]) + 0.0 if bounded else math.inf,
                identified,
                identified and bool(agreeing[k] < 1 - _TAIL),
                min(float(paths[k]), 1.0),
            )

    def _follow_curves(
        self,
        cause: int,
        outcomes: Ints,
        between: tuple[float, float],
        answer: Answers,
        estimates: Floats,
        errors: Floats,
    ) -> None:
        """Replace, in place, the straight readings of the effects that pass through a curve."""
        assert self._curved is not None
        for k, outcome in enumerate(outcomes.tolist()):
            if answer.reached[outcome] and self._curved.passes(cause, outcome):
                for r in np.flatnonzero((errors[:, k] > 0) & (errors[:, k] < math.inf)):
                    parents = answer.parents[r] if answer.unsettled[outcome] else None
                    estimates[r, k], variance = self._curved.total(cause, outcome, between, parents)
                    errors[r, k] = math.sqrt(variance)


def _quantile(weights: Floats, means: Floats, errors: Floats, level: float) -> Floats:
    """Return a low quantile of each column's mixture of K normals, some of them points: (k,)."""
    finite = np.isfinite(errors)
    spread = np.where(finite, errors, 0)
    low, high = (means - 3 * spread).min(axis=0) - 1e-6, means.max(axis=0)
    for _ in range(40):
        middle = (low + high) / 2
        below = np.where(finite, ndtr((middle - means) / np.maximum(spread, 1e-300)), 1.0)
        past = weights @ below > level
        low, high = np.where(past, low, middle), np.where(past, middle, high)
    return np.where(weights @ ~finite > level, -math.inf, np.where(np.abs(high) < 1e-9, 0, high))
