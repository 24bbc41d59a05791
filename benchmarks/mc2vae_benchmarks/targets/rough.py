"""Families that break the model as real studies do."""

import math
from collections.abc import Iterator
from functools import partial

import pandas as pd

from mc2vae_benchmarks.grid.plan import Run
from mc2vae_benchmarks.reporting.outputs import Outputs
from mc2vae_benchmarks.targets.protocol import AccuracyProtocol, rows_of
from mc2vae_benchmarks.targets.verdicts import Criterion, by_data, mean_of, ratio_of

#: The fewest right arrows, the largest share of wrong ones, and the most false links.
TARGETS = {
    "plain": (11.5, 0.03, 0.3),
    "device": (10, 0.03, 0.3),
    "leaky": (10.5, 0.06, 0.6),
    "leaky-large": (10.5, 0.08, 0.8),
    "outliers": (10.5, 0.04, 0.3),
    "weak": (5, 0.12, 0.6),
    "hidden": (6.5, 0.14, 0.6),
    "hidden-skewed": (8, 0.12, 0.6),
    "frailty": (4, 0.2, 1),
    "visits": (8.5, 0.06, 0.4),
    "sites": (11, 0.03, 0.3),
    "experiments": (13, 0.03, 0.3),
}
_LAGGED_FOUND, _LAGGED_FALSE = 4.3, 0.5
_PEERS: dict[str, tuple[str, ...]] = {
    **dict.fromkeys(("hidden", "hidden-skewed", "frailty"), ("fci", "pc", "boss")),
    "experiments": ("gies",),
    "panel": ("lagged-pc",),
}
_NO_TARGETS = (-math.inf, math.inf, math.inf)


def runs(protocol: AccuracyProtocol) -> Iterator[Run]:
    for family in protocol.families([*TARGETS, "panel"]):
        yield from protocol.runs(family, protocol.methods(*_PEERS.get(family, ())))


def report(protocol: AccuracyProtocol, results: pd.DataFrame) -> Outputs:
    criteria = []
    for family in protocol.families(list(TARGETS)):
        for method in protocol.methods(*_PEERS.get(family, ())):
            done, failed = rows_of(results, family, method)
            judged = method == protocol.method
            right, wrong, false = TARGETS[family] if judged else _NO_TARGETS
            row = partial(Criterion, family if judged else f"{family}, by {method}", failed=failed)
            share = ratio_of(done["wrong_arrows"], done["arrows"])
            criteria += [
                row("right arrows", mean_of(done["right_arrows"]), least=right),
                row("wrong share", share, most=wrong, form=".0%"),
                row("false links", mean_of(done["false_links"]), most=false),
            ]
    panel = []
    for method in protocol.methods(*_PEERS["panel"]):
        done, failed = rows_of(results, "panel", method)
        judged = method == protocol.method
        found, false = (_LAGGED_FOUND, _LAGGED_FALSE) if judged else _NO_TARGETS[:2]
        row = partial(Criterion, "panel" if judged else f"panel, by {method}", failed=failed)
        panel += [
            row("lagged edges found", mean_of(done["lagged_found"]), least=found),
            row("false lagged edges", mean_of(done["lagged_false"]), most=false),
            row("false links", mean_of(done["false_links"])),
        ]
    return Outputs({}, {"rough-families": by_data(criteria), "panel": by_data(panel)}, {})
