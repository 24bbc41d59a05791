import copy

import numpy as np
import pandas as pd
import pytest

from mc2vae_plugin import Graph, discover

AWKWARD = ['<b>=1+1"', r"$\frac{$ $x$", "[red]\\", "=HYPERLINK(1)", "R&amp;D é"]


def measured(latents, rng):
    """Return four noisy columns for each latent, named after it."""
    return {
        name: pd.DataFrame(
            s[:, None] / s.std() + 0.6 * rng.standard_normal((len(s), 4)),
            columns=[f"{name}{k}" for k in range(4)],
        )
        for name, s in latents.items()
    }


def lopsided_data(names):
    """Return a -> c <- b with opposite signs, c -> d, and the undirected a -- e."""
    rng = np.random.default_rng(0)
    a, b, c, d, e = rng.standard_normal((5, 800))
    c += a - b
    return measured(dict(zip(names, (a, b, c, d + c, e + a), strict=True)), rng)


@pytest.fixture(scope="session")
def plain_data():
    return lopsided_data("abcde")


@pytest.fixture(scope="session")
def plain(plain_data):
    return discover(plain_data)


@pytest.fixture(scope="session")
def awkward():
    """The same graph with awkward names, gaps, a covariate, knowledge and a bootstrap."""
    data = lopsided_data(AWKWARD)
    data[AWKWARD[3]].iloc[:200] = np.nan
    return discover(
        data,
        covariates=pd.DataFrame({"<i>age": np.random.default_rng(1).normal(size=800)}),
        knowledge={"forbidden": [(AWKWARD[3], AWKWARD[0])]},
        bootstrap=4,
        n_jobs=1,
        seed=7,
    )


@pytest.fixture(scope="session")
def curved():
    rng = np.random.default_rng(0)
    dose, response, other = rng.standard_normal((3, 1000))
    response = 0.5 * response + 2 * np.abs(dose)
    return discover(measured({"dose": dose, "response": response, "other": other}, rng))


@pytest.fixture(scope="session")
def empty():
    rng = np.random.default_rng(0)
    return discover(measured(dict(zip("abc", rng.standard_normal((3, 200)), strict=True)), rng))


def _redrawn(result, *edges):
    """Return `result` with the edges `(source, symbol, target, support, direction, hidden)`."""
    nodes = result.graph.nodes
    marks = pd.DataFrame(0, nodes, nodes)
    supports = ["support", "direction_support", "hidden_support"]
    pairs = result.pairs.set_index(["source", "target"])[supports] * 0.0
    rows = []
    for source, symbol, target, support, direction, hidden in edges:
        ends = ({"-": 1, "<": 2, ">": 2, "o": 3}[end] for end in (symbol[0], symbol[-1]))
        marks.loc[target, source], marks.loc[source, target] = ends
        pairs.loc[(source, target), :] = support, direction, hidden
        pairs.loc[(target, source), :] = support, 0.0, hidden
        kind = {"directed": symbol == "->", "hidden": symbol == "<->", "curved": False}
        numbers = dict(zip(supports, (support, direction, hidden), strict=True))
        numbers |= {"weight": 0.4, "std_error": 0.05}
        rows.append({"source": source, "target": target, "oriented_by": "", **kind, **numbers})
    tables = {"edges": pd.DataFrame(rows), "pairs": pairs.reset_index()}
    tables |= {"diagnostics": result.diagnostics, "near_misses": result.near_misses}
    changed = copy.copy(result)
    changed.__class__ = type("Redrawn", (type(result),), tables)  # covers read-only properties
    vars(changed).update(tables, graph=Graph.from_marks(nodes, marks), effects=result.effects)
    return changed


@pytest.fixture(scope="session")
def redrawn():
    return _redrawn


@pytest.fixture(scope="session")
def confounded(plain):
    """One hidden cause of a, b and c; another of d and e; and a doubtful arrow."""
    shared = [(x, "<->", y, 1.0, 0.0, 0.8) for x, y in ("ab", "ac", "bc")]
    return _redrawn(
        plain, ("c", "->", "d", 0.97, 0.55, 0.3), ("d", "<->", "e", 0.9, 0, 0.7), *shared
    )
