"""The errors that the product raises on purpose."""


class InputError(ValueError):
    """Bad input. The message names the channel, the column and the remedy."""


class NotIdentifiedError(InputError):
    """The answer depends on the direction of an edge that the data left undirected."""


class FitError(RuntimeError):
    """A method could not finish on valid input, for example because training diverged."""


class MissingExtraError(ImportError):
    """An optional toolkit is absent. The message names the extra to install."""
