"""Carry what was recorded once for a subject, such as their sex or arm, to all of their visits."""

import numpy as np
import pandas as pd

from mc2vae_plugin.arrays import Floats
from mc2vae_plugin.limits import MIN_SUBJECTS


def lasting_columns(cells: Floats, visits: pd.Index, together: bool) -> list[int]:
    """Return the columns with blanks that their subjects' other visits fill beyond doubt.

    Such a column never differs within a subject, and is either given at their first visit, or often
    repeated. A channel's columns last `together` or not at all, as they measure one thing.
    """
    subject = visits.get_level_values(0).factorize()[0]
    first = pd.Series(visits.get_level_values(1).factorize(sort=True)[0]).groupby(subject).idxmin()
    by_subject = pd.DataFrame(cells).groupby(subject)
    counts = by_subject.count().to_numpy()
    at_entry = (~np.isnan(cells[first]) | (counts == 0)).all(axis=0)
    lasts = ~(by_subject.max() > by_subject.min()).any().to_numpy()
    lasts &= at_entry | ((counts > 1).sum(axis=0) >= MIN_SUBJECTS)
    blank = ((counts > 0) & (counts < np.bincount(subject)[:, None])).any(axis=0)
    return np.flatnonzero(blank & (lasts.all() if together else lasts)).tolist()


def carried(cells: Floats, visits: pd.Index) -> Floats:
    """Return (n, p) cells with each blank filled from another visit of its subject."""
    frame = pd.DataFrame(cells)
    known = frame.groupby(visits.get_level_values(0).factorize()[0]).transform("first")
    return frame.fillna(known).to_numpy(float)
