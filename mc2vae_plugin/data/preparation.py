"""Learn the scales of a study's channels and covariates from a sample of its rows."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from mc2vae_plugin.arrays import Floats, Ints
from mc2vae_plugin.data.block import Block
from mc2vae_plugin.data.columns import Columns
from mc2vae_plugin.data.conditions import add_condition
from mc2vae_plugin.data.covariates import add_terms, responses
from mc2vae_plugin.data.declarations import Declared, with_codes
from mc2vae_plugin.data.layout import AlignedColumns
from mc2vae_plugin.data.learning import ScaledSample, learn, learn_images
from mc2vae_plugin.data.ranking import choose_ranked
from mc2vae_plugin.data.row_design import RowDesign
from mc2vae_plugin.data.survey import ColumnSurvey
from mc2vae_plugin.data.treatments.codes import Code, unanswered_levels
from mc2vae_plugin.names import listing
from mc2vae_plugin.reading.table import Rows


def learn_channels(
    layout: AlignedColumns,
    declared: Mapping[str, Declared],
    rows: Rows,
    covariates: Floats,
    condition: Ints | None,
) -> tuple[dict[str, Block], dict[str, ScaledSample]]:
    """Return each channel's cells, and its sample on the working scale.

    `covariates` and `condition` are those of the sample's `rows`.
    """
    blocks, learnt, surveys = {}, {}, {}
    for name, own in declared.items():
        block, codes = layout.block(name, own), []
        undeclared = {j: c for j, c in block.categories.items() if j not in own.types}
        if levels := unanswered_levels(undeclared):
            before = np.isnan(block.take(rows)).sum(axis=0)
            own = Declared(own.types, with_codes(own.missing, levels))
            block = layout.block(name, own)
            cells = np.isnan(block.take(rows)).sum(axis=0) - before
            for j in np.flatnonzero(cells).tolist():
                texts = " or ".join(repr(text) for text, column in levels if column == j)
                codes.append(Code(texts, j, int(cells[j])))
        table = layout.tables[layout.channels[name][0].table]
        shape = table.image_shape if len(block.labels) == len(table.labels) else None
        columns = Columns(name, block.labels, table.named, shape, block.categories, own.missing)
        if shape:
            learnt[name] = learn_images(columns, block.take(rows))
        else:
            surveys[name] = ColumnSurvey(columns, block.take(rows), own.types, codes)
        blocks[name] = block
    ranked = choose_ranked(surveys, covariates, condition)
    learnt |= {name: learn(survey, ranked.get(name)) for name, survey in surveys.items()}
    return blocks, {name: learnt[name] for name in blocks}


def read_covariates(
    layout: AlignedColumns,
    declared: Declared,
    rows: Rows,
    design: RowDesign,
    label: str,
    codes: Sequence[Code] = (),
) -> tuple[Block, ScaledSample]:
    """Return the covariates' cells, and their sample with a straight line for each number.

    The design's condition, if it has one, is the last covariate, under this `label`.
    """
    block = layout.block(None, declared)
    named = all(layout.tables[part.table].named for part in layout.covariates[:1])
    if design.conditions:
        add_condition(block, [*block.labels, label], design)
    columns = Columns(None, block.labels, named, None, block.categories, declared.missing)
    return block, learn(ColumnSurvey(columns, block.take(rows), declared.types, codes))


def shape_covariates(
    layout: AlignedColumns,
    declared: Declared,
    rows: Rows,
    design: RowDesign,
    straight: tuple[Block, ScaledSample],
    channels: Iterable[ScaledSample],
) -> tuple[Block, ScaledSample]:
    """Return the `straight` covariates with the terms and categories that the channels call for."""
    (block, known), types = straight, declared.types
    if not known.values.size:
        return straight
    effects = responses([channel.values for channel in channels])
    fixed = [j for j, kind in types.items() if kind != "categorical"]
    fixed += [len(block.labels) - 1] if design.conditions else []
    while True:
        known, groups = add_terms(known, effects, fixed)
        if not groups:
            return block, known
        types = types | dict.fromkeys(groups, "categorical")
        declared = Declared(types, known.scale.columns.missing)
        block, known = read_covariates(
            layout, declared, rows, design, str(block.labels[-1]), known.codes
        )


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
        if sample.far_cells:
            notes.append(f"Pulled in {sample.far_cells:,} far value(s) of {where}.")
        if scale.counts:
            notes.append(f"Read {where} as counts, and removed each subject's depth.")
        for code in sample.codes:
            codes.setdefault(code.text, []).append((labels[code.column], code.cells))
    return notes + [
        f"Read the undeclared code {text} as missing in {sum(n for _, n in hits):,} cell(s) of "
        f"{listing(label for label, _ in hits)}. To keep it, declare the column "
        + ('"ordinal" or "categorical".' if text[0] in "'\"" else '"continuous".')
        for text, hits in codes.items()
    ]
