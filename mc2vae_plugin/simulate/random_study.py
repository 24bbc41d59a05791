"""Random studies of a given design."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from mc2vae_plugin.arrays import Floats
from mc2vae_plugin.graph import Graph
from mc2vae_plugin.simulate import flaws
from mc2vae_plugin.simulate import latents as scm
from mc2vae_plugin.simulate.columns import draw_columns, record
from mc2vae_plugin.simulate.design import Design
from mc2vae_plugin.simulate.panel import run_panel
from mc2vae_plugin.simulate.rows import Rows
from mc2vae_plugin.simulate.simulated import Simulated


def simulate(design: Design, seed: int | Sequence[int] = 0) -> Simulated:
    """Draw a graph, its latents and their columns. Channels are named `c1`, `c2`, and so on."""
    rng = np.random.default_rng(seed)
    names = [f"c{m + 1}" for m in range(design.channels)]
    dag = scm.random_dag(design.channels, design.edges, rng)
    sizes = rng.integers(design.latents[0], design.latents[1] + 1, design.channels)
    owner = np.repeat(np.arange(design.channels), sizes)
    weights = scm.random_weights(dag, owner, design, rng)
    rows, first_latent = Rows.draw(design, rng), np.cumsum(sizes) - sizes

    covariates = rng.standard_normal((design.subjects, design.covariates))[rows.subject]
    covariates[:, 1::2] = np.sign(covariates[:, 1::2])  # every second one is binary
    draw_noise = scm.skewed_noise if design.noise == "skewed" else scm.gaussian_noise
    inputs = rows.noise(lambda n: draw_noise(n, owner, rng), design.lasting_noise)
    inputs = rows.vary_by_site(inputs, rng)
    inputs += covariates @ rng.normal(0.0, 0.5, (design.covariates, len(owner)))
    hidden = scm.hidden_children(dag, design, rng)
    for children in hidden:
        cause = rows.noise(lambda n: draw_noise(n, owner[:1], rng), design.lasting_noise)
        inputs[:, first_latent[children]] += cause * scm.edge_weights(len(children), design, rng)
    shift, cut = rows.interventions(first_latent, len(owner), rng)

    lagged = None
    if design.lagged_edges:
        latents, weights, lagged = run_panel(weights, inputs, rows, design, rng)
    else:
        curves = rng if design.mechanism == "curved" else None
        latents, weights = scm.run_mechanisms(weights, inputs + shift, curves, cut)

    labels = [
        f"{name}.{k + 1}" if k else name
        for name, size in zip(names, sizes, strict=True)
        for k in range(size)
    ]
    blocks = {name: latents[:, owner == m] for m, name in enumerate(names)}
    return Simulated(
        data=observe(blocks, design, rng, covariates, rows),
        covariates=_numbered(covariates, "covariate") if design.covariates else None,
        dag=Graph(names, dag),
        latents=pd.DataFrame(latents, columns=labels),
        weights=pd.DataFrame(weights, index=labels, columns=labels),
        identifies_dag=design.identifies_dag,
        hidden_causes=tuple(tuple(names[m] for m in children) for children in hidden),
        lagged_weights=None if lagged is None else pd.DataFrame(lagged, labels, labels),
        design_columns=rows.columns(),
        declarations=rows.declarations(names, in_time=lagged is not None),
    )


def observe(
    latents: dict[str, Floats],
    design: Design,
    rng: np.random.Generator,
    covariates: Floats | None = None,
    rows: Rows | None = None,
) -> dict[str, pd.DataFrame]:
    """Measure each channel's latents, (n, d) at unit variance, as `design` says, gaps included."""
    first = next(iter(latents.values()))[:, 0]
    if covariates is None:
        covariates = np.empty((len(first), 0))
    rows = rows or Rows.independent(len(first))
    blocks = flaws.throw_off(list(latents.values()), design.outliers, rng)
    shared = flaws.shared_errors(len(first), design.shared_errors, len(blocks), rng)
    data: dict[str, pd.DataFrame] = {}
    for m, name in enumerate(latents):
        values = draw_columns(blocks[m], covariates, rows, design, rng)
        values = flaws.leak(values, blocks[:m] + blocks[m + 1 :], design.leaky_columns, rng)
        values = flaws.add_errors(values, shared[m], rng)
        values = record(rows.vary_by_site(values, rng), design, rng)
        if design.absent_channels and data:
            risk = first + rng.logistic(size=len(first))
            values[risk > np.quantile(risk, 1 - design.absent_channels)] = np.nan
        if design.absent_cells:
            values[rng.random(values.shape) < design.absent_cells] = np.nan
        data[name] = _numbered(values, name)
    return data


def _numbered(values: Floats, stem: str) -> pd.DataFrame:
    return pd.DataFrame(values, columns=[f"{stem}_{k + 1}" for k in range(values.shape[1])])
