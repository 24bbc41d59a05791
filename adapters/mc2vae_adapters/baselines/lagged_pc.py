"""PC on two successive visits' summaries, with the earlier visit as the earlier tier."""

from dataclasses import replace

import numpy as np

from mc2vae_adapters.baselines.findings import check_option, provenance
from mc2vae_adapters.baselines.pc import search_with_knowledge
from mc2vae_adapters.summaries import Summary, summarise
from mc2vae_plugin.data.cohort import Cohort
from mc2vae_plugin.errors import InputError
from mc2vae_plugin.graph import Graph
from mc2vae_plugin.graph.knowledge import Constraints
from mc2vae_plugin.measurement.moments import EvidenceMoments
from mc2vae_plugin.methods.contract import Fit
from mc2vae_plugin.panel.lagged import Lagged
from mc2vae_plugin.panel.visits import Visits, changing

DESIGNS = ("time", "conditions")
#: A longer run of visits is cut, so that one far date cannot fill the memory.
_LONGEST = 50


def fit(cohort: Cohort, *, seed: int = 0, summary: Summary = "pca", alpha: float = 0.01) -> Fit:
    """Remove the drift and each subject's mean, and run PC on pairs of visits one step apart."""
    check_option("alpha", alpha, below=1)
    if (subject := cohort.design.subject) is None:
        raise InputError("Method 'lagged-pc' needs id= and time=. Without visits, use 'pc'.")
    visits, m = Visits.of(cohort.design, _LONGEST), len(cohort.names)
    for k in np.flatnonzero(~changing(cohort)):
        raise InputError(
            f"Channel {cohort.names[k]!r} does not change between visits, so nothing is left of it "
            "once each subject's mean is removed. Leave it out."
        )
    summaries = summarise(cohort, summary, seed)
    columns = np.hstack([summaries.values, visits.drift]).T
    within = np.array(
        [x - (np.bincount(subject, x) / np.bincount(subject).clip(1))[subject] for x in columns]
    ).T
    y, drift = within[:, :m], within[:, m:]
    series = visits.spread(y - drift @ np.linalg.lstsq(drift, y)[0], np.nan)
    pairs = np.concatenate([series[:, :-1], series[:, 1:]], axis=2).reshape(-1, 2 * m)
    pairs = pairs[~np.isnan(pairs).any(axis=1)]
    if len(pairs) < 2 * m + 3:
        raise InputError(f"Only {len(pairs)} visits follow another. Use fewer than {m} channels.")
    known = Constraints.none(2 * m)
    known.forbidden[m:, :m] = True
    found = search_with_knowledge(pairs, alpha, known)

    weight, std_error, fresh = np.zeros((m, m)), np.zeros((m, m)), np.empty((len(pairs), m))
    for j, outcome in enumerate(pairs[:, m:].T):
        parents = np.flatnonzero(found[:, m + j] & ~found[m + j])
        x, earlier = pairs[:, parents], parents < m
        inverse = np.linalg.inv(x.T @ x)
        slopes = inverse @ x.T @ outcome
        errors = np.sqrt(inverse.diagonal() * np.var(outcome - x @ slopes))
        weight[parents[earlier], j], std_error[parents[earlier], j] = (
            slopes[earlier],
            errors[earlier],
        )
        fresh[:, j] = outcome - x[:, earlier] @ slopes[earlier]
    algorithm = f"PC (causal-learn, alpha {alpha:g}) on successive visits, within subjects"
    moments = EvidenceMoments.of_exact(fresh)
    return Fit(
        Graph(cohort.names, found[m:, m:]),
        summaries.values,
        moments=replace(moments, explained=1 - moments.covariance.diagonal()),
        notes=(provenance(algorithm, summaries),),
        lagged=Lagged(weight, std_error, found[:m, m:].astype(float), visits.step),
    )
