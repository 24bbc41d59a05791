"""From a scenario's name or path, with its settings, to data."""

import zlib
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any, Literal

import numpy as np

from mc2vae_benchmarks.labels import Label
from mc2vae_benchmarks.scenarios import borrowed
from mc2vae_benchmarks.scenarios.dataset import Dataset
from mc2vae_benchmarks.scenarios.families import FAMILIES, ROUGH_FAMILIES
from mc2vae_benchmarks.scenarios.files import read_folder, read_network
from mc2vae_benchmarks.scenarios.images import mixed_study
from mc2vae_plugin import simulate
from mc2vae_plugin.errors import InputError
from mc2vae_plugin.spelling import unknown_name

Kind = Literal["family", "example", "cdt", "sachs", "images", "network", "folder"]

_EXAMPLES = {
    "demo": simulate.demo_cohort,
    "dementia": simulate.dementia_cohort,
    "omics": simulate.omics_study,
}
BUILT_IN: dict[str, Kind] = {
    **dict.fromkeys(FAMILIES | ROUGH_FAMILIES, "family"),
    **dict.fromkeys(_EXAMPLES, "example"),
    **{f"cdt-{mechanism}": "cdt" for mechanism in borrowed.CDT_MECHANISMS},
    "sachs": "sachs",
    "images": "images",
}
_MEASURING = [
    *("n", "reliability", "columns", "private_factors", "measurement"),
    *("absent_channels", "absent_cells"),
]
_SETTINGS: dict[Kind, list[str]] = {
    "family": ["n", *(field.name for field in fields(simulate.Design)[1:]), "declare"],
    "folder": ["conditions", "groups", "sample_weight", "id", "time"],
    "cdt": [*_MEASURING, "channels"],
    "sachs": _MEASURING,
    "network": _MEASURING,
}


@dataclass(frozen=True)
class Scenario:
    #: What results are saved under.
    label: Label
    kind: Kind
    #: The network's file or the data's folder.
    path: Path | None = None

    @classmethod
    def parse(cls, text: str, base: Path = Path()) -> "Scenario":
        """Read and check `name:key=value`. A name that is not built in is a path from `base`."""
        label = Label.parse(text)
        if label.name in BUILT_IN:
            scenario = cls(label, BUILT_IN[label.name])
        else:
            kind, path, name = _identify(label.name, base)
            # A folder that happens to be called `small` must not pass for the family.
            name = f"./{name}" if name in BUILT_IN else name
            scenario = cls(Label(name, label.settings), kind, path)
        scenario.design()
        return scenario

    @property
    def address(self) -> str:
        """Text from which `parse` rebuilds this scenario in any working directory."""
        return str(Label(str(self.path or self.label.name), self.label.settings))

    @property
    def files(self) -> list[Path]:
        """The files that the data and the reference come from."""
        if self.path is None or self.kind == "network":
            return [self.path] if self.path else []
        paths = [self.path / name for name in ("data.csv", "channels.json", "reference.json")]
        return [path for path in paths if path.exists()]

    def design(self) -> simulate.Design:
        """The family's design, or else the reference case's, with the label's settings."""
        design = (FAMILIES | ROUGH_FAMILIES).get(self.label.name, simulate.Design())
        allowed, changes = _SETTINGS.get(self.kind, []), {}
        for key, value in self.label.settings.items():
            if not allowed:
                raise InputError(f"Scenario {self.label.name!r} is fixed: leave out {key}=.")
            if key not in allowed:
                raise unknown_name("setting", key, allowed, f"for scenario {self.label.name!r}")
            field = "subjects" if key == "n" else key
            if key == "declare" and not isinstance(value, bool):
                raise InputError(f"The setting declare= is true or false, not {value!r}.")
            if hasattr(design, field):
                changes[field] = _like(getattr(design, field), value, key)
        if "channels" in changes:  # keep the number of edges a channel
            count = changes["channels"]
            edges = round(design.edges * count / design.channels)
            changes.setdefault("edges", min(edges, count * (count - 1) // 2))
        return replace(design, **changes)

    def study(self, seed: int) -> simulate.Simulated:
        """Draw from a family or an example."""
        if self.kind == "example":
            return _EXAMPLES[self.label.name](seed)
        if self.kind != "family":
            raise InputError(f"{self.label.name!r} is not simulated whole: use dataset(seed).")
        return simulate.simulate(self.design(), self._entropy(seed))

    def dataset(self, seed: int) -> Dataset:
        """Return the data for this seed, which are the same for every method."""
        rng = np.random.default_rng(self._entropy(seed))
        if self.path and self.kind == "folder":
            return read_folder(self.path, self.label.settings)
        if self.path:
            return borrowed.from_network(self.path, self.design(), rng)
        if self.kind == "images":
            return mixed_study(seed)
        if self.kind == "sachs":
            return borrowed.from_sachs(self.design(), rng)
        if self.kind == "cdt":
            mechanism = self.label.name.removeprefix("cdt-")
            return borrowed.from_cdt_generator(mechanism, self.design(), rng)
        return Dataset.from_study(
            self.study(seed), declare=self.label.settings.get("declare", True)
        )

    def _entropy(self, seed: int) -> list[int]:
        # Families get different graphs; the steps of a sweep over n or reliability share theirs.
        return [seed, zlib.crc32(self.label.name.encode())]


def make(name: str, seed: int) -> simulate.Simulated:
    """Draw one study of a family or an example, such as `make("noisy:n=500", 0)`."""
    return Scenario.parse(name).study(seed)


def _identify(name: str, base: Path) -> tuple[Kind, Path, str]:
    """Return what lies at this path, where its content is, and what to call it."""
    path = (base / Path(name).expanduser()).resolve()
    if not name or not path.exists():
        raise unknown_name("scenario or path", name, list(BUILT_IN))
    if (path / "data.csv").is_file():
        read_folder(path, {})
        return "folder", path, path.name
    network = path if path.is_file() else path / "network.json"
    if not network.exists():
        raise InputError(f"{path} must hold data.csv and channels.json, or network.json.")
    read_network(network)
    return "network", network, network.parent.name if network.stem == "network" else network.stem


def _like(default: Any, value: Any, key: str) -> Any:
    """Give `value` the type of `default`. One number stands for a range of no width."""
    if isinstance(default, tuple):
        return (_like(default[0], value, key),) * 2
    if isinstance(value, int | float) and not isinstance(default, str):
        if isinstance(default, float) or float(value).is_integer():
            return type(default)(value)
    elif isinstance(value, str) and isinstance(default, str):
        return value
    raise InputError(f"The setting {key}= needs a value like {default!r}, not {value!r}.")
