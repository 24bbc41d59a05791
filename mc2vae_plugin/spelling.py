"""Names as people type them, and what to say about one that we do not know."""

import unicodedata
from collections.abc import Iterable
from difflib import get_close_matches

from mc2vae_plugin.errors import InputError

_MOST_LISTED = 30
_MOST_COMPARED = 5000


def fold(name: object) -> str:
    """Return a name without its letter case and stray spaces."""
    return unicodedata.normalize("NFC", " ".join(str(name).split()).casefold())


def respell(name: object, known: Iterable[str]) -> str:
    """Return the one known name that `name` folds to, or else `name` as text."""
    alike = [choice for choice in known if fold(choice) == fold(name)]
    return alike[0] if len(alike) == 1 else str(name)


def suggestion(name: object, known: Iterable[object]) -> str:
    """Return sentences that offer the nearest of `known`, and list the first ones."""
    choices = [str(label) for label in known]
    folded = {fold(choice): choice for choice in choices[:_MOST_COMPARED]}
    close = get_close_matches(fold(name), folded, n=1)
    hint = f"Did you mean {folded[close[0]]!r}? " if close else ""
    listed = ", ".join(choice[:60] for choice in choices[:_MOST_LISTED])
    return f"{hint}Choose from: {listed}{', ...' if len(choices) > _MOST_LISTED else '.'}"


def unknown_name(kind: str, name: object, known: Iterable[str], where: str = "") -> InputError:
    """Return the error for a name that is not among `known`."""
    place = f" {where}" if where else ""
    return InputError(f"Unknown {kind} {name!r}{place}. {suggestion(name, known)}")
