"""Where each row stands in the study's design."""

from dataclasses import dataclass, replace

import numpy as np

from mc2vae_plugin.arrays import Bools, Floats, Ints, group_sums

_BY_ROW = ("subject", "group", "weight", "time", "condition")


@dataclass(frozen=True)
class RowDesign:
    """Arrays with an entry a row. None means that the user declared no such thing.

    Subjects, groups and conditions are numbered from 0 in the sorted order of their labels.
    """

    #: Whose visit the row is.
    subject: Ints | None = None
    #: Rows of one group are not independent. With visits, by default the subject.
    group: Ints | None = None
    #: Survey weights, with a mean of 1 over the study.
    weight: Floats | None = None
    #: When the visit took place: the user's number, a date's days since 1970, or a label's rank.
    time: Floats | None = None
    #: The row's site, batch or experiment, as a position in `conditions`.
    condition: Ints | None = None
    conditions: tuple[str, ...] = ()
    #: Whether a condition is known to act on a channel: (conditions, channels).
    targets: Bools | None = None
    #: The degrees of freedom, for each row, that the conditions' means cost beyond the covariates.
    absorbed: float = 0.0

    def take(self, rows: Ints | slice) -> "RowDesign":
        """Return the design of the given rows."""
        given = {name: x[rows] for name in _BY_ROW if (x := getattr(self, name)) is not None}
        return replace(self, **given)

    @property
    def condition_codes(self) -> Ints:
        """`condition`, where it is known to be there."""
        assert self.condition is not None
        return self.condition

    def means(self, x: Floats) -> Floats:
        """Return each condition's weighted means of (n, p) values, and 0 where it has none."""
        seen, at, count = ~np.isnan(x), self.condition_codes, len(self.conditions)
        weights = seen if self.weight is None else seen * self.weight[:, None]
        sums = group_sums(np.where(seen, x * weights, 0), at, count)
        return np.asarray(sums / group_sums(weights, at, count).clip(1e-300))

    def centred(self, x: Floats) -> Floats:
        """Return (n, p) values less their conditions' means, if there are conditions."""
        return x if self.condition is None else x - self.means(x)[self.condition]
