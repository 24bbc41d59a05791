"""How far graphs from independent samples agree, which needs no truth."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from mc2vae_plugin.errors import InputError
from mc2vae_plugin.metrics.alignment import aligned


@dataclass(frozen=True)
class Agreement:
    """Links that every graph has, and that any has. Their direction does not count."""

    in_all: int
    in_any: int

    @property
    def share(self) -> float:
        """`in_all` over `in_any`. Empty graphs agree fully."""
        return self.in_all / self.in_any if self.in_any else 1.0


def agreement(estimates: Iterable[Any]) -> Agreement:
    """Count the links that two or more graphs share. Each is in a form that `compare` takes."""
    graphs = list(estimates)
    if len(graphs) < 2:
        raise InputError(f"Agreement needs at least two graphs, but got {len(graphs)}.")
    found = np.array([aligned(graph, graphs[0])[0] for graph in graphs])
    links = np.triu(found | found.transpose(0, 2, 1))
    return Agreement(int(links.all(axis=0).sum()), int(links.any(axis=0).sum()))
