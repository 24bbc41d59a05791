"""Give each covariate the form that its effects on the channels call for."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from mc2vae_plugin.arrays import Floats
from mc2vae_plugin.data.learning import ScaledSample
from mc2vae_plugin.data.term_selection import Curves, ForwardSelection
from mc2vae_plugin.data.treatments.statistics import column_stats, leading_components
from mc2vae_plugin.data.treatments.terms import PRODUCT
from mc2vae_plugin.limits import MAX_SITES

#: A channel's latent may lie behind a few stronger private factors.
_COMPONENTS = 4


def responses(channels: Sequence[Floats]) -> Floats:
    """Return (n, r): each channel's leading components, and last the first that they share."""
    parts = [leading_components(np.where(np.isnan(x), 0.0, x), _COMPONENTS) for x in channels]
    shared = [leading_components(column_stats(np.hstack(parts)).z, 1)] if len(parts) > 1 else []
    return np.hstack(parts + shared)


def add_terms(
    covariates: ScaledSample, responses: Floats, straight: Collection[int]
) -> tuple[ScaledSample, list[int]]:
    """Return the covariates with the terms that they need, other than the `straight` ones.

    Also return the user's columns whose whole numbers turn out to name groups, such as sites.
    """
    scale, z = covariates.scale, covariates.values
    centre, spread = scale.centre[scale.kept], scale.spread[scale.kept]
    free = np.flatnonzero([j not in straight for j in scale.sources.tolist()])
    levels = {k: np.unique(z[~np.isnan(z[:, k]), k]) for k in free.tolist()}
    levels = {k: values for k, values in levels.items() if len(values) > 2}
    selection = ForwardSelection(z, responses, scale.sources)
    curves = [Curves(z[:, k], k, -centre[k] / spread[k], 1 / spread[k]) for k in levels]
    terms = selection.run(curves, free)

    groups = []
    for k, values in levels.items():
        given = centre[k] + spread[k] * values
        few = len(values) <= min(MAX_SITES, np.sum(~np.isnan(z[:, k])) // 2)
        if few and np.allclose(given, np.rint(given), rtol=0, atol=1e-6):
            own = sum(term.a == k and term.form != PRODUCT for term, _ in selection.chosen)
            # No curve follows them, or only one with a bend for every fourth level.
            if 4 * own >= len(values) or selection.levels_differ(z[:, k], values):
                groups.append(int(scale.sources[k]))
    if not terms:
        return covariates, groups
    scale = replace(scale, terms=terms)
    remarks = dict(scale.remarks)
    for j in dict.fromkeys(selection.source[z.shape[1] :]):
        pairs = [*zip(scale.info.columns, selection.source, strict=True)][z.shape[1] :]
        added = "adjusted for with " + ", ".join(label for label, owner in pairs if owner == j)
        remarks[j] = f"{remarks[j]}; {added}" if j in remarks else added
    scale = replace(scale, remarks=remarks)
    return replace(covariates, scale=scale, values=terms.forward(z)), groups
