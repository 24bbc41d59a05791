"""Whether edges replicate across conditions, and where each condition acts."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from mc2vae_plugin.arrays import Floats, Ints
from mc2vae_plugin.data.row_design import RowDesign
from mc2vae_plugin.results.checks.pairs import FALSE_ALARMS
from mc2vae_plugin.results.checks.strata import Local, Strata
from mc2vae_plugin.results.nodes import Nodes

EDGES = {"source": object, "target": object, "condition": object, "weight": float}
EDGES |= {"std_error": float, "p_value": float, "differs": bool}
TARGETS = {"condition": object, "channel": object, "shift": float, "spread": float}
TARGETS |= {"weights_differ": bool, "p_value": float}
#: Differences below this many standard deviations are not flagged, however large the study.
_NOTABLE = 0.1


def typed(columns: Mapping[str, type], rows: Any = ()) -> pd.DataFrame:
    """Return a table of `EDGES` or `TARGETS`."""
    return pd.DataFrame(list(rows), columns=list(columns)).astype(dict(columns))


def edges_by_condition(strata: Strata, nodes: Nodes, design: RowDesign) -> pd.DataFrame:
    """Return each edge's weight in each condition, with Cochran's test that all are equal.

    The slope of a cause on its effect changes with either's noise. So an undirected edge differs
    only if it does so in both directions.
    """
    found, rows = list(_edges(strata, nodes)), []
    for i, j, own, null in found:
        tests, (a, b) = [_cochran(strata, null, i, j, nodes, design)], nodes.owner[[i, j]]
        if nodes.marks[a, b] and nodes.marks[b, a]:
            causes = nodes.require_member().dag[:, b].copy()
            causes[[a, b]] = False, True
            parents = nodes.latents_of(causes)
            local, *family = _family(strata, i, parents)
            back = Local(*(x[:, parents == j][:, 0] for x in local.slopes(*family)[1]))
            tests.append(_cochran(strata, back, j, i, nodes, design))
            i, j = sorted((i, j))  # as in the table of edges
        p, wide = max(tests)
        test = p, wide and p * len(found) < FALSE_ALARMS
        each = zip(design.conditions, own.value, np.sqrt(own.variance), strict=True)
        rows += [(nodes.latent_names[i], nodes.latent_names[j], *x, *test) for x in each]
    return typed(EDGES, rows)


def _cochran(
    strata: Strata, slopes: Local, i: int, j: int, nodes: Nodes, design: RowDesign
) -> tuple[float, bool]:
    """Test that latent j has one slope on i, and say whether the slopes lie notably far apart.

    An experiment that is declared to act on j is left out.
    """
    known = ~np.isnan(slopes.variance)
    if design.targets is not None:
        known &= ~design.targets[:, nodes.owner[j]]
    variance = slopes.variance + slopes.value**2 * strata.scale_doubt[:, [i, j]].sum(axis=1)
    values, precision = slopes.value[known], 1 / variance[known]
    if len(values) < 2:
        return np.nan, False
    statistic = precision @ (values - np.average(values, 0, precision)) ** 2
    return float(chdtrc(len(values) - 1, statistic)), bool(np.ptp(values) > _NOTABLE)


def condition_targets(strata: Strata, nodes: Nodes, labels: tuple[str, ...]) -> pd.DataFrame:
    """Return where a latent's level, noise or weights differ from the typical condition's."""
    dag, rows = nodes.require_member().dag, []
    tests = 3 * len(labels) * len(nodes.owner)
    for j, node in enumerate(nodes.owner):
        parents = nodes.latents_of(dag[:, node])
        local, y, x, errors = _family(strata, j, parents)
        slopes, doubt, p_weights = x[0], x[0], np.ones(len(labels))  # empty without parents
        if len(parents):
            own, null = local.slopes(y, x, errors)
            slopes, doubt = (np.nan_to_num(x) for x in _typical(own))
            p_weights = (len(parents) * _departure(null, _NOTABLE)[1]).min(axis=1)
        residuals = (y - x @ slopes)[:, None]
        level = local.mean(residuals)
        moved = local.means(x) - np.median(local.means(x), axis=0)
        level = level._replace(variance=level.variance + (moved**2 @ doubt)[:, None])
        squares = (residuals - local.means(residuals)[strata.condition]) ** 2
        noise = local.mean(squares)
        # Roots of a variance are near normal. Measurement error is left in, as it is never exact.
        root = Local(noise.value ** (1 / 3), noise.variance / 9 / noise.value ** (4 / 3))
        shift, p_shift = _departure(level, _NOTABLE)
        spread = np.sqrt(noise.value / _typical(noise)[0])
        p_spread = np.where(np.abs(np.log(spread)) > _NOTABLE, _departure(root, 0)[1], 1)
        p = np.array([p_shift[:, 0], p_spread[:, 0], p_weights])
        flagged = p * tests < FALSE_ALARMS
        for k in np.flatnonzero(flagged.any(axis=0)):
            facts = shift[k, 0], spread[k, 0], flagged[2, k], min(3 * p[:, k].min(), 1)
            rows.append((k, nodes.latent_names[j], *facts))
    return typed(TARGETS, [(labels[k], *rest) for k, *rest in sorted(rows, key=lambda r: r[0])])


def _edges(strata: Strata, nodes: Nodes) -> Iterator[tuple[int, int, Local, Local]]:
    """Yield two latents, and the weight between them by condition, as `Strata.slopes` gives it."""
    dag, noises = nodes.require_member().dag, {}
    for j, node in enumerate(nodes.owner):
        parents = nodes.latents_of(dag[:, node])
        local, y, x, errors = _family(strata, j, parents)
        error = strata.errors[:, j]
        if len(parents):
            both = local.slopes(y, x, errors)
            for k, i in enumerate(parents.tolist()):
                own, null = (Local(*(a[:, k] for a in answer)) for answer in both)
                if not nodes.hidden[nodes.owner[i], node]:
                    yield i, j, own, null
            slopes = np.nan_to_num(_typical(both[0])[0])
            y, error = y - x @ slopes, error + errors @ slopes**2
        centred = y - local.means(y[:, None])[strata.condition, 0]
        variance = np.average(np.nan_to_num(centred**2 - error), weights=local.weights + 1e-300)
        noises[j] = y / max(variance, 0.01) ** 0.5, error / max(variance, 0.01)
    # The weight of a hidden cause is the correlation of the two noises.
    for i, j in np.argwhere(np.triu(nodes.spread(nodes.hidden))).tolist():
        (x, error), (y, _) = noises[i], noises[j]
        both = strata.given(~np.isnan(x + y)).slopes(y, x[:, None], error[:, None])
        own, null = (Local(*(a[:, 0] for a in answer)) for answer in both)
        yield i, j, own, null


def _family(strata: Strata, j: int, parents: Ints) -> tuple[Strata, Floats, Floats, Floats]:
    """Return the rows that have a latent and its parents, its scores, theirs and their errors."""
    y, x = strata.scores[:, j], strata.scores[:, parents]
    return strata.given(~np.isnan(y + x.sum(axis=1))), y, x, strata.errors[:, parents]


def _typical(local: Local) -> Local:
    """Return the median condition's estimates, (p,). Of two, it is the more precise."""
    known = (~np.isnan(local.value)).sum(axis=0)
    middle = np.array([(known - 1).clip(0) // 2, known // 2])
    pair = np.take_along_axis(np.argsort(local.value, axis=0), middle, axis=0)
    variances = np.take_along_axis(local.variance, pair, axis=0)
    chosen = np.where(variances[0] <= variances[1], *pair), np.arange(len(known))
    return Local(local.value[chosen], local.variance[chosen])


def _departure(local: Local, least: float) -> tuple[Floats, Floats]:
    """Return the differences from the typical condition, and p-values: 1 below the `least`."""
    typical = _typical(local)
    difference = local.value - typical.value
    p = chdtrc(1, difference**2 / (local.variance + typical.variance))
    return difference, np.where(np.abs(difference) > least, p, 1)
