"""Checks that concern several channels at once."""

from collections.abc import Iterator, Mapping

import numpy as np

from mc2vae_plugin.arrays import Ints
from mc2vae_plugin.data.columns import describe_column
from mc2vae_plugin.data.learning import ScaledSample
from mc2vae_plugin.data.row_design import RowDesign
from mc2vae_plugin.data.treatments.redundancy import MAX_WIDTH, alike, copy_sign, find_combinations
from mc2vae_plugin.errors import InputError
from mc2vae_plugin.limits import MIN_OVERLAP, MIN_SUBJECTS
from mc2vae_plugin.names import listing


def unusable_channels(
    learnt: Mapping[str, ScaledSample],
    covariates: ScaledSample | None,
    design: RowDesign,
    inferred: bool,
) -> dict[str, str]:
    """Return the channels that add nothing, with the reason for each.

    Only a channel that was `inferred` from a column's label may be dropped; the user's own
    channel in that state is an error.
    """
    reasons = {}
    for name, channel in learnt.items():
        remarks, labels = channel.scale.remarks, channel.scale.columns.labels
        if not len(channel.scale.kept):
            reasons[name] = ", ".join(dict.fromkeys(remarks.values())) or "constant"
        elif design.conditions and np.nanmax(np.abs(design.centred(channel.values))) < 1e-9:
            reasons[name] = "constant within each condition"
        if name in reasons and (not inferred or len(labels) > 1):
            raise InputError(
                f"Channel {name!r} has no usable column: {listing(labels)} "
                f"({reasons[name]:.200}). Give it a column that varies, or leave it out."
            )
    # Covariates come first, since of two equal columns it is the later that goes.
    usable = [c for c in (covariates, *learnt.values()) if c and len(c.scale.kept)]
    for owner, where, reason in _repeated(usable):
        if not inferred or owner is None or len(learnt[owner].scale.columns.labels) > 1:
            raise InputError(
                f"{where} is a {reason}. Shared data would show up as an edge, so keep it in "
                "one place only."
            )
        reasons[owner] = reason
    return reasons


def _repeated(channels: list[ScaledSample]) -> Iterator[tuple[str | None, str, str]]:
    """Yield (channel, column, reason) for columns that repeat those of other channels."""
    if len(channels) < 2:
        return
    # All working columns, numbered consecutively: whose each is, and where it stands there.
    owner = np.repeat(np.arange(len(channels)), [len(c.scale.kept) for c in channels])
    place = np.concatenate([np.arange(len(c.scale.kept)) for c in channels])

    def describe(j: int) -> str:
        scale = channels[owner[j]].scale
        return describe_column(scale.columns.channel, scale.info.columns[place[j]])

    for j, sources in _totals(channels, owner) or _copies(channels, owner, place):
        kind = "duplicate" if len(sources) == 1 else "linear combination"
        others = ", ".join("c" + describe(k)[1:] for k in sources[:4])
        reason = f"{kind} of {others}{' and more' if len(sources) > 4 else ''}"
        yield channels[owner[j]].scale.columns.channel, describe(j), reason


def _totals(channels: list[ScaledSample], owner: Ints) -> list[tuple[int, list[int]]]:
    """Look for totals only beside a one-column channel, which is where they are put."""
    narrow = len(owner) <= min(MAX_WIDTH // 4, len(channels[0].values) // 2)
    if not (narrow and 1 in np.bincount(owner)):
        return []
    z = np.hstack([channel.linear for channel in channels])
    gaps, tabular = np.isnan(z), np.array([not c.scale.columns.image_shape for c in channels])
    found = find_combinations(np.where(gaps, 0, z), gaps if gaps.any() else None, tabular[owner])
    across = [r for r in found if (owner[r.sources] != owner[r.target]).any()]
    return [(r.target, r.sources.tolist()) for r in across]


def _copies(channels: list[ScaledSample], owner: Ints, place: Ints) -> list[tuple[int, list[int]]]:
    found, sure = {}, set()
    for group in alike(np.hstack([channel.fingerprints for channel in channels])):
        first = int(group[0])
        for j in group[owner[group] != owner[first]].tolist():
            a, b = (np.nan_to_num(channels[owner[k]].linear[:, place[k]]) for k in (first, j))
            if copy_sign(a, b):
                found[j] = first
                # A pixel, or a pattern that rests on a dozen subjects, may recur by chance.
                pixel = channels[owner[j]].scale.columns.image_shape
                if not pixel and (b @ b) ** 2 > 12 * np.sum(b**4):
                    sure.add(j)
    # Chance does not repeat most of a channel's columns.
    most = 2 * np.bincount(owner[list(found)], minlength=len(channels)) > np.bincount(owner)
    return [(j, [first]) for j, first in found.items() if j in sure or most[owner[j]]]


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
