"""Three invented studies with named channels and plausible units. None is medical evidence."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from mc2vae_plugin.arrays import Floats
from mc2vae_plugin.graph import Graph
from mc2vae_plugin.simulate.columns import noise_scale
from mc2vae_plugin.simulate.latents import run_mechanisms, standardise
from mc2vae_plugin.simulate.simulated import Simulated

#: For each channel, its columns' means and standard deviations. A negative deviation marks a
#: column that falls as the latent rises.
_DEMO_COLUMNS: dict[str, dict[str, tuple[float, float]]] = {
    "stress": {"perceived": (16, 5), "cortisol": (380, 85), "strain": (50, 10), "hrv": (48, -11)},
    "sleep": {"hours": (7, 0.9), "efficiency": (82, 4), "deep": (80, 18), "awake": (45, -10)},
    "diet": {"fibre": (24, 5), "fruit": (260, 60), "fish": (140, 32), "sugar": (70, -16)},
    "inflammation": {"crp": (3, 0.7), "il6": (2.4, 0.5), "tnf": (8, 1.8), "wbc": (6.8, 1.4)},
    "arteries": {"pwv": (8.5, 1.5), "sbp": (128, 14), "imt": (0.7, 0.12), "fmd": (7, -1.6)},
    "cognition": {"recall": (45, 9), "fluency": (21, 5), "digits": (52, 11), "trails": (80, -18)},
}
_REGIONS = (
    "hippocampus amygdala entorhinal parahippocampal fusiform temporal_pole inferior_temporal "
    "middle_temporal superior_temporal precuneus posterior_cingulate anterior_cingulate "
    "inferior_parietal superior_parietal supramarginal insula orbitofrontal middle_frontal "
    "superior_frontal precentral postcentral lingual cuneus thalamus putamen"
)
_TESTS = {  # the highest possible score, and the mean and spread before the ceiling cuts in
    "mmse": (30, 27.5, 3.0),
    "moca": (30, 24.0, 4.0),
    "word_recall": (15, 7.0, 3.5),
    "story_recall": (25, 11.0, 5.0),
    "naming": (30, 26.5, 3.5),
    "clock": (5, 4.2, 1.1),
    "digit_span": (14, 8.0, 2.2),
    "orientation": (10, 9.0, 1.6),
}


def demo_cohort(seed: int = 0) -> Simulated:
    """2,500 subjects in six channels of four noisy columns.

    A noisy summary cannot screen its causes off from its effects, so PC on summaries adds edges.
    """
    rng = np.random.default_rng(seed)
    index = _ids(2500, "P")
    edges = {
        ("stress", "sleep"): -1.0,
        ("sleep", "inflammation"): -1.1,
        ("diet", "inflammation"): -0.9,
        ("inflammation", "arteries"): 1.1,
        ("arteries", "cognition"): -1.0,
    }
    inputs = pd.DataFrame(rng.standard_normal((len(index), 6)), index, list(_DEMO_COLUMNS))
    study = _without_data(edges, inputs, None)
    for name, units in _DEMO_COLUMNS.items():
        study.data[name] = _in_units(study.latents[name], units, 0.7, rng)
    return study


def dementia_cohort(seed: int = 0) -> Simulated:
    """800 subjects at four sites, in five channels of 3 to 100 columns.

    Head size dominates `mri`, the scores in `cognition` have ceilings, and a third of subjects,
    mostly those with low scores, have no `pet`. The covariates are age, sex and site.
    """
    rng = np.random.default_rng(seed)
    index = _ids(800, "")
    age, male = rng.standard_normal(800), rng.random(800) < 0.48
    site = rng.choice(4, 800, p=[0.35, 0.3, 0.2, 0.15])
    covariates = pd.DataFrame(
        {
            "age": (72 + 7 * age).round(1),
            "sex": np.where(male, "male", "female"),
            "site": np.array(["north", "south", "east", "west"])[site],
        },
        index,
    )
    edges = {
        ("pet", "csf"): 0.9,
        ("csf", "mri"): -0.8,
        ("vascular", "mri"): -0.7,
        ("mri", "cognition"): 0.8,
        ("csf", "cognition"): -0.7,
    }
    ageing = {"pet": 0.3, "csf": 0.2, "vascular": 0.5, "mri": -0.5, "cognition": -0.2}
    inputs = rng.standard_normal((800, 5)) + np.outer(age, list(ageing.values()))
    study = _without_data(edges, pd.DataFrame(inputs, index, list(ageing)), covariates)

    regions = [f"{region}_{side}" for region in _REGIONS.split() for side in ("left", "right")]
    sizes = np.repeat(rng.uniform(1500, 12_000, 25), 2) * rng.uniform(0.96, 1.04, 50)
    mri = {f"{r}_volume": (size, 0.11 * size) for r, size in zip(regions, sizes, strict=True)}
    mri |= {f"{r}_density": (rng.uniform(0.45, 0.6), 0.05) for r in regions}
    head_size = np.outer(rng.standard_normal(800) + male, np.repeat([2.5, 0.0], 50))
    scanner = rng.normal(0, 0.4, (4, 100))[site]
    pet = {f"{r}_suvr": (rng.uniform(1.1, 1.4), 0.18) for r in regions[4:44]}
    csf = {"total_tau": (310.0, 70.0), "ptau181": (30.0, 7.0), "ptau217": (14.0, 3.2)}
    vascular = {"sbp": (135, 16), "dbp": (78, 9), "pwv": (10, 1.8), "hba1c": (5.8, 0.5)}
    tests = {name: (mean, spread) for name, (_, mean, spread) in _TESTS.items()}

    latents, data = study.latents, study.data
    data["pet"] = _in_units(latents["pet"], pet, 0.93, rng, scanner[:, :40])
    data["csf"] = _in_units(latents["csf"], csf, 0.88, rng)
    data["vascular"] = _in_units(latents["vascular"], vascular, 0.8, rng)
    data["mri"] = _in_units(latents["mri"], mri, 0.95, rng, head_size + scanner[:, ::-1])
    scores = _in_units(latents["cognition"], tests, 0.9, rng).round()
    data["cognition"] = scores.clip(0, [top for top, _, _ in _TESTS.values()]).astype(int)
    frailty = rng.logistic(size=800) - 1.5 * standardise(scores.to_numpy().sum(axis=1))
    data["pet"].loc[frailty > np.quantile(frailty, 2 / 3)] = np.nan
    return study


def omics_study(seed: int = 0) -> Simulated:
    """200 samples in four channels of 2,000 to 20,000 overdispersed counts.

    A tenth of the columns are informative. Sequencing depth is correlated across the channels,
    and the covariate is the batch.
    """
    rng = np.random.default_rng(seed)
    index = _ids(200, "S")
    widths = {"atac": 20_000, "mirna": 2000, "rna": 10_000, "ribo": 5000}
    edges = {("atac", "rna"): 0.9, ("mirna", "rna"): -0.8, ("rna", "ribo"): 1.0}
    batch = rng.integers(4, size=200)
    covariates = pd.DataFrame({"batch": [f"run_{'ABCD'[b]}" for b in batch]}, index)
    inputs = pd.DataFrame(rng.standard_normal((200, 4)), index, list(widths))
    study = _without_data(edges, inputs, covariates)
    quality = rng.normal(0, 0.4, (200, 1))
    for name, width in widths.items():
        informative = rng.permutation(width) < width // 10
        fold_change = rng.normal(0, 0.5, width) * informative
        log_mean = rng.normal(2.0, 1.5, width) + np.outer(study.latents[name], fold_change)
        log_mean += quality + rng.normal(0, 0.3, (200, 1)) + rng.normal(0, 0.25, (4, width))[batch]
        shape = 1 / rng.uniform(0.1, 0.5, width)  # the variance is mean + mean² / shape
        counts = rng.negative_binomial(shape, shape / (shape + np.exp(log_mean)))
        study.data[name] = pd.DataFrame(counts, index, [f"{name}_{k + 1:05}" for k in range(width)])
    return study


def _ids(count: int, prefix: str) -> "pd.Index[str]":
    return pd.Index([f"{prefix}{k + 1:04}" for k in range(count)], name="subject")


def _without_data(
    edges: Mapping[tuple[str, str], float], inputs: pd.DataFrame, covariates: pd.DataFrame | None
) -> Simulated:
    """Return the study's truth, given each latent's exogenous input, for the caller to measure."""
    names = list(inputs.columns)
    raw = np.array([[edges.get((cause, effect), 0.0) for effect in names] for cause in names])
    latents, weights = run_mechanisms(raw, inputs.to_numpy())
    return Simulated(
        data={},
        covariates=covariates,
        dag=Graph(names, raw),
        latents=pd.DataFrame(latents, inputs.index, names),
        weights=pd.DataFrame(weights, names, names),
    )


def _in_units(
    latent: "pd.Series[float]",
    units: Mapping[str, tuple[float, float]],
    reliability: float,
    rng: np.random.Generator,
    nuisance: Floats | float = 0.0,
) -> pd.DataFrame:
    """Measure `latent` in columns with these means and spreads, rounded as an instrument would."""
    means, spreads = np.array(list(units.values())).T
    loadings = rng.uniform(0.6, 1.4, (len(units), 1))
    noise = np.ones(len(units))
    noise *= noise_scale(loadings, loadings[:, :0], noise, reliability)
    values = np.outer(latent, loadings) + nuisance
    values = means + spreads * standardise(values + noise * rng.standard_normal(values.shape))
    steps = 10 ** np.maximum(2 - np.floor(np.log10(np.abs(spreads))), 0)
    return pd.DataFrame(np.round(values * steps) / steps, latent.index, list(units))
