"""Where each row stands in the study's design."""

from dataclasses import dataclass, replace

from mc2vae_plugin.arrays import Bools, Floats, Ints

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

    def take(self, rows: Ints | slice) -> "RowDesign":
        """Return the design of the given rows."""
        given = {name: x[rows] for name in _BY_ROW if (x := getattr(self, name)) is not None}
        return replace(self, **given)
