"""Settle each channel's treatments, and put its sample on the working scale."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from mc2vae_plugin.arrays import Bools, Floats, Ints
from mc2vae_plugin.data.block import Block
from mc2vae_plugin.data.columns import FREE_TEXT
from mc2vae_plugin.data.declarations import Declared
from mc2vae_plugin.data.scale import ChannelScale
from mc2vae_plugin.data.survey import (
    BINARY,
    CENSORED,
    CONTINUOUS,
    COUNTS,
    KINDS,
    ORDINAL,
    RANKED,
    ColumnSurvey,
)
from mc2vae_plugin.data.treatments.codes import Code
from mc2vae_plugin.data.treatments.counts import MIN_COLUMNS, MIN_NONZERO, Counts
from mc2vae_plugin.data.treatments.redundancy import (
    Rebuild,
    Relation,
    find_combinations,
    find_copies,
)
from mc2vae_plugin.data.treatments.scores import NormalScores
from mc2vae_plugin.data.treatments.statistics import ColumnStats, column_stats
from mc2vae_plugin.data.treatments.tails import OPEN, Tails
from mc2vae_plugin.errors import InputError
from mc2vae_plugin.names import listing
from mc2vae_plugin.reading.table import Rows

_MIN_OBSERVED = 3
#: No group of real subjects has its median this many standard deviations from the study's mean.
_USUAL = 5.0


@dataclass(frozen=True)
class ScaledSample:
    """A channel's cells and scale, and what was seen on the way."""

    block: Block
    scale: ChannelScale
    #: The sample on the working scale.
    values: Floats
    #: The same columns before any reshaping, and their fingerprints.
    linear: Floats
    fingerprints: Floats
    codes: Sequence[Code] = ()
    #: The cells whose tails were pulled in.
    far_cells: int = 0


def learn_images(block: Block, declared: Declared, rows: Rows) -> ScaledSample:
    """Centre each pixel and give all one scale, so that the picture keeps its contrast."""
    columns = block.columns(declared)
    x = np.asarray(columns.without_codes(block.take(rows)), dtype=float)
    columns.refuse_infinities(x)
    stats, width = column_stats(x), x.shape[1]
    spread = np.full(width, np.sqrt(np.mean((stats.spread * stats.varies) ** 2)) or 1.0)
    scale = ChannelScale(
        columns=columns,
        centre=np.nan_to_num(stats.centre),
        spread=spread,
        kept=np.arange(width if stats.varies.any() else 0),
        usual=np.repeat([[np.nanmin(stats.low)], [np.nanmax(stats.high)]], width, axis=1),
    )
    return ScaledSample(block, scale, scale.apply(x), stats.standardised(), stats.fingerprints())


def learn(survey: ColumnSurvey, ranked: Bools | None = None) -> ScaledSample:
    """Fit a surveyed channel's steps, given which of its undecided columns are to be `ranked`."""
    x, stats, bounds = survey.x, survey.stats, survey.bounds
    kinds = survey.kinds if ranked is None else np.where(ranked, RANKED, survey.kinds)
    linear, far = stats, np.zeros(len(kinds), dtype=int)
    if ((stats.low < bounds[0]) | (stats.high > bounds[1])).any():
        # One subject who is far out in two columns would make them look like copies.
        cells = (x < bounds[0]) | (x > bounds[1])
        linear = column_stats(np.where(cells, np.nan, x))
        far = cells.sum(axis=0) * (kinds != RANKED)
    fingerprints = linear.fingerprints()
    usable, relations, dropped = _prune(survey, x, linear, fingerprints)

    tails = Tails(np.where(kinds == RANKED, [[-OPEN], [OPEN]], bounds))
    scores, counts = _fit_scores(x, kinds, usable), _fit_counts(survey, usable)
    final = stats
    if scores or counts or far.any():
        x = np.array(tails.forward(x) if far.any() else x)
        for step in (scores, counts):
            if step:
                x[:, step.columns] = step.forward(x.take(step.columns, axis=1))
        final = column_stats(x)

    reach = np.where(kinds <= CONTINUOUS, _USUAL * stats.spread, 0)
    usual = [np.fmin(stats.low, stats.centre - reach), np.fmax(stats.high, stats.centre + reach)]
    treatments, remarks = _describe(survey, kinds, usable, dropped, far * usable)
    scale = ChannelScale(
        columns=survey.columns,
        indicators=survey.indicators,
        tails=tails,
        scores=scores,
        counts=counts,
        centre=final.centre,
        spread=final.spread,
        kept=np.flatnonzero(usable),
        usual=np.where(usable & (kinds != COUNTS), usual, [[-OPEN], [OPEN]]),
        rebuild=Rebuild.fit(relations, linear.centre, linear.spread) if relations else None,
        treatments=treatments,
        remarks=remarks,
    )
    kept = None if usable.all() else scale.kept
    values = final.standardised(kept)
    before = values if final is linear else linear.standardised(kept)
    seen = fingerprints[:, usable], survey.codes, int(far @ usable)
    return ScaledSample(survey.block, scale, values, before, *seen)


def _fit_scores(x: Floats, kinds: Ints, usable: Bools) -> NormalScores | None:
    columns = np.flatnonzero(usable & (kinds >= RANKED) & (kinds <= CENSORED))
    if not len(columns):
        return None
    return NormalScores.fit(x[:, columns], columns, np.isin(kinds[columns], [BINARY, ORDINAL]))


def _fit_counts(survey: ColumnSurvey, usable: Bools) -> Counts | None:
    columns = np.flatnonzero(usable & (survey.kinds == COUNTS))
    if not len(columns):
        return None
    if len(columns) < MIN_COLUMNS:
        raise InputError(
            f"Channel {survey.columns.channel!r} has {len(columns)} usable column(s) of counts, "
            'too few to estimate a depth from. Declare them as "log" or "continuous" instead.'
        )
    survey.columns.refuse_negative_counts(survey.stats.low[columns], survey.source[columns])
    return Counts.fit(survey.x.take(columns, axis=1), columns)


def _prune(
    survey: ColumnSurvey, x: Floats, linear: ColumnStats, fingerprints: Floats
) -> tuple[Bools, list[Relation], dict[int, str]]:
    """Return the columns to keep, how to rebuild the redundant ones, and why each other goes."""
    usable = linear.varies & (linear.count >= _MIN_OBSERVED)
    counted = survey.kinds == COUNTS
    if counted.any():
        usable &= ~counted | ((x > 0).sum(axis=0) >= MIN_NONZERO)
    dropped = {}
    for j in (~usable).nonzero()[0].tolist():
        scant = "non-zero for too few subjects" if counted[j] else "almost empty"
        dropped[j] = scant if linear.varies[j] else "constant" if linear.count[j] else "empty"
    relations = find_copies(linear.z, fingerprints, usable)
    for relation in relations:
        usable[relation.target] = False
    relations += find_combinations(linear.z, linear.gaps, usable, rounded=not survey.is_covariates)
    for relation in relations:
        usable[relation.target] = False
        sources = dict.fromkeys(survey.columns.labels[j] for j in survey.source[relation.sources])
        kind = "duplicate" if len(relation.sources) == 1 else "linear combination"
        dropped[relation.target] = f"{kind} of {listing(sources)}"
    return usable, relations, dropped


def _describe(
    survey: ColumnSurvey, kinds: Ints, usable: Bools, dropped: dict[int, str], far: Ints
) -> tuple[dict[int, str], dict[int, str]]:
    """Return `ChannelScale.treatments` and `.remarks`."""
    if not (dropped or survey.codes or kinds.any() or far.any()):
        return {}, {}
    source = survey.source.tolist()
    treatments = {source[j]: KINDS[kinds[j]] for j in np.flatnonzero(kinds > CONTINUOUS)}
    remarks: dict[int, list[str]] = {}
    surviving = set(survey.source[usable].tolist()) if dropped else set()
    for j, reason in dropped.items():
        if source[j] in surviving:
            reason = f"a level is left out ({reason})"
        else:
            treatments[source[j]] = "dropped"
        if survey.columns.categories.get(source[j]) == FREE_TEXT:
            reason = "ids, dates or free text"
        remarks[source[j]] = [reason]
    for text, column, cells, _ in survey.codes:
        remarks.setdefault(column, []).append(f"{text} read as missing in {cells:,} cell(s)")
    for k in np.flatnonzero(far):
        remarks.setdefault(source[k], []).append(f"{far[k]:,} far value(s) pulled in")
    return treatments, {j: "; ".join(parts) for j, parts in remarks.items()}
