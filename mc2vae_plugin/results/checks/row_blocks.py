"""Shifts between blocks of consecutive rows, which betray sites or batches that were stacked."""

import numpy as np
import pandas as pd
from scipy.special import fdtrc

from mc2vae_plugin.arrays import Floats
from mc2vae_plugin.data.batch import Batch
from mc2vae_plugin.model.vae import MultiChannelVAE
from mc2vae_plugin.results.checks.pairs import FALSE_ALARMS
from mc2vae_plugin.results.scores import latent_scores

COLUMNS = {"channel": object, "share": float, "p_value": float}
_BLOCKS, _MOST_ROWS = 12, 5000
#: Blocks that hold under this share of a latent's variance cannot make an edge that is drawn.
_NOTABLE = 0.05
#: A table is taken as sorted by a value whose neighbours differ by under this share of the usual.
_SORTED = 0.15
#: A latent that follows the rows' order this closely shows a table sorted by its channel's total.
_TREND = 0.7


def shifted_blocks(model: MultiChannelVAE, sample: Batch, names: list[str]) -> pd.DataFrame:
    """Return the latents whose mean differs between blocks, with the share of variance between.

    The covariates are allowed for, and so is whatever the table is sorted by. That may be the lack
    of a channel, since a join puts the subjects of its first table first.
    """
    group = sample.design.group
    rows = np.arange(len(sample)) if group is None else np.unique(group, return_index=True)[1]
    sample = sample.take(np.sort(rows)[:: -(-len(rows) // _MOST_ROWS)])
    scores, _, c = latent_scores(model, sample)
    values = _centred(np.hstack([scores, np.isnan(scores), *sample.channels.values()]))
    keys = (np.diff(values, axis=0) ** 2).sum(axis=0) < 2 * _SORTED * (values**2).sum(axis=0)
    known = np.column_stack([np.ones(len(c)), c, values[:, keys]])
    blocks = np.eye(_BLOCKS)[np.arange(len(c)) * _BLOCKS // len(c)]
    latents, place = values[:, : len(names)], np.linspace(-(3**0.5), 3**0.5, len(c))
    ordered = ((place @ latents) ** 2 > _TREND**2 * len(c) * (latents**2).sum(axis=0)).any()
    found = []
    for name, score in () if ordered else zip(names, scores.T, strict=True):
        seen = ~np.isnan(score)
        (before, rank), (after, wider) = (
            _unexplained(score[seen], x[seen]) for x in (known, np.hstack([known, blocks]))
        )
        freedom, spent = seen.sum() - wider, wider - rank
        if freedom > 0 and spent and after > 1e-9:
            p = fdtrc(spent, freedom, max(before - after, 0) / spent / (after / freedom))
            share = (before - after * (1 + spent / freedom)) / score[seen].var() / seen.sum()
            if p * len(names) < FALSE_ALARMS / 10 and share > _NOTABLE:
                found.append((name, share, p))
    table = pd.DataFrame(found, columns=list(COLUMNS)).astype(COLUMNS)
    return table.sort_values("share", ascending=False, ignore_index=True)


def _centred(values: Floats) -> Floats:
    seen = ~np.isnan(values)
    return np.asarray(np.nan_to_num(values - np.nansum(values, axis=0) / seen.sum(axis=0).clip(1)))


def _unexplained(y: Floats, x: Floats) -> tuple[float, int]:
    slopes, _, rank, _ = np.linalg.lstsq(x.T @ x, x.T @ y, 1e-10)
    return float(((y - x @ slopes) ** 2).sum()), int(rank)
