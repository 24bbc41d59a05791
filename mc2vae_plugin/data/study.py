"""The way in: read a study, check it, and put it on the working scale."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from mc2vae_plugin.data.assembly import assemble, sample_rows
from mc2vae_plugin.data.batch import Batch
from mc2vae_plugin.data.block import Block
from mc2vae_plugin.data.checks import refuse_thin_overlap, unusable_channels
from mc2vae_plugin.data.cohort import Cohort
from mc2vae_plugin.data.covariates import coded_groups, with_squares
from mc2vae_plugin.data.declarations import Declared, read_declarations
from mc2vae_plugin.data.draft import ColumnSurvey
from mc2vae_plugin.data.grouping import (
    Selection,
    find_covariates,
    group_columns,
    select_rest,
)
from mc2vae_plugin.data.layout import COVARIATE_TABLE, AlignedColumns, Tables, open_input
from mc2vae_plugin.data.learning import ScaledSample, learn, learn_images
from mc2vae_plugin.data.scale import Columns
from mc2vae_plugin.data.schema import Schema
from mc2vae_plugin.errors import InputError
from mc2vae_plugin.limits import MAX_COLUMNS, MIN_SUBJECTS, refuse_above
from mc2vae_plugin.names import listing
from mc2vae_plugin.reading.table import Rows


def read_study(
    data: Any,
    channels: Any = None,
    *,
    covariates: Any = None,
    id: str | list[str] | None = None,
    missing: Any = None,
    column_types: Any = None,
    min_channels: int = 2,
) -> tuple[Cohort, Schema]:
    """Return the checked cohort, and what was learnt about its columns.

    The arguments are those of `discover`; docs/input.md describes them. The caller's data is
    never changed, and the cohort's sample shares no memory with it.
    """
    tables = open_input(data, covariates, id)
    selections, known, inferred = _select(tables, channels)
    _refuse_few_channels(list(selections), min_channels, {})
    layout = AlignedColumns(tables, selections, known)
    index = layout.subjects.index
    if len(index) < MIN_SUBJECTS:
        raise InputError(
            f"Too few rows: the data has {len(index)} subject(s), and at least {MIN_SUBJECTS} are "
            "needed. Check that subjects are rows, not columns."
        )
    labels = {name: [x for s in group for x in s.labels] for name, group in selections.items()}
    covariate_labels = [x for s in known for x in s.labels]
    declared, of_covariates = read_declarations(labels, covariate_labels, missing, column_types)
    width = len(covariate_labels) + sum(map(len, labels.values()))
    refuse_above(MAX_COLUMNS, width, "columns", "Use fewer columns.")
    blocks = {name: layout.block(name, declared[name]) for name in selections}
    rows = sample_rows(len(index), width)
    learnt = _learn_all(layout, blocks, declared, rows)
    block, adjusted = None, None
    if known:
        block, adjusted = _learn_covariates(layout, learnt, of_covariates, rows)

    dropped = unusable_channels(learnt, adjusted, inferred)
    learnt = {name: channel for name, channel in learnt.items() if name not in dropped}
    _refuse_few_channels(list(learnt), min_channels, dropped)
    refuse_thin_overlap(learnt)
    scales = {name: channel.scale for name, channel in learnt.items()}
    covariate_scale = adjusted.scale if adjusted else None
    values = {name: channel.values for name, channel in learnt.items()}
    none = np.empty((len(index[rows]), 0))
    sample = Batch(values, adjusted.values if adjusted else none)
    cohort = assemble(scales, covariate_scale, {n: blocks[n] for n in scales}, block, sample, index)
    if len(index) < len(cohort.channels) + len(cohort.covariates) + 3:
        raise InputError(
            f"Too few rows: {len(index)} subjects cannot support {len(cohort.channels)} channels "
            f"and {len(cohort.covariates)} covariate columns. Group the columns with channels=, "
            "or use fewer covariates."
        )
    seen = [*learnt.values(), *([adjusted] if adjusted else [])]
    notes = (*tables.notes, *layout.subjects.notes, *_notes(seen, dropped))
    lone = next(iter(tables.data.values()))
    table = None if tables.separate or lone.image_shape else [str(x) for x in lone.labels]
    key = id if id is None or isinstance(id, list) else str(id)
    return cohort, Schema(scales, covariate_scale, notes, dropped, key, table)


def _select(
    tables: Tables, channels: Any
) -> tuple[dict[str, list[Selection]], list[Selection], bool]:
    """Return the columns of each channel and of the covariates, and if channels were inferred."""
    known: list[Selection] = []
    taken: dict[str, set[int]] = {}
    if tables.covariate_names is not None:
        known, taken = find_covariates(tables.all, tables.covariate_names)
    elif tables.extra is not None:
        known = [s for s in [select_rest(COVARIATE_TABLE, tables.extra)] if s.labels]
    groups, inferred = group_columns(tables.data, tables.separate, channels, taken)
    for name, parts in groups.items():
        filled = all(part.labels for part in parts)
        if not filled or not name.strip() or name == COVARIATE_TABLE:
            fault = "needs another name" if filled else "has no columns of measurements"
            raise InputError(f"Channel {name!r} {fault}. Correct it, or leave it out.")
    return groups, known, inferred


def _refuse_few_channels(names: list[str], least: int, dropped: Mapping[str, str]) -> None:
    if len(names) < least:
        lost = "".join(f"; {name!r} was dropped ({why})" for name, why in [*dropped.items()][:3])
        raise InputError(
            f"A graph needs at least two channels, but the data has {len(names)}"
            f"{f' ({listing(names)})' if names else ''}{lost}. Pass a mapping from channel names "
            "to data, or group a table's columns with channels=."
        )


def _learn_all(
    layout: AlignedColumns,
    blocks: Mapping[str, Block],
    declared: Mapping[str, Declared],
    rows: Rows,
) -> dict[str, ScaledSample]:
    learnt: dict[str, ScaledSample] = {}
    waiting: dict[str, ColumnSurvey] = {}
    drafts = []
    for name, block in blocks.items():
        table = layout.tables[layout.channels[name][0].table]
        whole = len(block.labels) == len(table.labels)
        shape = table.image_shape if whole else None
        missing = declared[name].missing
        columns = Columns(name, block.labels, table.named, shape, block.categories, missing)
        if shape:
            learnt[name] = learn_images(columns, block.take(rows))
        else:
            waiting[name] = ColumnSurvey(columns, block.take(rows), declared[name].types)
            drafts.append(waiting[name])
    learnt |= {name: learn(draft, drafts) for name, draft in waiting.items()}
    return {name: learnt[name] for name in blocks}


def _learn_covariates(
    layout: AlignedColumns, learnt: Mapping[str, ScaledSample], declared: Declared, rows: Rows
) -> tuple[Block, ScaledSample]:
    """Read the covariates, again if some are category codes, and add the squares they need."""
    channels = [channel.values for channel in learnt.values()]

    def read(declared: Declared) -> tuple[Block, ScaledSample]:
        block = layout.block(None, declared)
        named = layout.tables[layout.covariates[0].table].named
        columns = Columns(None, block.labels, named, None, block.categories, declared.missing)
        return block, learn(ColumnSurvey(columns, block.take(rows), declared.types), [])

    block, known = read(declared)
    if coded := coded_groups(known, block.take(rows), channels, declared.types):
        types = declared.types | dict.fromkeys(coded, "categorical")
        declared = Declared(types, known.scale.columns.missing)
        block, again = read(declared)
        known = replace(again, codes=known.codes)
    return block, with_squares(known, channels, declared.types)


def _notes(samples: list[ScaledSample], dropped: Mapping[str, str]) -> list[str]:
    notes = [f"Dropped column {name!r}: {reason}." for name, reason in dropped.items()]
    codes: dict[str, list[tuple[object, int]]] = {}
    for channel in samples:
        scale, labels = channel.scale, channel.scale.columns.labels
        where = f"channel {scale.columns.channel!r}" if scale.columns.channel else "the covariates"
        if gone := [j for j, kind in scale.treatments.items() if kind == "dropped"]:
            shown = "; ".join(f"{str(labels[j])!r}: {scale.remarks[j]}" for j in gone[:5])
            more = "; ..." if len(gone) > 5 else ""
            notes.append(f"Dropped {len(gone):,} column(s) of {where} ({shown}{more}).")
        if channel.wild_cells:
            notes.append(f"Read {channel.wild_cells:,} wild value(s) in {where} as missing.")
        if channel.zero_rows and not (scale.counts or channel.wild_cells):
            notes.append(
                f"{channel.zero_rows:,} subjects are 0 in every column of {where}, which was read "
                "as measured. If it means absent, declare 0 as a missing code."
            )
        if scale.counts:
            notes.append(f"Read {where} as counts, and removed each subject's depth.")
        for code, column, cells in channel.codes:
            codes.setdefault(code, []).append((labels[column], cells))
    return notes + [
        f"Read the undeclared code {code} as missing in {sum(n for _, n in hits):,} cell(s) of "
        f'{listing(label for label, _ in hits)}. To keep it, declare the column "continuous".'
        for code, hits in codes.items()
    ]
