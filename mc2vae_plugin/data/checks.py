"""Checks that concern several channels at once."""

from collections import Counter
from collections.abc import Iterator, Mapping

import numpy as np

from mc2vae_plugin.data.columns import describe_column
from mc2vae_plugin.data.learning import ScaledSample
from mc2vae_plugin.data.treatments.redundancy import MAX_WIDTH, alike, copy_sign, find_combinations
from mc2vae_plugin.errors import InputError
from mc2vae_plugin.limits import MIN_OVERLAP, MIN_SUBJECTS
from mc2vae_plugin.names import listing


def unusable_channels(
    learnt: Mapping[str, ScaledSample], covariates: ScaledSample | None, inferred: bool
) -> dict[str, str]:
    """Return the channels that add nothing, with the reason for each.

    Only a channel that was `inferred` from a column's label may be dropped; the user's own
    channel in that state is an error.
    """
    reasons = {}
    for name, channel in learnt.items():
        if not len(channel.scale.kept):
            remarks, labels = channel.scale.remarks, channel.scale.columns.labels
            reasons[name] = ", ".join(dict.fromkeys(remarks.values())) or "constant"
            if not inferred or len(labels) > 1:
                raise InputError(
                    f"Channel {name!r} has no usable column: {listing(labels)} "
                    f"({reasons[name]:.200}). Give it a column that varies, or leave it out."
                )
    # Covariates come first, since of two equal columns it is the later that goes.
    usable = [c for c in (covariates, *learnt.values()) if c and len(c.scale.kept)]
    for owner, where, reason in _Pool(usable).redundant():
        if not inferred or owner is None or len(learnt[owner].scale.columns.labels) > 1:
            raise InputError(
                f"{where} is a {reason}. Shared data would show up as an edge, so keep it in "
                "one place only."
            )
        reasons[owner] = reason
    return reasons


class _Pool:
    """The varying working columns of all channels, numbered consecutively."""

    def __init__(self, channels: list[ScaledSample]) -> None:
        self.channels = channels
        self.kept = [c.scale.kept[c.linear.varies[c.scale.kept]] for c in self.channels]
        self.owner = np.repeat(np.arange(len(self.kept)), [len(k) for k in self.kept])
        self.column = np.concatenate([*self.kept, np.empty(0, dtype=int)])

    def redundant(self) -> Iterator[tuple[str | None, str, str]]:
        """Yield (channel, column, reason) for columns that repeat those of other channels."""
        if len(self.channels) < 2:
            return
        for j, sources in self._combinations() or self._copies():
            kind = "duplicate" if len(sources) == 1 else "linear combination"
            others = ", ".join("c" + self._describe(k)[1:] for k in sources[:4])
            reason = f"{kind} of {others}{' and more' if len(sources) > 4 else ''}"
            yield self.channels[self.owner[j]].scale.columns.channel, self._describe(j), reason

    def _describe(self, j: int) -> str:
        scale = self.channels[self.owner[j]].scale
        label = scale.info.columns[np.searchsorted(scale.kept, self.column[j])]
        return describe_column(scale.columns.channel, label)

    def _combinations(self) -> list[tuple[int, list[int]]]:
        """Look for totals only beside a one-column channel, which is where they are put."""
        narrow = len(self.owner) <= min(MAX_WIDTH // 4, len(self.channels[0].values) // 2)
        if not (narrow and any(len(k) == 1 for k in self.kept)):
            return []
        pairs = zip(self.channels, self.kept, strict=True)
        z = np.hstack([channel.linear.standardised(kept) for channel, kept in pairs])
        gaps = np.isnan(z)
        tabular = np.array([not c.scale.columns.image_shape for c in self.channels])[self.owner]
        relations = find_combinations(np.where(gaps, 0, z), gaps if gaps.any() else None, tabular)
        across = [r for r in relations if (self.owner[r.sources] != self.owner[r.target]).any()]
        return [(r.target, r.sources.tolist()) for r in across]

    def _copies(self) -> list[tuple[int, list[int]]]:
        pairs = zip(self.channels, self.kept, strict=True)
        owner, found = self.owner, []
        for group in alike(np.hstack([channel.fingerprints[:, kept] for channel, kept in pairs])):
            first = int(group[0])
            for j in group[owner[group] != owner[first]].tolist():
                if copy_sign(
                    *(self.channels[owner[k]].linear.z[:, self.column[k]] for k in (first, j))
                ):
                    found.append((j, first))
        # Two wide channels may share a rare pattern by chance, but not most of their columns.
        shared = Counter(owner[j] for j, _ in found)
        return [
            (j, [first])
            for j, first in found
            if self.channels[owner[j]].distinctive[self.column[j]]
            or 2 * shared[owner[j]] > len(self.kept[owner[j]])
        ]


def refuse_thin_overlap(learnt: Mapping[str, ScaledSample]) -> None:
    """Raise if a channel, or a pair of channels, is observed for too few subjects."""
    names = list(learnt)
    # A subject with a value in the first column is present, which settles most studies.
    if not any(np.isnan(learnt[name].values[:, 0]).any() for name in names):
        return
    present = np.array([~np.isnan(learnt[name].values).all(axis=1) for name in names], dtype=float)
    together = present @ present.T
    for name, subjects in zip(names, together.diagonal(), strict=True):
        if subjects < MIN_SUBJECTS:
            raise InputError(
                f"Channel {name!r} is observed for only {subjects:.0f} subjects, and at least "
                f"{MIN_SUBJECTS} are needed. Add subjects, or leave the channel out."
            )
    a, b = np.unravel_index(together.argmin(), together.shape)
    if together[a, b] < MIN_OVERLAP:
        how = "never observed together"
        if together[a, b]:
            how = f"observed together in only {together[a, b]:.0f} subject(s)"
        raise InputError(
            f"Channels {names[a]!r} and {names[b]!r} are {how}, so the data cannot say how they "
            "are related. Check the subjects' ids, or leave one of the two out."
        )
