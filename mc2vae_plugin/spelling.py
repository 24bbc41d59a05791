"""The error for a name that we do not know."""

from collections.abc import Iterable
from difflib import get_close_matches

from mc2vae_plugin.errors import InputError

_MOST_LISTED = 30


def unknown_name(kind: str, name: object, known: Iterable[str], where: str = "") -> InputError:
    """Return an error that suggests the nearest of `known`, and lists them."""
    choices = list(known)
    folded = {choice.casefold(): choice for choice in choices}
    close = get_close_matches(str(name).strip().casefold(), folded, n=1)
    hint = f" Did you mean {folded[close[0]]!r}?" if close else ""
    listed = ", ".join(choices[:_MOST_LISTED]) + (", ..." if len(choices) > _MOST_LISTED else "")
    place = f" {where}" if where else ""
    return InputError(f"Unknown {kind} {name!r}{place}.{hint} Choose from: {listed}.")
