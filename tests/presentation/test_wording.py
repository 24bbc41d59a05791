from itertools import combinations

import numpy as np
import pandas as pd
import pytest

from mc2vae_plugin import discover
from mc2vae_plugin.cli.terminal import print_result
from mc2vae_plugin.presentation import narrative, tables
from mc2vae_plugin.presentation.edges import dense_groups
from mc2vae_plugin.presentation.report import notebook_html, report_html


def joined(size, pairs):
    matrix = np.zeros((size, size), dtype=bool)
    matrix[tuple(np.array(list(pairs)).T)] = True
    return matrix | matrix.T


@pytest.mark.parametrize(
    ("pairs", "groups"),
    [
        ([(m, m + 1) for m in range(8)], []),
        ([(0, m) for m in range(1, 9)], []),
        ([(a, b) for a, b in combinations(range(9), 2) if b > a + 1], [range(9)]),
        ([*combinations(range(5), 2), *combinations(range(4, 8), 2)], [range(5), range(4, 8)]),
    ],
    ids=["chain", "star", "all but neighbours", "two that share a channel"],
)
def test_channels_are_grouped_only_if_most_of_their_pairs_are_joined(pairs, groups):
    assert [list(group) for group in dense_groups(joined(9, pairs))] == list(map(list, groups))


def test_print_gives_each_edges_supports_and_a_hidden_cause_once(confounded):
    headline, *lines = (" ".join(line.split()) for line in repr(confounded).splitlines())
    assert headline.endswith("5 edges (4 by a hidden cause)")
    assert lines == [
        "c -> d +0.40 ± 0.05 support 97% direction 55%",
        "d <-> e +0.40 ± 0.05 support 90% hidden 70%",
        "A hidden cause, or several, links a, b and c (3 of their 3 pairs; correlations 0.40 to "
        "0.40; mean support 80%).",
    ]


def test_the_table_has_a_column_for_each_reading_that_has_support(confounded):
    table = tables.edges_table(confounded)
    assert table.headings[5:] == ["Support", "Direction", "Hidden"]
    assert table.rows[1] == ("d", "↔", "e", "0.40", "0.050", "90%", "0%", "70%")


def test_a_hidden_cause_is_neither_called_undirected_nor_assumed_away(confounded):
    assert "4 put down to a hidden common cause" in narrative.methods_paragraph(confounded)
    assert "undirected" not in narrative.methods_paragraph(confounded)
    assert "beyond what the graph's marks allow" in narrative.assumptions(confounded)[0]


def test_where_arrows_are_few_the_most_useful_knowledge_is_named(plain, redrawn):
    lines = [(a, "--", b, 1, 0, 0) for a, b in ("ac", "bc", "cd", "de")]
    advice = narrative.key_to_edges(redrawn(plain, *lines))[-1]
    assert "c comes before or after a, b and d" in advice and "3 of the 4" in advice
    assert "Knowing" not in " ".join(narrative.key_to_edges(plain))


def test_every_output_leads_with_a_failed_check(plain_data, capsys):
    result = discover(plain_data, knowledge={"forbidden": [("c", "d"), ("d", "c")]}, bootstrap=0)
    start = result.diagnostics.messages[0][:30]
    print_result(result, as_json=False, written=[])
    for text, edges in (
        (repr(result), " ± "),
        (capsys.readouterr().out, "Weight"),
        (notebook_html(result), "<img"),
        (report_html(result), "<img"),
    ):
        assert text.index(start) < text.index(edges)
    assert start in narrative.methods_paragraph(result)


@pytest.mark.parametrize("method", ["mc2vae", "pc"])
@pytest.mark.parametrize("share", [0.3, 0.7])
def test_a_binary_channels_sign_comes_with_its_level(method, share):
    rng = np.random.default_rng(0)
    treated = rng.random(400) < share
    data = {
        "arm": pd.DataFrame({"group": np.where(treated, "drug", "placebo")}),
        "pain": pd.DataFrame({"score": rng.standard_normal(400) - treated}),
    }
    result = discover(data, method=method, bootstrap=0)
    level = "drug" if result.edges["weight"].item() < 0 else "placebo"
    for lines in (repr(result).splitlines(), narrative.key_to_edges(result)):
        assert f"For the signs of the weights, arm rises with '{level}'." in lines
