"""Total effects over the whole equivalence class."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd

from mc2vae_plugin.arrays import Bools, Floats, Ints
from mc2vae_plugin.errors import InputError
from mc2vae_plugin.results.effects.curved import CurvedEffects
from mc2vae_plugin.results.effects.linear import LinearEffects
from mc2vae_plugin.results.effects.orientations import (
    MOST_PARENT_SETS,
    parent_sets,
    possible_descendants,
    unsettled_outcomes,
)
from mc2vae_plugin.results.effects.rivals import dissent
from mc2vae_plugin.results.interventions import finite_number

_Z95 = 1.959964


@dataclass(frozen=True)
class Effect:
    """The total effect of one latent on another, in latent standard deviations.

    If `identified`, `low` to `high` is a 95% interval around `estimate`. Otherwise the effect
    depends on an undirected edge: `estimate` is NaN, and `low` to `high` spans the intervals of
    all the DAGs that the graph stands for. If `contested`, a graph that fits almost as well gives
    an answer outside that span, which has been widened to hold that graph's interval too.
    """

    cause: str
    outcome: str
    estimate: float
    low: float
    high: float
    identified: bool
    contested: bool

    def __str__(self) -> str:
        subject = f"The effect of {self.cause} on {self.outcome}"
        span = f"{self.low:.2f} to {self.high:.2f}"
        widened = (
            " Graphs that fit almost as well disagree, and the bounds allow for it."
            * self.contested
        )
        if self.identified:
            return f"{subject} is {self.estimate:.2f} SD (95% interval {span}).{widened}"
        return (
            f"{subject} is not identified: it ranges from {span} SD, depending on the direction "
            f"of the undirected edges at {self.cause}.{widened}"
        )


def total_effect(
    effects: LinearEffects | CurvedEffects,
    rivals: Sequence[LinearEffects],
    cause: str,
    outcome: str,
    between: Any,
) -> Effect:
    """Return the change in the outcome's mean as the cause is set from one value to another."""
    nodes = effects.nodes
    i, j = nodes.place(cause, "as the cause"), nodes.place(outcome, "as the outcome")
    if i == j:
        raise InputError(f"The cause and the outcome are both {cause!r}. Name two channels.")
    if np.shape(between) != (2,):
        raise InputError(f"between must be two values such as (0, 1), but got {between!r}.")
    start, end = (finite_number(value, "Each value of between") for value in between)
    return _Cause(effects, i).effects_on(np.array([j]), (start, end), rivals)[0]


def all_effects(
    effects: LinearEffects | CurvedEffects, rivals: Sequence[LinearEffects]
) -> pd.DataFrame:
    """Return a row for each pair of latents that a causal path may join, here or in a rival."""
    nodes, rows = effects.nodes, []
    for latent in range(len(nodes.owner) if nodes.dag is not None else 0):
        cause = _Cause(effects, latent)
        outcomes = np.flatnonzero(nodes.owner != nodes.owner[latent])
        found = cause.effects_on(outcomes, (0.0, 1.0), rivals, keep_zeros=False)
        rows += [vars(effect) for effect in found]
    types = {"estimate": float, "low": float, "high": float, "identified": bool, "contested": bool}
    return pd.DataFrame(rows, columns=["cause", "outcome", *types]).astype(types)


class _Cause:
    """What the class says about one latent, worked out once for all its outcomes."""

    def __init__(self, effects: LinearEffects | CurvedEffects, latent: int) -> None:
        dag = effects.nodes.require_dag()
        marks, node = effects.nodes.marks, int(effects.nodes.owner[latent])
        self.effects, self.latent = effects, latent
        self.reached: Bools = possible_descendants(marks, node)
        self.unsettled = unsettled_outcomes(marks, node)
        self.parent_sets = list(islice(parent_sets(marks, node), MOST_PARENT_SETS + 1))
        fitted = dag[:, node]  # it may hold a collider that was withheld
        if not any(np.array_equal(fitted, parents) for parents in self.parent_sets):
            self.parent_sets.append(fitted)

    def effects_on(
        self,
        outcomes: Ints,
        between: tuple[float, float],
        rivals: Sequence[LinearEffects],
        keep_zeros: bool = True,
    ) -> list[Effect]:
        """Return the effects. Zeros are those that have no path here and that no rival contests."""
        nodes = self.effects.nodes
        reached = self.reached[nodes.owner[outcomes]]
        answers = np.zeros((3, len(outcomes)))  # estimate, low, high
        for k in np.flatnonzero(reached):
            answers[:, k] = self._answer(int(outcomes[k]), between)
        own, step = answers[1:].copy(), between[1] - between[0]
        contested = np.zeros(len(outcomes), dtype=bool)
        for places, estimates, variances in dissent(rivals, self.latent, outcomes, own, step):
            low, high = _intervals(estimates, variances)
            answers[1, places] = np.minimum(answers[1, places], low)
            answers[2, places] = np.maximum(answers[2, places], high)
            contested[places] = True
        effects = []
        for k in np.flatnonzero(keep_zeros | reached | contested):
            names = nodes.latent_names[self.latent], nodes.latent_names[outcomes[k]]
            estimate, *bounds = answers[:, k].tolist()
            flags = not math.isnan(estimate), bool(contested[k])
            effects.append(Effect(*names, estimate, bounds[0], bounds[1], *flags))
        return effects

    def _answer(self, outcome: int, between: tuple[float, float]) -> tuple[float, float, float]:
        """Return the estimate, NaN if the class disagrees, and the span of its intervals."""
        if not self.unsettled[self.effects.nodes.owner[outcome]]:
            answers = [self.effects.total(self.latent, outcome, between)]
            estimate = answers[0][0]
        elif len(self.parent_sets) > MOST_PARENT_SETS:
            return math.nan, -math.inf, math.inf
        else:
            given = partial(self.effects.total_given, self.latent, outcome, between)
            estimate, answers = math.nan, [given(parents) for parents in self.parent_sets]
        low, high = _intervals(*np.transpose(answers))
        return estimate, low.min(), high.max()


def _intervals(estimates: Floats, variances: Floats) -> tuple[Floats, Floats]:
    margins = _Z95 * np.sqrt(variances)
    return estimates - margins, estimates + margins
