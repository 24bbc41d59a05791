"""What a user may write in `do=`. All numbers are in latent standard deviations."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import TYPE_CHECKING, Any, TypeAlias

from mc2vae_plugin.errors import InputError

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class Shift:
    """Add `by` to a latent, which still listens to its causes."""

    by: float

    def __post_init__(self) -> None:
        finite_number(self.by, "A Shift")


@dataclass(frozen=True)
class Rescale:
    """Multiply a latent's own noise by `by`. What its causes contribute stays."""

    by: float

    def __post_init__(self) -> None:
        finite_number(self.by, "A Rescale")


@dataclass(frozen=True)
class Mechanism:
    """Replace what a latent's parents contribute. Its noise and the covariates' effect stay.

    `function` takes a DataFrame of the parents' latents, and returns a value a row or one value.
    """

    function: "Callable[[pd.DataFrame], Any]"

    def __post_init__(self) -> None:
        if not callable(self.function):
            raise InputError(
                "A Mechanism takes a function such as lambda parents: 0.5 * parents['amyloid'], "
                f"but got {self.function!r}."
            )


#: A number sets the latent to that value, and text a one-column channel to that level. Both cut it
#: off from its causes.
Action: TypeAlias = float | str | Shift | Rescale | Mechanism


@dataclass(frozen=True, init=False)
class Mixture:
    """An uncertain intervention: each subject gets one of `options`, drawn by `weights`."""

    options: tuple[Mapping[str, Action], ...]
    weights: tuple[float, ...]

    def __init__(
        self, options: Sequence[Mapping[str, Action]], weights: Sequence[float] | None = None
    ) -> None:
        if not isinstance(options, list | tuple) or not options:
            raise InputError("A Mixture takes a list such as [{'amyloid': -1}, {'tau': -1}].")
        given = [1.0] * len(options) if weights is None else weights
        shares = [finite_number(weight, "A Mixture's weight") for weight in given]
        if len(shares) != len(options) or min(shares) < 0 or not sum(shares):
            raise InputError(
                f"A Mixture of {len(options)} options needs as many weights, none negative and "
                f"not all zero, but got {shares}."
            )
        object.__setattr__(self, "options", tuple(map(_checked, options)))
        object.__setattr__(self, "weights", tuple(share / sum(shares) for share in shares))


def as_mixture(do: Mapping[str, Action] | Mixture | None) -> Mixture:
    """Return any form of `do=` as a mixture; a certain intervention has one option."""
    return do if isinstance(do, Mixture) else Mixture([{} if do is None else do])


def finite_number(value: object, what: str) -> float:
    """Return `value` as a float, or say that `what` needs one."""
    if not isinstance(value, Real) or not math.isfinite(value):
        raise InputError(f"{what} must be a finite number, but got {value!r}.")
    return float(value)


def _checked(do: object) -> dict[str, Action]:
    if not isinstance(do, Mapping):
        raise InputError(f"do must be a mapping such as {{'amyloid': -1.0}}, but got {do!r}.")
    return {
        name: action
        if isinstance(action, str | Shift | Rescale | Mechanism)
        else finite_number(action, f"do[{name!r}], if no level, Shift, Rescale or Mechanism,")
        for name, action in do.items()
    }
