"""The way in: read a study, check it, and put it on the working scale."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from mc2vae_plugin.arrays import Floats
from mc2vae_plugin.data.assembly import assemble, sample_rows
from mc2vae_plugin.data.batch import Batch
from mc2vae_plugin.data.checks import refuse_thin_overlap, unusable_channels
from mc2vae_plugin.data.cohort import Cohort
from mc2vae_plugin.data.condition_means import ConditionMeans
from mc2vae_plugin.data.conditions import Rescaling
from mc2vae_plugin.data.covariates import Covariates
from mc2vae_plugin.data.declarations import read_declarations
from mc2vae_plugin.data.design_columns import (
    DesignColumns,
    column_names,
    design_positions,
    read_design,
    read_targets,
    with_times,
    without_design,
)
from mc2vae_plugin.data.grouping import Selection, find_covariates, group_columns, select_rest
from mc2vae_plugin.data.layout import COVARIATE_TABLE, AlignedColumns, Tables, open_input
from mc2vae_plugin.data.learning import learn_channels, notes_on
from mc2vae_plugin.data.schema import Schema
from mc2vae_plugin.errors import InputError
from mc2vae_plugin.limits import MIN_SUBJECTS
from mc2vae_plugin.names import listing
from mc2vae_plugin.spelling import fold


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
    data, time = with_times(data, time)
    given = {"groups": groups, "sample_weight": sample_weight, "conditions": conditions}
    names = column_names(given | {"time": time})
    # Groups of any form allow ids to repeat.
    grouped = None if groups is None else names.get("groups", "(groups)")
    tables = open_input(data, covariates, id, time, grouped, declared=names.values())
    taken = design_positions(tables, names)
    selections, known, inferred = _select(without_design(tables, taken), channels)
    _refuse_few_channels(list(selections), min_channels, {})
    label = names.get("conditions", "(condition)")
    known = [s for s in known if list(map(fold, s.labels)) != [fold(label)]]  # it enters once
    layout = AlignedColumns(tables, selections, known, taken)
    index = layout.subjects.index
    rows = sample_rows(len(index), layout.width, layout.sparse_width)
    if len(index) < MIN_SUBJECTS:
        raise InputError(
            f"Too few rows: the data has {len(index)} subject(s), and at least {MIN_SUBJECTS} are "
            "needed. Check that subjects are rows, not columns."
        )
    labels = {name: [x for s in group for x in s.labels] for name, group in selections.items()}
    covariate_labels = [x for s in known for x in s.labels]
    declared, of_covariates = read_declarations(labels, covariate_labels, missing, column_types)
    design = read_design(layout, given)
    adjusted, straight = Covariates(layout, of_covariates, rows, design), None
    linear: Floats = np.empty((len(index[rows]), 0))
    if known:
        straight = adjusted.straight
        linear = straight.values
    learnt = learn_channels(layout, declared, rows, linear, design.take(rows))

    dropped = unusable_channels(learnt, straight, design.take(rows), inferred)
    learnt = {name: channel for name, channel in learnt.items() if name not in dropped}
    _refuse_few_channels(list(learnt), min_channels, dropped)
    refuse_thin_overlap(learnt)
    design = replace(design, targets=read_targets(targets, design.conditions, list(learnt)))
    shaped = adjusted.shaped(learnt.values()) if straight else None
    seen = [*learnt.values(), *([shaped] if shaped else [])]
    scales = {name: channel.scale for name, channel in learnt.items()}
    values = {name: channel.values for name, channel in learnt.items()}
    sample = Batch(values, shaped.values if shaped else linear, design.take(rows))
    cohort = assemble([x.scale for x in seen], [x.block for x in seen], sample, index, design)
    if len(index) < len(cohort.channels) + len(cohort.covariates) + len(design.conditions) + 3:
        raise InputError(
            f"Too few rows: {len(index)} subjects cannot support {len(cohort.channels)} channels "
            f"and {len(cohort.covariates)} covariate columns. Group the columns with channels=, "
            "or use fewer covariates."
        )
    means, rescaling, q = None, None, len(cohort.covariates)
    if design.conditions:
        means = ConditionMeans.fit(scales, sample)
        cohort = means.applied(cohort)
    if design.conditions and design.targets is None:  # in experiments, spreads are evidence
        rescaling = Rescaling.fit(scales, cohort.sample, q)
        cohort = rescaling.applied(cohort)
    gone = [f"Dropped column {name!r}: {reason}." for name, reason in dropped.items()]
    notes = (*tables.notes, *layout.subjects.notes, *gone, *notes_on(seen))
    lone = next(iter(tables.data.values()))
    table = None if tables.separate or lone.image_shape else [str(x) for x in lone.labels]
    key = id if id is None or isinstance(id, list) else str(id)
    columns = DesignColumns(names, design.conditions)
    covariate_scale = shaped.scale if shaped else None
    return cohort, Schema(
        scales, covariate_scale, notes, dropped, key, table, columns, means, rescaling
    )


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
