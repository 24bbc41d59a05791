"""Choose which of a study's skewed columns go to their normal scores.

A column that is skewed because its latent is must stay linear, since arrows are read from that
shape. One that its assay has skewed must not. The right scale is the one on which the column is
a straight line in what predicts it, with even noise.

For a standardised predictor t and residual e, the log-likelihood that a row loses by that model
is, to third order (an Edgeworth expansion), a twelfth of

    3 E[t t e]^2  +  3 E[t e e]^2  +  E[e e e]^2.
    a bend           uneven noise     skewed noise
"""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from scipy.special import ndtri

from mc2vae_plugin.arrays import Bools, Floats
from mc2vae_plugin.data.row_design import RowDesign
from mc2vae_plugin.data.scale import MOST_RESHAPED
from mc2vae_plugin.data.survey import LEAST_SKEW, ColumnSurvey
from mc2vae_plugin.data.treatments.statistics import ColumnStats, leading_components
from mc2vae_plugin.data.treatments.steps import Tails

#: This many columns stand for a wide channel, and this many rows for a large study.
_COLUMNS, _ROWS = 30, 5000
#: The misfit that sampling alone gives, for each column.
_CHANCE = 10.0
#: One-column channels are ranked if that divides their misfit by this. On simulated studies the
#: ratio is near 1 for curved effects, which fit neither scale. For real assays it is 2 to 30.
_GAIN = 2.0
#: Beyond this many standard deviations, a few odd subjects would decide alone.
_CLIP = 4.0


def choose_ranked(
    surveys: Mapping[str, ColumnSurvey],
    settled: Sequence[Floats],
    covariates: Floats,
    design: RowDesign,
) -> dict[str, Bools]:
    """Return the columns to rank, given the working values of the other, `settled` channels.

    Columns are judged after adjustment for the (n, q) covariates and the conditions, since a shift
    in a few subjects skews a column that is linear in it.
    """
    rows = slice(None, None, -(-len(covariates) // _ROWS))
    design = design.take(rows)
    known = ColumnStats(design.centred(covariates[rows])).z
    inverse = np.linalg.pinv(known.T @ known)

    def adjusted(x: Floats) -> ColumnStats:
        own = ColumnStats(design.centred(x))
        fitted = known @ (inverse @ (known.T @ own.z))
        return ColumnStats(own.x - fitted * own.spread) if known.size else own

    chosen, lone, others = {}, {}, []
    for name, survey in surveys.items():
        # Columns that span the channel from its most skewed to its least, whatever their order.
        order = np.lexsort((-np.abs(survey.stats.skewness), ~survey.skewed))
        order = order[survey.stats.varies[order]]
        columns = order[:: -(-len(order) // _COLUMNS)]
        x = pd.DataFrame(survey.stats.x[rows, columns])
        linear = adjusted(Tails(survey.bounds[:, columns]).forward(x.to_numpy()))
        ranked = adjusted(ndtri((x.rank().to_numpy() - 0.5) / x.count().to_numpy())).z
        skewed = survey.skewed[columns] & (np.abs(linear.skewness) > LEAST_SKEW)
        if skewed.any() and len(columns) == 1:
            lone[name] = linear.z, ranked
            continue
        if skewed.any() and _misfit(linear.z, skewed) > _misfit(ranked, skewed) + _CHANCE:
            # Once the channel's shape is lost, its columns are straightest on one common scale.
            chosen[name] = survey.open if survey.skewed.mean() > MOST_RESHAPED else survey.skewed
        others.append(ranked if name in chosen else linear.z)
    if lone:
        others += [adjusted(z[rows, :: -(-z.shape[1] // _COLUMNS)]).z for z in settled if z.size]
        components = [leading_components(z, 1) for z in others]
        before, after = (_lone_misfits(own, components) for own in zip(*lone.values(), strict=True))
        evidence = np.log(before / (_GAIN * (after + _CHANCE)) + 1e-12)
        # A study's columns mostly come from like assays, so each follows the rest unless sure.
        typical = np.median(evidence)
        for name, own in zip(lone, evidence, strict=True):
            chosen[name] = surveys[name].skewed & (typical > 0 or own + typical > 0)
    return chosen


def _misfit(z: Floats, skewed: Bools) -> float:
    """Return how uneven and skewed the noise of a channel's `skewed` columns is.

    Their predictor is a curve in the common factors, as a decoder may bend but its noise may not.
    """
    factors = leading_components(z, z.shape[1] // 2)
    bounded = np.clip(factors, 1 - _CLIP, _CLIP - 1)
    squares = bounded**2
    basis = np.column_stack([np.ones(len(z)), factors, squares, squares[:, 0] * bounded[:, 0]])
    fitted = basis @ np.linalg.lstsq(basis.T @ basis, basis.T @ z[:, skewed])[0]
    t, e = _unit(fitted), _unit(z[:, skewed] - fitted)
    return float(np.mean(3 * _moment(t, e, e) + _moment(e, e, e)))


def _lone_misfits(columns: Sequence[Floats], others: Sequence[Floats]) -> Floats:
    """Return how bent and uneven each (n, 1) column's three closest relations are.

    Either of a pair may be the cause, and an effect's own noise may be skewed, so a pair counts in
    its better direction and without that.
    """
    pool, found = np.hstack([*columns, *others]), []
    for j, a in enumerate(columns):
        r = a[:, 0] @ pool / len(pool)
        order = np.argsort(-np.abs(r))
        closest = order[order != j][:3]
        b, r = pool[:, closest], r[closest]
        pairs = [(_unit(x), _unit(y - r * x)) for x, y in ((a, b), (b, a))]
        ways = [3 * _moment(t, t, e) + 3 * _moment(t, e, e) for t, e in pairs]
        found.append(np.minimum(*ways).sum())
    return np.array(found)


def _moment(a: Floats, b: Floats, c: Floats) -> Floats:
    """Return n E[a b c]^2 for each column."""
    return np.asarray(len(a) * np.mean(a * b * c, axis=0) ** 2)


def _unit(x: Floats) -> Floats:
    x = np.asfortranarray(x)
    clipped = np.clip(x / (x.std(axis=0) + 1e-12), -_CLIP, _CLIP)
    return np.asarray(clipped - clipped.mean(axis=0))
