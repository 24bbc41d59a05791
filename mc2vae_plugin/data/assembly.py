"""Assemble blocks and their scales into a cohort."""

from collections.abc import Iterator, Mapping
from functools import partial

import numpy as np
import pandas as pd

from mc2vae_plugin.arrays import Floats
from mc2vae_plugin.data.batch import Batch
from mc2vae_plugin.data.block import Block
from mc2vae_plugin.data.cohort import SAMPLE_ROWS, Cohort
from mc2vae_plugin.data.row_design import RowDesign
from mc2vae_plugin.data.scale import ChannelScale
from mc2vae_plugin.limits import MAX_CELLS, refuse_above
from mc2vae_plugin.reading.table import Numbers, Rows

_BATCH_CELLS = 2_000_000


def sample_rows(subjects: int, width: int) -> Rows:
    """Return the rows of `Cohort.sample`."""
    cells = min(subjects, SAMPLE_ROWS) * width
    what = f"cells in the first {SAMPLE_ROWS:,} rows"
    refuse_above(MAX_CELLS, cells, what, "Keep the most variable columns of the widest channels.")
    if subjects <= SAMPLE_ROWS:
        return slice(None)
    return np.sort(np.random.default_rng(0).choice(subjects, SAMPLE_ROWS, replace=False))


def assemble(
    scales: Mapping[str, ChannelScale],
    covariate_scale: ChannelScale | None,
    blocks: Mapping[str, Block],
    covariate_block: Block | None,
    sample: Batch,
    index: pd.Index,
    design: RowDesign,
) -> Cohort:
    """Return the cohort of `sample`. A channel or covariates without a block are all gaps."""
    channels = tuple(scale.info for scale in scales.values())
    covariates = covariate_scale.info.columns if covariate_scale else ()
    if len(index) == len(sample):
        # The blocks are let go, so that the input can be freed.
        return Cohort(channels, covariates, index, sample, partial(iter, [sample]), design)
    batches = partial(_stream, scales, covariate_scale, blocks, covariate_block, design)
    return Cohort(channels, covariates, index, sample, batches, design)


def to_batch(
    scales: Mapping[str, ChannelScale],
    covariate_scale: ChannelScale | None,
    cells: Mapping[str, Numbers],
    covariate_cells: Numbers | None,
    design: RowDesign,
) -> Batch:
    """Put cells on the working scale, with gaps for what is not given."""
    rows = len(next(iter(cells.values())))

    def working(scale: ChannelScale | None, raw: Numbers | None) -> Floats:
        if scale and raw is not None:
            return scale.apply(raw)
        return np.full((rows, len(scale.info.columns) if scale else 0), np.nan)

    channels = {name: working(scale, cells.get(name)) for name, scale in scales.items()}
    return Batch(channels, working(covariate_scale, covariate_cells), design)


def _stream(
    scales: Mapping[str, ChannelScale],
    covariate_scale: ChannelScale | None,
    blocks: Mapping[str, Block],
    covariate_block: Block | None,
    design: RowDesign,
) -> Iterator[Batch]:
    every = [*blocks.values(), *([covariate_block] if covariate_block else [])]
    size = max(64, _BATCH_CELLS // sum(len(block.labels) for block in every))
    for k, chunks in enumerate(zip(*(block.stream(size) for block in every), strict=True)):
        cells, known = dict(zip(blocks, chunks, strict=False)), chunks[-1]
        own = design.take(slice(k * size, (k + 1) * size))
        yield to_batch(scales, covariate_scale, cells, known if covariate_block else None, own)
