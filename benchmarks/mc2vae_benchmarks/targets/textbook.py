"""Families that follow the model: robustness elsewhere must cost little here."""

from collections.abc import Iterator
from functools import partial

import pandas as pd

from mc2vae_benchmarks.grid.plan import Run
from mc2vae_benchmarks.reporting.outputs import Outputs
from mc2vae_benchmarks.targets.protocol import AccuracyProtocol, rows_of
from mc2vae_benchmarks.targets.verdicts import Criterion, by_data, mean_of, ratio_of

#: Mean SHD, wrong arrows and false links of version 0.1.0, on seeds 0 to 99 (0 to 19 for `large`,
#: `wide`, `many` and `counts`).
FIRST_VERSION = {
    "noisy": (1.73, 0.49, 0.21),
    "clean": (1.19, 0.42, 0.16),
    "private": (1.15, 0.37, 0.08),
    "skewed": (0.61, 0.32, 0.10),
    "skewed-clean": (0.14, 0.03, 0.00),
    "few": (0.89, 0.28, 0.08),
    "small": (3.67, 1.10, 0.57),
    "large": (0.55, 0.10, 0.05),
    "wide": (2.50, 0.70, 0.20),
    "many": (0.55, 0.15, 0.00),
    "null": (0.05, 0.00, 0.05),
    "missing": (1.57, 0.44, 0.21),
    "covariates": (1.12, 0.31, 0.13),
    "ordinal": (1.06, 0.27, 0.12),
    "counts": (1.15, 0.35, 0.05),
    "multi": (0.59, 0.19, 0.00),
    "warped": (1.48, 0.38, 0.27),
    "curved": (0.32, 0.17, 0.23),
}
#: What withholding doubtful arrows may add to the SHD.
_ALLOWANCE = dict.fromkeys(FIRST_VERSION, 0.6) | {"small": 1.2, "wide": 1.2, "null": 0.0}
#: The share of the true edges that the data cannot orient which may get an arrow.
_MOST_GUESSED = 0.15


def runs(protocol: AccuracyProtocol) -> Iterator[Run]:
    for family in protocol.families(list(FIRST_VERSION)):
        yield from protocol.runs(family, protocol.methods())


def report(protocol: AccuracyProtocol, results: pd.DataFrame) -> Outputs:
    criteria = []
    for family in protocol.families(list(FIRST_VERSION)):
        done, failed = rows_of(results, family, protocol.method)
        shd, wrong, false = FIRST_VERSION[family]
        row = partial(Criterion, family, form=".2f", failed=failed)
        guessed = ratio_of(done["unsupported"], done["unorientable"])
        criteria += [
            row("SHD", mean_of(done["shd"]), most=shd + _ALLOWANCE[family]),
            row("wrong arrows", mean_of(done["wrong_arrows"]), most=wrong),
            row("false links", mean_of(done["false_links"]), most=false),
        ]
        if done["unorientable"].any():
            criteria.append(row("guessed", guessed, most=_MOST_GUESSED, form=".0%"))
    return Outputs({}, {"textbook-families": by_data(criteria)}, {})
