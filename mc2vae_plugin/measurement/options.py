"""What the user says about each channel: `latents=`, `anchors=` and `reliability=`."""

from collections.abc import Mapping
from numbers import Integral, Real
from typing import NamedTuple

from mc2vae_plugin.data.batch import ChannelInfo
from mc2vae_plugin.data.cohort import Cohort
from mc2vae_plugin.errors import InputError
from mc2vae_plugin.spelling import respell, unknown_name


class ChannelOptions(NamedTuple):
    """None leaves the matter to the data."""

    latents: int | None = None
    #: The position of the working column whose factor is the first latent.
    anchor: int | None = None
    reliability: float | None = None


def read_options(
    cohort: Cohort, latents: object, anchors: object, reliability: object
) -> list[ChannelOptions]:
    """Check the options, and return each channel's."""
    each = isinstance(latents, Mapping)
    counts = (
        _by_channel(cohort, latents, "latents") if each else dict.fromkeys(cohort.names, latents)
    )
    columns = _by_channel(cohort, anchors, "anchors")
    shares = _by_channel(cohort, reliability, "reliability")
    return [
        ChannelOptions(
            _count(info, counts.get(info.name, "auto"), strict=each),
            _anchor(info, columns[info.name]) if info.name in columns else None,
            _reliability(info, shares[info.name]) if info.name in shares else None,
        )
        for info in cohort.channels
    ]


def _by_channel(cohort: Cohort, given: object, option: str) -> dict[str, object]:
    if given is None:
        return {}
    if not isinstance(given, Mapping):
        raise InputError(f"{option} must be a mapping with channels as its keys, not {given!r}.")
    values = {respell(name, cohort.names): value for name, value in given.items()}
    if unknown := [name for name in values if name not in cohort.names]:
        raise InputError(
            f"{option} names {unknown[0]!r}, which is not a channel. "
            f"Choose from {', '.join(cohort.names)}."
        )
    return values


def _count(channel: ChannelInfo, count: object, strict: bool) -> int | None:
    p = len(channel.columns)
    if isinstance(count, str) and count == "auto":
        return None
    if not isinstance(count, Integral) or isinstance(count, bool) or count < 1:
        raise InputError(
            f"latents must be 'auto', a positive whole number or a mapping from channel to "
            f"either, but channel {channel.name!r} got {count!r}."
        )
    if int(count) > p and strict:
        raise InputError(
            f"Channel {channel.name!r} has {p} usable column(s), so it cannot have {count} "
            f"latents. Ask for {p} or fewer."
        )
    return min(int(count), p)


def _anchor(channel: ChannelInfo, column: object) -> int:
    # A category's working columns are labelled `column=level`; with two levels there is one.
    names = [label.partition("=")[0] for label in channel.columns]
    for labels in (list(channel.columns), names):
        if labels.count(label := respell(column, labels)) == 1:
            return labels.index(label)
    where = f"among the usable ones of channel {channel.name!r}, in anchors="
    raise unknown_name("column", column, channel.columns, where)


def _reliability(channel: ChannelInfo, share: object) -> float:
    if not isinstance(share, Real) or isinstance(share, bool) or not 0 < float(share) <= 1:
        raise InputError(
            f"A reliability must be a number above 0 and at most 1, but channel "
            f"{channel.name!r} got {share!r}."
        )
    return float(share)
