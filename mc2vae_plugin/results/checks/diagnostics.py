"""All the checks of one fit, and what they say in plain words."""

from dataclasses import dataclass
from typing import NamedTuple

import pandas as pd
from scipy.special import chdtrc

from mc2vae_plugin.data.batch import Batch, ChannelInfo
from mc2vae_plugin.methods.contract import Fit
from mc2vae_plugin.results.checks import pairs
from mc2vae_plugin.results.checks.channels import channel_tables
from mc2vae_plugin.results.checks.contested import contested_edges
from mc2vae_plugin.results.checks.leftover import leftover
from mc2vae_plugin.results.effects.linear import LinearEffects

#: Below this reliability, a channel's score is more noise than signal.
UNRELIABLE = 0.5
_MOST_NAMED = 5

_WEAK = (
    "Measured with more noise than signal (reliability): {}. Edges there are easily missed. "
    "More or better columns would help."
)
_MISFIT = (
    "Correlated beyond what the graph explains, though they have no edge: {}. An edge may be "
    "missing or wrongly forbidden."
)
_LEFTOVER = (
    "Columns correlate across channels beyond what the latents carry: {}. Look for a shared "
    "batch or device to add as a covariate, or allow more latents."
)
_HIDDEN = (
    "These pairs look like effects of a hidden common cause: {}. Causal paths that happen to "
    "cancel look the same. Do not read their edges as causal without other evidence."
)
_CONTESTED = (
    "A graph that fits almost as well disagrees on: {}. Effect intervals allow for that. Quote "
    "these edges only with their bootstrap support."
)


class GraphFit(NamedTuple):
    """The likelihood-ratio test of the graph against a free covariance of the latents."""

    deviance: float
    degrees_of_freedom: int
    p_value: float

    @property
    def flagged(self) -> bool:
        """Whether the graph fits worse than chance allows."""
        return self.p_value < pairs.FALSE_ALARMS / 10


@dataclass(frozen=True, repr=False, eq=False)
class Diagnostics:
    """Tables of pairs have `first`, `second`, `correlation`, `p_value` and `flagged`."""

    #: A row a channel: latents, private_factors, reliability, variance_explained, absent (the
    #: share of subjects who lack it), gaps (the share of the others' cells) and top_columns.
    channels: pd.DataFrame
    #: channel, column, latent, loading (their correlation).
    loadings: pd.DataFrame
    #: channel, column, share (of subjects without a value).
    gaps: pd.DataFrame
    #: None if the mechanisms are curved or the graph stands for no DAG.
    graph_fit: GraphFit | None
    #: Pairs without an edge, by their correlation given their parents.
    misfit: pd.DataFrame
    #: Pairs by the strongest correlation between their columns that the latents leave over.
    leftover: pd.DataFrame
    #: Joined pairs that look like two effects of one hidden cause.
    hidden_causes: pd.DataFrame
    #: Edges that a plausible rival graph contradicts: source, target, directed, and in_rival
    #: ("reversed" or "absent").
    contested: pd.DataFrame

    @property
    def messages(self) -> list[str]:
        """A few sentences for each check that fired; empty if all is quiet."""
        weak = self.channels["reliability"].pipe(lambda values: values[values < UNRELIABLE])
        findings = {
            _WEAK: _listed([f"{name} ({value:.2f})" for name, value in weak.items()]),
            _MISFIT: _flagged(self.misfit),
            _LEFTOVER: _flagged(self.leftover),
            _HIDDEN: _flagged(self.hidden_causes),
            _CONTESTED: _contradicted(self.contested),
        }
        messages = [template.format(found) for template, found in findings.items() if found]
        if self.graph_fit and self.graph_fit.flagged:
            deviance, freedom, p = self.graph_fit
            messages.append(
                f"The graph fits worse than chance allows (deviance {deviance:.1f} on {freedom} "
                f"degrees of freedom, p = {p:.1g}). Some weak edges may be missing."
            )
        return messages

    def __repr__(self) -> str:
        table = self.channels.dropna(axis=1, how="all").to_string(float_format="{:.2f}".format)
        return "\n".join([table, "", *(self.messages or ["No check fired."])])


def diagnose(
    infos: tuple[ChannelInfo, ...], fit: Fit, linear: LinearEffects, sample: Batch
) -> Diagnostics:
    """Run every check that applies. Without a model, `sample` must be the cohort's first rows."""
    graph_fit, misfit, hidden = None, [], []
    # Covariances say nothing about how well a curve fits.
    if linear.nodes.dag is not None and not (fit.model and fit.model.layer.curved):
        deviance, freedom = max(linear.estimate.deviance, 0.0), linear.estimate.degrees_of_freedom
        graph_fit = GraphFit(
            deviance, freedom, float(chdtrc(freedom, deviance)) if freedom else 1.0
        )
        misfit, hidden = pairs.misfit(linear), pairs.hidden_causes(linear)
    return Diagnostics(
        *channel_tables(infos, linear.nodes, fit, sample),
        graph_fit=graph_fit,
        misfit=pairs.pair_table(misfit),
        leftover=pairs.pair_table(leftover(fit.model, sample) if fit.model else []),
        hidden_causes=pairs.pair_table(hidden),
        contested=contested_edges(fit),
    )


def _flagged(table: pd.DataFrame) -> str:
    rows = table[table["flagged"]].to_dict("records")
    return _listed([f"{r['first']} and {r['second']} ({r['correlation']:.2f})" for r in rows])


def _contradicted(table: pd.DataFrame) -> str:
    rows = table.itertuples(index=False)
    return _listed([f"{a} {'->' if arrow else '--'} {b} ({how})" for a, b, arrow, how in rows])


def _listed(named: list[str]) -> str:
    more = [f"{len(named) - _MOST_NAMED} more"] if len(named) > _MOST_NAMED else []
    return "; ".join(named[:_MOST_NAMED] + more)
