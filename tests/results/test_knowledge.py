import numpy as np
import pytest
from causallearn.graph.GraphNode import GraphNode
from causallearn.utils.PCUtils.BackgroundKnowledge import BackgroundKnowledge

from mc2vae_plugin import InputError, Knowledge
from mc2vae_plugin.graph.knowledge import read_knowledge

NAMES = ["tau", "genes", "memory", "sleep"]


def arrows(matrix):
    return {(NAMES[i], NAMES[j]) for i, j in np.argwhere(matrix)}


def test_tiers_forbid_arrows_backwards_and_leave_unlisted_channels_free():
    knowledge = Knowledge(["genes", ["tau", "memory"]], [("tau", "memory")], [("sleep", "tau")])
    constraints = knowledge.constraints(NAMES)
    assert arrows(constraints.required) == {("tau", "memory")}
    assert arrows(constraints.forbidden) == {
        ("tau", "genes"),
        ("memory", "genes"),
        ("sleep", "tau"),
    }


def test_nothing_may_cause_a_randomised_channel():
    constraints = read_knowledge({"randomised": "Sleep "}, NAMES).constraints(NAMES)
    assert constraints.randomised.tolist() == [False, False, False, True]
    assert arrows(constraints.forbidden) == {(name, "sleep") for name in NAMES[:3]}


def test_a_dict_is_the_same_knowledge():
    plain = {"tiers": [["genes"], ["tau"]], "required": [["tau", "memory"]]}
    assert read_knowledge(plain) == Knowledge([["genes"], ["tau"]], [("tau", "memory")])
    assert not read_knowledge({}) and not read_knowledge(None)


@pytest.mark.parametrize(
    ("knowledge", "message"),
    [
        ({"required": [("a", "b")], "forbidden": [("a", "b")]}, "'a' -> 'b' is also forbidden"),
        ({"required": [("b", "a")], "tiers": [["a"], ["b"]]}, "earlier tier"),
        ({"required": [("b", "c"), ("c", "a")], "tiers": [["a"], ["b"]]}, "from 'b' to 'a'"),
        ({"required": [("a", "b"), ("b", "c"), ("c", "a")]}, "cycle through 'a', 'b', 'c'"),
        ({"required": [("a", "b")], "randomised": ["b"]}, "into a randomised channel"),
        ({"randomised": [("a", "b")]}, "holds channel names"),
        ({"required": [("a", "a")]}, "loop"),
        ({"required": ("ab", "cd")}, "pairs"),
        ({"forbidden": [("a", "b", "c")]}, "pairs"),
        ({"tiers": [["a"], ["b", "a"]]}, "'a' is in two tiers"),
        ({"tiers": "ab"}, "must be a list"),
        ({"tiers": {"a", "b"}}, "order"),
        ({"forbiden": []}, "Did you mean 'forbidden'"),
        ([("a", "b")], "must be a Knowledge"),
    ],
)
def test_bad_knowledge_is_refused_without_data(knowledge, message):
    with pytest.raises(InputError, match=message):
        read_knowledge(knowledge)


def test_an_unknown_name_gets_a_suggestion():
    with pytest.raises(InputError, match=r"'Memry' in the knowledge\. Did you mean 'memory'"):
        Knowledge(forbidden=[("Memry", "tau")]).constraints(NAMES)


def test_causal_learn_knowledge_means_what_its_own_queries_say():
    background = BackgroundKnowledge()
    background.add_node_to_tier(GraphNode("genes"), 0).add_node_to_tier(GraphNode("tau"), 2)
    background.add_required_by_node(GraphNode("tau"), GraphNode("memory"))
    background.add_forbidden_by_pattern("s.*", "(tau|memory)")
    constraints = read_knowledge(background, NAMES).constraints(NAMES)
    assert arrows(constraints.required) == {("tau", "memory")}
    assert arrows(constraints.forbidden) == {
        ("tau", "genes"),
        ("sleep", "tau"),
        ("sleep", "memory"),
    }


def test_a_pattern_that_matches_no_channel_is_refused():
    background = BackgroundKnowledge().add_forbidden_by_pattern("cog_.*", "tau")
    with pytest.raises(InputError, match=r"'cog_\.\*' in the knowledge matches no channel"):
        read_knowledge(background, NAMES)


def test_causal_learn_knowledge_about_other_nodes_is_not_ignored():
    background = BackgroundKnowledge().add_required_by_node(GraphNode("X1"), GraphNode("X2"))
    with pytest.raises(InputError, match="Unknown channel 'X1'"):
        read_knowledge(background, NAMES).constraints(NAMES)
