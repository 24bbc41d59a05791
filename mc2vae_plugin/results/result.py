"""The result that every method returns."""

from functools import cached_property

import numpy as np
import pandas as pd


class Result:
    """A graph between channels, with everything that was learnt on the way."""

    def __init__(self, method, seed, options, knowledge, fit, schema, index):
        self.method, self.seed, self.options, self.knowledge = method, seed, options, knowledge
        self.fit, self.schema, self.index, self.graph = fit, schema, index, fit.graph
        self.notes = [*schema.notes, *fit.notes]

    @property
    def columns(self):
        return self.schema.table

    @cached_property
    def latents(self):
        sizes = self.fit.moments.sizes if self.fit.moments else (1,) * len(self.graph.nodes)
        names = [
            f"{name}.{k + 1}" if k else name
            for name, size in zip(self.graph.nodes, sizes, strict=True)
            for k in range(size)
        ]
        return pd.DataFrame(self.fit.latents, self.index, names)

    @cached_property
    def edges(self):
        why = self.fit.oriented_by
        rows = [(*e, True, np.nan, why.get(e, self.method)) for e in self.graph.directed_edges]
        rows += [(*e, False, np.nan, "") for e in self.graph.undirected_edges]
        return pd.DataFrame(rows, columns=["source", "target", "directed", "weight", "oriented_by"])
