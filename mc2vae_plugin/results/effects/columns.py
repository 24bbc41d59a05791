"""The user's columns as outcomes, in their own units."""

from collections.abc import Iterator
from itertools import count
from typing import NamedTuple

import numpy as np

from mc2vae_plugin.arrays import Floats, Ints
from mc2vae_plugin.data.batch import Batch
from mc2vae_plugin.data.schema import Schema
from mc2vae_plugin.errors import InputError
from mc2vae_plugin.reading.cells import cell_text
from mc2vae_plugin.results.effects.rows import ScoredRows, residuals
from mc2vae_plugin.results.regression import LatentRegression
from mc2vae_plugin.spelling import unknown_name


class ColumnMoments(NamedTuple):
    """The P columns of the channels that are tables, given the covariates."""

    #: NaN for a column that has no units: (P,).
    sd: Floats
    #: The slope of each column, over its `sd`, on each latent's score alone: (D, P).
    slopes: Floats
    #: The independent subjects that each slope is worth: (D, P).
    counts: Floats

    @classmethod
    def of(cls, schema: Schema, sample: Batch, rows: ScoredRows) -> "ColumnMoments":
        """Summarise the sample. Each slope is that among the subjects who have both values."""
        t, t_seen = np.nan_to_num(rows.scores), ~np.isnan(rows.scores) * rows.weights[:, None]
        parts = [(np.empty(0), *np.empty((2, t.shape[1], 0)))]
        for values in _in_own_units(schema, sample):
            seen = ~np.isnan(values)
            centre = rows.weights @ np.nan_to_num(values) / (rows.weights @ seen).clip(1e-300)
            left = residuals(values - centre, rows.basis, rows.weights)
            y = np.nan_to_num(left)
            sd = np.sqrt(rows.weights @ y**2 / (rows.weights @ seen).clip(1e-300))
            sd[sd <= 1e-12 * np.abs(centre)] = np.nan
            both = (t_seen.T @ seen).clip(1e-300)
            t_mean, y_mean = (t_seen * t).T @ seen / both, t_seen.T @ y / both
            spread = (t_seen * t**2).T @ seen / both - t_mean**2
            slopes = ((t_seen * t).T @ y / both - t_mean * y_mean) / spread.clip(1e-12) / sd
            kish = both**2 / ((t_seen**2).T @ seen).clip(1e-300) * (spread > 1e-12)
            counts = (kish / rows.share - rows.basis.shape[1]) / rows.total_inflation(left / sd)
            parts.append((sd, slopes, counts))
        return cls(*map(np.hstack, zip(*parts, strict=True)))


class Column(NamedTuple):
    """One column as an outcome."""

    label: str
    channel: int
    #: Its place among the `ColumnMoments`.
    place: int
    #: If it has two levels, the one whose share an effect changes.
    level: str | None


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
        self.latents, self.sd = latents, float(moments.sd[column.place])
        if not self.sd > 0:
            raise InputError(
                f"Column {column.label!r} is constant, or has several unordered levels, so an "
                "effect on it has no units. Name its channel, or another column."
            )
        slopes, self._counts = moments.slopes[:, column.place], moments.counts[:, column.place]
        self._cross = slopes * latents.scale * latents.observed.diagonal()
        #: The column's loadings on its own channel's latents.
        self.loadings = np.linalg.solve(latents.observed[np.ix_(own, own)], self._cross[own])

    def slope(self, cause: int, given: Ints) -> tuple[float, float]:
        """Return the slope on one latent given others, and its variance."""
        used = np.append(cause, given)
        inverse = np.linalg.pinv(self.latents.covariance[np.ix_(used, used)], hermitian=True)
        observed, cross = self.latents.observed[np.ix_(used, used)], self._cross[used]
        weights, freedom = inverse @ cross, self._counts[cause] - len(used)
        noise = max(1 - 2 * weights @ cross + weights @ observed @ weights, 1e-12)
        spread = inverse[0] @ observed @ inverse[0]
        return float(weights[0]), float(spread * noise / freedom) if freedom >= 1 else np.inf


def _columns(schema: Schema) -> Iterator[Column]:
    places = count()
    for m, own in enumerate(scale.columns for scale in schema.scales.values()):
        for j, label in enumerate(() if own.image_shape else own.labels):
            levels = own.categories[j].levels if j in own.categories else ()
            level = cell_text(levels[1]) if len(levels) == 2 else None
            yield Column(str(label), m, next(places), level)


def _in_own_units(schema: Schema, sample: Batch) -> Iterator[Floats]:
    """Yield each table's cells. Two levels count as 0 and 1, and ordered ones as their ranks."""
    for name, scale in schema.scales.items():
        if not scale.columns.image_shape:
            z = sample.channels[name]
            if schema.rescaling and sample.design.condition is not None:
                z = schema.rescaling.stretch(name, z, sample.design.condition, 1)
            cells = scale.restore(z, snap=True)
            for j, categories in scale.columns.categories.items():
                if len(categories.levels) > 2 and scale.treatments.get(j) != "ordinal":
                    cells[:, j] = np.nan
            yield cells
