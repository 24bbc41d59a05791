"""The preprint's Figures 3 and 4, drawn from our runs."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure

from mc2vae_benchmarks.paper.experiments import (
    ABLATION,
    DEFAULT,
    PAPER,
    WIDTHS,
    Outcome,
    channel_errors,
    column_errors,
)
from mc2vae_plugin.presentation.canvas import new_picture, tidy

_STYLES = {PAPER: ("#d62728", "o"), ABLATION: ("#1f6fb2", "x"), DEFAULT: ("#1b9e77", "+")}
_POINTS = 150


def reconstructions(outcomes: Sequence[Outcome]) -> Figure:
    """Figure 3: the first column of the first channel, against its reconstruction."""
    figure = new_picture(9, 3.2)
    for ax, outcome in zip(
        figure.subplots(1, len(outcomes), squeeze=False)[0], outcomes, strict=True
    ):
        for method, (colour, marker) in _STYLES.items():
            x, y = outcome.original[:_POINTS, 0], outcome.reconstructed[method][:_POINTS, 0]
            ax.plot(x, y, marker, color=colour, markersize=4, mfc="none", mew=0.7, label=method)
        ax.axline((0, 0), slope=1, color="black", linestyle="--", linewidth=0.8)
        ax.set(title=outcome.run.dataset, xlabel="original", xlim=(-3, 3), ylim=(-3, 3))
        tidy(ax)
    figure.axes[0].set_ylabel("reconstructed")
    figure.axes[0].legend(frameon=False, fontsize=8)
    return figure


def errors(outcomes: Sequence[Outcome]) -> Figure:
    """Figure 4: the error of each channel and column, over several trainings on one data set."""
    figure, dataset = new_picture(9, 3.2), outcomes[0].run.dataset
    by_channel, by_column = figure.subplots(1, 2, width_ratios=[1, 3], sharey=True)
    for shift, (method, (colour, marker)) in zip((-0.2, 0, 0.2), _STYLES.items(), strict=True):
        columns = [column_errors(o.original, o.reconstructed[method]) for o in outcomes]
        channels = [channel_errors(error, dataset) for error in columns]
        for ax, values in ((by_channel, np.array(channels)), (by_column, np.array(columns))):
            places = np.tile(np.arange(values.shape[1]) + 1 + shift, len(values))
            ax.plot(
                places, values.ravel(), marker, color=colour, markersize=4, mfc="none", label=method
            )
            ax.set_xticks(range(1, values.shape[1] + 1))
            tidy(ax)
    for end in np.cumsum(WIDTHS[dataset])[:-1]:
        by_column.axvline(end + 0.5, color="grey", linewidth=0.6)
    by_channel.set(xlabel="channel", ylabel="mean squared error", ylim=(0, 1))
    by_column.set_xlabel("column")
    by_channel.legend(frameon=False, fontsize=8, loc="lower left")
    return figure
