"""Checks that concern several channels at once."""

from collections import Counter
from collections.abc import Mapping

import numpy as np

from mc2vae_plugin.data.block import describe_column
from mc2vae_plugin.data.grouping import COVARIATES
from mc2vae_plugin.data.learning import Learnt
from mc2vae_plugin.data.limits import MIN_OVERLAP, MIN_SUBJECTS
from mc2vae_plugin.data.names import listing
from mc2vae_plugin.data.treatments.redundancy import MAX_WIDTH, alike, copy_sign, find_combinations
from mc2vae_plugin.errors import InputError


def unusable_channels(learnt: Mapping[str, Learnt], inferred: bool) -> dict[str, str]:
    """Return the channels that add nothing, with the reason for each.

    Only a channel that was `inferred` from a column's label may be dropped; the user's own
    channel in that state is an error.
    """
    reasons = {}
    for name, channel in learnt.items():
        if name != COVARIATES and not len(channel.scale.kept):
            remarks, labels = channel.scale.remarks, channel.scale.columns.labels
            reasons[name] = ", ".join(dict.fromkeys(remarks.values())) or "constant"
            if not inferred or len(labels) > 1:
                raise InputError(
                    f"Channel {name!r} has no usable column: {listing(labels)} "
                    f"({reasons[name]:.200}). Give it a column that varies, or leave it out."
                )
    usable = {name: channel for name, channel in learnt.items() if len(channel.scale.kept)}
    for name, reason in _redundant(usable):
        if not inferred or name == COVARIATES or len(learnt[name].scale.columns.labels) > 1:
            raise InputError(
                f"{reason}. Shared data would show up as an edge, so keep it in one place only."
            )
        reasons[name] = reason.split(" is a ", 1)[-1]
    return reasons


def _redundant(learnt: Mapping[str, Learnt]) -> list[tuple[str, str]]:
    """Return (channel, sentence) for the columns that repeat other channels' columns."""
    # Covariates come first, since of two equal columns it is the later that goes.
    names = sorted(learnt, key=lambda name: name != COVARIATES)
    if len(names) < 2:
        return []
    profiles = [learnt[name].linear for name in names]
    kept = [c.scale.kept[c.linear.varies[c.scale.kept]] for c in map(learnt.__getitem__, names)]
    owner = np.repeat(np.arange(len(names)), [len(k) for k in kept])
    column = np.concatenate(kept)

    def where(j: int) -> str:
        scale = learnt[names[owner[j]]].scale
        label = scale.info.columns[np.searchsorted(scale.kept, column[j])]
        return describe_column(scale.columns.channel, label)

    def sentence(j: int, sources: list[int]) -> tuple[str, str]:
        kind = "duplicate" if len(sources) == 1 else "linear combination"
        others = ", ".join("c" + where(k)[1:] for k in sources[:4])
        others += " and more" if len(sources) > 4 else ""
        return names[owner[j]], f"{where(j)} is a {kind} of {others}"

    n, width = len(profiles[0].z), len(owner)
    if any(len(k) == 1 for k in kept) and width <= min(MAX_WIDTH // 4, n // 2):
        z = np.hstack([p.z[:, k] for p, k in zip(profiles, kept, strict=True)])
        gaps = np.hstack([np.isnan(p.standardised(k)) for p, k in zip(profiles, kept, strict=True)])
        relations = find_combinations(z, gaps if gaps.any() else None, np.ones(width, dtype=bool))
        if relations:
            return [sentence(r.target, r.sources.tolist()) for r in relations]
    prints = np.hstack(
        [learnt[name].fingerprints[:, k] for name, k in zip(names, kept, strict=True)]
    )
    found = []
    for first, *copies in (group.tolist() for group in alike(prints)):
        for j in copies:
            a, b = (profiles[owner[k]].z[:, column[k]] for k in (first, j))
            if owner[j] != owner[first] and copy_sign(a, b):
                found.append((j, first))
    # Two wide channels may share a rare pattern by chance, but not most of their columns.
    shared = Counter(owner[j] for j, _ in found)
    return [
        sentence(j, [first])
        for j, first in found
        if learnt[names[owner[j]]].distinctive[column[j]]
        or 2 * shared[owner[j]] > len(kept[owner[j]])
    ]


def refuse_thin_overlap(learnt: Mapping[str, Learnt]) -> None:
    """Raise if a channel, or a pair of channels, is observed for too few subjects."""
    names = [name for name in learnt if name != COVARIATES]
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
