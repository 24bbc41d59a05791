"""Bootstrap support for true edges and for absent ones."""

import numpy as np
import pandas as pd

from mc2vae_benchmarks.calibration.studies import share_of, tabulate
from mc2vae_benchmarks.reporting.outputs import Outputs
from mc2vae_benchmarks.scenarios import make
from mc2vae_plugin import discover
from mc2vae_plugin.text import percent

#: Each family's share of the seeds.
_FAMILIES = {"noisy": 0.1, "small": 0.1, "null": 0.05, "wide": 0.02}
_MOST_REFITS = 20


def support(seeds: int) -> Outputs:
    """Bootstrap each study, with as many refits as there are seeds, up to `_MOST_REFITS`."""
    runs = []
    for family, share in _FAMILIES.items():
        for seed in share_of(seeds, share, f"Support, {family}"):
            study = make(family, seed)
            found = discover(study.data, bootstrap=min(seeds, _MOST_REFITS), n_jobs=1).fit.supports
            assert found is not None
            pairs = np.triu_indices(len(study.data), 1)
            joined = (study.dag.adjacency + study.dag.adjacency.T)[pairs] > 0
            labels = {"family": family, "seed": seed}
            runs.append(pd.DataFrame({**labels, "true": joined, "support": found.link[pairs]}))
    return tabulate("support", pd.concat(runs), ["family"], _row)


def _row(rows: pd.DataFrame) -> dict[str, object]:
    true, absent = rows["support"][rows["true"]], rows["support"][~rows["true"]]
    return {
        "Studies": rows["seed"].nunique(),
        "True edges: mean": percent(true.mean()),
        "Absent edges: mean": f"{absent.mean():.1%}",
        "Absent edges: highest": percent(absent.max()),
    }
