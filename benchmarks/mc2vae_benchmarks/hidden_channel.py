"""How well a fitted model predicts a channel from the others."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from mc2vae_plugin.result import Result


def hidden_channel_error(result: Result, data: Mapping[str, pd.DataFrame]) -> float:
    """Hide each channel in turn, and return its squared error as a share of its variance."""
    errors = []
    for name, table in data.items():
        guess = result.model.impute({**data, name: table * np.nan})[name]
        errors.append((((guess - table) ** 2).mean() / table.var(ddof=0)).mean())
    return float(np.mean(errors))
