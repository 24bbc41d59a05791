"""Assemble blocks and their scales into a cohort."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
import pandas as pd

from mc2vae_plugin.arrays import Floats
from mc2vae_plugin.data.batch import Batch
from mc2vae_plugin.data.block import Block
from mc2vae_plugin.data.cohort import SAMPLE_ROWS, Cohort
from mc2vae_plugin.data.row_design import RowDesign
from mc2vae_plugin.data.scale import ChannelScale
from mc2vae_plugin.limits import MAX_CELLS, MAX_COLUMNS, MAX_SPARSE_CELLS, refuse_above
from mc2vae_plugin.reading.table import Numbers, Rows

_BATCH_CELLS = 2_000_000


def sample_rows(subjects: int, width: int, sparse: int = 0) -> Rows:
    """Return the rows of `Cohort.sample`, given how many columns there are, and how many sparse."""
    rows, remedy = min(subjects, SAMPLE_ROWS), "Keep the most variable columns."
    refuse_above(MAX_COLUMNS, width, "columns", remedy)
    refuse_above(MAX_CELLS, rows * width, f"cells in {rows:,} rows", remedy)
    refuse_above(MAX_SPARSE_CELLS, rows * sparse, f"sparse cells in {rows:,} rows", remedy)
    if subjects == rows:
        return slice(None)
    return np.sort(np.random.default_rng(0).choice(subjects, rows, replace=False))


def assemble(
    scales: Sequence[ChannelScale],
    blocks: Sequence[Block],
    sample: Batch,
    index: pd.Index,
    design: RowDesign,
) -> Cohort:
    """Return the cohort of `sample`. The scales and blocks include those of any covariates."""
    channels = tuple(scale.info for scale in scales if scale.columns.channel)
    covariates = next((s.info.columns for s in scales if not s.columns.channel), ())
    if len(index) == len(sample):
        # The blocks are let go, so that the input can be freed.
        return Cohort(channels, covariates, index, sample, partial(iter, [sample]), design)
    batches = partial(_stream, scales, blocks, design)
    return Cohort(channels, covariates, index, sample, batches, design)


def to_batch(
    scales: Sequence[ChannelScale], cells: dict[str | None, Numbers], design: RowDesign
) -> Batch:
    """Put the cells of each block on the working scale, with gaps for a scale that has none."""
    rows = len(next(iter(cells.values())))
    channels: dict[str, Floats] = {}
    covariates: Floats = np.empty((rows, 0))
    for scale in scales:
        name, shape = scale.columns.channel, (rows, len(scale.info.columns))
        values = scale.apply(cells[name]) if name in cells else np.full(shape, np.nan)
        if name:
            channels[name] = values
        else:
            covariates = values
    return Batch(channels, covariates, design)


def _stream(
    scales: Sequence[ChannelScale], blocks: Sequence[Block], design: RowDesign
) -> Iterator[Batch]:
    size = max(64, _BATCH_CELLS // sum(len(block.labels) for block in blocks))
    for k, chunks in enumerate(zip(*(block.stream(size) for block in blocks), strict=True)):
        cells = {block.name: chunk for block, chunk in zip(blocks, chunks, strict=True)}
        yield to_batch(scales, cells, design.take(slice(k * size, (k + 1) * size)))
