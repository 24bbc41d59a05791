"""Total effects over the whole equivalence class."""

import math
from dataclasses import asdict, dataclass
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd

from mc2vae_plugin.arrays import Bools
from mc2vae_plugin.errors import InputError
from mc2vae_plugin.results.effects.curved import CurvedEffects
from mc2vae_plugin.results.effects.linear import LinearEffects
from mc2vae_plugin.results.effects.orientations import (
    parent_sets,
    possible_descendants,
    unsettled_outcomes,
)
from mc2vae_plugin.results.interventions import finite_number

_Z95 = 1.959964
#: A cause with more possible sets of parents gets an unbounded range. It takes ten undirected
#: neighbours, all adjacent to one another.
MOST_PARENT_SETS = 512


@dataclass(frozen=True)
class Effect:
    """The total effect of one latent on another, in latent standard deviations.

    If `identified`, `low` to `high` is a 95% interval around `estimate`. Otherwise the effect
    depends on an undirected edge: `estimate` is NaN, and `low` to `high` spans the intervals of
    all the DAGs that the graph stands for.
    """

    cause: str
    outcome: str
    estimate: float
    low: float
    high: float
    identified: bool

    def __str__(self) -> str:
        subject = f"The effect of {self.cause} on {self.outcome}"
        span = f"{self.low:.2f} to {self.high:.2f}"
        if self.identified:
            return f"{subject} is {self.estimate:.2f} SD (95% interval {span})."
        return (
            f"{subject} is not identified: it ranges from {span} SD, depending on the direction "
            f"of the undirected edges at {self.cause}."
        )


def total_effect(
    effects: LinearEffects | CurvedEffects, cause: str, outcome: str, between: Any
) -> Effect:
    """Return the change in the outcome's mean as the cause is set from one value to another."""
    nodes = effects.nodes
    i, j = nodes.place(cause, "as the cause"), nodes.place(outcome, "as the outcome")
    if i == j:
        raise InputError(f"The cause and the outcome are both {cause!r}. Name two channels.")
    if np.shape(between) != (2,):
        raise InputError(f"between must be two values such as (0, 1), but got {between!r}.")
    start, end = (finite_number(value, "Each value of between") for value in between)
    return _Cause(effects, i).effect_on(j, (start, end))


def all_effects(effects: LinearEffects | CurvedEffects) -> pd.DataFrame:
    """Return a row for each pair of latents that a causal path may join."""
    nodes, rows = effects.nodes, []
    for latent in range(len(nodes.owner) if nodes.dag is not None else 0):
        cause = _Cause(effects, latent)
        outcomes = nodes.latents_of(cause.reached).tolist()
        rows += [asdict(cause.effect_on(outcome, (0.0, 1.0))) for outcome in outcomes]
    numeric = {"estimate": float, "low": float, "high": float, "identified": bool}
    return pd.DataFrame(rows, columns=["cause", "outcome", *numeric]).astype(numeric)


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

    def effect_on(self, outcome: int, between: tuple[float, float]) -> Effect:
        nodes = self.effects.nodes
        names = nodes.latent_names[self.latent], nodes.latent_names[outcome]
        if not self.reached[nodes.owner[outcome]]:
            return Effect(*names, 0.0, 0.0, 0.0, True)
        if not self.unsettled[nodes.owner[outcome]]:
            estimate, variance = self.effects.total(self.latent, outcome, between)
            return Effect(*names, estimate, *_span([(estimate, variance)]), True)
        if len(self.parent_sets) > MOST_PARENT_SETS:
            return Effect(*names, math.nan, -math.inf, math.inf, False)
        answers = [
            self.effects.total_given(self.latent, outcome, between, parents)
            for parents in self.parent_sets
        ]
        return Effect(*names, math.nan, *_span(answers), False)


def _span(answers: list[tuple[float, float]]) -> tuple[float, float]:
    estimates, variances = np.transpose(answers)
    margins = _Z95 * np.sqrt(variances)
    return float((estimates - margins).min()), float((estimates + margins).max())
