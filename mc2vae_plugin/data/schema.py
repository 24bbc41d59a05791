"""How each column reaches the working scale, and the way back."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from mc2vae_plugin.arrays import Floats
from mc2vae_plugin.data.batch import Batch, ChannelInfo
from mc2vae_plugin.data.cohort import Cohort


def gather(data: Any, channels: Any, covariates: Any) -> tuple[dict[str, Any], pd.DataFrame]:
    """Return the channels and the covariates as aligned frames."""
    if isinstance(data, list | tuple):
        data = {f"channel_{i + 1}": x for i, x in enumerate(data)}
    if not isinstance(data, dict):
        table = pd.DataFrame(data) if hasattr(data, "shape") else pd.read_csv(data)
        if isinstance(covariates, list):
            covariates, table = table[covariates], table.drop(columns=covariates)
        data = {str(k): table[v] for k, v in (channels or {c: [c] for c in table}).items()}
    frames = {
        k: pd.DataFrame(x.reshape(len(x), -1) if isinstance(x, np.ndarray) else x)
        for k, x in data.items()
    }
    index = next(iter(frames.values())).index
    known = pd.DataFrame(index=index) if covariates is None else pd.DataFrame(covariates)
    if known.shape[1]:
        known = pd.get_dummies(known, drop_first=True, dtype=float)
    return frames, known


@dataclass(frozen=True)
class Schema:
    """What was learnt about the input's columns."""

    channels: tuple[ChannelInfo, ...]
    covariates: tuple[str, ...]
    arrays: dict[str, Floats]
    notes: tuple[str, ...] = ()

    @property
    def table(self) -> pd.DataFrame:
        """A row a column: channel, column, treatment, note."""
        rows = [(c.name, column, "continuous", "") for c in self.channels for column in c.columns]
        return pd.DataFrame(rows, columns=["channel", "column", "treatment", "note"])

    def prepare(self, data: Any, covariates: Any = None) -> "Prepared":
        """Put new data on the working scale."""
        if isinstance(data, pd.DataFrame):
            data = {c.name: data[list(c.columns)] for c in self.channels}
        frames, known = gather(data, None, covariates)
        values = {}
        for c in self.channels:
            centre, scale = self.arrays[c.name]
            x = frames[c.name].to_numpy(float) if c.name in frames else np.nan * centre
            values[c.name] = (x - centre) / scale + np.zeros((len(known), 1))
        centre, scale = self.arrays[""]
        batch = Batch(values, (known.to_numpy(float) - centre) / scale)
        cohort = Cohort(self.channels, self.covariates, known.index, batch, lambda: iter([batch]))
        return Prepared(self, cohort, frames)

    def restore(self, name: str, values: Floats) -> Any:
        """Return working values in the user's units."""
        centre, scale = self.arrays[name]
        info = next(c for c in self.channels if c.name == name)
        if info.image_shape:
            return (values * scale + centre).reshape(-1, *info.image_shape)
        return pd.DataFrame(values * scale + centre, columns=list(info.columns))

    def state(self) -> tuple[dict[str, Any], dict[str, Floats]]:
        """Return the schema as JSON values and arrays."""
        channels = [[c.name, c.columns, c.image_shape] for c in self.channels]
        arrays = {f"a{i}": a for i, a in enumerate(self.arrays.values())}
        return {"channels": channels, "covariates": self.covariates}, arrays

    @classmethod
    def from_state(cls, state: dict[str, Any], arrays: dict[str, Floats]) -> "Schema":
        """Invert `state`."""
        infos = [ChannelInfo(n, tuple(c), True, s and tuple(s)) for n, c, s in state["channels"]]
        named = {n: arrays[f"a{i}"] for i, n in enumerate([*(c.name for c in infos), ""])}
        return cls(tuple(infos), tuple(state["covariates"]), named)


@dataclass(frozen=True)
class Prepared:
    """New data on the working scale."""

    schema: Schema
    cohort: Cohort
    frames: dict[str, Any]

    def original(self, name: str) -> Any:
        """Return the channel as given."""
        if name in self.frames and self.schema.restore(name, np.zeros((1, 1))).ndim == 2:
            return self.frames[name].rename(columns=str)
        return self.restore(name, self.cohort.sample.channels[name])

    def restore(self, name: str, values: Floats) -> Any:
        """Return working values in the user's units."""
        out = self.schema.restore(name, values)
        return out.set_axis(self.cohort.index) if isinstance(out, pd.DataFrame) else out
