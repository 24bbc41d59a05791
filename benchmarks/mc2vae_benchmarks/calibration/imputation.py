"""The error of imputed values, against that of the best possible guess."""

import numpy as np
import pandas as pd

from mc2vae_benchmarks.calibration.studies import share_of, tabulate
from mc2vae_benchmarks.reporting.outputs import Outputs
from mc2vae_plugin import discover
from mc2vae_plugin.arrays import Floats
from mc2vae_plugin.simulate import Design, simulate

_SUBJECTS = 2000
#: Further subjects, whose complete data give the true means and covariance.
_POPULATION = 100_000
_DESIGN = Design(_SUBJECTS + _POPULATION, channels=6, edges=7, columns=(5, 10))
_ABSENT_CHANNELS, _ABSENT_CELLS = 0.25, 0.1


def imputation(seeds: int) -> Outputs:
    """Hide channels and cells at random, and compare each guess with what was hidden."""
    runs = []
    for seed in share_of(seeds, 0.1, "Imputation"):
        whole, rng = simulate(_DESIGN, seed).data, np.random.default_rng([seed, 1])
        data = {name: _with_gaps(table[:_SUBJECTS], rng) for name, table in whole.items()}
        filled = discover(data).model.impute(data)
        values, given, ours = (np.hstack([d[name] for name in data]) for d in (whole, data, filled))
        truth, population = values[:_SUBJECTS], values[_SUBJECTS:]
        mean, covariance = population.mean(axis=0), np.cov(population.T)
        guesses = {
            "the true conditional mean": conditional_means(given, mean, covariance),
            "impute": ours,
            "the column's mean": np.nanmean(given, axis=0),
        }
        for guess, guessed in guesses.items():
            errors = (guessed - truth) ** 2 / covariance.diagonal()
            runs.append((guess, seed, errors[np.isnan(given)].mean()))
    table = pd.DataFrame(runs, columns=["guess", "seed", "error"])
    return tabulate("imputation", table, ["guess"], _row)


def conditional_means(given: Floats, mean: Floats, covariance: Floats) -> Floats:
    """Fill the gaps of Gaussian rows, (n, p), with their means given the rest of the row."""
    filled = given - mean
    for row, seen in zip(filled, ~np.isnan(given), strict=True):
        weights = np.linalg.solve(covariance[seen][:, seen], row[seen])
        row[~seen] = covariance[~seen][:, seen] @ weights
    return np.asarray(filled + mean)


def _with_gaps(table: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
    absent = rng.random((len(table), 1)) < _ABSENT_CHANNELS
    return table.mask(absent | (rng.random(table.shape) < _ABSENT_CELLS))


def _row(rows: pd.DataFrame) -> dict[str, object]:
    return {"Studies": len(rows), "Squared error over variance": f"{rows['error'].mean():.3f}"}
