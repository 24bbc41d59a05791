"""The methods paragraph, the assumptions and the key to the edges, from what a fit really did."""

import re
from collections import Counter
from typing import TYPE_CHECKING

from mc2vae_plugin.graph import Mark
from mc2vae_plugin.model.linear_channel import LinearChannel
from mc2vae_plugin.presentation import design, tables
from mc2vae_plugin.presentation.edges import shown_edges
from mc2vae_plugin.text import counted, listed

if TYPE_CHECKING:
    from mc2vae_plugin.results.analysis import Analysis

_REASONS = {
    "collider": "by a collider",
    "propagation": "as a consequence of other arrows",
    "intervention": "by an experiment",
    "knowledge": "by prior knowledge",
    "non-gaussianity": "by non-Gaussian noise",
    "nonlinearity": "by a nonlinear mechanism",
}


def methods_paragraph(result: "Analysis") -> str:
    """Return a description of the analysis that could stand in a paper."""
    own = result.method == "mc2vae"
    parts = [
        _data(result),
        *design.statements(result),
        *(_own_method(result) if own else _other_method(result)),
        *(map(_finding, result.fit.notes) if own else result.fit.notes),
        *_knowledge(result),
        _findings(result),
        *binary_levels(result),
        *_replication(result),
        *_failed_checks(result),
    ]
    if result.bootstrap and not result.fit.description:
        parts.append(
            f"Support is the share of {counted(result.bootstrap, 'bootstrap refit')} that found "
            "the edge; each refit used the distinct subjects of one draw with replacement."
        )
    parts.append(f"The random seed was {result.seed}.")
    return " ".join(parts)


def assumptions(result: "Analysis") -> list[str]:
    """Return what must hold for the graph to be read causally."""
    hidden = "Nothing unmeasured causes two channels at once"
    if result.graph.hidden_edges or _has_circles(result):
        hidden += ", beyond what the graph's marks allow"
    elif result.fit.description:
        hidden = "Hidden common causes are few: the supports allow for some, but cannot see all"
    if result.schema.covariates:
        hidden += ", and no covariate is an effect of a channel"
    declared = result.design.columns
    weighted = ", except as the weights say" * ("sample_weight" in declared)
    items = [
        f"{hidden}.",
        f"There is no feedback {'within a visit' if result.fit.lagged else 'between channels'}, "
        "and no two paths cancel exactly.",
        f"{'Groups' if 'groups' in declared else 'Subjects'} are independent, and were not chosen "
        f"by their values on the channels{weighted}.",
    ]
    if result.fit.lagged:
        items += [
            "Effects reach no further than the next visit, and are the same at every visit.",
            "Nothing unmeasured that changes over time moves two channels at different visits.",
        ]
        items += [
            "Whether a visit is missed depends only on what was observed at other visits."
        ] * (result.method == "mc2vae")
    if result.design.targets:
        items.append("Each experiment acts directly on its stated targets alone.")
    if result.method != "mc2vae":
        items.append(f"The conditions of method '{result.method}' hold; see its documentation.")
    else:
        shape = "a sum of smooth curves" if result.edges["curved"].any() else "a linear function"
        leaks = ", but for those that the checks name" * bool(len(result.diagnostics.leaks))
        items += [
            "Columns measure their own channel's latents, and are linked to other channels only "
            f"through those latents and the covariates{leaks}.",
            f"Each latent is {shape} of its causes, plus independent noise.",
        ]
    if _has_gaps(result) and result.method == "mc2vae":
        items.append("Whether a value is missing depends only on what was observed.")
    if result.knowledge:
        items.append("The prior knowledge is right: it was imposed, not tested.")
    return items


def key_to_edges(result: "Analysis") -> list[str]:
    """Return what a reader needs to know of the marks that occur, and how to get more arrows."""
    graph, lines = result.graph, []
    if _has_circles(result):
        lines.append("A circle (o) may be a tail or an arrowhead, so such an edge names no cause.")
    elif graph.undirected_edges:
        lines.append("An edge without an arrowhead is a link whose direction is unknown.")
    if (shown_edges(result)[0]["symbol"] == "<->").any():
        lines.append(
            "Two arrowheads mark a hidden common cause, and the weight is then the correlation "
            "that it gives the pair."
        )
    return lines + binary_levels(result) + _most_useful_knowledge(result)


def binary_levels(result: "Analysis") -> list[str]:
    """Say which level is the higher in each channel of one binary column, as signs depend on it."""
    both = result.edges, result.lagged_edges
    joined = {name for edges in both for name in (*edges["source"], *edges["target"])}
    joined |= set(result.knowledge.randomised)
    binary = [c for c in result.schema.channels if c.level is not None and c.name in joined]
    levels = listed((f"{c.name} rises with {c.level!r}" for c in binary), len(binary))
    return [f"For the signs of the weights, {levels}."] if binary else []


def _most_useful_knowledge(result: "Analysis") -> list[str]:
    """Where few arrows were learnt, name the channel with the most undirected edges."""
    undirected = result.graph.undirected_edges
    if result.method != "mc2vae" or len(undirected) <= max(len(result.graph.directed_edges), 1):
        return []
    ((name, count),) = Counter(name for pair in undirected for name in pair).most_common(1)
    neighbours = listed(a if b == name else b for a, b in undirected if name in (a, b))
    return [
        f"Knowing whether {name} comes before or after {neighbours} would help most: that "
        f"concerns {count} of the {len(undirected):,} undirected edges. State it as tiers."
    ]


def _data(result: "Analysis") -> str:
    nodes = result.graph.nodes
    columns = result.columns[result.columns["channel"].isin(nodes)]
    treatments = Counter(columns["treatment"]).most_common()
    return (
        f"We analysed {tables.size(result)} in {counted(len(nodes), 'channel')} "
        f"({listed(nodes)}), with {counted(len(columns), 'column')} "
        f"({listed(f'{count:,} {kind}' for kind, count in treatments)})."
    )


def _own_method(result: "Analysis") -> list[str]:
    assert result.fit.model is not None
    nodes, model = result.graph.nodes, result.fit.model
    pairs = list(zip(nodes, model.channels, strict=True))
    neural = [name for name, channel in pairs if not isinstance(channel, LinearChannel)]
    blocks = [f"{name} had {c.n_latents}" for name, c in pairs if c.n_latents > 1]
    decoders = "All decoders were linear."
    if neural:
        rest = ", and the rest were linear" if len(neural) < len(nodes) else ""
        decoders = f"Neural decoders were used for {listed(neural)}{rest}."
    parts = [
        f"The graph was estimated with MC²VAE ({_software(result)}), which models each channel "
        "as a noisy measurement of causal latents and private factors, and joins the latents in "
        "a structural causal model.",
        f"Each channel had one causal latent{f', except that {listed(blocks)}' if blocks else ''}.",
        decoders,
    ]
    if result.schema.covariates:
        used = result.columns[result.columns["treatment"] != "dropped"]
        covariates = map(str, used.loc[~used["channel"].isin(nodes), "column"])
        parts.append(f"Latents and columns were adjusted for {listed(covariates)}.")
    if _has_gaps(result):
        parts.append("Missing values entered the likelihood and were not filled in.")
    parts += result.fit.description
    if curved := int(result.edges["curved"].sum()):
        parts.append(f"Splines were fitted to {counted(curved, 'curved edge')}.")
    return parts


def _other_method(result: "Analysis") -> list[str]:
    options = listed(f"{name}={value}" for name, value in result.options.items())
    settings = f"the options {options}" if options else "its default options"
    return [f"We ran method '{result.method}' through {_software(result)}, with {settings}."]


def _knowledge(result: "Analysis") -> list[str]:
    known = result.knowledge
    facts = []
    if any(known.tiers):
        order = " before ".join(f"({', '.join(tier)})" for tier in known.tiers if tier)
        facts.append(f"the order {order}")
    for kind, pairs in (("required", known.required), ("forbidden", known.forbidden)):
        if pairs:
            arrows = listed(f"{cause} → {effect}" for cause, effect in pairs)
            facts.append(f"{counted(len(pairs), f'{kind} arrow')} ({arrows})")
    if known.randomised:
        facts.append(f"the randomisation of {listed(known.randomised)}")
    scope = " Tiers and arrows held within a visit, not between visits." * bool(result.fit.lagged)
    return [f"Prior knowledge imposed {listed(facts)}.{scope}"] if facts else []


def _findings(result: "Analysis") -> str:
    edges, lagged = result.edges, ""
    kind = "same-visit edge" if result.fit.lagged else "edge"
    if result.fit.lagged:
        crossed = len(result.lagged_edges.query("source != target"))
        lagged = f" Beside persistence, we found {counted(crossed, 'lagged edge')}."
    if edges.empty:
        return f"No {kind} was found.{lagged}"
    reasons = Counter(edges.loc[edges["directed"], "oriented_by"])
    counts = [
        f"{count} oriented {_REASONS.get(reason, f'by {reason}')}"
        for reason, count in reasons.most_common()
    ]
    if hidden := len(result.graph.hidden_edges):
        counts.append(f"{hidden} put down to a hidden common cause")
    if undirected := len(result.graph.undirected_edges):
        counts.append(f"{undirected} left undirected")
    return f"The graph has {counted(len(edges), kind)}: {listed(counts)}.{lagged}"


def _replication(result: "Analysis") -> list[str]:
    tested = result.edges_by_condition.dropna(subset="p_value").drop_duplicates(
        ["source", "target"]
    )
    return [
        f"By Cochran's test, {tested['differs'].sum()} of {counted(len(tested), 'weight')} "
        "differed between conditions."
    ] * bool(len(tested))


def _failed_checks(result: "Analysis") -> list[str]:
    found = list(map(_finding, result.diagnostics.messages))
    return (
        [f"The checks of the fit raised {counted(len(found), 'warning')}.", *found] if found else []
    )


def _finding(message: str) -> str:
    """A message's first sentence is the finding. The rest is advice, which a paper leaves out."""
    return re.split(r"(?<=\.) (?=[A-Z])", message)[0]


def _has_circles(result: "Analysis") -> bool:
    return bool((result.graph.marks == Mark.CIRCLE).any())


def _has_gaps(result: "Analysis") -> bool:
    return bool(result.diagnostics.channels[["absent", "gaps"]].any(axis=None))


def _software(result: "Analysis") -> str:
    return f"mc2vae-plugin {result.version}"
