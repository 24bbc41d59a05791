"""A result as HTML: one self-contained page, or a short view for a notebook."""

import base64
import os
from typing import TYPE_CHECKING, Any, NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined

from mc2vae_plugin.atomic import atomic_path
from mc2vae_plugin.presentation import design, figures, narrative, tables
from mc2vae_plugin.presentation.plots import NothingToPlotError
from mc2vae_plugin.text import printable

if TYPE_CHECKING:
    from mc2vae_plugin.results.analysis import Analysis

_PIXELS_AN_INCH = 110


class Image(NamedTuple):
    """A picture that lives inside the page."""

    source: str
    width: int


def write_report(result: "Analysis", path: str | os.PathLike[str]) -> None:
    """Write the report to exactly `path`, whole or not at all."""
    with atomic_path(path) as draft:
        draft.write_text(report_html(result), encoding="utf-8")


def report_html(result: "Analysis") -> str:
    """Return the whole page. It holds no script and loads nothing."""
    checks = result.diagnostics
    return _render(
        "report.html",
        result,
        images={kind: _image(result, kind) for kind in figures.KINDS},
        panel=bool(result.fit.lagged),
        supports_key=tables.supports_key(tables.edges_table(result)),
        near_misses=tables.near_misses_table(result),
        conditions=design.conditions_table(result),
        targets=design.targets_table(result),
        channels=tables.channels_table(result),
        covariates=tables.covariates_table(result),
        treatments=tables.treatments_table(result),
        graph_fit=tables.graph_fit(result),
        misfit=tables.check_table(checks.misfit),
        leaks=tables.leaks_table(result),
        leftover=tables.check_table(checks.leftover),
        hidden_causes=tables.check_table(checks.hidden_causes),
        notes=tables.notes(result),
        assumptions=tables.sentences(narrative.assumptions(result)),
        methods=printable(narrative.methods_paragraph(result)),
    )


def notebook_html(result: "Analysis") -> str:
    """Return the graph, its edges and any warnings, without styles that would leak out."""
    return _render("notebook.html", result, images={"graph": _image(result, "graph")})


def _render(template: str, result: "Analysis", **values: Any) -> str:
    environment = Environment(
        loader=PackageLoader("mc2vae_plugin.presentation"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return environment.get_template(template).render(
        headline=tables.headline(result),
        edges=tables.edges_table(result),
        design=tables.sentences(design.statements(result)),
        lagged=design.lagged_table(result),
        hidden=tables.hidden_sentences(result),
        key=tables.sentences(narrative.key_to_edges(result)),
        warnings=tables.sentences(result.diagnostics.messages),
        **values,
    )


def _image(result: "Analysis", kind: str) -> Image | None:
    try:
        svg, width = figures.render(result, kind, "svg")
    except NothingToPlotError:
        return None
    source = "data:image/svg+xml;base64," + base64.b64encode(svg).decode()
    return Image(source, round(width * _PIXELS_AN_INCH))
