"""What a result says of a panel, and what it cannot."""

from typing import Any, NoReturn

import numpy as np
import pandas as pd

from mc2vae_plugin.errors import InputError
from mc2vae_plugin.graph.posterior import LINK_BAR
from mc2vae_plugin.panel.lagged import Lagged
from mc2vae_plugin.results.queries.fitted_model import FittedModel


def lagged_table(names: list[str], lagged: Lagged | None) -> pd.DataFrame:
    """Return the lagged effects that are likelier than not, with persistence last."""
    none = np.zeros((0, 0))
    lagged = lagged or Lagged(none, none, none, 0.0)
    pairs = np.argwhere(lagged.support > LINK_BAR)
    i, j = pairs[np.argsort(pairs[:, 0] == pairs[:, 1], kind="stable")].T
    labels = np.array(names, dtype=object)
    numbers = {name: getattr(lagged, name)[i, j] for name in ("weight", "std_error", "support")}
    return pd.DataFrame({"source": labels[i], "target": labels[j], **numbers})


def refuse_in_panel(what: str) -> NoReturn:
    """Raise, as the answer would depend on when one acts and when one looks."""
    raise InputError(
        f"A fit with time= gives no {what}: an intervention unfolds over later visits, and may "
        "feed back. Its direct effects are in edges and lagged_edges. For effects between "
        "subjects' levels, fit again with groups= in place of time=."
    )


class PanelModel(FittedModel):
    """Encodes, reconstructs and imputes each visit from that visit's own row."""

    def sample(self, *args: Any, **options: Any) -> NoReturn:
        refuse_in_panel("simulated subjects")

    def counterfactual(self, *args: Any, **options: Any) -> NoReturn:
        refuse_in_panel("counterfactuals")
