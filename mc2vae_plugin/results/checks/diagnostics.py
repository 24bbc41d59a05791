"""All the checks of one fit, and what they say in plain words."""

import math
from dataclasses import dataclass, field, replace
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from mc2vae_plugin.data.assembly import sample_rows
from mc2vae_plugin.data.batch import Batch
from mc2vae_plugin.data.schema import Schema
from mc2vae_plugin.graph.posterior import LINK_BAR
from mc2vae_plugin.measurement.leaks import Leak
from mc2vae_plugin.methods.contract import Fit
from mc2vae_plugin.results.checks import conditions, pairs, row_blocks
from mc2vae_plugin.results.checks.channels import channel_tables
from mc2vae_plugin.results.checks.conditions import typed
from mc2vae_plugin.results.checks.hidden_causes import hidden_causes
from mc2vae_plugin.results.checks.leftover import leftover
from mc2vae_plugin.results.checks.panel_strata import panel_strata
from mc2vae_plugin.results.checks.strata import Strata
from mc2vae_plugin.results.effects.linear import LinearWeights
from mc2vae_plugin.results.nodes import Nodes
from mc2vae_plugin.results.supports import contested
from mc2vae_plugin.text import counted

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
    "A hidden common cause is the likely reading of: {}. Do not read those links as effects "
    "without other evidence."
)
_DIFFER = (
    "Edges whose weight differs between conditions: {}. Their pooled weight is an average; see "
    "edges_by_condition."
)
_BLOCKS = (
    "Blocks of consecutive rows differ in level (share of variance): {}. If the table stacks "
    "sites, batches or experiments, name their column in conditions=, or they may pass for edges."
)
_LEAKS = (
    "Some columns share signal or error with another channel: {}. The fit allows for that, and "
    "draws no edge for it."
)
_ODD = "Far off in several channels, and given less weight: {}. See diagnostics.odd_subjects."
#: A root mean square error of approximation above this is the usual sign of a poor fit.
_POOR_FIT = 0.05


class GraphFit(NamedTuple):
    """The likelihood-ratio test of the graph against a free covariance of the latents."""

    deviance: float
    degrees_of_freedom: int
    p_value: float
    #: The root mean square error of approximation: the misfit's size, whatever the study's.
    rmsea: float = math.nan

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
    #: None if the graph stands for no DAG.
    graph_fit: GraphFit | None
    #: Pairs without an edge, by their correlation given their parents.
    misfit: pd.DataFrame
    #: Pairs by the strongest correlation between their columns that the latents leave over.
    leftover: pd.DataFrame
    #: A row a likely hidden cause: channels, with commas between them, and support.
    hidden_causes: pd.DataFrame
    #: The rows of `pairs` for the drawn edges that a tenth of the posterior contradicts, with
    #: directed, and in_rival ("reversed" or "absent").
    contested: pd.DataFrame
    #: Columns that were modelled as linked to another channel directly: channel, column,
    #: other_channel, other_column (empty if it is that channel's latent) and correlation.
    leaks: pd.DataFrame = field(default_factory=lambda: pd.DataFrame(columns=list(Leak._fields)))
    #: The `weight` of each subject who is so far off that they count for under a half.
    odd_subjects: pd.DataFrame = field(default_factory=lambda: pd.DataFrame(columns=["weight"]))
    #: As in `Result`.
    edges_by_condition: pd.DataFrame = field(default_factory=partial(typed, conditions.EDGES))
    condition_targets: pd.DataFrame = field(default_factory=partial(typed, conditions.TARGETS))
    #: Latents whose level differs between blocks of consecutive rows: channel, share and p_value.
    row_blocks: pd.DataFrame = field(default_factory=partial(typed, row_blocks.COLUMNS))

    @property
    def leaks_by_pair(self) -> pd.DataFrame:
        """Each pair of channels' strongest leak, with the `count` of all. The most come first."""
        leaks = self.leaks.sort_values("correlation", key=abs, ascending=False, kind="stable")
        pair = pd.Series(
            map(frozenset, leaks[["channel", "other_channel"]].to_numpy()), leaks.index
        )
        strongest = leaks.assign(count=pair.map(pair.value_counts()))[~pair.duplicated()]
        return strongest.sort_values("count", ascending=False, kind="stable", ignore_index=True)

    @property
    def notes(self) -> list[str]:
        """Sentences on what the fit found and allowed for, which calls for no action."""
        leaks = [
            f"{a} with {b} ({count} links)" if count > 1 else f"{x} ({a}) with {y or b}"
            for a, x, b, y, _, count in self.leaks_by_pair.to_numpy()
        ]
        odd = counted(len(self.odd_subjects), "subject") if len(self.odd_subjects) else ""
        return [text.format(x) for text, x in ((_LEAKS, _listed(leaks)), (_ODD, odd)) if x]

    @property
    def messages(self) -> list[str]:
        """A few sentences for each check that fired; empty if all is quiet."""
        differing = self.edges_by_condition.query("differs")[["source", "target"]].drop_duplicates()
        weak = self.channels["reliability"].pipe(lambda values: values[values < UNRELIABLE])
        causes = self.hidden_causes
        modelled = set(map(frozenset, self.leaks[["channel", "other_channel"]].to_numpy()))
        left = map(frozenset, self.leftover[["first", "second"]].to_numpy())
        findings = {
            _WEAK: _listed([f"{name} ({value:.2f})" for name, value in weak.items()]),
            _MISFIT: _flagged(self.misfit),
            _LEFTOVER: _flagged(self.leftover.loc[[pair not in modelled for pair in left]]),
            _HIDDEN: _listed(causes["channels"][~(causes["support"] <= LINK_BAR)].tolist()),
            _BLOCKS: _listed([f"{name} ({x:.0%})" for name, x, _ in self.row_blocks.to_numpy()]),
            _DIFFER: _listed([f"{a} and {b}" for a, b in differing.to_numpy()]),
        }
        messages = [template.format(found) for template, found in findings.items() if found]
        if self.graph_fit and self.graph_fit.flagged:
            deviance, freedom, p, rmsea = self.graph_fit
            test = f"deviance {deviance:.1f} on {freedom} degrees of freedom, p = {p:.1g}"
            messages.insert(
                0,
                f"The graph fits poorly ({test}, RMSEA {rmsea:.2f}). Part of the model is wrong, "
                "so trust no arrow without other evidence."
                if rmsea > _POOR_FIT
                else f"The graph fits worse than chance allows ({test}). Some edges are missing.",
            )
        return messages

    def __repr__(self) -> str:
        table = self.channels.dropna(axis=1, how="all").to_string(float_format="{:.2f}".format)
        return "\n".join([table, "", *(self.messages or ["No check fired."]), *self.notes])


def diagnose(
    schema: Schema, fit: Fit, linear: LinearWeights, sample: Batch, index: pd.Index
) -> Diagnostics:
    """Run every check that applies. Without a model, `sample` must be the cohort's first rows."""
    graph_fit, misfit = None, []
    # Covariances say nothing about how well a curve fits, unless its bends are taken out.
    straight = fit.straightened or not (fit.model and fit.model.layer.curved)
    if linear.nodes.member and straight:
        deviance, freedom = max(linear.estimate.deviance, 0.0), linear.estimate.degrees_of_freedom
        # A panel's channels without change stand in as independent, which tests nothing.
        tested = fit.panel.changes if fit.panel else np.ones(len(fit.graph.nodes), dtype=bool)
        untested = linear.nodes.spread(~np.outer(tested, tested) & ~np.eye(len(tested), dtype=bool))
        freedom -= int(untested.sum()) // 2
        p_value = float(chdtrc(freedom, deviance)) if freedom else 1.0
        rmsea = math.sqrt(max(deviance - freedom, 0) / max(freedom, 1) / linear.moments.n)
        graph_fit = GraphFit(deviance, freedom, p_value, rmsea)
        misfit = pairs.misfit(linear, tested)
    return Diagnostics(
        *channel_tables(schema.channels, linear.nodes, fit, sample),
        graph_fit=graph_fit,
        misfit=pairs.pair_table(misfit),
        leftover=pairs.pair_table(leftover(fit.model, sample) if fit.model else []),
        hidden_causes=hidden_causes(fit.graph.nodes, fit.graphs),
        contested=contested(fit.graph, fit.supports or fit.graphs.supports),
        leaks=pd.DataFrame(fit.leaks, columns=list(Leak._fields)).fillna(""),
        odd_subjects=pd.DataFrame(
            {"weight": list(fit.odd_subjects.values())}, index[list(fit.odd_subjects)], dtype=float
        ),
        **_across_rows(schema, fit, linear.nodes, sample, len(index)),
    )


def _across_rows(
    schema: Schema, fit: Fit, nodes: Nodes, sample: Batch, rows: int
) -> dict[str, pd.DataFrame]:
    """Compare the conditions or, if none were declared, look for them."""
    labels = sample.design.conditions
    if fit.model is None or fit.member is None or (fit.panel and not labels):
        return {}  # the levels of a panel's subjects may differ as they like
    if not labels:
        return {"row_blocks": row_blocks.shifted_blocks(fit.model, sample, nodes.latent_names)}
    sampled = sample_rows(rows)
    odd = np.isin(np.arange(rows), list(fit.odd_subjects))[sampled]
    weights = levels = Strata.of(fit.model, schema, sample, odd)
    if fit.panel and fit.moments and (subject := sample.design.subject) is not None:
        rescaled = Strata.of(fit.model, replace(schema, rescaling=None), sample, odd)
        panel = fit.panel._replace(innovations=fit.panel.innovations[sampled])
        weights, levels = panel_strata(levels, rescaled, panel, fit.moments, subject)
    return {
        "edges_by_condition": conditions.edges_by_condition(weights, nodes, sample.design),
        "condition_targets": conditions.condition_targets(levels, nodes, labels),
    }


def _flagged(table: pd.DataFrame) -> str:
    rows = table[table["flagged"]].to_dict("records")
    return _listed([f"{r['first']} and {r['second']} ({r['correlation']:.2f})" for r in rows])


def _listed(named: list[str]) -> str:
    more = [f"{len(named) - _MOST_NAMED} more"] if len(named) > _MOST_NAMED else []
    return "; ".join(named[:_MOST_NAMED] + more)
