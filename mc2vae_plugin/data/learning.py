"""Settle each channel's treatments, and put its sample on the working scale."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from mc2vae_plugin.arrays import Bools, Floats, Ints
from mc2vae_plugin.data.block import FREE_TEXT
from mc2vae_plugin.data.draft import (
    BINARY,
    CENSORED,
    COUNTS,
    KINDS,
    LOG,
    ORDINAL,
    UNDECIDED,
    ColumnSurvey,
)
from mc2vae_plugin.data.scale import ChannelScale, Columns
from mc2vae_plugin.data.treatments.codes import zero_filled_rows
from mc2vae_plugin.data.treatments.counts import MIN_NONZERO, Counts
from mc2vae_plugin.data.treatments.fences import (
    NO_LIMITS,
    Fences,
    RowFence,
    far_rows,
    fit_limits,
    row_sizes,
)
from mc2vae_plugin.data.treatments.logs import Logs, prefer_logs
from mc2vae_plugin.data.treatments.profile import ColumnStats, profile_columns
from mc2vae_plugin.data.treatments.ranked import Ranked
from mc2vae_plugin.data.treatments.redundancy import (
    Rebuild,
    Relation,
    find_combinations,
    find_copies,
)
from mc2vae_plugin.data.treatments.scores import NormalScores
from mc2vae_plugin.errors import InputError
from mc2vae_plugin.names import listing
from mc2vae_plugin.reading.table import Numbers

#: A narrower channel also consults the other channels about its logarithms.
_SELF_SUFFICIENT = 3
_MIN_OBSERVED = 3


@dataclass(frozen=True)
class ScaledSample:
    """A channel's scale, and what was seen on the way."""

    scale: ChannelScale
    #: The sample on the working scale.
    values: Floats
    #: The sample before any reshaping, and its fingerprints.
    linear: ColumnStats
    fingerprints: Floats
    #: The columns that are too varied to equal another by chance.
    distinctive: Bools
    codes: Sequence[tuple[str, int, int]] = ()
    wild_cells: int = 0
    #: Subjects whose cells are all 0, which may or may not stand for an absent channel.
    zero_rows: int = 0


def learn_images(columns: Columns, raw: Numbers) -> ScaledSample:
    """Centre each pixel and give all one scale, so that the picture keeps its contrast."""
    x = np.asarray(columns.without_codes(raw), dtype=float)
    columns.refuse_infinities(x)
    profile, width = profile_columns(x), x.shape[1]
    centre = np.nan_to_num(profile.centre)
    spread = np.full(width, np.sqrt(np.mean((profile.spread * profile.varies) ** 2)) or 1.0)
    scale = ChannelScale(
        columns=columns,
        fences=Fences(np.repeat(NO_LIMITS, width, axis=1)),
        centre=centre,
        spread=spread,
        kept=np.arange(width if profile.varies.any() else 0),
    )
    return ScaledSample(
        scale, scale.apply(x), profile, profile.fingerprints(), np.zeros(width, bool)
    )


def learn(draft: ColumnSurvey, others: Sequence[ColumnSurvey]) -> ScaledSample:
    """Finish a draft, consulting the study's `others` if it has too few columns of its own."""
    logs = _settle_logs(draft, others)
    fences, x, linear = Fences(draft.limits), draft.x, draft.profile
    wild = np.zeros(len(draft.kinds), dtype=int)
    if ((linear.low < draft.limits[0]) | (linear.high > draft.limits[3])).any():
        cells = fences.wild(x, whole_rows=not draft.is_covariates)
        x, wild = np.where(cells, np.nan, x), cells.sum(axis=0)
        linear = profile_columns(x)
    fingerprints = linear.fingerprints()
    usable, relations, dropped = _prune(draft, x, linear, fingerprints)
    kept = np.flatnonzero(usable)

    logs = logs.subset(usable[logs.columns]) if logs else None
    scores, counts = _fit_scores(draft, x, usable), _fit_counts(draft, x, usable)
    final = linear
    if steps := [step for step in (logs, scores, counts) if step]:
        x = x.copy()
        for step in steps:
            x[:, step.columns] = step.forward(x.take(step.columns, axis=1))
        final = profile_columns(x)
    row_fence, fenced = _fence_rows(draft, x, final, usable)
    wild += final.count - fenced.count

    treatments, remarks = _describe(draft, usable, dropped, wild)
    scale = ChannelScale(
        columns=draft.columns,
        indicators=draft.indicators,
        fences=fences,
        logs=logs,
        scores=scores,
        counts=counts,
        centre=fenced.centre,
        spread=fenced.spread,
        row_fence=row_fence,
        kept=kept,
        rebuild=Rebuild.fit(relations, linear.centre, linear.spread) if relations else None,
        treatments=treatments,
        remarks=remarks,
    )
    values = fenced.standardised(None if usable.all() else kept)
    distinctive = usable & (linear.count > 12 * draft.kurtosis)
    zero_rows = zero_filled_rows(draft.x, draft.profile) if draft.suspects.any() else 0
    seen = (draft.codes, int(wild.sum()), zero_rows)
    return ScaledSample(scale, values, linear, fingerprints, distinctive, *seen)


def _fence_rows(
    draft: ColumnSurvey, x: Floats, profile: ColumnStats, usable: Bools
) -> tuple[RowFence | None, ColumnStats]:
    """Return a row fence if some subjects need one, and the profile of `x` without them."""
    if draft.is_covariates or not draft.suspects.any():
        return None, profile
    columns = np.flatnonzero(usable & ((draft.kinds == UNDECIDED) | (draft.kinds == LOG)))
    if len(columns) < _SELF_SUFFICIENT:
        return None, profile
    sizes = row_sizes(profile.standardised(columns))
    if not np.nanmax(sizes) > 3 or not (far := far_rows(sizes)).any():
        return None, profile
    rest = profile_columns(np.where(far[:, None], np.nan, x))
    sizes = row_sizes(((x - rest.centre) / rest.spread)[:, columns])
    inner, outer = np.nanmax(sizes[~far]), sizes[far].min()
    if not (inner < outer and rest.varies[usable].all()):
        return None, profile
    return RowFence(columns, np.array([(inner + outer) / 2])), rest


def _fit_scores(draft: ColumnSurvey, x: Floats, usable: Bools) -> NormalScores | None:
    kinds = draft.kinds
    scored = (usable & ((kinds == BINARY) | (kinds == ORDINAL) | (kinds == CENSORED))).nonzero()[0]
    discrete = {int(j): bool(kinds[j] != CENSORED) for j in scored}
    return NormalScores.fit(x, discrete) if discrete else None


def _fit_counts(draft: ColumnSurvey, x: Floats, usable: Bools) -> Counts | None:
    columns = (usable & (draft.kinds == COUNTS)).nonzero()[0]
    if not len(columns):
        return None
    if len(columns) < 3:
        raise InputError(
            f"Channel {draft.columns.channel!r} has {len(columns)} usable column(s) of counts, too "
            'few to estimate a depth from. Declare them as "log" or "continuous" instead.'
        )
    return Counts.fit(x.take(columns, axis=1), columns)


def _settle_logs(draft: ColumnSurvey, others: Sequence[ColumnSurvey]) -> Logs | None:
    """Return the proposed logarithms that are taken, and move those columns' fences."""
    if not draft.proposed:
        return None
    columns, (own_columns, peers) = draft.proposed.columns, draft.peers
    own = peers[:, :, columns] if len(own_columns) == len(draft.kinds) else draft.forms(columns)
    one_latent = len(own_columns) >= _SELF_SUFFICIENT
    if not one_latent:
        peers = np.concatenate([peers, *(o.peers[1] for o in others if o is not draft)], axis=2)
    itself = np.zeros((len(columns), peers.shape[2]), dtype=bool)
    itself[:, : len(own_columns)] = columns[:, None] == own_columns
    taken = prefer_logs(own, peers, itself, one_latent) | (draft.kinds[columns] == LOG)
    if not taken.any():
        return None
    logs = draft.proposed.subset(taken)
    y = logs.forward(draft.x[:, logs.columns])
    limits = logs.backward(fit_limits(y, Ranked(y)))
    draft.kinds[logs.columns], draft.limits[:, logs.columns] = LOG, limits
    return logs


def _prune(
    draft: ColumnSurvey, x: Floats, linear: ColumnStats, fingerprints: Floats
) -> tuple[Bools, list[Relation], dict[int, str]]:
    """Return the columns to keep, how to rebuild the redundant ones, and why each other goes."""
    usable = linear.varies & (linear.count >= _MIN_OBSERVED)
    counted = draft.kinds == COUNTS
    if counted.any():
        usable &= ~counted | ((x > 0).sum(axis=0) >= MIN_NONZERO)
    dropped = {}
    for j in (~usable).nonzero()[0].tolist():
        scant = "non-zero for too few subjects" if counted[j] else "almost empty"
        dropped[j] = scant if linear.varies[j] else "constant" if linear.count[j] else "empty"
    relations = find_copies(linear.z, fingerprints, usable)
    for relation in relations:
        usable[relation.target] = False
    relations += find_combinations(linear.z, linear.gaps, usable, rounded=not draft.is_covariates)
    for relation in relations:
        usable[relation.target] = False
        sources = dict.fromkeys(draft.columns.labels[j] for j in draft.source[relation.sources])
        kind = "duplicate" if len(relation.sources) == 1 else "linear combination"
        dropped[relation.target] = f"{kind} of {listing(sources)}"
    return usable, relations, dropped


def _describe(
    draft: ColumnSurvey, usable: Bools, dropped: dict[int, str], wild: Ints
) -> tuple[dict[int, str], dict[int, str]]:
    """Return `ChannelScale.treatments` and `.remarks`."""
    if not (dropped or draft.codes or draft.kinds.any() or wild.any()):
        return {}, {}
    source = draft.source.tolist()
    treatments = {source[j]: KINDS[draft.kinds[j]] for j in np.flatnonzero(draft.kinds > 1)}
    remarks: dict[int, list[str]] = {}
    surviving = set(draft.source[usable].tolist()) if dropped else set()
    for j, reason in dropped.items():
        if source[j] in surviving:
            reason = f"a level is left out ({reason})"
        else:
            treatments[source[j]] = "dropped"
        if draft.columns.categories.get(source[j]) == FREE_TEXT:
            reason = "ids, dates or free text"
        remarks[source[j]] = [reason]
    for code, column, cells in draft.codes:
        remarks.setdefault(column, []).append(f"{code} read as missing in {cells:,} cell(s)")
    for k in np.flatnonzero(wild):
        remarks.setdefault(source[k], []).append(f"{wild[k]:,} wild value(s) read as missing")
    return treatments, {j: "; ".join(parts) for j, parts in remarks.items()}
