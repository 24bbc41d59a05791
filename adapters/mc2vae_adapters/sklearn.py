"""MC²VAE as a scikit-learn transformer, with pgmpy's attributes for the graph."""

from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from mc2vae_adapters.confounders import confounders
from mc2vae_adapters.toolkits import import_toolkit
from mc2vae_plugin import discover
from mc2vae_plugin.arrays import Floats


class MC2VAE(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Maps a table's columns to the channels' latents, and finds the graph between them.

    The parameters are those of `discover`, with `random_state` for its `seed`. `covariates`,
    `groups` and `conditions` name columns of the table, so that cross-validation splits them with
    the rest. After `fit`, `result_` is the whole result.
    """

    def __init__(
        self,
        channels: Any = None,
        *,
        covariates: Any = None,
        groups: str | None = None,
        conditions: str | None = None,
        targets: Any = None,
        knowledge: Any = None,
        latents: Any = "auto",
        anchors: Any = None,
        reliability: Any = None,
        decoder: Any = None,
        missing: Any = None,
        column_types: Any = None,
        device: str = "cpu",
        bootstrap: int | None = None,
        random_state: int | np.random.RandomState | None = 0,
    ) -> None:
        self.channels = channels
        self.covariates = covariates
        self.groups = groups
        self.conditions = conditions
        self.targets = targets
        self.knowledge = knowledge
        self.latents = latents
        self.anchors = anchors
        self.reliability = reliability
        self.decoder = decoder
        self.missing = missing
        self.column_types = column_types
        self.device = device
        self.bootstrap = bootstrap
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Fit the model and find the graph. `y` is ignored; `sample_weight` has survey weights."""
        options = {name: x for name, x in self.get_params(deep=False).items() if x is not None}
        seed = options.pop("random_state", 0)
        if isinstance(seed, np.random.RandomState):
            seed = int(seed.randint(2**31))
        self.result_ = discover(_table(X), seed=seed, sample_weight=sample_weight, **options)
        validate_data(self, X, skip_check_array=True)
        nodes = self.result_.graph.nodes
        self.adjacency_matrix_ = pd.DataFrame(self.result_.graph.adjacency, nodes, nodes)
        return self

    def transform(self, X: Any) -> Floats:
        """Return the posterior mean of every latent, a row a subject."""
        check_is_fitted(self)
        return np.asarray(self.result_.model.encode(_table(X)))

    def score(self, X: Any, y: Any = None) -> float:
        """Return the mean ELBO a subject, which for linear channels is the log-likelihood."""
        check_is_fitted(self)
        return self.result_.model.score(_table(X))

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[np.object_]:
        """Return the latents' names."""
        check_is_fitted(self)
        return np.asarray(self.result_.latents.columns, dtype=object)

    @property
    def causal_graph_(self) -> Any:
        """The graph as pgmpy's `PDAG`, in which each `<->` is a latent parent of its pair."""
        check_is_fitted(self)
        graph = self.result_.graph
        hidden = confounders(self.result_)
        arrows = [(cause, channel) for cause, pair in hidden.items() for channel in pair]
        pdag = import_toolkit("pgmpy.base", extra="pgmpy").PDAG(
            directed_ebunch=graph.directed_edges + arrows,
            undirected_ebunch=graph.undirected_edges,
            latents=list(hidden),
        )
        pdag.add_nodes_from(graph.nodes)
        return pdag

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.sparse = True
        return tags


def _table(X: Any) -> Any:
    """To scikit-learn a list holds rows, where `discover` would take it for a list of channels."""
    return np.asarray(X) if isinstance(X, list) else X
