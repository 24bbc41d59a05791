"""The way in: read a study, check it, and put it on the working scale."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from mc2vae_plugin.data.assembly import assemble, sample_rows
from mc2vae_plugin.data.block import Block
from mc2vae_plugin.data.checks import refuse_thin_overlap, unusable_channels
from mc2vae_plugin.data.cohort import Cohort
from mc2vae_plugin.data.columns import Columns, declare, second_levels
from mc2vae_plugin.data.condition_means import ConditionMeans
from mc2vae_plugin.data.conditions import Rescaling
from mc2vae_plugin.data.covariates import learn_covariates, shape_covariates
from mc2vae_plugin.data.design_columns import DesignColumns, name_design, read_design, read_targets
from mc2vae_plugin.data.grouping import find_covariates, group_columns
from mc2vae_plugin.data.learning import learn_channels, notes_on
from mc2vae_plugin.data.schema import Schema
from mc2vae_plugin.data.tables import Selection, Tables
from mc2vae_plugin.errors import InputError
from mc2vae_plugin.limits import MIN_SUBJECTS
from mc2vae_plugin.names import listing


def read_study(
    data: Any,
    channels: Any = None,
    *,
    covariates: Any = None,
    id: str | list[str] | None = None,
    missing: Any = None,
    column_types: Any = None,
    groups: Any = None,
    sample_weight: Any = None,
    time: Any = None,
    conditions: Any = None,
    targets: Any = None,
    min_channels: int = 2,
) -> tuple[Cohort, Schema]:
    """Return the checked cohort, and what was learnt about its columns.

    The arguments are those of `discover`; docs/input.md describes them. The caller's data is
    never changed, and the cohort's sample shares no memory with it.
    """
    given = {"groups": groups, "sample_weight": sample_weight, "conditions": conditions}
    data, names = name_design(data, given | {"time": time})
    # Groups of any form allow ids to repeat.
    declared = names if groups is None else {"groups": "(groups)"} | names
    tables = Tables(data, covariates, id, declared, fitting=True)
    known = find_covariates(tables, names.get("conditions"))
    selections = group_columns(tables, channels)
    _refuse_few_channels(selections, min_channels, {})
    lone, chosen = next(iter(tables.values())), isinstance(channels, Mapping)
    tables.join(selections, known)
    if len(index := tables.index) < MIN_SUBJECTS:
        raise InputError(
            f"Too few rows: the data has {len(index)} subject(s), and at least {MIN_SUBJECTS} are "
            "needed. Check that subjects are rows, not columns."
        )
    inferred = not chosen and (channels is not None or not tables.separate)
    parts: dict[Any, Selection] = selections | ({None: known} if known else {})
    columns = {name: _columns(tables, name, x, inferred) for name, x in parts.items()}
    declare(columns, missing, column_types)
    blocks = {name: Block(tables, x, columns[name], chosen) for name, x in parts.items()}
    rows, design = sample_rows(len(index)), read_design(tables, given, None)
    sampled = design.take(rows)

    straight = learn_covariates(blocks.pop(None), rows) if known else None
    linear = straight.values if straight else np.empty((len(index[rows]), 0))
    learnt = learn_channels(blocks, rows, linear, sampled)
    dropped = unusable_channels(learnt, straight, sampled, inferred)
    learnt = {name: channel for name, channel in learnt.items() if name not in dropped}
    _refuse_few_channels(learnt, min_channels, dropped)
    refuse_thin_overlap(learnt)
    design = replace(design, targets=read_targets(targets, design.conditions, list(learnt)))
    values = [channel.values for channel in learnt.values()]
    shaped = shape_covariates(straight, values, rows, sampled) if straight else None
    seen = [*learnt.values(), *([shaped] if shaped else [])]
    values += [shaped.values] if shaped else []
    cohort = assemble([x.scale for x in seen], [x.block for x in seen], values, design)
    if len(index) < len(cohort.channels) + len(cohort.covariates) + len(design.conditions) + 3:
        raise InputError(
            f"Too few rows: {len(index)} subjects cannot support {len(cohort.channels)} channels "
            f"and {len(cohort.covariates)} covariate columns. Group the columns with channels=, "
            "or use fewer covariates."
        )
    scales = {name: channel.scale for name, channel in learnt.items()}
    means, rescaling, q = None, None, len(cohort.covariates)
    if design.conditions:
        means = ConditionMeans.fit(scales, cohort.sample)
        cohort = means.applied(cohort)
    if design.conditions and design.targets is None:  # in experiments, spreads are evidence
        rescaling = Rescaling.fit(scales, cohort.sample, q)
        cohort = rescaling.applied(cohort)
    gone = [f"Dropped column {name!r}: {reason}." for name, reason in dropped.items()]
    notes = (*tables.notes, *gone, *notes_on(seen))
    labels = None if tables.separate or lone.image_shape else list(map(str, lone.labels))
    key, own = id if isinstance(id, list | None) else str(id), shaped.scale if shaped else None
    read = DesignColumns(names, design.conditions)
    return cohort, Schema(scales, own, notes, dropped, key, labels, read, means, rescaling)


def _columns(tables: Tables, name: str | None, selection: Selection, inner: bool) -> Columns:
    """Describe some columns. They are images if they are all of a stack of them."""
    table, labels = tables[selection[0][0]], tables.labels(selection)
    shape = table.image_shape if name and len(labels) == len(table.labels) else None
    return Columns(name, second_levels(labels, name) if inner else labels, table.named, shape)


def _refuse_few_channels(names: Collection[str], least: int, dropped: Mapping[str, str]) -> None:
    if len(names) < least:
        lost = "".join(f"; {name!r} was dropped ({why})" for name, why in [*dropped.items()][:3])
        raise InputError(
            f"A graph needs at least two channels, but the data has {len(names)}"
            f"{f' ({listing(names)})' if names else ''}{lost}. Pass a mapping from channel names "
            "to data, or group a table's columns with channels=."
        )
