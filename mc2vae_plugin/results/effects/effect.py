"""One total effect, and the sentence that states it."""

import math
from dataclasses import dataclass


@dataclass(frozen=True)
class Effect:
    """The total effect of a cause on a latent, in its standard deviations, or on a column.

    `low` to `high` is a 95% interval over the posterior, and holds every direction that an
    undirected edge may take. Unless the effect is `identified`, `estimate` is NaN. It is
    `contested` if enough of the posterior gives another answer to widen the interval.
    """

    cause: str
    outcome: str
    estimate: float
    low: float
    high: float
    identified: bool
    contested: bool
    #: The share of the posterior in which a causal path may lead from the cause to the outcome.
    path_support: float
    #: What is compared, if not just one standard deviation of the cause.
    contrast: str = ""
    #: Whether the numbers are in a column's own units.
    in_own_units: bool = False
    #: The level that a binary outcome rises with.
    level: str = ""
    #: In a panel, when the outcome is measured.
    when: str = ""

    def __str__(self) -> str:
        cause = f"{self.cause} ({self.contrast})" if self.contrast else self.cause
        outcome = f"{self.outcome} (towards {self.level})" if self.level else self.outcome
        when = f", {self.when}," if self.when else ""
        subject, width = f"The effect of {cause} on {outcome}{when}", self.high - self.low
        if math.isinf(width):
            return f"{subject} is unknown: the data cannot bound it."
        if self.low == self.high == 0:
            return f"{subject} is zero, as your knowledge or every likely graph rules it out."
        unit, digits = " SD", 2
        if self.in_own_units:  # two digits of the interval's width
            unit, digits = "", max(1 - math.floor(math.log10(width or 1)), 0)
        estimate, low, high = (f"{x:z,.{digits}f}" for x in (self.estimate, self.low, self.high))
        if not self.identified:
            return (
                f"{subject} is not identified: it ranges from {low} to {high}{unit}, depending on "
                "directions or hidden causes that the data leave open."
            )
        widened = " Graphs that fit almost as well disagree, and the bounds allow for it."
        interval = f"(95% interval {low} to {high})"
        return f"{subject} is {estimate}{unit} {interval}.{widened * self.contested}"
