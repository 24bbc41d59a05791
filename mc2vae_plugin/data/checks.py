"""Checks that concern several channels at once."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np

from mc2vae_plugin.data.learning import ScaledSample
from mc2vae_plugin.data.row_design import RowDesign
from mc2vae_plugin.data.scale import ChannelScale
from mc2vae_plugin.data.treatments.redundancy import MAX_WIDTH, alike, find_relations
from mc2vae_plugin.data.treatments.statistics import ColumnStats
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
            reasons[name] = "constant within each condition, so pass those as groups= to keep it"
        if name in reasons and (not inferred or len(labels) > 1):
            raise InputError(
                f"Channel {name!r} has no usable column: {listing(labels)} "
                f"({reasons[name]:.200}). Give it a column that varies, or leave it out."
            )
    # Covariates come first, since of two equal columns it is the later that goes.
    usable = [c for c in (covariates, *learnt.values()) if c and len(c.scale.kept)]
    for owner, where, reason in _repeated(usable) if len(usable) > 1 else ():
        if not inferred or owner is None or len(learnt[owner].scale.columns.labels) > 1:
            raise InputError(
                f"{where} is a {reason}. Shared data would show up as an edge, so keep it in "
                "one place only."
            )
        reasons[owner] = reason
    return reasons


def _repeated(channels: list[ScaledSample]) -> Iterator[tuple[str | None, str, str]]:
    """Yield (channel, column, reason) for columns that repeat those of other channels."""
    # All working columns, numbered consecutively: whose each is, and where it stands there.
    widths = np.array([len(c.scale.kept) for c in channels])
    owner = np.repeat(np.arange(len(widths)), widths)
    place = np.concatenate([np.arange(width) for width in widths])
    pixels = np.array([bool(c.scale.columns.image_shape) for c in channels])
    # Totals are sought only beside a one-column channel, which is where they are put.
    narrow = len(owner) <= min(MAX_WIDTH // 4, len(channels[0].values) // 2)
    if pixels.any() or not (narrow and 1 in widths):
        groups = alike(np.hstack([c.fingerprints for c in channels]))
        if not (suspects := sorted(j for group in groups if np.ptp(owner[group]) for j in group)):
            return
        owner, place = owner[suspects], place[suspects]

    def describe(j: int) -> str:
        scale: ChannelScale = channels[owner[j]].scale
        return replace(scale.columns, labels=scale.info.columns).describe(place[j])

    columns = [channels[m].linear[:, k] for m, k in zip(owner, place, strict=True)]
    found = find_relations(stats := ColumnStats(np.transpose(columns)), stats.varies)
    across = {j: sources for j, sources in found.items() if (owner[sources] != owner[j]).any()}
    # A pixel, or a pattern of a dozen subjects, may recur by chance. Most columns do not.
    most = 2 * np.bincount(owner[list(across)], minlength=len(widths)) > widths
    for j, sources in across.items():
        telling = not pixels[owner[j]] and stats.count[j] ** 2 > 12 * np.sum(stats.z[:, j] ** 4)
        if telling or most[owner[j]]:
            kind = "duplicate" if len(sources) == 1 else "linear combination"
            others = ", ".join("c" + describe(k)[1:] for k in sources[:4])
            reason = f"{kind} of {others}{' and more' if len(sources) > 4 else ''}"
            yield channels[owner[j]].scale.columns.channel, describe(j), reason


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
