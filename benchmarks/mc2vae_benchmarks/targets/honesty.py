"""Whether supports and intervals mean what they say when the model is not quite right."""

from collections.abc import Iterator
from functools import partial
from itertools import product

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from mc2vae_benchmarks.calibration.effects import true_effects
from mc2vae_benchmarks.reporting.outputs import Outputs
from mc2vae_benchmarks.scenarios import make
from mc2vae_benchmarks.targets.protocol import AccuracyProtocol
from mc2vae_benchmarks.targets.verdicts import Criterion, Measured, by_measure, ratio_of
from mc2vae_plugin.graph.equivalence import descendants
from mc2vae_plugin.metrics import Truth, calibration_curve, check_pairs
from mc2vae_plugin.presentation.canvas import INK, MUTED, new_picture, tidy
from mc2vae_plugin.progress import track

_MIXTURE = ("plain:n=800", "weak:n=800", "hidden:n=800", "leaky:n=800")
_LARGEST_GAP = 0.15
_CONFIDENT, _CONFIDENT_AND_RIGHT = 0.9, 0.92
_COVERAGE, _MEDIAN_WIDTH = 0.9, 0.45


def report(protocol: AccuracyProtocol, _: pd.DataFrame) -> Outputs:
    pairs = pd.concat(_pairs(protocol), ignore_index=True)
    effects = pd.DataFrame(_effects(protocol))
    once = pairs[pairs["source"] < pairs["target"]]
    links = calibration_curve(once["support"], once["linked"], study=once["study"])
    arrows = calibration_curve(pairs["direction_support"], pairs["right"], study=pairs["study"])
    criteria = [*judge_supports(pairs, links), *judge_intervals(effects)]
    return Outputs(
        {"pairs": pairs, "effects": effects},
        {"calibration": by_measure(criteria)},
        {"reliability": draw_reliability(links, arrows)},
    )


def judge_supports(pairs: pd.DataFrame, links: pd.DataFrame) -> Iterator[Criterion]:
    """Judge the calibration curve of the `links`, and the confident arrows among the `pairs`."""
    for part in links.to_dict("records"):
        span = f"support {part['low']:.2f} to {part['high']:.2f}, {part['count']:,} pairs"
        gap = Measured(part["share"] - part["support"], part["std_error"])
        measure = f"{span}: true share minus support"
        yield Criterion("mixture", measure, gap, -_LARGEST_GAP, _LARGEST_GAP, ".2f")
    confident = pairs["direction_support"] >= _CONFIDENT
    hits, totals = (
        x.groupby(pairs["study"]).sum() for x in (confident * pairs["right"], confident)
    )
    measure = f"direction support from {_CONFIDENT}, {totals.sum():,} arrows: right"
    yield Criterion("mixture", measure, ratio_of(hits, totals), _CONFIDENT_AND_RIGHT, form=".0%")


def judge_intervals(effects: pd.DataFrame) -> Iterator[Criterion]:
    """Judge coverage and width. An effect without bounds covers nothing, and is infinitely wide."""
    width = (effects["high"] - effects["low"]).fillna(np.inf)
    covered = effects["truth"].between(effects["low"], effects["high"])
    row, seeds = partial(Criterion, "weak", form=".0%"), effects["seed"]
    share = partial(ratio_of, totals=seeds.groupby(seeds).size())
    measure = f"{len(effects):,} real effects: covered by their 95% interval"
    yield row(measure, share(covered.groupby(seeds).sum()), least=_COVERAGE)
    # The median is under a bound if half the widths are, and a share has a simple standard error.
    measure = f"intervals narrower than {_MEDIAN_WIDTH} (median {width.median():.2f})"
    yield row(measure, share((width < _MEDIAN_WIDTH).groupby(seeds).sum()), least=0.5)


def draw_reliability(links: pd.DataFrame, arrows: pd.DataFrame) -> Figure:
    """Draw two calibration curves, with two standard errors and the count at each point."""
    figure = new_picture(7.5, 3.8)
    panels = {"support": (links, "true links"), "direction support": (arrows, "right arrows")}
    for ax, (forecast, (curve, outcome)) in zip(figure.subplots(1, 2), panels.items(), strict=True):
        seen = curve[curve["count"] > 0]
        ax.axline((0, 0), (1, 1), color=MUTED, linewidth=0.8, linestyle="--")
        ax.errorbar(seen["support"], seen["share"], 2 * seen["std_error"], color=INK, marker="o")
        for x, y, count in seen[["support", "share", "count"]].to_numpy():
            ax.text(x + 0.025, y - 0.02, f"{count:,.0f}", color=MUTED, fontsize=8, va="top")
        ax.set(xlabel=f"mean {forecast}", ylabel=f"share of {outcome}", aspect="equal")
        ax.set(xlim=(-0.04, 1.14), ylim=(-0.08, 1.04))
        tidy(ax)
    return figure


def _pairs(protocol: AccuracyProtocol) -> Iterator[pd.DataFrame]:
    studies = list(product(_MIXTURE, protocol.seeds))
    for family, seed in track(studies, "Supports", len(studies)):
        study = make(family, seed)
        truth = Truth.from_graph(study.dag, study.hidden_causes)
        pairs = protocol.fit(study.arguments(), seed).pairs
        yield check_pairs(pairs, truth).assign(study=f"{family}, seed {seed}")


def _effects(protocol: AccuracyProtocol) -> Iterator[dict[str, float]]:
    """Yield every effect along a true path, whether or not the result draws a path."""
    for seed in track(protocol.seeds, "Intervals", len(protocol.seeds)):
        study = make("weak", seed)
        result = protocol.fit(study.arguments(), seed)
        totals, names = true_effects(result, study).to_numpy(), study.dag.nodes
        for i, j in np.argwhere(descendants(study.dag.arrows)):
            effect = result.effect(names[i], names[j])
            yield {"seed": seed, "truth": totals[i, j], "low": effect.low, "high": effect.high}
