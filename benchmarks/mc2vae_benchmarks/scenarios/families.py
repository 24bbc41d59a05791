"""The standard families. Each changes the reference case, `noisy`, in one way."""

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
