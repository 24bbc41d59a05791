"""Real data with their experiments, cycles, survey weights and visits declared."""

import math
from collections.abc import Iterator
from functools import partial

import pandas as pd

from mc2vae_benchmarks.grid.plan import Run
from mc2vae_benchmarks.reporting.outputs import Outputs
from mc2vae_benchmarks.targets.protocol import AccuracyProtocol, rows_of
from mc2vae_benchmarks.targets.verdicts import Criterion, by_data, mean_of

#: Their references name the targets. The method should do at least as well as GIES.
_EXPERIMENTS = ("sachs:conditions=environment", "light_tunnel_experiments:conditions=environment")
#: These have no true graph, and must only run.
_COHORTS = (
    "nhanes:conditions=cycle",
    "nhanes:groups=psu:sample_weight=WTMEC2YR",
    "pbc_visits:id=id:time=day",
)


def runs(protocol: AccuracyProtocol) -> Iterator[Run]:
    for design, scenario in _scenarios(protocol).items():
        yield from protocol.runs(scenario, _methods(protocol, design))


def report(protocol: AccuracyProtocol, results: pd.DataFrame) -> Outputs:
    criteria = []
    for design, scenario in _scenarios(protocol).items():
        peer, _ = rows_of(results, scenario, "gies")
        for method in _methods(protocol, design):
            done, failed = rows_of(results, scenario, method)
            judged = method == protocol.method
            data = design if judged else f"{design}, by {method}"
            row = partial(Criterion, data, form=".0f", failed=failed)
            criteria.append(row("links", mean_of(done["edges"])))
            if design in _EXPERIMENTS:
                right, wrong = -math.inf, math.inf
                if judged and len(peer):
                    right, wrong = peer[["right_arrows", "wrong_arrows"]].iloc[0]
                criteria += [
                    row("right arrows", mean_of(done["right_arrows"]), least=right),
                    row("wrong arrows", mean_of(done["wrong_arrows"]), most=wrong),
                ]
    return Outputs({}, {"declared-designs": by_data(criteria)}, {})


def _methods(protocol: AccuracyProtocol, design: str) -> list[str]:
    return protocol.methods("gies") if design in _EXPERIMENTS else protocol.methods()


def _scenarios(protocol: AccuracyProtocol) -> dict[str, str]:
    chosen = _EXPERIMENTS if protocol.quick else (*_EXPERIMENTS, *_COHORTS)
    parts = {design: design.partition(":") for design in chosen}
    return {
        design: f"{folder}:{settings}"
        for design, (name, _, settings) in parts.items()
        if (folder := protocol.folder(name))
    }
