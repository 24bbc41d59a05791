"""A quick search over causal orders on regression scores (after BOSS and FLOP).

Each node is regressed on *terms*: groups of regressors that belong to an earlier node. A node
offers its own latents as one term, and may offer curved functions of them as another.
"""

import math
from typing import NamedTuple

import numpy as np

from mc2vae_plugin.arrays import Bools, Floats, Ints
from mc2vae_plugin.kernels import in_place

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
    (terms, nodes), size = regressions.price.shape, len(regressions.gram)
    state, trial, best = (
        _State(np.argsort(order), np.zeros((nodes, terms), bool), np.zeros(nodes)) for _ in range(3)
    )
    order, work, index = order.copy(), np.empty((size, size)), np.empty(size, np.int64)
    _improve(regressions, state, trial, best, order, work, index)
    return state.chosen, order, float(state.cost.sum())


@in_place
def _improve(
    regressions: Regressions,
    state: _State,
    trial: _State,
    best: _State,
    order: Ints,
    work: Floats,
    index: Ints,
) -> None:
    nodes, terms = state.chosen.shape
    for node in range(nodes):
        _select(regressions, state, node, node, work, index)
    idle, turn, spent = 0, 0, 0.0
    while idle < nodes and spent < _WORK:
        node, best_gain = turn % nodes, 0.0
        for direction in range(-1, 2, 2):
            spent += nodes * terms * (_copy(state, trial) / nodes) ** 3 / 2
            place, gain = state.position[node] + direction, 0.0
            while 0 <= place < nodes:
                other = order[place]
                early, late = (node, other) if direction < 0 else (other, node)
                if regressions.required[late, early]:
                    break
                trial.position[other], trial.position[node] = place - direction, place
                gain += trial.cost[node] + trial.cost[other]
                _select(regressions, trial, early, late, work, index)
                _select(regressions, trial, late, early, work, index)
                gain -= trial.cost[node] + trial.cost[other]
                if gain > best_gain + 1e-3:  # rounding must not choose among equivalent orders
                    best_gain = gain
                    _copy(trial, best)
                place += direction
        idle, turn = idle + 1, turn + 1
        if best_gain:
            _copy(best, state)
            for other in range(nodes):
                order[state.position[other]] = other
            idle = 0


@in_place
def _copy(source: _State, target: _State) -> int:
    """Copy a state, and count its chosen terms."""
    count = 0
    for node in range(len(source.cost)):
        target.position[node], target.cost[node] = source.position[node], source.cost[node]
        for term in range(source.chosen.shape[1]):
            target.chosen[node, term] = source.chosen[node, term]
            count += source.chosen[node, term]
    return count


@in_place
def _select(
    regressions: Regressions, state: _State, node: int, moved: int, work: Floats, index: Ints
) -> None:
    """Add and drop terms of earlier nodes until no single change lowers the node's cost.

    Nothing changes unless the node that `moved` past it takes a term away, or offers a useful one.
    """
    gram, n, starts, node_of, price, required = regressions
    position, chosen, cost = state
    nodes, terms = chosen.shape
    stale = moved == node
    for term in range(moved, terms * (position[moved] > position[node]), nodes):
        stale |= chosen[node, term]
        chosen[node, term] = False
    if moved == node:
        for other in range(nodes):
            chosen[node, other] = required[other, node]
    # Go round the terms, `left` more times. Term -1 changes nothing, and so renews a stale cost.
    # A fresh regression tries only the terms of `moved`, and goes round if one of them is useful.
    term, stride, left = (-1, 1, terms + 1) if stale else (moved, nodes, terms // nodes)
    while left:
        if term < 0 or (
            position[node_of[term]] < position[node]
            and price[term, node] < math.inf
            and not (term < nodes and required[term, node])
        ):
            trial, size = 0.0, 0 * node  # a plain 0 would be compiled for, as a further type
            for used in range(terms):
                if chosen[node, used] != (used == term):
                    trial += price[used, node]
                    for variable in range(starts[used], starts[used + 1]):
                        index[size], size = variable, size + 1
            trial += n * _log_det(gram, index, size, starts[node], starts[node + 1], n, work)
            if term < 0:
                cost[node] = trial
            elif trial < cost[node] - 1e-6:
                cost[node], chosen[node, term] = trial, not chosen[node, term]
                term, stride, left = (term, 1, terms) if stride == 1 else (-1, 1, terms + 1)
        term, left = term + stride, left - 1
        if term >= terms:
            term = 0


@in_place
def _log_det(
    gram: Floats, index: Ints, count: int, first: int, last: int, n: float, work: Floats
) -> float:
    """Return log det of the covariance that `index[:count]` leave of the variables `first:last`."""
    size = count + last - first
    if size > n / 2 + 2 and count:
        return math.inf
    for a in range(size):
        if a >= count:
            index[a] = first + a - count
        for b in range(a + 1):
            work[a, b] = gram[index[a], index[b]]
    spread = 1.0
    for e in range(size):  # Gaussian elimination, which needs no square roots
        if not work[e, e] > 0:
            return math.inf
        if e >= count:
            spread *= work[e, e]
        scale = 1 / work[e, e]
        for a in range(e + 1, size):
            factor = work[a, e] * scale
            for b in range(e + 1, a + 1):
                work[a, b] -= factor * work[b, e]
    return math.log(spread)
