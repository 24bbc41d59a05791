"""The result that every method returns: an analysis that can show and save itself."""

import os
from typing import TYPE_CHECKING, Any

from mc2vae_plugin.results.analysis import Analysis

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


class Result(Analysis):
    """A graph between channels, with all that was learnt on the way."""

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the whole result to exactly `path`, for `load`."""
        from mc2vae_plugin.results.storage import save

        save(self, path)

    def plot(self, kind: str = "graph", ax: "Axes | None" = None) -> "Figure":
        """Draw the "graph", "supports", "effects", "curves", "loadings" or "gaps".

        A panel also has "lagged", and a fit with conditions "conditions". Only the graph can
        be drawn on `ax`.
        """
        from mc2vae_plugin.presentation.figures import plot

        return plot(self, kind, ax)

    def report(self, path: str | os.PathLike[str]) -> None:
        """Write one self-contained HTML file."""
        from mc2vae_plugin.presentation.report import write_report

        write_report(self, path)

    def __repr__(self) -> str:
        from mc2vae_plugin.presentation.summary import summarise

        return summarise(self)

    def _repr_html_(self) -> str:
        from mc2vae_plugin.presentation.report import notebook_html

        return notebook_html(self)


def load(path: str | os.PathLike[str], *, decoder: Any = None) -> Result:
    """Read what `Result.save` wrote.

    A file holds no code. If the fit used networks of your own, pass the same `decoder` again.
    """
    from mc2vae_plugin.results.storage import restore

    return restore(Result, path, decoder)
