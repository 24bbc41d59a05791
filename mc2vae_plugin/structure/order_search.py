"""A quick search over causal orders on regression scores (after BOSS and FLOP).

Each node is regressed on *terms*: groups of regressors that belong to an earlier node. A node
offers its own latents as one term, and may offer curved functions of them as another.
"""

import math
from typing import NamedTuple

import numpy as np

from mc2vae_plugin.arrays import Bools, Floats, Ints
from mc2vae_plugin.kernels import cholesky, inlined, kernel

#: A search's allowance, in parents cubed a regression: some seconds. Only dense graphs use it up.
_WORK = 1e10


class Regressions(NamedTuple):
    """M nodes and T terms over the variables of `gram`. Term m holds node m's own latents."""

    gram: Floats
    n: float
    starts: Ints  # (T + 1,): where each term's variables begin
    node_of: Ints  # (T,)
    price: Floats  # (T, M): the cost of a term in a node's regression
    #: (M, M): whether a node's latents must be in another's regression. An infinite price rules
    #: a term out.
    required: Bools


class _State(NamedTuple):
    position: Ints  # (M,): each node's place in the order
    chosen: Bools  # (M, T): the terms in each node's regression
    cost: Floats  # (M,)


def search_orders(regressions: Regressions, order: Ints) -> tuple[Bools, Ints, float]:
    """Improve `order`, which must suit the required terms, by moving one node at a time.

    Returns the terms in each node's regression (M, T), the order, and the total cost.
    """
    terms, nodes = regressions.price.shape
    state = _State(np.argsort(order), np.zeros((nodes, terms), bool), np.zeros(nodes))
    _improve(
        regressions,
        state,
        np.empty_like(regressions.gram),
        np.empty(len(regressions.gram), np.int64),
    )
    return state.chosen, np.argsort(state.position), float(state.cost.sum())


@kernel
def _improve(regressions: Regressions, state: _State, work: Floats, index: Ints) -> None:
    position, chosen, cost = state
    nodes, terms = chosen.shape
    order = np.empty(nodes, np.int64)
    for node in range(nodes):
        order[position[node]] = node
        _select(regressions, state, node, work, index)
    trial = _State(position.copy(), chosen.copy(), cost.copy())
    best = _State(position.copy(), chosen.copy(), cost.copy())
    idle, node, spent = 0, 0, 0.0
    while idle < nodes and spent < _WORK:
        spent += nodes * terms * (chosen.sum() / nodes) ** 3
        best_gain = 0.0
        for direction in (-1, 1):
            _copy(state, trial)
            place, gain = position[node] + direction, 0.0
            while 0 <= place < nodes:
                other = order[place]
                early, late = (node, other) if direction < 0 else (other, node)
                if regressions.required[late, early]:
                    break
                trial.position[other], trial.position[node] = place - direction, place
                gain += trial.cost[node] + trial.cost[other]
                # Nothing changes unless `early` loses a term, or `late` gains a useful one.
                for term in range(late, terms, nodes):
                    if trial.chosen[early, term]:
                        _select(regressions, trial, early, work, index)
                for term in range(early, terms, nodes):
                    if _toggle(regressions, trial, late, term, work, index):
                        _select(regressions, trial, late, work, index)
                gain -= trial.cost[node] + trial.cost[other]
                if gain > best_gain + 1e-3:  # rounding must not choose among equivalent orders
                    best_gain = gain
                    _copy(trial, best)
                place += direction
        idle += 1
        if best_gain:
            _copy(best, state)
            for other in range(nodes):
                order[position[other]] = other
            idle = 0
        node = (node + 1) % nodes


@kernel
def _copy(source: _State, target: _State) -> None:
    for node in range(len(source.cost)):
        target.position[node], target.cost[node] = source.position[node], source.cost[node]
        for term in range(source.chosen.shape[1]):
            target.chosen[node, term] = source.chosen[node, term]


@kernel
def _select(regressions: Regressions, state: _State, node: int, work: Floats, index: Ints) -> None:
    """Add and drop terms of earlier nodes until no single change lowers the node's cost."""
    position, chosen, cost = state
    terms = chosen.shape[1]
    for term in range(terms):
        chosen[node, term] &= position[regressions.node_of[term]] < position[node]
    for other in range(len(cost)):
        chosen[node, other] |= regressions.required[other, node]
    cost[node] = _cost(regressions, chosen, node, work, index)
    idle, term = 0, 0
    while idle < terms:
        idle += 1
        earlier = position[regressions.node_of[term]] < position[node]
        if earlier and _toggle(regressions, state, node, term, work, index):
            idle = 1
        term = (term + 1) % terms


@inlined
def _toggle(
    regressions: Regressions, state: _State, node: int, term: int, work: Floats, index: Ints
) -> bool:
    """Add or drop one term if that lowers the node's cost, and say whether it did."""
    fixed = term < len(state.cost) and regressions.required[term, node]
    if fixed or regressions.price[term, node] == math.inf:
        return False
    state.chosen[node, term] = not state.chosen[node, term]
    cost = _cost(regressions, state.chosen, node, work, index)
    if cost < state.cost[node] - 1e-6:
        state.cost[node] = cost
        return True
    state.chosen[node, term] = not state.chosen[node, term]
    return False


@inlined
def _cost(regressions: Regressions, chosen: Bools, node: int, work: Floats, index: Ints) -> float:
    """Return `n log det(residual covariance)` plus the terms' prices."""
    gram, n, starts, _, price, _ = regressions
    cost, size = 0.0, 0
    for term in range(chosen.shape[1]):
        if chosen[node, term]:
            cost += price[term, node]
            for variable in range(starts[term], starts[term + 1]):
                index[size], size = variable, size + 1
    regressors = size
    for variable in range(starts[node], starts[node + 1]):
        index[size], size = variable, size + 1
    if size > n / 2 + 2 and regressors:
        return math.inf
    for a in range(size):
        for b in range(a + 1):
            work[a, b] = gram[index[a], index[b]]
    if cholesky(work, size) == math.inf:
        return math.inf
    spread = 1.0
    for a in range(regressors, size):
        spread *= work[a, a]
    return cost + 2 * n * math.log(spread)
