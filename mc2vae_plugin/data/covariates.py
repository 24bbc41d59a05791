"""Give each covariate the form that its effects on the channels call for."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from mc2vae_plugin.arrays import Floats
from mc2vae_plugin.data.declarations import Declared, with_codes
from mc2vae_plugin.data.layout import AlignedColumns
from mc2vae_plugin.data.learning import ScaledSample, learn
from mc2vae_plugin.data.row_design import RowDesign
from mc2vae_plugin.data.survey import ColumnSurvey
from mc2vae_plugin.data.term_selection import ForwardSelection
from mc2vae_plugin.data.treatments.statistics import COMPONENTS, ColumnStats, leading_components
from mc2vae_plugin.data.treatments.terms import Terms
from mc2vae_plugin.limits import MAX_SITES
from mc2vae_plugin.reading.table import Rows


@dataclass(frozen=True)
class Covariates:
    """A study's covariates."""

    layout: AlignedColumns
    declared: Declared
    #: Those of the sample.
    rows: Rows
    design: RowDesign

    @cached_property
    def straight(self) -> ScaledSample:
        """The sample, with a straight line for each number."""
        block = self.layout.block(None, self.declared)
        return learn(ColumnSurvey(block, self.declared, self.rows))

    def shaped(self, channels: Iterable[ScaledSample]) -> ScaledSample:
        """Return the sample with the categories and the terms that the channels call for."""
        if not self.straight.values.size:
            return self.straight
        # The responses are each channel's leading components, and the first that they share.
        parts = [leading_components(np.nan_to_num(c.values), COMPONENTS) for c in channels]
        if len(parts) > 1:
            parts.append(leading_components(ColumnStats(np.hstack(parts)).z, 1))
        return self._fitted_to(np.hstack(parts))

    def _fitted_to(self, responses: Floats) -> ScaledSample:
        sample, declared = self.straight, self.declared
        scale, z = sample.scale, sample.values
        fixed = [j for j, kind in declared.types.items() if kind != "categorical"]
        free = np.flatnonzero(~np.isin(scale.sources, fixed))
        curved, numbered = {}, []
        for k, (centre, spread) in zip(free.tolist(), scale.units.T[free], strict=True):
            seen = z[~np.isnan(z[:, k]), k]
            if len(values := centre + spread * np.unique(seen)) > 2:
                curved[k] = centre, spread
                whole = np.allclose(values, np.rint(values), rtol=0, atol=1e-6)
                if whole and len(values) <= min(MAX_SITES, len(seen) // 2):
                    numbered.append(k)
        design = self.design.take(self.rows)
        select = partial(ForwardSelection, z, responses, scale.sources, design, curved)
        # Whole numbers that no simple curve follows are the names of groups, such as sites.
        if numbered and (uneven := list(filter(select(free[:0]).levels_differ, numbered))):
            groups = scale.sources[uneven].tolist()
            types = declared.types | dict.fromkeys(groups, "categorical")
            codes = [code[:2] for code in sample.codes if code.column in groups]
            declared = Declared(types, with_codes(declared.missing, codes))
            return replace(self, declared=declared)._fitted_to(responses)
        if not (selection := select(free)).terms:
            return sample
        terms = Terms(np.array(selection.terms), np.array(selection.weights))
        scale, remarks = replace(scale, steps=(*scale.steps, terms)), dict(scale.remarks)
        pairs = [*zip(scale.info.columns, selection.source, strict=True)][z.shape[1] :]
        for j in {owner for _, owner in pairs}:
            added = "adjusted for with " + ", ".join(label for label, owner in pairs if owner == j)
            remarks[j] = f"{remarks[j]}; {added}" if j in remarks else added
        return replace(sample, scale=replace(scale, remarks=remarks), values=terms.forward(z))
