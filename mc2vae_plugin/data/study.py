"""The way in: read a study, check it, and put it on the working scale."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from mc2vae_plugin.data.assembly import assemble, sample_rows
from mc2vae_plugin.data.block import Block
from mc2vae_plugin.data.checks import refuse_thin_overlap, unusable_channels
from mc2vae_plugin.data.cohort import Cohort
from mc2vae_plugin.data.covariates import coded_groups, with_squares
from mc2vae_plugin.data.declarations import Declared, read_declarations
from mc2vae_plugin.data.draft import Draft
from mc2vae_plugin.data.grouping import (
    COVARIATES,
    Selection,
    find_covariates,
    group_columns,
    select_rest,
)
from mc2vae_plugin.data.layout import Layout, Tables, open_input
from mc2vae_plugin.data.learning import Learnt, learn, learn_images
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
    id: str | None = None,
    missing: Any = None,
    column_types: Any = None,
    min_channels: int = 2,
) -> tuple[Cohort, Schema]:
    """Return the checked cohort, and what was learnt about its columns.

    The arguments are those of `discover`; docs/input.md describes them. The caller's data is
    never changed, and the cohort's sample shares no memory with it.
    """
    tables = open_input(data, covariates, id)
    selections, inferred = _select(tables, channels)
    _refuse_few_channels([name for name in selections if name != COVARIATES], min_channels, {})
    layout = Layout(tables, selections)
    index = layout.subjects.index
    if len(index) < MIN_SUBJECTS:
        raise InputError(
            f"Too few rows: the data has {len(index)} subject(s), and at least {MIN_SUBJECTS} are "
            "needed. Check that subjects are rows, not columns."
        )
    labels = {name: [x for s in group for x in s.labels] for name, group in selections.items()}
    declared = read_declarations(labels, missing, column_types)
    refuse_above(MAX_COLUMNS, sum(map(len, labels.values())), "columns", "Use fewer columns.")
    blocks = {name: layout.block(name, declared[name]) for name in selections}
    rows = sample_rows(len(index), sum(map(len, labels.values())))
    learnt = _learn_all(layout, blocks, declared, rows)
    if COVARIATES in blocks:
        blocks[COVARIATES], learnt[COVARIATES] = _shape_covariates(
            layout, blocks[COVARIATES], learnt, declared[COVARIATES], rows
        )

    dropped = unusable_channels(learnt, inferred)
    learnt = {name: channel for name, channel in learnt.items() if name not in dropped}
    _refuse_few_channels([name for name in learnt if name != COVARIATES], min_channels, dropped)
    refuse_thin_overlap(learnt)
    scales = {name: channel.scale for name, channel in learnt.items()}
    cohort = assemble(scales, blocks, {name: c.values for name, c in learnt.items()}, index)
    if len(index) < len(cohort.channels) + len(cohort.covariates) + 3:
        raise InputError(
            f"Too few rows: {len(index)} subjects cannot support {len(cohort.channels)} channels "
            f"and {len(cohort.covariates)} covariate columns. Group the columns with channels=, "
            "or use fewer covariates."
        )
    notes = [*tables.notes, *layout.subjects.notes, *_notes(learnt, dropped)]
    lone = next(iter(tables.data.values()))
    table = None if tables.separate or lone.image_shape else [str(x) for x in lone.labels]
    return cohort, Schema(scales, tuple(notes), dropped, None if id is None else str(id), table)


def _select(tables: Tables, channels: Any) -> tuple[dict[str, list[Selection]], bool]:
    """Return the columns of each channel and of the covariates, and if channels were inferred."""
    known: list[Selection] = []
    taken: dict[str, set[int]] = {}
    if tables.covariate_names is not None:
        known, taken = find_covariates(tables.all, tables.covariate_names)
    elif tables.extra is not None:
        known = [s for s in [select_rest(COVARIATES, tables.extra)] if s.labels]
    groups, inferred = group_columns(tables.data, tables.separate, channels, taken)
    for name, group in groups.items():
        if not group.labels or not name.strip() or name == COVARIATES:
            fault = "needs another name" if group.labels else "has no columns of measurements"
            raise InputError(f"Channel {name!r} {fault}. Correct it, or leave it out.")
    selections = {name: [group] for name, group in groups.items()}
    return selections | ({COVARIATES: known} if known else {}), inferred


def _refuse_few_channels(names: list[str], least: int, dropped: Mapping[str, str]) -> None:
    if len(names) < least:
        lost = "".join(f"; {name!r} was dropped ({why})" for name, why in [*dropped.items()][:3])
        raise InputError(
            f"A graph needs at least two channels, but the data has {len(names)}"
            f"{f' ({listing(names)})' if names else ''}{lost}. Pass a mapping from channel names "
            "to data, or group a table's columns with channels=."
        )


def _learn_all(
    layout: Layout, blocks: Mapping[str, Block], declared: Mapping[str, Declared], rows: Rows
) -> dict[str, Learnt]:
    learnt: dict[str, Learnt] = {}
    waiting: dict[str, Draft] = {}
    drafts = []
    for name, block in blocks.items():
        table = layout.tables[layout.selections[name][0].table]
        whole = name != COVARIATES and len(block.labels) == len(table.labels)
        shape = table.image_shape if whole else None
        missing = declared[name].missing
        columns = Columns(name, block.labels, table.named, shape, block.categories, missing)
        if shape:
            learnt[name] = learn_images(columns, block.take(rows))
        else:
            waiting[name] = Draft(columns, block.take(rows), declared[name].types)
            drafts.append(waiting[name])
    learnt |= {name: learn(draft, drafts) for name, draft in waiting.items()}
    return {name: learnt[name] for name in blocks}


def _shape_covariates(
    layout: Layout, block: Block, learnt: Mapping[str, Learnt], declared: Declared, rows: Rows
) -> tuple[Block, Learnt]:
    """Read the covariates again if some are category codes, and add the squares they need."""
    channels = [channel.values for name, channel in learnt.items() if name != COVARIATES]
    known = learnt[COVARIATES]
    if coded := coded_groups(known, block.take(rows), channels, declared.types):
        types = declared.types | dict.fromkeys(coded, "categorical")
        declared = Declared(types, known.scale.columns.missing)
        block = layout.block(COVARIATES, declared)
        again = _learn_all(layout, {COVARIATES: block}, {COVARIATES: declared}, rows)
        known = replace(again[COVARIATES], codes=known.codes)
    return block, with_squares(known, channels, declared.types)


def _notes(learnt: Mapping[str, Learnt], dropped: Mapping[str, str]) -> list[str]:
    notes = [f"Dropped column {name!r}: {reason}." for name, reason in dropped.items()]
    codes: dict[str, list[tuple[object, int]]] = {}
    for name, channel in learnt.items():
        scale, labels = channel.scale, channel.scale.columns.labels
        where = "the covariates" if name == COVARIATES else f"channel {name!r}"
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
