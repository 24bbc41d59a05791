"""CausalVAE's counterfactual images of the pendulum, beside the true ones."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from mc2vae_benchmarks.images.channels import timed_discovery
from mc2vae_benchmarks.images.pendulum import CONCEPTS, SKY, TRUTH, Scenes, render
from mc2vae_benchmarks.reporting.outputs import Outputs
from mc2vae_plugin.arrays import Floats
from mc2vae_plugin.metrics import compare
from mc2vae_plugin.presentation.canvas import new_picture
from mc2vae_plugin.progress import track
from mc2vae_plugin.result import Result

#: Each concept is set to these values, in standard deviations from its mean.
_VALUES = (1.0, -1.0)


class Counterfactual(NamedTuple):
    """Images of the same scenes, each (n, height, width, 3)."""

    original: Floats
    predicted: Floats
    true: Floats

    def scores(self) -> dict[str, float]:
        """Return squared differences, as shares of the whole change that should have happened."""
        sky = round(SKY * self.original.shape[1])
        moved, due = (self.predicted - self.original) ** 2, (self.true - self.original) ** 2
        return {
            "error": float(((self.predicted - self.true) ** 2).sum() / due.sum()),
            "change to light and pendulum": float(moved[:, :sky].sum() / due.sum()),
            "due to light and pendulum": float(due[:, :sky].sum() / due.sum()),
            "change to shadow": float(moved[:, sky:].sum() / due.sum()),
            "due to shadow": float(due[:, sky:].sum() / due.sum()),
        }


def intervene(
    result: Result, labels: pd.DataFrame, scenes: Scenes, concept: str, value: float
) -> Counterfactual:
    """Set a concept in new scenes. `labels` are those of the fit, which define its scale."""
    original = render(scenes.labels())
    predicted = result.model.counterfactual({"scene": original}, do={concept: value})["scene"]
    setting = labels[concept].mean() + value * labels[concept].std(ddof=0)
    return Counterfactual(original, predicted, render(scenes.labels({concept: setting})))


def pendulum(seeds: int) -> Outputs:
    """Fit 2,000 labelled scenes for each seed, and intervene on 200 new ones."""
    fits, rows = [], []
    pictures: dict[str, Figure] = {}
    for seed in track(range(seeds), "pendulum"):
        labels, new = Scenes.draw(2000, 2 * seed).labels(), Scenes.draw(200, 2 * seed + 1)
        data = {"scene": render(labels)}
        result, seconds = timed_discovery(data, method="causalvae", labels=labels, seed=seed)
        cases = {(c, v): intervene(result, labels, new, c, v) for c in CONCEPTS for v in _VALUES}
        scores = [
            {"seed": seed, "do": c, "value": v} | case.scores() for (c, v), case in cases.items()
        ]
        rows += scores
        worst, shd = (
            max(case.scores()["error"] for case in cases.values()),
            compare(result.graph, TRUTH).shd,
        )
        fits.append(
            {"seed": seed, "SHD": shd, "worst error": f"{worst:.2f}", "seconds": round(seconds)}
        )
        if not pictures:
            pictures["pendulum"] = _picture({c: cases[c, _VALUES[0]] for c in CONCEPTS})
    runs = pd.DataFrame(rows)
    means = runs.drop(columns=["seed", "value"]).groupby("do", sort=False).mean()
    summaries = {
        "pendulum-fits": pd.DataFrame(fits),
        "pendulum-interventions": means.map("{:.3f}".format).reset_index(),
    }
    return Outputs({"pendulum": runs}, summaries, pictures)


def _picture(cases: dict[str, Counterfactual], scenes: int = 4) -> Figure:
    """A row for each of the first scenes: the original, then each prediction and its truth."""
    columns = {"original": next(iter(cases.values())).original}
    for concept, case in cases.items():
        name = concept.replace("_", " ")
        columns |= {f"do({name})\nCausalVAE": case.predicted, f"do({name})\ntruth": case.true}
    figure = new_picture(1.15 * len(columns), 1.15 * scenes + 0.4)
    for row, axes in enumerate(figure.subplots(scenes, len(columns))):
        for ax, (title, images) in zip(axes, columns.items(), strict=True):
            ax.imshow(np.clip(images[row], 0, 1))
            ax.set(xticks=[], yticks=[])
            ax.set_title(title if row == 0 else "", fontsize=7.5)
    return figure
