"""Give each covariate the form that its effects on the channels call for."""

import re
from dataclasses import replace
from functools import partial

import numpy as np

from mc2vae_plugin.arrays import Floats
from mc2vae_plugin.data.block import Block
from mc2vae_plugin.data.columns import Columns
from mc2vae_plugin.data.learning import ScaledSample, learn
from mc2vae_plugin.data.row_design import RowDesign
from mc2vae_plugin.data.survey import ColumnSurvey
from mc2vae_plugin.data.term_selection import ForwardSelection
from mc2vae_plugin.data.treatments.statistics import COMPONENTS, ColumnStats, leading_components
from mc2vae_plugin.data.treatments.terms import Terms
from mc2vae_plugin.limits import MAX_SITES
from mc2vae_plugin.reading.table import Rows
from mc2vae_plugin.spelling import fold

_GROUP_NAME = re.compile(
    r"(site|centre|center|hospital|batch|plate|scanner|cohort)([ _.]?(id|no|code|number))?"
)


def learn_covariates(block: Block, rows: Rows) -> ScaledSample:
    """Return the sample with a straight line for each number, unless its name says it is a site."""
    own = block.columns
    named = [j for j, x in enumerate(own.labels) if _GROUP_NAME.fullmatch(fold(x))]
    sites = [j for j in named if j not in own.types and _may_name_groups(block.take(rows)[:, j])]
    return _learn(block, block.columns, rows, sites)


def shape_covariates(
    sample: ScaledSample, channels: list[Floats], rows: Rows, design: RowDesign
) -> ScaledSample:
    """Return the sample with the categories and the terms that the `channels`' values call for."""
    scale, z = sample.scale, sample.values
    if not z.size:
        return sample
    # The responses are each channel's leading components, and the first that they share.
    parts = [leading_components(np.nan_to_num(x), COMPONENTS) for x in channels]
    parts += [leading_components(ColumnStats(np.hstack(parts)).z, 1)] if len(parts) > 1 else []
    fixed = [j for j, kind in sample.block.columns.types.items() if kind != "categorical"]
    free, (centre, spread) = np.flatnonzero(~np.isin(scale.sources, fixed)), scale.units
    values = {k: z[~np.isnan(z[:, k]), k] * spread[k] + centre[k] for k in free.tolist()}
    curved = {k: (centre[k], spread[k]) for k, x in values.items() if len(np.unique(x)) > 2}
    select = partial(ForwardSelection, z, np.hstack(parts), scale.sources, design, curved)
    # Whole numbers that no simple curve follows are the names of groups, such as sites.
    subjects = len(z) if design.subject is None else len(np.unique(design.subject))
    numbered = [k for k in curved if _may_name_groups(values[k], subjects)]
    if numbered and (uneven := list(filter(select(free[:0]).levels_differ, numbered))):
        groups = scale.sources[uneven].tolist()
        own = sample.block.columns.with_codes(c[:2] for c in sample.codes if c.column in groups)
        return shape_covariates(_learn(sample.block, own, rows, groups), channels, rows, design)
    if not (selection := select(free)).terms:
        return sample
    terms = Terms(np.array(selection.terms), np.array(selection.weights))
    scale, remarks = replace(scale, steps=(*scale.steps, terms)), dict(scale.remarks)
    pairs = [*zip(scale.info.columns, selection.source, strict=True)][z.shape[1] :]
    for j in {owner for _, owner in pairs}:
        added = "adjusted for with " + ", ".join(label for label, owner in pairs if owner == j)
        remarks[j] = f"{remarks[j]}; {added}" if j in remarks else added
    return sample._replace(scale=replace(scale, remarks=remarks), values=terms.forward(z))


def _may_name_groups(values: Floats, subjects: float = np.inf) -> bool:
    levels = np.unique(values := values[~np.isnan(values)])
    whole = np.allclose(levels, np.rint(levels), rtol=0, atol=1e-6)
    return whole and 2 < len(levels) <= min(MAX_SITES, min(len(values), subjects) / 2)


def _learn(block: Block, own: Columns, rows: Rows, groups: list[int]) -> ScaledSample:
    """Read the columns `groups` as categories."""
    if groups:
        types = own.types | dict.fromkeys(groups, "categorical")
        block = Block(block.tables, block.selection, replace(own, types=types), True)
    return learn(ColumnSurvey(block, rows))
