"""Find the columns that one or two concepts explain on their own.

Where concepts cause one another, a decoder can draw a cause from its effects, and then changing
an effect would change the cause's pixels. Knowing each concept's reach lets training forbid that.
"""

from itertools import combinations

import torch
from torch import Tensor

from mc2vae_plugin.arrays import Bools

#: Concepts explain a column if they leave less than this share of its variance.
_LEFT_OVER = 0.15
#: A cause predicts whatever its effects draw, so it must predict this many times better to count.
_CAUSE_HANDICAP = 3
_NEIGHBOURS, _MOST_ROWS = 3, 2000


def concept_reach(x: Tensor, labels: Tensor, is_cause: Bools) -> Tensor:
    """Return whether each concept may move each column, (C, p), from `x` (n, p) and `labels`.

    A column belongs to the concept or pair that predicts it best from its nearest neighbours. If
    none predicts it well, every concept may move it.
    """
    rows = (~labels.isnan().any(dim=1) & ~x.isnan().all(dim=1)).nonzero()[:_MOST_ROWS, 0]
    x, labels = (x[rows] - x[rows].nanmean(dim=0)).nan_to_num().float(), labels[rows]
    size, variance = labels.shape[1], x.square().mean(dim=0)
    reach = (variance > 1e-12).repeat(size, 1)
    best = torch.full_like(variance, torch.inf)
    for subset in [*combinations(range(size), 1), *combinations(range(size), 2)]:
        distances = torch.cdist(labels[:, subset], labels[:, subset]).fill_diagonal_(torch.inf)
        neighbours = distances.topk(min(_NEIGHBOURS, len(x)), largest=False).indices
        predicted = torch.nn.functional.embedding_bag(neighbours, x, mode="mean")
        error = (x - predicted).square().mean(dim=0)
        price = error * _CAUSE_HANDICAP ** int(is_cause[list(subset)].sum())
        better = (price < best) & (error < _LEFT_OVER * variance)
        members = torch.tensor([j in subset for j in range(size)], device=x.device)
        reach[:, better], best = members[:, None], torch.where(better, price, best)
    return reach
