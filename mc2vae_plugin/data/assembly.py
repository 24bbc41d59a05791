"""Assemble blocks and their scales into a cohort."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from mc2vae_plugin.arrays import Floats
from mc2vae_plugin.data.batch import Batch
from mc2vae_plugin.data.block import Block
from mc2vae_plugin.data.cohort import SAMPLE_ROWS, Cohort
from mc2vae_plugin.data.grouping import COVARIATES
from mc2vae_plugin.data.scale import ChannelScale
from mc2vae_plugin.limits import MAX_CELLS, refuse_above
from mc2vae_plugin.reading.table import Rows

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
    blocks: Mapping[str, Block],
    values: Mapping[str, Floats],
    index: pd.Index,
) -> Cohort:
    """Return the cohort whose sample is `values`. A channel without a block is all gaps."""
    sample = _batch(scales, values, min(len(index), SAMPLE_ROWS))
    streamed = {name: blocks[name] for name in values} if len(index) > SAMPLE_ROWS else {}
    channels = tuple(scale.info for name, scale in scales.items() if name != COVARIATES)
    covariates = scales[COVARIATES].info.columns if COVARIATES in scales else ()
    return Cohort(channels, covariates, index, sample, _Batches(scales, streamed, sample))


@dataclass(frozen=True)
class _Batches:
    scales: Mapping[str, ChannelScale]
    #: Empty if the sample is the whole study, so that the input can be freed.
    blocks: Mapping[str, Block]
    sample: Batch

    def __call__(self) -> Iterator[Batch]:
        if not self.blocks:
            yield self.sample
            return
        size = max(64, _BATCH_CELLS // sum(len(block.labels) for block in self.blocks.values()))
        streams = [block.stream(size) for block in self.blocks.values()]
        for chunks in zip(*streams, strict=True):
            pairs = zip(self.blocks, chunks, strict=True)
            values = {name: self.scales[name].apply(chunk) for name, chunk in pairs}
            yield _batch(self.scales, values, len(chunks[0]))


def _batch(scales: Mapping[str, ChannelScale], values: Mapping[str, Floats], rows: int) -> Batch:
    channels = {
        name: values[name] if name in values else np.full((rows, len(scale.info.columns)), np.nan)
        for name, scale in scales.items()
    }
    covariates = channels.pop(COVARIATES, np.empty((rows, 0)))
    return Batch(channels, covariates)
