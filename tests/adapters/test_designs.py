"""A baseline honours a design, or refuses it."""

import numpy as np
import pandas as pd
import pytest

from mc2vae_adapters.sklearn import MC2VAE
from mc2vae_plugin import discover
from mc2vae_plugin.errors import InputError

N = 1500
ARM = np.arange(N) % 3


@pytest.fixture(scope="module")
def experiment():
    """a -> b, and c alone. Arm 1 cuts b from a, and arm 2 shifts both b and c."""
    a, b, c = np.random.default_rng(0).standard_normal((3, N))
    b += a * (ARM != 1)
    return pd.DataFrame({"a": a, "b": b + 2 * (ARM == 2), "c": c + 2 * (ARM == 2), "arm": ARM})


@pytest.mark.parametrize(
    ("method", "option"),
    [("pc", "groups"), ("boss", "sample_weight"), ("gies", "time"), ("mc2vae-paper", "conditions")],
)
def test_a_design_that_is_not_honoured_is_refused(method, option, experiment):
    with pytest.raises(InputError, match=f"'{method}' cannot honour {option}="):
        discover(experiment, method=method, **{option: "arm"})


def test_conditions_take_a_shared_shift_out_of_a_baseline(experiment):
    assert discover(experiment.drop(columns="arm"), method="pc").graph.marks[1, 2]
    assert discover(experiment, method="pc", conditions="arm").graph.undirected_edges == [
        ("a", "b")
    ]


def test_gies_orients_by_targets(experiment):
    result = discover(experiment, method="gies", conditions="arm", targets={1: "b"})
    assert result.graph.directed_edges == [("a", "b")]
    with pytest.raises(InputError, match="every condition act on 'b'"):
        discover(experiment, method="gies", conditions="arm", targets=dict.fromkeys(range(3), "b"))


def test_lagged_pc_finds_a_lag_within_subjects(experiment):
    rng = np.random.default_rng(0)
    a, b = rng.standard_normal((2, 100, 30))
    b[:, 1:] += 0.6 * a[:, :-1]
    trait = rng.normal(0, 2, (100, 1)) + 0.1 * np.arange(30)
    who, when = np.indices(a.shape).reshape(2, -1)
    table = pd.DataFrame(
        {"who": who, "t": when, "a": (a + trait).ravel(), "b": (b + trait).ravel()}
    )
    result = discover(table, method="lagged-pc", id="who", time="t", alpha=1e-4)
    assert result.lagged_edges[["source", "target"]].to_numpy().tolist() == [["a", "b"]]
    expected = 0.6 * table["a"].std() / table["b"].std()
    assert result.lagged_edges["weight"].item() == pytest.approx(expected, abs=0.06)
    assert result.edges.empty and "To the next visit" in repr(result)
    with pytest.raises(InputError, match="needs id= and time="):
        discover(experiment, method="lagged-pc")


def test_the_estimator_passes_the_design_on(experiment):
    table, weights = experiment.assign(home=np.arange(N) // 2), 1.0 + ARM
    estimator = MC2VAE(groups="home", conditions="arm", targets={1: ["b"]}, reliability={"a": 0.9})
    assert estimator.fit_transform(table, sample_weight=weights).shape == (N, 3)
    design = estimator.result_.design
    assert (design.groups, design.targets) == (N // 2, {"1": ["b"]})
    assert design.effective_size == pytest.approx(N * 6 / 7)
