"""What every section is told, and how it names its runs."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from mc2vae_benchmarks.grid.plan import Grid, Run
from mc2vae_benchmarks.labels import Label
from mc2vae_benchmarks.scenarios import Scenario
from mc2vae_plugin import Result, discover

#: These families take five times as long as the others or more, and get a fifth of the seeds.
_SLOW = ("leaky-large", "large", "wide", "many", "counts")


@dataclass(frozen=True)
class AccuracyProtocol:
    #: The method that is judged, with any options.
    method: str
    seeds: range
    #: The folder of real data sets.
    data: Path | None = None
    #: Whether to leave out the peers and the slow families.
    quick: bool = False

    def methods(self, *peers: str) -> list[str]:
        return list(dict.fromkeys([self.method, *([] if self.quick else peers)]))

    def families(self, names: Sequence[str]) -> list[str]:
        return [name for name in names if not (self.quick and name in _SLOW)]

    def folder(self, name: str) -> Path | None:
        """Return where a real data set lies, if it is there."""
        if self.data is None or not (self.data / name / "data.csv").is_file():
            return None
        return (self.data / name).resolve()

    def runs(self, scenario: str, methods: Sequence[str]) -> list[Run]:
        """Return a scenario's runs. Real data do not change, and are run once."""
        count = max(len(self.seeds) // 5, 2) if scenario in _SLOW else len(self.seeds)
        count = 1 if Scenario.parse(scenario).kind == "folder" else count
        return list(Grid(tuple(methods), (scenario,), count, self.seeds.start).runs())

    def fit(self, inputs: dict[str, Any], seed: int) -> Result:
        """Fit in this process, for a section that reads more of a result than its graph."""
        label = Label.parse(self.method)
        return discover(**inputs, method=label.name, seed=seed, **label.settings)


def rows_of(results: pd.DataFrame, scenario: str, method: str) -> tuple[pd.DataFrame, int]:
    """Return the runs that finished, and how many did not."""
    label = str(Scenario.parse(scenario).label)
    rows = results[(results["scenario"] == label) & (results["method"] == method)]
    done = rows[rows["status"] == "ok"]
    return done, len(rows) - len(done)
