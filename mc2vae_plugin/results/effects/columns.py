"""The user's columns as outcomes, in their own units."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import count
from typing import NamedTuple

import numpy as np

from mc2vae_plugin.arrays import Floats, Ints
from mc2vae_plugin.data.batch import Batch
from mc2vae_plugin.data.schema import Schema
from mc2vae_plugin.errors import InputError
from mc2vae_plugin.measurement.moments import EvidenceMoments
from mc2vae_plugin.reading.cells import cell_text
from mc2vae_plugin.results.effects.contrast import has_one_column
from mc2vae_plugin.results.effects.own_values import MOST_LEVELS, Response
from mc2vae_plugin.results.effects.rows import ScoredRows, residuals
from mc2vae_plugin.results.regression import LatentRegression
from mc2vae_plugin.spelling import unknown_name


class ColumnMoments(NamedTuple):
    """The P columns of the channels that are tables, given the covariates."""

    #: NaN for a column that has no units: (P,).
    sd: Floats
    #: Each column, over its `sd`, with each latent's score: the covariances, and the independent
    #: subjects that they are worth, (D, P).
    cross: Floats
    counts: Floats
    #: The variance of each score's error, among those who have it: (D,).
    errors: Floats
    #: By the name of each channel that is one column, taken as exact.
    responses: dict[str, Response]

    @classmethod
    def of(cls, schema: Schema, sample: Batch, rows: ScoredRows) -> "ColumnMoments":
        """Summarise the sample. Each slope is that among the subjects who have both values."""
        rows, cells = replace(rows, share=1.0), dict(_in_own_units(schema, sample))
        values = np.hstack([np.empty((len(sample), 0)), *cells.values()])
        seen, shares = ~np.isnan(values), (rows.weights @ ~np.isnan(values)).clip(1e-300)
        centre = rows.weights @ np.nan_to_num(values) / shares
        left = residuals(values - centre, rows.basis, rows.weights)
        sd = np.sqrt(rows.weights @ np.nan_to_num(left) ** 2 / shares)
        sd[(sd <= 1e-12 * np.abs(centre)) | [not x.has_units for x in _columns(schema)]] = np.nan
        left /= sd

        t, t_seen = np.nan_to_num(rows.scores), ~np.isnan(rows.scores) * rows.weights[:, None]
        y, both = np.nan_to_num(left), (t_seen.T @ seen).clip(1e-300)
        t_mean, y_mean = (t_seen * t).T @ seen / both, t_seen.T @ y / both
        spread = (t_seen * t**2).T @ seen / both - t_mean**2
        slopes = ((t_seen * t).T @ y / both - t_mean * y_mean) / spread.clip(1e-12)
        variances = (t_seen * t**2).sum(axis=0) / t_seen.sum(axis=0).clip(1e-300)
        kish = both**2 / ((t_seen**2).T @ seen).clip(1e-300) * (spread > 1e-12)
        counts = (kish - rows.spent) / rows.total_inflation(left)

        nodes, responses = rows.nodes, {}
        for m, (name, scale) in enumerate(schema.scales.items()):
            many = any(len(x.levels) > MOST_LEVELS for x in scale.columns.categories.values())
            if has_one_column(scale) and not many and rows.errors[nodes.owner == m].max() < 1e-3:
                parents = nodes.latents_of(nodes.require_member().dag[:, m])
                responses[name] = Response.of(cells[name][:, scale.sources[0]], parents, left, rows)
        return cls(sd, slopes * variances[:, None], counts, rows.errors, responses)

    def carried_by(
        self, new: EvidenceMoments, rows: EvidenceMoments, schema: Schema
    ) -> "ColumnMoments":
        """Return the moments of what the columns' loadings make of latents with `new` moments.

        The loadings are those in the subjects' `rows`, which these moments summarise.
        """
        same = rows.owner[:, None] == rows.owner
        own = rows.owner[:, None] == [column.channel for column in _columns(schema)]
        observed = (rows.plausible_covariance + np.diag(self.errors)) * same
        loadings = np.linalg.solve(observed, self.cross * own)
        cross = (new.plausible_covariance + np.diag(new.error.diagonal())) @ loadings
        sd = np.sqrt((loadings * cross).sum(axis=0)).clip(1e-12)
        counts = np.full_like(cross, new.n)
        return ColumnMoments(self.sd * sd, cross / sd, counts, new.error.diagonal(), {})


class Column(NamedTuple):
    """One column as an outcome."""

    label: str
    channel: int
    #: Its place among the `ColumnMoments`.
    place: int
    #: If it has two levels, the one whose share an effect changes.
    level: str | None
    #: False for several unordered levels.
    has_units: bool


def columns_named(schema: Schema, outcome: object) -> list[Column]:
    """Return the columns that have this label, or this (channel, label)."""
    channel, label = (
        outcome if isinstance(outcome, tuple) and len(outcome) == 2 else (None, outcome)
    )
    names = list(schema.scales)
    return [
        column
        for column in _columns(schema)
        if column.label == str(label) and channel in (None, names[column.channel])
    ]


def find_column(schema: Schema, outcome: object, latents: list[str]) -> Column:
    """Return the one column that `outcome` names, or say what would."""
    found = columns_named(schema, outcome)
    if len(found) > 1:
        example = (list(schema.scales)[found[0].channel], found[0].label)
        raise InputError(f"Several channels have a column {outcome!r}. Write it as {example}.")
    if not found:
        known = [*latents, *(column.label for column in _columns(schema))]
        raise unknown_name("channel, latent or column", outcome, known, "as the outcome")
    return found[0]


class ColumnRegression:
    """Regressions of one column, in its standard deviations, on latents of other channels."""

    def __init__(
        self, latents: LatentRegression, moments: ColumnMoments, column: Column, own: Ints
    ) -> None:
        self.sd, self.place = float(moments.sd[column.place]), column.place
        self.responses = moments.responses
        if not self.sd > 0:
            raise InputError(
                f"Column {column.label!r} is constant, or has several unordered levels, so an "
                "effect on it has no units. Name its channel, or another column."
            )
        self._cross = moments.cross[:, column.place] / latents.scale
        self._counts, self._covariance = moments.counts[:, column.place], latents.covariance
        self._observed = latents.covariance + np.diag(moments.errors / latents.scale**2)
        #: The column's loadings on its own channel's latents.
        self.loadings = np.linalg.solve(self._observed[np.ix_(own, own)], self._cross[own])

    def slope(self, cause: int, given: Ints) -> tuple[float, float]:
        """Return the slope on one latent given others, and its variance."""
        used = np.append(cause, given)
        inverse = np.linalg.pinv(self._covariance[np.ix_(used, used)], hermitian=True)
        observed, cross = self._observed[np.ix_(used, used)], self._cross[used]
        weights, freedom = inverse @ cross, self._counts[cause] - len(used)
        noise = max(1 - 2 * weights @ cross + weights @ observed @ weights, 1e-12)
        spread = inverse[0] @ observed @ inverse[0]
        return float(weights[0]), float(spread * noise / freedom) if freedom >= 1 else np.inf


def _columns(schema: Schema) -> Iterator[Column]:
    places = count()
    for m, scale in enumerate(schema.scales.values()):
        own = scale.columns
        for j, label in enumerate(() if own.image_shape else own.labels):
            levels = own.categories[j].levels if j in own.categories else ()
            level = cell_text(levels[1]) if len(levels) == 2 else None
            has_units = len(levels) <= 2 or scale.treatments.get(j) == "ordinal"
            yield Column(str(label), m, next(places), level, has_units)


def _in_own_units(schema: Schema, sample: Batch) -> Iterator[tuple[str, Floats]]:
    """Yield each table's cells. A category's levels count as 0, 1 and so on."""
    for name, scale in schema.scales.items():
        if not scale.columns.image_shape:
            z = sample.channels[name]
            if schema.rescaling and sample.design.condition is not None:
                z = schema.rescaling.stretch(name, z, sample.design.condition, 1)
            yield name, scale.restore(z, snap=True)
