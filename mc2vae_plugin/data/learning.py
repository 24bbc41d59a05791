"""Fit each channel's steps to a sample of its rows, and say what was done."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mc2vae_plugin.arrays import Bools, Floats, Ints
from mc2vae_plugin.data.block import Block
from mc2vae_plugin.data.ranking import choose_ranked
from mc2vae_plugin.data.row_design import RowDesign
from mc2vae_plugin.data.scale import ChannelScale
from mc2vae_plugin.data.survey import ColumnSurvey
from mc2vae_plugin.data.treatments.codes import Code
from mc2vae_plugin.data.treatments.counts import Counts
from mc2vae_plugin.data.treatments.redundancy import Rebuild, find_relations
from mc2vae_plugin.data.treatments.statistics import ColumnStats
from mc2vae_plugin.data.treatments.steps import NormalScores, Standardise, Step, Tails
from mc2vae_plugin.errors import InputError
from mc2vae_plugin.names import listing
from mc2vae_plugin.reading.cells import FREE_TEXT
from mc2vae_plugin.reading.table import Rows

#: A column needs this many values, and a column of counts this many that are not 0.
_MIN_OBSERVED, _MIN_NONZERO = 3, 5
#: Fewer columns of counts give no depth.
_MIN_COUNTED = 3
#: No group of real subjects has its median this many standard deviations from the study's mean.
_USUAL = 5.0
_OPEN = np.array([[-np.inf], [np.inf]])


class ScaledSample(NamedTuple):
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


def learn_channels(
    blocks: Mapping[str, Block], rows: Rows, covariates: Floats, design: RowDesign
) -> dict[str, ScaledSample]:
    """Return the channels' `rows` on the working scale, given their covariates and design."""
    learnt, waiting = {}, {}
    for name, block in blocks.items():
        if block.columns.image_shape:
            learnt[name] = _learn_images(block, rows)
        elif (survey := ColumnSurvey(block, rows)).skewed.any():
            waiting[name] = survey
        else:
            learnt[name] = learn(survey)
    settled = [channel.values for channel in learnt.values()]
    ranked = choose_ranked(waiting, settled, covariates, design) if waiting else {}
    # Each survey is let go in its turn, as it holds two copies of its channel.
    return {n: learnt.get(n) or learn(waiting.pop(n), ranked.get(n, False)) for n in blocks}


def _learn_images(block: Block, rows: Rows) -> ScaledSample:
    """Centre each pixel and give all one scale, so that the picture keeps its contrast."""
    columns = block.columns
    stats = ColumnStats(columns.without_codes(block.take(rows)))
    kept = np.full(len(stats.low), stats.varies.any())
    spread = np.full(len(kept), np.sqrt(np.mean((stats.spread * stats.varies) ** 2)) or 1.0)
    step = Standardise(np.nan_to_num(stats.centre), spread, np.flatnonzero(kept))
    usual = np.repeat([[np.nanmin(stats.low)], [np.nanmax(stats.high)]], kept.sum(), axis=1)
    scale = ChannelScale(columns, (step,), usual)
    values = scale.apply(stats.x)
    return ScaledSample(block, scale, values, stats.standardised(kept), stats.fingerprints)


def learn(survey: ColumnSurvey, ranked: Bools | bool = False) -> ScaledSample:
    """Fit the steps, given which of the channel's undecided columns are to be `ranked`."""
    stats, bounds, kinds = survey.stats, survey.bounds, np.where(ranked, "ranked", survey.kinds)
    x, linear, far = stats.x, stats, np.zeros(len(kinds), dtype=int)
    if ((stats.low < bounds[0]) | (stats.high > bounds[1])).any():
        # One subject who is far out in two columns would make them look like copies.
        linear = ColumnStats(np.where((x < bounds[0]) | (x > bounds[1]), np.nan, x))
        far = stats.count - linear.count
    kept, rebuild, dropped = _prune(survey, linear)
    tailed = kept & (kinds == "") & np.isfinite(bounds[0])
    bounds, far = np.where(tailed, bounds, _OPEN), far * tailed

    reshapes = _fit_reshapes(survey, kinds, kept)
    for step in [Tails(bounds), *reshapes] if far.any() else reshapes:
        x = step.forward(x)
    final = stats if x is stats.x else ColumnStats(x)
    standardise = Standardise(final.centre, final.spread, np.flatnonzero(kept))
    # Tails commute with a change of units. After it, one look shows that no cell is far out.
    tails = Tails(standardise.forward(bounds)) if tailed.any() else None
    steps = tuple(filter(None, [survey.indicators, rebuild, *reshapes, standardise, tails]))

    reach = _USUAL * stats.spread * ((kinds == "") | (kinds == "continuous"))
    usual = [np.fmin(stats.low, stats.centre - reach), np.fmax(stats.high, stats.centre + reach)]
    described = _describe(survey, kinds, dropped, far)
    scale = ChannelScale(
        survey.columns, steps, np.where(kinds == "counts", _OPEN, usual)[:, kept], *described
    )
    values = final.standardised(kept)
    before = values if final is linear else linear.standardised(kept)
    seen = linear.fingerprints[:, kept], survey.codes, int(far.sum())
    return ScaledSample(survey.block, scale, values, before, *seen)


def _prune(
    survey: ColumnSurvey, linear: ColumnStats
) -> tuple[Bools, Rebuild | None, dict[int, str]]:
    """Return the columns to keep, how to rebuild the redundant ones, and why each other goes."""
    usable, counted = linear.varies & (linear.count >= _MIN_OBSERVED), survey.kinds == "counts"
    if counted.any():
        usable &= ~counted | ((linear.x > 0).sum(axis=0) >= _MIN_NONZERO)
    dropped = {}
    for j in np.flatnonzero(~usable).tolist():
        scant = "non-zero for too few subjects" if counted[j] else "almost empty"
        dropped[j] = scant if linear.varies[j] else "constant" if linear.count[j] else "empty"
    relations = find_relations(linear, usable, rounded=bool(survey.columns.channel))
    for target, sources in relations.items():
        labels = dict.fromkeys(survey.columns.labels[j] for j in survey.source[sources])
        kind = "duplicate" if len(sources) == 1 else "linear combination"
        usable[target], dropped[target] = False, f"{kind} of {listing(labels)}"
    return usable, Rebuild.fit(relations, linear) if relations else None, dropped


def _fit_reshapes(survey: ColumnSurvey, kinds: NDArray[np.str_], kept: Bools) -> list[Step]:
    """Return the steps that change the shapes of the `kept` columns."""
    steps: list[Step] = []
    discrete = (kinds == "binary") | (kinds == "ordinal")
    scored = kept & (discrete | (kinds == "ranked") | (kinds == "log") | (kinds == "censored"))
    if scored.any():
        steps.append(NormalScores.fit(survey.stats.x, np.flatnonzero(scored), discrete[scored]))
    if len(counted := np.flatnonzero(kept & (kinds == "counts"))):
        if len(counted) < _MIN_COUNTED:
            raise InputError(
                f"Channel {survey.columns.channel!r} has {len(counted)} usable column(s) of "
                'counts, too few to estimate a depth from. Declare them as "log" or "continuous".'
            )
        steps.append(Counts.fit(survey.stats.x, counted))
    return steps


def _describe(
    survey: ColumnSurvey, kinds: NDArray[np.str_], dropped: dict[int, str], far: Ints
) -> tuple[dict[int, str], dict[int, str]]:
    """Return `ChannelScale.treatments` and `.remarks`."""
    source, remarks = survey.source.tolist(), defaultdict(list)
    treated = np.flatnonzero((kinds != "") & (kinds != "continuous"))
    treatments = {source[k]: str(kinds[k]) for k in treated}
    surviving = set(np.delete(source, list(dropped)).tolist()) if dropped else set()
    for k, reason in dropped.items():
        if source[k] in surviving:
            reason = f"a level is left out ({reason})"
        else:
            treatments[source[k]] = "dropped"
        free_text = survey.columns.categories.get(source[k]) == FREE_TEXT
        remarks[source[k]] = ["ids, dates or free text" if free_text else reason]
    for text, column, cells, _ in survey.codes:
        remarks[column].append(f"{text} read as missing in {cells:,} cell(s)")
    for k in np.flatnonzero(far).tolist():
        remarks[source[k]].append(f"{far[k]:,} far value(s) pulled in")
    return treatments, {j: "; ".join(parts) for j, parts in remarks.items()}


def notes_on(samples: Iterable[ScaledSample]) -> list[str]:
    """Return sentences on what was dropped, pulled in, read as counts or read as missing."""
    notes = []
    codes: dict[str, list[tuple[object, int]]] = {}
    for sample in samples:
        scale, labels = sample.scale, sample.scale.columns.labels
        where = f"channel {scale.columns.channel!r}" if scale.columns.channel else "the covariates"
        if gone := [j for j, kind in scale.treatments.items() if kind == "dropped"]:
            shown = "; ".join(f"{str(labels[j])!r}: {scale.remarks[j]}" for j in gone[:5])
            more = "; ..." if len(gone) > 5 else ""
            notes.append(f"Dropped {len(gone):,} column(s) of {where} ({shown}{more}).")
        if lasting := [labels[j] for j in scale.columns.lasting]:
            notes.append(
                f"Filled in {listing(lasting)} of {where} at every visit of a subject who has a "
                "value, as no subject has two that differ."
            )
        if sample.far_cells:
            notes.append(f"Pulled in {sample.far_cells:,} far value(s) of {where}.")
        if "counts" in scale.treatments.values():
            notes.append(f"Read {where} as counts, and removed each subject's depth.")
        for code in sample.codes:
            codes.setdefault(code.text, []).append((labels[code.column], code.cells))
    for text, hits in codes.items():
        place = f"{sum(n for _, n in hits):,} cell(s) of {listing(label for label, _ in hits)}"
        if text[0] in "'\"":
            notes.append(f"Read {text} as missing in {place}.")
        else:
            notes.append(
                f"Read the undeclared code {text} as missing in {place}. To keep it, declare the "
                'column "continuous".'
            )
    return notes
