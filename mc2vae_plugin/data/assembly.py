"""Assemble blocks and their scales into a cohort."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from mc2vae_plugin.arrays import Floats
from mc2vae_plugin.data.batch import Batch
from mc2vae_plugin.data.block import Block
from mc2vae_plugin.data.cohort import SAMPLE_ROWS, Cohort
from mc2vae_plugin.data.row_design import RowDesign
from mc2vae_plugin.data.scale import ChannelScale
from mc2vae_plugin.reading.table import Rows

_BATCH_CELLS = 2_000_000


def sample_rows(subjects: int) -> Rows:
    """Return the rows of `Cohort.sample`."""
    if subjects <= SAMPLE_ROWS:
        return slice(None)
    return np.sort(np.random.default_rng(0).choice(subjects, SAMPLE_ROWS, replace=False))


def assemble(
    scales: Sequence[ChannelScale], blocks: Sequence[Block], values: list[Floats], design: RowDesign
) -> Cohort:
    """Return the cohort of the channels and any covariates, given their sample's `values`."""
    index, infos = blocks[0].tables.index, {x.columns.channel: x.info for x in scales}

    def batch(values: Iterable[Floats], rows: Rows) -> Batch:
        channels: dict[Any, Floats] = dict(zip(infos, values, strict=True))
        covariates = channels.pop(None, np.empty((len(index[rows]), 0)))
        return Batch(channels, covariates, design.take(rows))

    def stream() -> Iterator[Batch]:
        size = max(64, _BATCH_CELLS // sum(len(block.columns.labels) for block in blocks))
        for rows in (slice(start, start + size) for start in range(0, len(index), size)):
            yield batch(map(ChannelScale.apply, scales, (x.take(rows) for x in blocks)), rows)

    sample = batch(values, sample_rows(len(index)))
    # If the sample is everyone, the blocks are let go, so that the input can be freed.
    batches = stream if len(sample) < len(index) else partial(iter, [sample])
    channels = tuple(infos[name] for name in sample.channels)
    covariates = infos[None].columns if None in infos else ()
    return Cohort(channels, covariates, index, sample, batches, design)
