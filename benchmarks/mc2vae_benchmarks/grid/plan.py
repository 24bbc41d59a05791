"""Which runs a benchmark consists of."""

import tomllib
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any

from mc2vae_benchmarks.labels import Label
from mc2vae_benchmarks.scenarios import FAMILIES, Scenario
from mc2vae_plugin.errors import InputError
from mc2vae_plugin.registry import available_methods, find_method
from mc2vae_plugin.spelling import unknown_name

#: Arguments of `discover` that a method's label may set besides the method's own options.
_DISCOVER_SETTINGS = ["bootstrap"]


@dataclass(frozen=True)
class Run:
    method: str
    scenario: Scenario
    seed: int
    time_limit: float

    @property
    def key(self) -> tuple[str, str, int]:
        return self.method, str(self.scenario.label), self.seed


@dataclass(frozen=True)
class Grid:
    """Every method on every scenario, for each seed. The defaults are the default run."""

    methods: tuple[str, ...] = ("mc2vae", "pc", "lingam", "ges", "mimbuild")
    scenarios: tuple[str, ...] = (
        *("noisy", "clean", "private", "skewed", "missing"),
        *("noisy:n=250", "noisy:n=1000", "noisy:n=8000"),
    )
    seeds: int = 5
    first_seed: int = 0
    #: Each setting's values. One setting varies at a time.
    sweep: Mapping[str, list[Any]] = field(default_factory=dict)
    #: Seconds after which a run is stopped.
    time_limit: float = 300.0
    #: Where the scenarios' relative paths start.
    base: Path = Path()

    def __post_init__(self) -> None:
        for name, least in (("seeds", 1), ("first_seed", 0)):
            if type(value := getattr(self, name)) is not int or value < least:
                raise InputError(f"{name} must be a whole number from {least}, not {value!r}.")
        if not isinstance(self.time_limit, int | float) or not 0 < self.time_limit <= 1e7:
            raise InputError(f"time_limit must be up to 1e7 seconds, not {self.time_limit!r}.")
        if not isinstance(self.sweep, Mapping) or not all(
            isinstance(values, list | tuple) and values for values in self.sweep.values()
        ):
            raise InputError("sweep must give each setting a list, such as n = [250, 1000].")

    def changed(self, settings: Mapping[str, Any]) -> "Grid":
        """Return this grid with the given settings. None leaves one as it is."""
        known = [field.name for field in fields(self) if field.name != "base"]
        changes = {key: value for key, value in settings.items() if value is not None}
        for key, value in changes.items():
            if key not in known:
                raise unknown_name("setting", key, known, "for a benchmark")
            if key in ("methods", "scenarios"):
                changes[key] = _names(key, value)
        return replace(self, **changes)

    def runs(self) -> Iterator[Run]:
        methods = [checked_method(text) for text in self.methods]
        steps = [f":{key}={value}" for key, values in self.sweep.items() for value in values]
        for text in self.scenarios:
            for name in FAMILIES if text == "all" else [text]:
                for step in steps or [""]:
                    scenario = Scenario.parse(name + step, self.base)
                    for seed in range(self.first_seed, self.first_seed + self.seeds):
                        yield from (Run(m, scenario, seed, self.time_limit) for m in methods)


def plan(settings: Mapping[str, Any], config: Path | None, data: Path | None) -> list[Run]:
    """Return each run once. `settings` override the TOML file `config`, in all of its grids.

    `data` is a folder of scenario folders, which are run with the file's top-level settings.
    """
    content = _read_toml(config) if config else {}
    tables = content.pop("grid", [{}])
    if not isinstance(tables, list) or not all(isinstance(table, dict) for table in tables):
        raise InputError(f"In {config}, start each grid with the line [[grid]].")
    from_file = config is not None and settings.get("scenarios") is None
    top = Grid(base=config.parent if config and from_file else Path()).changed(content)
    grids = [top.changed(table).changed(settings) for table in tables]
    if data is not None:
        grids += _grids_in(data, top.changed(settings))
    runs: dict[tuple[str, str, int], Run] = {}
    places: dict[str, Path | None] = {}
    for run in (run for grid in grids for run in grid.runs()):
        name, path = run.scenario.label.name, run.scenario.path
        if places.setdefault(name, path) != path:
            raise InputError(f"{places[name]} and {path} are both called {name!r}. Rename one.")
        runs.setdefault(run.key, run)
    return list(runs.values())


def _grids_in(data: Path, top: Grid) -> list[Grid]:
    """A network is simulated for every seed; real data do not change, and are run once."""
    grids = [
        replace(top, scenarios=(str(path.parent.resolve()),), seeds=seeds, sweep={})
        for marker, seeds in (("data.csv", 1), ("network.json", top.seeds))
        for path in sorted(data.glob(f"*/{marker}"))
    ]
    if not grids:
        raise InputError(f"No folder in {data} holds a data.csv or a network.json.")
    return grids


def _read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot read {path} as TOML: {error}") from error


def _names(key: str, value: Any) -> tuple[str, ...]:
    items = value.split(",") if isinstance(value, str) else value
    items = items if isinstance(items, Iterable) else [items]
    names = tuple(name for item in items if (name := str(item).strip()))
    if not names:
        raise InputError(f"Name at least one of the {key}.")
    return names


def checked_method(text: str) -> str:
    """Return the one spelling of an installed method with valid options."""
    label = Label.parse(text)
    if label.name not in (installed := available_methods()):
        raise unknown_name("method", label.name, installed)
    # Checking options imports the method, which only the workers need to do otherwise.
    if options := {k: v for k, v in label.settings.items() if k not in _DISCOVER_SETTINGS}:
        find_method(label.name).check(options, False, _DISCOVER_SETTINGS)
    return str(label)
