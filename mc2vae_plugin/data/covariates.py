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
from mc2vae_plugin.data.term_selection import ForwardSelection
from mc2vae_plugin.data.treatments.statistics import column_stats, leading_components
from mc2vae_plugin.data.treatments.terms import Terms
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
    def _levels(self) -> dict[int, Floats]:
        """The values of each free column that has more than two."""
        z = self.straight.values
        levels = {k: np.unique(z[~np.isnan(z[:, k]), k]) for k in self._free.tolist()}
        return {k: values for k, values in levels.items() if len(values) > 2}

    def _select(self, responses: Floats, interacting: Ints) -> ForwardSelection:
        scale, design = self.straight.scale, self.design.take(self.rows)
        centre, spread = scale.centre[scale.kept], scale.spread[scale.kept]
        selection = ForwardSelection(self.straight.values, responses, scale.sources, design)
        for k in self._levels:
            selection.offer_curves(k, -centre[k] / spread[k], 1 / spread[k])
        selection.run(interacting)
        return selection

    def _numbered_groups(self, responses: Floats) -> list[int]:
        """Return the user's columns whose whole numbers turn out to name groups, such as sites."""
        scale, z, levels = self.straight.scale, self.straight.values, {}
        for k, values in self._levels.items():
            given = scale.centre[scale.kept[k]] + scale.spread[scale.kept[k]] * values
            whole = np.allclose(given, np.rint(given), rtol=0, atol=1e-6)
            if whole and len(values) <= min(MAX_SITES, np.sum(~np.isnan(z[:, k])) // 2):
                levels[k] = values
        if not levels:
            return []
        selection = self._select(responses, self._free[:0])
        bends = [term.a for term, _ in selection.chosen]
        # No curve follows them, or only one with a bend for every fourth level.
        return [
            int(scale.sources[k])
            for k, values in levels.items()
            if 4 * bends.count(k) >= len(values) or selection.levels_differ(k)
        ]

    def _with_terms(self, responses: Floats) -> ScaledSample:
        scale, z = self.straight.scale, self.straight.values
        selection = self._select(responses, self._free)
        if not selection.chosen:
            return self.straight
        terms = Terms(*map(np.array, zip(*selection.chosen, strict=True)))
        scale, remarks = replace(scale, terms=terms), dict(scale.remarks)
        pairs = [*zip(scale.info.columns, selection.source, strict=True)][z.shape[1] :]
        for j in {owner for _, owner in pairs}:
            added = "adjusted for with " + ", ".join(label for label, owner in pairs if owner == j)
            remarks[j] = f"{remarks[j]}; {added}" if j in remarks else added
        scale = replace(scale, remarks=remarks)
        return replace(self.straight, scale=scale, values=terms.forward(z))
