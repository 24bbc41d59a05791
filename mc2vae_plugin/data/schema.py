"""What was learnt about a study's columns, for use on new data and for the way back."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pandas as pd

from mc2vae_plugin.arrays import Floats
from mc2vae_plugin.data.assembly import assemble, sample_rows
from mc2vae_plugin.data.batch import ChannelInfo
from mc2vae_plugin.data.block import Block
from mc2vae_plugin.data.condition_means import ConditionMeans
from mc2vae_plugin.data.conditions import Rescaling
from mc2vae_plugin.data.design_columns import DesignColumns, read_design
from mc2vae_plugin.data.matching import match_columns
from mc2vae_plugin.data.prepared import Prepared, refuse_other_units
from mc2vae_plugin.data.scale import ChannelScale
from mc2vae_plugin.data.state import scale_from_state, scale_state
from mc2vae_plugin.data.tables import Tables
from mc2vae_plugin.errors import InputError


@dataclass(frozen=True)
class Schema:
    """Each channel's columns and their treatments. It holds no subject's row."""

    #: By channel.
    scales: dict[str, ChannelScale]
    covariate_scale: ChannelScale | None
    #: Sentences on what was matched, dropped and read as missing.
    notes: tuple[str, ...]
    #: Why each column that would have been a channel of its own is none.
    dropped: dict[str, str]
    id: str | list[str] | None
    #: All labels of the table that was fitted, if the data was one table.
    table_labels: list[str] | None
    design: DesignColumns
    #: The conditions' means, and their spreads unless there are targets.
    means: ConditionMeans | None = None
    rescaling: Rescaling | None = None

    @property
    def channels(self) -> tuple[ChannelInfo, ...]:
        """The channels, as in `Cohort`."""
        return tuple(scale.info for scale in self.scales.values())

    @property
    def covariates(self) -> tuple[str, ...]:
        """One label a working column of the covariates. In `Cohort`, the conditions' come after."""
        return self.covariate_scale.info.columns if self.covariate_scale else ()

    @property
    def _all_scales(self) -> list[ChannelScale]:
        return [*self.scales.values(), *([self.covariate_scale] if self.covariate_scale else [])]

    @cached_property
    def table(self) -> pd.DataFrame:
        """A row for each of the user's columns: channel, column, treatment and note."""
        rows = []
        for scale in self._all_scales:
            name = scale.columns.channel or "(covariates)"
            if shape := scale.columns.image_shape:
                rows.append((name, "pixels", "image", " × ".join(map(str, shape))))
                continue
            rows += [
                (name, str(label), scale.treatments.get(j, "continuous"), scale.remarks.get(j, ""))
                for j, label in enumerate(scale.columns.labels)
            ]
        rows += [(name, name, "dropped", reason) for name, reason in self.dropped.items()]
        return pd.DataFrame(rows, columns=["channel", "column", "treatment", "note"])

    def prepare(self, data: Any, covariates: Any = None) -> Prepared:
        """Put new data on the working scale. A channel that it lacks is all gaps."""
        tables = Tables(data, covariates, self.id, self.design.names, fitting=False)
        for name in self.dropped if tables.separate else ():
            tables.pop(name, None)
        fitted = {name: scale.columns for name, scale in self.scales.items()}
        covariates = self.covariate_scale and self.covariate_scale.columns
        found, known = match_columns(tables, fitted, covariates, self.table_labels)
        tables.join(found, known)
        if not len(tables.index):
            raise InputError("The data has no rows. Pass at least one subject.")
        design, scales = read_design(tables, self.design.names, self.design), self._all_scales
        blocks, values = [], []
        for scale, selection in zip(scales, [*found.values(), known], strict=False):
            blocks.append(Block(tables, selection, scale.columns))
            values.append(scale.apply(cells := blocks[-1].take(sample_rows(len(tables.index)))))
            refuse_other_units(scale, cells)
        cohort = assemble(scales, blocks, values, design)
        for step in filter(None, [self.means, self.rescaling]):
            cohort = step.applied(cohort)
        by_name = dict(zip(self.scales, blocks, strict=False))
        return Prepared(self.scales, cohort, by_name, self.means, self.rescaling)

    def restore(self, name: str, values: Floats) -> Any:
        """Return simulated subjects' (n, p) working values in the user's units.

        Discrete columns take their real levels, and counts are whole, at the typical depth.
        """
        scale = self.scales[name]
        return scale.columns.present(scale.restore(values, snap=True))

    def state(self) -> tuple[dict[str, Any], dict[str, Any]]:
        """Return the schema as JSON values and numeric arrays."""
        arrays: dict[str, Any] = {}
        scales = [scale_state(s, f"{k}.", arrays) for k, s in enumerate(self._all_scales)]
        plain = {name: getattr(self, name) for name in ("dropped", "id", "table_labels")}
        parts = {"rescaling": self.rescaling.by_channel} if self.rescaling else {}
        if self.means:
            arrays["contrasts"], parts["rest"] = self.means.contrasts, self.means.rest
        for part, given in parts.items():
            arrays |= {f"{part}.{k}": given[n] for k, n in enumerate(self.scales) if n in given}
        design = [self.design.names, list(self.design.conditions)]
        return {"scales": scales, "notes": list(self.notes), "design": design, **plain}, arrays

    @classmethod
    def from_state(cls, state: Mapping[str, Any], arrays: Mapping[str, Any]) -> "Schema":
        """Invert `state`."""
        scales = [scale_from_state(s, f"{k}.", arrays) for k, s in enumerate(state["scales"])]
        by_name = {name: s for s in scales if (name := s.columns.channel)}
        covariates = next((s for s in scales if s.columns.channel is None), None)
        dropped, id, labels = (state[name] for name in ("dropped", "id", "table_labels"))
        names, conditions = state.get("design", ({}, ()))  # format 1 has none
        design = DesignColumns(names, tuple(conditions))
        spreads, rest = (
            {n: arrays[key] for k, n in enumerate(by_name) if (key := f"{part}.{k}") in arrays}
            for part in ("rescaling", "rest")
        )
        means = ConditionMeans(arrays["contrasts"], rest) if conditions else None
        rescaling, notes = Rescaling(spreads) if spreads else None, tuple(state["notes"])
        return cls(by_name, covariates, notes, dropped, id, labels, design, means, rescaling)
