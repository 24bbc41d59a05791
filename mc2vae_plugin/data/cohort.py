"""The checked input that every method receives."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace

import pandas as pd

from mc2vae_plugin.data.batch import Batch, ChannelInfo
from mc2vae_plugin.data.row_design import RowDesign

#: Column treatments and decoders are learnt from at most this many subjects, by which point
#: their error is negligible. Every subject is then encoded and enters the graph's score.
SAMPLE_ROWS = 50_000


@dataclass(frozen=True)
class Cohort:
    """All subjects of a study, on the working scale."""

    channels: tuple[ChannelInfo, ...]
    #: One label a column of `Batch.covariates`.
    covariates: tuple[str, ...]
    #: The subjects' labels, in row order.
    index: pd.Index
    #: Every row in order, or `SAMPLE_ROWS` of them drawn at random from a larger study.
    sample: Batch
    #: Yields every row, in order, a bounded number at a time; just `sample` if that is all.
    batches: Callable[[], Iterator[Batch]]
    #: Every row's subject, group, weight, time and condition. A batch holds its own rows' share.
    design: RowDesign = field(default_factory=RowDesign)

    @classmethod
    def from_batch(
        cls, batch: Batch, channels: tuple[ChannelInfo, ...], covariates: tuple[str, ...] = ()
    ) -> "Cohort":
        """Wrap rows that are already in memory, such as a bootstrap resample."""
        index = pd.RangeIndex(len(batch))
        return cls(channels, covariates, index, batch, lambda: iter([batch]), batch.design)

    def mapped(self, change: Callable[[Batch], Batch]) -> "Cohort":
        """Return the cohort with every batch changed."""
        sample, batches = change(self.sample), self.batches
        if len(sample) == len(self):
            return replace(self, sample=sample, batches=lambda: iter([sample]))
        return replace(self, sample=sample, batches=lambda: map(change, batches()))

    @property
    def names(self) -> tuple[str, ...]:
        """The channels' names, in input order."""
        return tuple(channel.name for channel in self.channels)

    def __len__(self) -> int:
        return len(self.index)
