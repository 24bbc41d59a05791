"""Lay each subject's visits out in steps of time."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mc2vae_plugin.arrays import Bools, Floats, Ints
from mc2vae_plugin.data.cohort import Cohort
from mc2vae_plugin.data.row_design import RowDesign
from mc2vae_plugin.errors import InputError
from mc2vae_plugin.limits import MIN_SUBJECTS

#: Drift is free at each time of a shared schedule of up to this many. Otherwise it is a broken
#: line in the time since a subject's first visit, with this many knots.
_SCHEDULED, _KNOTS = 24, 8


@dataclass(frozen=True)
class Visits:
    """Where each of n rows lies. A series is a subject's visits, or a stretch of a long run."""

    series: Ints
    #: The steps since the series began.
    position: Ints
    #: The usual time between visits, in the units of `RowDesign.time`.
    step: float
    #: The functions of time that the channels' means may follow: (n, knots).
    drift: Floats

    @classmethod
    def of(cls, design: RowDesign, longest: int, least: int = 3) -> "Visits":
        """Count each interval in median intervals: to the nearest whole one, and at least one.

        A series has at most `longest` steps, and enough subjects must have `least` visits.
        """
        assert design.subject is not None and design.time is not None
        if (often := np.count_nonzero(np.bincount(design.subject) >= least)) < MIN_SUBJECTS:
            raise InputError(
                f"time= needs at least {MIN_SUBJECTS} subjects with {least} visits or more, but "
                f"the data has {often}. Use groups= without time=."
            )
        order = np.lexsort([design.time, design.subject])
        subject, time, back = design.subject[order], design.time[order], np.argsort(order)
        first = np.searchsorted(subject, subject)
        intervals = np.diff(time, prepend=time[0])
        later = first < np.arange(len(first))
        step = float(np.quantile(intervals[later], 0.5, method="lower"))
        steps = np.cumsum(np.maximum(np.floor(intervals / step + 0.5), 1) * later).astype(int)
        stretch, position = np.divmod(steps - steps[first], longest)
        series = np.cumsum(~later | (np.diff(stretch, prepend=0) != 0)) - 1
        return cls(series[back], position[back], step, drift_basis(design))

    def spread(self, values: NDArray[Any], empty: float) -> NDArray[Any]:
        """Turn (n, k) into (series, positions, k), with `empty` for the visits that were missed."""
        shape = self.series.max() + 1, self.position.max() + 1, values.shape[1]
        laid_out = np.full(shape, empty)
        laid_out[self.series, self.position] = values
        return laid_out


def drift_basis(design: RowDesign) -> Floats:
    """Return `Visits.drift`. Each row sums to 1."""
    assert design.subject is not None and design.time is not None
    if len(knots := np.unique(time := design.time)) > _SCHEDULED:
        entry = np.full(design.subject.max() + 1, np.inf)
        np.minimum.at(entry, design.subject, time)
        time = time - entry[design.subject]
        later = time[time > 0] if time.any() else time
        knots = np.unique([0, *np.quantile(later, np.linspace(0, 1, _KNOTS)[1:])])
    return np.column_stack([np.interp(time, knots, hat) for hat in np.eye(len(knots))])


def successive(design: RowDesign, values: Floats) -> tuple[Floats, Floats]:
    """Return the rows of (n, k) values at each visit that has any, and at the subject's next."""
    assert design.subject is not None and design.time is not None
    order = np.lexsort([design.time, design.subject])
    order = order[~np.isnan(values[order]).all(axis=1)]
    same = np.diff(design.subject[order]) == 0
    return values[order[:-1][same]], values[order[1:][same]]


def changing(cohort: Cohort) -> Bools:
    """Return the channels that change between visits in enough subjects to be followed."""
    counts = []
    for x in cohort.sample.channels.values():
        before, after = successive(cohort.sample.design, x)
        counts.append(np.count_nonzero((np.abs(after - before) > 1e-9).any(axis=1)))
    if not (enough := np.array(counts) >= MIN_SUBJECTS).any():
        raise InputError(
            "No channel changes between visits. Keep one row a subject, without time=."
        )
    return np.asarray(enough)
