"""Whatever comes in, out comes a valid graph that honours the knowledge, or one of our errors."""

import contextlib

import numpy as np
import pandas as pd
import pytest

from mc2vae_plugin import FitError, InputError, Knowledge, NotIdentifiedError, discover, load
from mc2vae_plugin.graph.equivalence import descendants


def awkward_channel(latent, rng):
    n, p = len(latent), rng.choice([1, 2, 3, 8, 30, 200], p=[0.2, 0.15, 0.2, 0.3, 0.1, 0.05])
    x = np.outer(latent, rng.normal(size=p)) + rng.choice([1e-3, 0.5, 3]) * rng.normal(size=(n, p))
    kind = rng.integers(8)
    x = {0: np.round(x).clip(-2, 2), 1: (x > 1.5) * 1.0, 2: np.exp(x / 2)}.get(kind, x)
    if rng.random() < 0.15:
        x = np.column_stack([x, np.ones(n), x[:, 0], x.sum(axis=1)])
    if rng.random() < 0.3:
        x = x * 10.0 ** rng.uniform(-8, 8, x.shape[1]) + rng.choice([0, 1e3])
    if rng.random() < 0.3:
        x[rng.random(x.shape) < rng.uniform(0, 0.4)] = np.nan
    if rng.random() < 0.3:
        x[rng.random(n) < rng.uniform(0, 0.7)] = np.nan
    return x


def random_request(seed):
    rng = np.random.default_rng(seed)
    n, m = rng.choice([12, 40, 150, 600], p=[0.1, 0.3, 0.4, 0.2]), rng.integers(2, 7)
    weights = np.triu(rng.normal(size=(m, m)) * (rng.random((m, m)) < 0.6), 1)
    latents = rng.standard_t(rng.choice([3, 100]), (n, m)) @ np.linalg.inv(np.eye(m) - weights)
    names = [f"c{i}" for i in range(m)]
    data = {
        name: awkward_channel(s / s.std(), rng) for name, s in zip(names, latents.T, strict=True)
    }
    order = rng.permutation(names).tolist()  # the knowledge is consistent, but need not be true
    pairs = [(a, b) for i, a in enumerate(order) for b in order[i + 1 :]]
    required = [pair for pair in pairs if rng.random() < 0.15]
    either_way = [*pairs, *(pair[::-1] for pair in pairs)]
    forbidden = [pair for pair in either_way if pair not in required and rng.random() < 0.15]
    tiers = [order[:1], order[2:]] if rng.random() < 0.3 else []
    covariates = rng.normal(size=(n, 2)) + latents[:, :1] if rng.random() < 0.3 else None
    knowledge = Knowledge(tiers, required, forbidden) if rng.random() < 0.7 else Knowledge()
    return data, covariates, knowledge


def check(seed, folder):
    data, covariates, knowledge = random_request(seed)
    try:
        result = discover(data, covariates=covariates, knowledge=knowledge)
    except (InputError, FitError):
        return False
    marks, constraints = result.graph.adjacency != 0, knowledge.constraints(list(data))
    dag, supports = result.fit.member.dag, result.fit.supports
    assert result.graph.nodes == list(data) and not descendants(dag).trace()
    assert dag[result.graph.arrows].all() and not (dag & ~marks).any()
    assert not (marks & ~result.graph.hidden & constraints.forbidden).any()
    assert not supports.direction[constraints.forbidden].any()
    assert (supports.direction + supports.direction.T <= supports.link + 1e-9).all()
    assert (marks & ~marks.T)[constraints.required].all()
    assert np.isfinite(result.latents.to_numpy()).all()
    assert np.isfinite(result.edges[["weight", "std_error"]].to_numpy()).all()
    effects = result.effects()
    assert (effects["low"] <= effects["high"]).all()
    result.save(folder / "fit")
    again = load(folder / "fit")
    assert repr(again) == repr(result) and repr(again.diagnostics) == repr(result.diagnostics)
    for name, filled in again.model.impute(data, covariates).items():
        seen = ~np.isnan(data[name])
        assert np.array_equal(filled.to_numpy()[seen], data[name][seen])
        assert np.isfinite(filled.to_numpy(float)[:, seen.any(axis=0)]).all()
    with contextlib.suppress(NotIdentifiedError):
        changed = again.model.counterfactual(data, {"c0": 1}, covariates)["c1"]
        assert np.array_equal(changed.isna(), np.isnan(data["c1"]))
    return True


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("first", [0, 10, 115])
def test_awkward_studies_end_well(first, tmp_path):
    assert sum(check(seed, tmp_path) for seed in range(first, first + 10)) >= 5


def random_design(seed):
    rng = np.random.default_rng([seed, 1])
    data, _, _ = random_request(seed)
    table = pd.concat([pd.DataFrame(x).add_prefix(f"{name}_") for name, x in data.items()], axis=1)
    n, design = len(table), {}
    table["person"], table["visit"] = np.divmod(np.arange(n), rng.choice([2, 4, 25]))
    table["w"] = rng.lognormal(0, rng.choice([0.1, 1.5]), n) * (rng.random(n) < 0.97)
    table["site"] = rng.choice(["a", "b", "c"], n, p=[0.6, 0.3, 0.1])
    kind = rng.integers(4)
    design |= [{}, {"groups": "person"}, {"groups": "person"}, {"id": "person", "time": "visit"}][
        kind
    ]
    if rng.random() < 0.5:
        design["sample_weight"] = "w"
    if rng.random() < 0.5:
        design["conditions"] = "site"
        if kind < 3 and rng.random() < 0.6:
            design["targets"] = {"b": ["c0"], "c": ["c0", "c1"][: rng.integers(1, 3)]}
    if rng.random() < 0.3:
        design["knowledge"] = Knowledge(randomised=["c1"])
    return table, {name: f"{name}_*" for name in data}, design


def check_design(seed, folder):
    table, channels, design = random_design(seed)
    try:
        result = discover(table, channels, **design)
    except (InputError, FitError):
        return False
    assert not descendants(result.graph.arrows).trace()
    for edges in (result.edges, result.lagged_edges):
        assert np.isfinite(edges[["weight", "std_error", "support"]].to_numpy(float)).all()
    if "knowledge" in design:
        assert not result.pairs.query("target == 'c1'")["direction_support"].any()
    result.save(folder / "fit")
    assert repr(load(folder / "fit")) == repr(result)
    effects = result.effects()
    assert (effects["low"] <= effects["high"]).all()
    with contextlib.suppress(InputError):  # a constant column has no units
        effect = result.effect("c1", "c0_0")
        assert effect.low <= effect.high
    shuffled = discover(table.sample(frac=1, random_state=seed), channels, **design)
    assert np.allclose(shuffled.pairs["support"], result.pairs["support"], atol=0.15)
    return True


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_awkward_designs_end_well_in_any_order_of_rows(tmp_path):
    assert sum(check_design(seed, tmp_path) for seed in [*range(16), 64, 140]) >= 6
