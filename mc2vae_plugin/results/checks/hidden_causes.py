"""The hidden causes that the posterior makes likely."""

import numpy as np
import pandas as pd

from mc2vae_plugin.graph.posterior import GraphPosterior

#: The prior alone gives a lone edge a hidden cause in a seventh of the posterior.
_WORTH_LISTING = 0.25


def hidden_causes(names: list[str], posterior: GraphPosterior) -> pd.DataFrame:
    """Return a row a hidden cause: its `channels`, with commas between them, and its `support`."""
    own = np.triu(posterior.probability(posterior.confounded))
    causes = [(pair, own[tuple(pair)]) for pair in np.argwhere(own >= _WORTH_LISTING)]
    if (of_many := posterior.weights @ posterior.siblings.any(axis=1)) >= _WORTH_LISTING:
        children = np.flatnonzero(posterior.probability(posterior.siblings) > of_many / 2)
        causes += [(children, of_many)] * (len(children) > 1)
    rows = [(", ".join(names[m] for m in channels), float(share)) for channels, share in causes]
    table = pd.DataFrame(rows, columns=["channels", "support"]).astype({"support": float})
    return table.sort_values("support", ascending=False, kind="stable", ignore_index=True)
