"""What the undirected edges at a cause leave open, found without listing the whole class.

All graphs here are closed under Meek's rules; `[i, j]` with `[j, i]` is an undirected edge.
"""

from collections.abc import Iterator

import numpy as np

from mc2vae_plugin.arrays import Bools
from mc2vae_plugin.graph.equivalence import propagate

#: A cause with more possible sets of parents gets an unbounded range. It takes ten undirected
#: neighbours, all adjacent to one another.
MOST_PARENT_SETS = 512


def parent_sets(marks: Bools, node: int) -> Iterator[Bools]:
    """Yield, as masks, each set of parents that `node` has in some member of the class.

    Undirected neighbours can be turned into parents together exactly if that makes no collider
    and no directed triangle at the node (IDA's local rule, which Fang and He 2020 extend to
    graphs with background knowledge).
    """
    arrows, adjacent = marks & ~marks.T, marks | marks.T
    neighbours = np.flatnonzero(marks[node] & marks[:, node])
    # An arrow between two neighbours takes its tail along with its head.
    above = arrows & (marks[node] & marks[:, node])[:, None]

    def grow(chosen: list[int], candidates: list[int]) -> Iterator[Bools]:
        parents = arrows[:, node].copy()
        parents[chosen] = True
        if not above[~parents][:, chosen].any():
            yield parents
        for k, added in enumerate(candidates):
            rest = [other for other in candidates[k + 1 :] if adjacent[added, other]]
            yield from grow([*chosen, added], rest)

    yield from grow([], neighbours.tolist())


def possible_descendants(marks: Bools, node: int) -> Bools:
    """Return the nodes that descend from `node` in some member of the class.

    Only unshielded paths are followed, as others may hide a cycle (Perković et al. 2017).
    """
    adjacent = marks | marks.T | np.eye(len(marks), dtype=bool)
    walked = np.zeros_like(marks)
    walked[node] = marks[node]
    steps = [(node, child) for child in np.flatnonzero(marks[node]).tolist()]
    while steps:
        before, here = steps.pop()
        onward = marks[here] & ~adjacent[before] & ~walked[here]
        walked[here] |= onward
        steps += [(here, child) for child in np.flatnonzero(onward).tolist()]
    return np.asarray(walked.any(axis=0))


def unsettled_outcomes(marks: Bools, cause: int) -> Bools:
    """Return the nodes on which members of the class disagree about the effect of `cause`.

    They are those that a causal path can reach by leaving `cause` along an undirected edge.
    """
    unsettled = np.zeros(len(marks), dtype=bool)
    for neighbour in np.flatnonzero(marks[cause] & marks[:, cause]).tolist():
        turned = marks.copy()
        turned[neighbour, cause] = False
        unsettled |= possible_descendants(propagate(turned), neighbour)
        unsettled[neighbour] = True
    return unsettled
