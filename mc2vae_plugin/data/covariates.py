"""Give each covariate the form that its effects on the channels call for."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from mc2vae_plugin.arrays import Floats, Ints
from mc2vae_plugin.data.conditions import add_condition
from mc2vae_plugin.data.declarations import Declared, with_codes
from mc2vae_plugin.data.layout import AlignedColumns
from mc2vae_plugin.data.learning import ScaledSample, learn
from mc2vae_plugin.data.row_design import RowDesign
from mc2vae_plugin.data.survey import ColumnSurvey
from mc2vae_plugin.data.term_selection import Curves, ForwardSelection
from mc2vae_plugin.data.treatments.statistics import column_stats, leading_components
from mc2vae_plugin.limits import MAX_SITES
from mc2vae_plugin.reading.table import Rows

#: A channel's latent may lie behind a few stronger private factors.
_COMPONENTS = 4


@dataclass(frozen=True)
class Covariates:
    """A study's covariates. The design's condition, if it has one, is the last of them."""

    layout: AlignedColumns
    declared: Declared
    #: Those of the sample.
    rows: Rows
    design: RowDesign
    condition_label: str

    @cached_property
    def straight(self) -> ScaledSample:
        """The sample, with a straight line for each number."""
        block = self.layout.block(None, self.declared)
        if self.design.conditions:
            add_condition(block, [*block.labels, self.condition_label], self.design)
        return learn(ColumnSurvey(block, self.declared, self.rows))

    def shaped(self, channels: Iterable[ScaledSample]) -> ScaledSample:
        """Return the sample with the categories and the terms that the channels call for."""
        if not self.straight.values.size:
            return self.straight
        # The responses are each channel's leading components, and the first that they share.
        parts = [leading_components(np.nan_to_num(c.values), _COMPONENTS) for c in channels]
        if len(parts) > 1:
            parts.append(leading_components(column_stats(np.hstack(parts)).z, 1))
        responses, known = np.hstack(parts), self
        while groups := known._numbered_groups(responses):
            types = known.declared.types | dict.fromkeys(groups, "categorical")
            codes = [code[:2] for code in known.straight.codes if code.column in groups]
            known = replace(
                known, declared=Declared(types, with_codes(known.declared.missing, codes))
            )
        return known._with_terms(responses)

    @cached_property
    def _free(self) -> Ints:
        """The working columns that may get terms: those of no declared type, and categories."""
        fixed = [j for j, kind in self.declared.types.items() if kind != "categorical"]
        fixed += [len(self.straight.block.labels) - 1] if self.design.conditions else []
        return np.flatnonzero(~np.isin(self.straight.scale.sources, fixed))

    @cached_property
    def _curves(self) -> dict[int, Curves]:
        """The candidate terms of each free column that has more than two values."""
        scale, z = self.straight.scale, self.straight.values
        centre, spread = scale.centre[scale.kept], scale.spread[scale.kept]
        free = [k for k in self._free.tolist() if len(np.unique(z[~np.isnan(z[:, k]), k])) > 2]
        return {k: Curves(z[:, k], k, -centre[k] / spread[k], 1 / spread[k]) for k in free}

    def _numbered_groups(self, responses: Floats) -> list[int]:
        """Return the user's columns whose whole numbers turn out to name groups, such as sites."""
        scale, z, levels = self.straight.scale, self.straight.values, {}
        for k in self._curves:
            seen = z[~np.isnan(z[:, k]), k]
            values = np.unique(seen)
            given = scale.centre[scale.kept[k]] + scale.spread[scale.kept[k]] * values
            whole = np.allclose(given, np.rint(given), rtol=0, atol=1e-6)
            if whole and len(values) <= min(MAX_SITES, len(seen) // 2):
                levels[k] = values
        if not levels:
            return []
        selection = ForwardSelection(z, responses, scale.sources)
        selection.run(self._curves.values(), self._free[:0])
        bends = [term.a for term, _ in selection.chosen]
        # No curve follows them, or only one with a bend for every fourth level.
        return [
            int(scale.sources[k])
            for k, values in levels.items()
            if 4 * bends.count(k) >= len(values) or selection.levels_differ(z[:, k], values)
        ]

    def _with_terms(self, responses: Floats) -> ScaledSample:
        scale, z = self.straight.scale, self.straight.values
        selection = ForwardSelection(z, responses, scale.sources)
        if not (terms := selection.run(self._curves.values(), self._free)):
            return self.straight
        scale, remarks = replace(scale, terms=terms), dict(scale.remarks)
        pairs = [*zip(scale.info.columns, selection.source, strict=True)][z.shape[1] :]
        for j in {owner for _, owner in pairs}:
            added = "adjusted for with " + ", ".join(label for label, owner in pairs if owner == j)
            remarks[j] = f"{remarks[j]}; {added}" if j in remarks else added
        scale = replace(scale, remarks=remarks)
        return replace(self.straight, scale=scale, values=terms.forward(z))
