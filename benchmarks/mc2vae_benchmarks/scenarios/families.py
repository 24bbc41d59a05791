"""The simulated families.

A textbook family follows the model, and changes the reference case, `noisy`, in one way. A rough
family breaks the model as real studies do, and changes `plain` in one way.
"""

from dataclasses import replace

from mc2vae_plugin.simulate import Design

_CLEAN = (0.98, 0.995)
_FAIR = (0.7, 0.9)
_GOOD = (0.9, 0.97)

FAMILIES = {
    "noisy": Design(),
    "clean": Design(reliability=_CLEAN),
    "private": Design(private_factors=2, columns=(12, 40), reliability=(0.8, 0.95)),
    "skewed": Design(noise="skewed"),
    "skewed-clean": Design(noise="skewed", reliability=_CLEAN),
    "few": Design(columns=(3, 5)),
    "small": Design(subjects=400, reliability=_FAIR),
    "large": Design(subjects=20_000),
    "wide": Design(300, 6, 7, columns=(500, 3000), private_factors=3, reliability=(0.97, 0.995)),
    "many": Design(5000, 50, 75, columns=(5, 20), reliability=_FAIR),
    "null": Design(edges=0, private_factors=1),
    "missing": Design(absent_channels=0.25, absent_cells=0.05, reliability=_FAIR),
    "covariates": Design(covariates=2, reliability=_FAIR),
    "ordinal": Design(measurement="ordinal", columns=(4, 10), reliability=_FAIR),
    "counts": Design(500, 6, 7, columns=(200, 600), measurement="counts", reliability=(0.96, 0.99)),
    "multi": Design(channels=8, edges=10, latents=(1, 3), reliability=(0.85, 0.95)),
    "warped": Design(measurement="warped", reliability=_GOOD),
    "curved": Design(channels=8, edges=10, mechanism="curved", reliability=_GOOD),
}

_PLAIN = Design(columns=(5, 20), reliability=_FAIR)

ROUGH_FAMILIES = {
    "plain": _PLAIN,
    "device": replace(_PLAIN, shared_errors=3),
    "leaky": replace(_PLAIN, leaky_columns=1 / 8),
    "leaky-large": replace(_PLAIN, leaky_columns=1 / 8, subjects=20_000),
    "outliers": replace(_PLAIN, outliers=0.01),
    "weak": replace(_PLAIN, edges=18, edge_size=(0.08, 0.8), edge_spread="log-uniform"),
    "hidden": replace(_PLAIN, edges=11, hidden_causes=3),
    "hidden-skewed": replace(_PLAIN, edges=11, hidden_causes=3, noise="skewed"),
    "frailty": replace(_PLAIN, edges=9, hidden_causes=1, hidden_children=6),
    "visits": replace(_PLAIN, subjects=400, visits=5, lasting_noise=0.81, lasting_error=0.25),
    "sites": replace(_PLAIN, sites=6),
    "experiments": replace(_PLAIN, subjects=2500, arms=4),
    "panel": replace(
        Design(1000, 6, 3, columns=(5, 20), reliability=(0.88, 0.92), edge_size=(0.4, 0.7)),
        visits=5,
        dropout=0.08,
        lagged_edges=5,
    ),
}
