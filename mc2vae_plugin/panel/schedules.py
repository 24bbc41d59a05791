"""Tell the channels that are new at each visit from those that follow a schedule."""

import numpy as np
import pandas as pd

from mc2vae_plugin.arrays import Bools, Floats, Ints
from mc2vae_plugin.data.cohort import Cohort
from mc2vae_plugin.errors import InputError
from mc2vae_plugin.measurement.moments import positive_definite
from mc2vae_plugin.panel.visits import Visits, changing

#: A visit brings nothing new below this share of a channel's variance, which allows for rounding.
_NOTHING = 1e-4
#: The share of such visits that makes a schedule. A treatment from the second of three visits
#: leaves a half, less drop-out.
_MANY = 0.4
#: The share of its subjects' visits at which an arm that does not change may be blank.
_BLANK = 0.1


def followed(cohort: Cohort, scores: Floats, owner: Ints, randomised: Bools) -> Bools:
    """Return the channels that have innovations. The others are traits, or were randomised.

    `scores`, (n, D), are those of every row, and belong to the channels `owner`.
    """
    changes, design = changing(cohort), cohort.design
    assert design.subject is not None
    visits = Visits.of(design, len(cohort), least=2)
    for m, name in enumerate(cohort.names):
        if randomised[m] and not changes[m]:
            _refuse_blanks(name, np.isnan(scores[:, np.argmax(owner == m)]), design.subject)
        elif not randomised[m] and changes[m] and _scheduled(scores[:, owner == m], visits):
            raise InputError(
                f"Channel {name!r}, or a part of it, follows from the time and its own last value, "
                "as age or a treatment schedule does, so it is not new at each visit. Name such "
                "columns in covariates=, or if they were randomised, say so in the knowledge."
            )
    if not (changes & ~randomised).any():
        raise InputError(
            "No channel but a randomised one changes between visits. Keep one row a subject, "
            "without time=."
        )
    return changes & ~randomised


def history(arms: Floats) -> Floats:
    """Return the arms at each step and at every earlier one: (N, T, k) to (N, T, T k).

    As part of the drift they take up an effect of any course, which would otherwise be a hidden
    cause of all that the arm acts on. An arm stays as it was over a missed visit.
    """
    steps, found = arms.shape[1], []
    for arm in np.moveaxis(arms, 2, 0):
        known = pd.DataFrame(arm).ffill(axis=1).bfill(axis=1).fillna(0).to_numpy()
        found += [known @ np.eye(steps, k=lag) for lag in range(steps)]
    return np.dstack([arms[..., :0], *found])


def _scheduled(scores: Floats, visits: Visits) -> bool:
    """Return whether, at many visits, some mix of the scores is a function of those a step before.

    The function is linear, and may differ from visit to visit.
    """
    order = np.lexsort([visits.position, visits.series])
    order = order[~np.isnan(scores[order]).any(axis=1)]
    adjacent = (np.diff(visits.series[order]) == 0) & (np.diff(visits.position[order]) == 1)
    before, after = order[:-1][adjacent], order[1:][adjacent]
    x, now = scores[after], visits.drift[after]
    slopes = (now * past[:, None] for past in scores[before].T)
    predictors = np.hstack([now, visits.drift[before], *slopes])
    weights, _, rank, _ = np.linalg.lstsq(predictors, x)
    if len(x) <= 2 * rank:  # so few visits would fit any schedule
        return False
    total = positive_definite(np.atleast_2d(np.cov(scores[order].T)), 1e-9)
    whiten = np.linalg.inv(np.linalg.cholesky(total))
    new, visit = (x - predictors @ weights) @ whiten.T, now.argmax(axis=1)
    least = new @ np.linalg.eigh(new.T @ new)[1][:, 0]
    by_visit = np.bincount(visit, least**2) / np.bincount(visit).clip(1)
    return bool(np.mean(by_visit[visit] < _NOTHING) > _MANY)


def _refuse_blanks(name: str, blank: Bools, subject: Ints) -> None:
    """Raise if an arm's effect would rest on only some of its subjects' visits."""
    blank = blank[np.isin(subject, subject[~blank])]
    if blank.mean() > _BLANK:
        raise InputError(
            f"The randomised channel {name!r} is blank at {blank.sum():,} visit(s) of subjects who "
            "have it at another, and its effect would leave those visits out. Fill it in at every "
            "visit."
        )
