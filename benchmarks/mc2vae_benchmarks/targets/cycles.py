"""The cycles of NHANES are independent samples of one population, so their results should agree."""

from functools import partial
from pathlib import Path

import pandas as pd

from mc2vae_benchmarks.reporting.outputs import Outputs
from mc2vae_benchmarks.scenarios.files import read_folder
from mc2vae_benchmarks.targets.protocol import AccuracyProtocol
from mc2vae_benchmarks.targets.verdicts import Criterion, Measured, by_measure
from mc2vae_plugin.errors import InputError
from mc2vae_plugin.metrics import Agreement, agreement
from mc2vae_plugin.progress import track

#: A PHQ-9 item is scored 0 to 3. Higher values stand for "refused" and "don't know".
_HIGHEST_SCORE = 3


def report(protocol: AccuracyProtocol, _: pd.DataFrame) -> Outputs:
    folder = protocol.folder("nhanes")
    if folder is None:
        raise InputError("It needs the folder nhanes in --data.")
    links, validity, drift = _measure(protocol, folder)
    row = partial(Criterion, "nhanes", form=".2f")
    criteria = [
        row("links in every cycle", Measured(links.in_all), least=8, form=".0f"),
        row("their share of the links in any", Measured(links.share), least=0.6, form=".0%"),
        row("depression against the PHQ-9 total, worst cycle", Measured(validity), least=0.85),
        row("largest difference in a channel's reliability", Measured(drift), most=0.15),
    ]
    return Outputs({}, {"cycles": by_measure(criteria)}, {})


def _measure(protocol: AccuracyProtocol, folder: Path) -> tuple[Agreement, float, float]:
    inputs = read_folder(folder, {}).inputs
    cycles = pd.read_csv(inputs["data"], index_col=inputs.pop("id", None)).groupby("cycle")
    results, validity = [], []
    for _, table in track(cycles, "Cycles", len(cycles)):
        results.append(protocol.fit(inputs | {"data": table}, protocol.seeds.start))
        items = table[inputs["channels"]["depression"]]
        total = items.where(items <= _HIGHEST_SCORE).sum(axis=1, skipna=False)
        validity.append(results[-1].latents["depression"].corr(total, method="spearman"))
    reliability = pd.DataFrame([result.diagnostics.channels["reliability"] for result in results])
    return agreement(results), min(validity), (reliability.max() - reliability.min()).max()
