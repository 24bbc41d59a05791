"""What the user already knows about the graph."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import permutations
from numbers import Integral
from typing import Any

import numpy as np

from mc2vae_plugin.arrays import Bools, Ints
from mc2vae_plugin.errors import InputError
from mc2vae_plugin.graph.equivalence import descendants
from mc2vae_plugin.names import listing
from mc2vae_plugin.spelling import respell, unknown_name

Pair = tuple[str, str]


@dataclass(frozen=True)
class Constraints:
    """Knowledge as matrices over the channels: `[i, j]` speaks of the arrow i -> j."""

    required: Bools
    forbidden: Bools
    #: The channels that have no cause, not even a hidden one: (M,).
    randomised: Bools

    @classmethod
    def none(cls, n_channels: int) -> "Constraints":
        """Return the constraints that every graph meets."""
        required, forbidden = np.zeros((2, n_channels, n_channels), dtype=bool)
        return cls(required, forbidden, np.zeros(n_channels, dtype=bool))

    def select(self, order: Ints) -> "Constraints":
        """Return the constraints with the channels in this order."""
        square = np.ix_(order, order)
        required, forbidden = (x[square].copy("C") for x in (self.required, self.forbidden))
        return Constraints(required, forbidden, self.randomised[order])

    def __bool__(self) -> bool:
        return bool(self.required.any() or self.forbidden.any())


@dataclass(frozen=True, init=False)
class Knowledge:
    """Facts about the graph, by channel name.

    `tiers` are lists of channels, earliest first: no arrow runs into an earlier tier, and a
    channel in no tier is free. `required` and `forbidden` are (cause, effect) pairs. To rule an
    edge out altogether, forbid both directions. Nothing causes a `randomised` channel, not even a
    hidden cause, so its total effects are known whatever else is in doubt.
    """

    tiers: tuple[tuple[str, ...], ...]
    required: tuple[Pair, ...]
    forbidden: tuple[Pair, ...]
    randomised: tuple[str, ...]

    def __init__(
        self,
        tiers: Iterable[Iterable[str] | str] | None = None,
        required: Iterable[Sequence[str]] | None = None,
        forbidden: Iterable[Sequence[str]] | None = None,
        randomised: Iterable[str] | str | None = None,
    ) -> None:
        object.__setattr__(self, "tiers", _read_tiers(tiers))
        object.__setattr__(self, "required", _read_pairs(required, "required"))
        object.__setattr__(self, "forbidden", _read_pairs(forbidden, "forbidden"))
        object.__setattr__(self, "randomised", _read_names(randomised, "randomised"))
        self.constraints(self._mentioned())  # contradictions show before any data are read

    def __bool__(self) -> bool:
        return bool(any(self.tiers) or self.required or self.forbidden or self.randomised)

    def constraints(self, names: Sequence[str]) -> Constraints:
        """Return these facts over the channels `names`; tiers become forbidden arrows."""
        place = {name: m for m, name in enumerate(names)}
        for name in self._mentioned():
            if name not in place:
                raise unknown_name("channel", name, names, "in the knowledge")
        result = Constraints.none(len(names))
        rank = np.full(len(names), np.nan)
        for number, tier in enumerate(self.tiers):
            rank[[place[name] for name in tier]] = number
        backward = rank[:, None] > rank
        result.forbidden[backward] = True
        for matrix, pairs in ((result.required, self.required), (result.forbidden, self.forbidden)):
            for cause, effect in pairs:
                matrix[place[cause], place[effect]] = True
        result.randomised[[place[name] for name in self.randomised]] = True
        result.forbidden[:] |= result.randomised & ~np.eye(len(names), dtype=bool)
        if self.required:
            _refuse_contradictions(result, backward, names)
        return result

    def _mentioned(self) -> list[str]:
        groups = (*self.tiers, *self.required, *self.forbidden, self.randomised)
        return list(dict.fromkeys(name for group in groups for name in group))


def read_knowledge(knowledge: Any, names: Sequence[str] | None = None) -> Knowledge:
    """Accept a `Knowledge`, a dict of its arguments, causal-learn's kind, or None.

    causal-learn's rules may be patterns, which only mean something once `names` are known.
    """
    if knowledge is None:
        return Knowledge()
    if isinstance(knowledge, Knowledge):
        return _respelt(knowledge, names) if names else knowledge
    if isinstance(knowledge, Mapping):
        fields = ("tiers", "required", "forbidden", "randomised")
        for key in knowledge:
            if key not in fields:
                raise unknown_name("key", key, fields, "in the knowledge")
        return read_knowledge(Knowledge(**knowledge), names)
    if hasattr(knowledge, "is_forbidden") and hasattr(knowledge, "is_required"):
        return _from_causal_learn(knowledge, names or ())
    raise InputError(
        "knowledge must be a Knowledge, a dict with tiers, required, forbidden or randomised, or "
        f"causal-learn's BackgroundKnowledge, but got {type(knowledge).__name__}."
    )


def _respelt(knowledge: Knowledge, names: Sequence[str]) -> Knowledge:
    """Let a name match its channel in another letter case, or with stray spaces."""
    if set(knowledge._mentioned()) <= set(names):
        return knowledge
    parts = (knowledge.tiers, knowledge.required, knowledge.forbidden)
    tiers, required, forbidden = (
        [[respell(x, names) for x in xs] for xs in part] for part in parts
    )
    return Knowledge(tiers, required, forbidden, [respell(x, names) for x in knowledge.randomised])


def _from_causal_learn(background: Any, names: Sequence[str]) -> Knowledge:
    from causallearn.graph.GraphNode import GraphNode

    patterns = (*background.forbidden_pattern_rules_specs, *background.required_pattern_rules_specs)
    for pattern in sorted({pattern for pair in patterns for pattern in pair}) if names else ():
        if not any(re.match(pattern, name) for name in names):
            raise InputError(
                f"The pattern {pattern!r} in the knowledge matches no channel. It is a regular "
                f"expression, and the channels are {listing(names)}."
            )
    # Its own queries ignore unknown names in silence, so the named nodes are asked about too.
    rules = (*background.forbidden_rules_specs, *background.required_rules_specs)
    tiers = [background.tier_map[number] for number in sorted(background.tier_map)]
    named = sorted({node.get_name() for group in (*rules, *tiers) for node in group})
    pairs = list(permutations([GraphNode(name) for name in dict.fromkeys([*names, *named])], 2))
    return Knowledge(
        [sorted(node.get_name() for node in tier) for tier in tiers],
        [(a.get_name(), b.get_name()) for a, b in pairs if background.is_required(a, b)],
        [(a.get_name(), b.get_name()) for a, b in pairs if background.is_forbidden(a, b)],
    )


def _is_name(value: object) -> bool:
    return isinstance(value, str | Integral)  # integer labels become text, as channel names do


def _read_list(value: Any, what: str, example: str) -> list[Any]:
    if value is None:
        return []
    if isinstance(value, str | Mapping) or not isinstance(value, Iterable):
        raise InputError(f"{what} must be a list such as {example}, but got {value!r}.")
    return list(value)


def _read_names(value: Any, what: str) -> tuple[str, ...]:
    example = "['amyloid', 'tau']"
    names = [value] if _is_name(value) else _read_list(value, what, example)
    for name in names:
        if not _is_name(name):
            raise InputError(f"{what} holds channel names, as in {example}, but got {name!r}.")
    return tuple(dict.fromkeys(map(str, names)))


def _read_tiers(tiers: Any) -> tuple[tuple[str, ...], ...]:
    example = "[['genes'], ['amyloid', 'tau']]"
    if isinstance(tiers, set | frozenset):
        raise InputError(f"tiers need an order, which a set lacks. Write a list: {example}.")
    result: list[tuple[str, ...]] = []
    for tier in _read_list(tiers, "tiers", example):
        members = _read_names(tier, "A tier")
        for name in members:
            if any(name in earlier for earlier in result):
                raise InputError(f"Channel {name!r} is in two tiers. Keep it in one.")
        result.append(members)
    return tuple(result)


def _read_pairs(pairs: Any, what: str) -> tuple[Pair, ...]:
    example = "[('amyloid', 'tau')]"
    result = []
    for pair in _read_list(pairs, what, example):
        is_pair = isinstance(pair, tuple | list | np.ndarray) and len(pair) == 2
        if not is_pair or not all(map(_is_name, pair)):
            raise InputError(
                f"{what} must be a list of (cause, effect) pairs such as {example}, but it holds "
                f"{pair!r}."
            )
        cause, effect = map(str, pair)
        if cause == effect:
            raise InputError(f"The {what} edge {cause!r} -> {effect!r} is a loop. Remove it.")
        result.append((cause, effect))
    return tuple(dict.fromkeys(result))


def _refuse_contradictions(constraints: Constraints, backward: Bools, names: Sequence[str]) -> None:
    for i, j in np.argwhere(constraints.required & constraints.forbidden):
        clash = "runs into an earlier tier" if backward[i, j] else "is also forbidden"
        clash = "runs into a randomised channel" if constraints.randomised[j] else clash
        raise InputError(
            f"The knowledge contradicts itself: the required edge {names[i]!r} -> {names[j]!r} "
            f"{clash}. Remove one of the two statements."
        )
    reach = descendants(constraints.required)
    if reach.diagonal().any():
        cycle = ", ".join(repr(names[m]) for m in np.flatnonzero(reach.diagonal()).tolist())
        raise InputError(f"The required edges form a cycle through {cycle}. Remove one of them.")
    for i, j in np.argwhere(reach & backward):
        raise InputError(
            f"The knowledge contradicts itself: required edges lead from {names[i]!r} to "
            f"{names[j]!r}, which is in an earlier tier. Remove one of them, or change the tiers."
        )
