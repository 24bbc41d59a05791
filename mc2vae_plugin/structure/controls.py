"""Weights and effects describe the system as it is, not as an experiment has changed it."""

from dataclasses import replace

import numpy as np

from mc2vae_plugin.arrays import Bools
from mc2vae_plugin.data.row_design import RowDesign
from mc2vae_plugin.graph.member import Member
from mc2vae_plugin.measurement.evidence import Evidence
from mc2vae_plugin.structure.sample import completed_rows


def undisturbed(design: RowDesign, member: Member) -> Bools:
    """Return the rows whose condition can have cut no edge, or else all: (n,), or one True."""
    if design.targets is None or design.condition is None:
        return np.array([True])
    caused = (member.dag | member.hidden).sum(axis=0) > 0
    rows: Bools = ~(design.targets & caused).any(axis=1)[design.condition]
    return rows if rows.sum() > 2 * len(caused) else np.array([True])


def undisturbed_evidence(evidence: Evidence, member: Member) -> Evidence:
    """Return the evidence of the `undisturbed` rows."""
    moments, kept = evidence.moments, undisturbed(evidence.design, member)
    if kept.all():
        return evidence
    rows, weights = completed_rows(evidence.residuals, evidence.weights, moments), evidence.weights
    covariance = np.cov(rows.T, aweights=weights * kept, bias=True) - moments.error
    n = moments.n * (weights @ kept) / weights.sum()
    return replace(
        evidence,
        moments=replace(moments.with_covariance(covariance), n=n),
        scores=evidence.scores[kept],
        residuals=evidence.residuals[kept],
        weights=weights[kept],
        design=evidence.design.take(np.flatnonzero(kept)),
    )
