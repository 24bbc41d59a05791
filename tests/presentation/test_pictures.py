import io
from itertools import combinations

import numpy as np
import pytest
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from matplotlib.patches import Circle, FancyBboxPatch, PathPatch, Polygon
from matplotlib.text import Text

from mc2vae_plugin import InputError, discover
from mc2vae_plugin.presentation import canvas
from mc2vae_plugin.presentation.figures import plot
from mc2vae_plugin.presentation.graph_plot import draw_graph
from mc2vae_plugin.presentation.strokes import Stroke


def drawn(figure, kind):
    return [patch for patch in figure.axes[0].patches if type(patch) is kind]


def test_an_edge_shows_its_direction_sign_strength_and_support():
    edges = [Stroke(1, 0, "->", -0.9, "negative", 1.0), Stroke(0, 2, "--", 0.2, "positive", 0.4)]
    figure = draw_graph(["a", "b", "c"], edges)
    strong, weak = drawn(figure, PathPatch)
    (head,) = drawn(figure, Polygon)
    effect = drawn(figure, FancyBboxPatch)[0].get_bbox()

    assert effect.padded(0.01).contains(*head.get_xy()[0])
    assert to_hex(strong.get_edgecolor()) == canvas.NEGATIVE
    assert weak.get_edgecolor()[2] > weak.get_edgecolor()[0]  # blue
    assert strong.get_linewidth() > weak.get_linewidth()
    assert min(strong.get_edgecolor()) < 0.2 < 0.5 < min(weak.get_edgecolor())
    assert strong.get_linestyle() == "solid" != weak.get_linestyle()
    assert {"-0.90\n100%", "0.20\n40%"} <= {text.get_text() for text in figure.axes[0].texts}


def test_an_arrow_looks_as_sure_as_its_direction_is():
    edges = [Stroke(0, m, "->", 0.5, "positive", 0.97, d) for m, d in ((1, 1), (2, 0.7), (3, 0.05))]
    figure = draw_graph(list("abcd"), edges)
    sure, likely, doubtful = (head.get_facecolor()[0] for head in drawn(figure, Polygon))
    assert sure < likely < doubtful == 1
    solid = [line.get_linestyle() == "solid" for line in drawn(figure, PathPatch)]
    assert solid == [True, True, False]
    assert "0.50\n97%\n5%" in {text.get_text() for text in figure.axes[0].texts}


@pytest.mark.parametrize("symbol", ["<->", "o->", "<-o", "o-o", "--"])
def test_each_mark_is_drawn_at_its_own_end(symbol):
    figure = draw_graph(["a", "b"], [Stroke(1, 0, symbol, 0.5, "positive")])
    a, b = (box.get_bbox().padded(4) for box in drawn(figure, FancyBboxPatch))
    heads = [head.get_xy()[0] for head in drawn(figure, Polygon)]
    circles = [circle.center for circle in drawn(figure, Circle)]
    for box, mark in ((b, symbol[0]), (a, symbol[-1])):
        assert any(box.contains(*point) for point in heads) == (mark in "<>")
        assert any(box.contains(*point) for point in circles) == (mark == "o")


def test_only_arrows_flow_down_the_page():
    def heights(symbol):
        chain = [Stroke(m, m + 1, symbol, 0.5, "positive") for m in range(3)]
        return [box.get_y() for box in drawn(draw_graph(list("abcd"), chain), FancyBboxPatch)]

    assert min(np.diff(heights("->"))) > 50
    assert np.ptp(heights("--")) < 10


def test_a_hidden_cause_of_many_channels_is_drawn_once(confounded):
    figure = plot(confounded)
    texts = [text.get_text() for text in figure.axes[0].texts]
    assert texts[:6] == [*"abcde", "hidden cause 80%"]
    assert sorted(texts[6:]) == ["0.40\n90%\n70%", "0.40\n97%\n55%"]
    assert len(drawn(figure, Polygon)) == 3 + 2 + 1


def test_the_supports_of_all_pairs_have_causes_in_rows(confounded, plain, redrawn):
    links, arrows, hidden = (ax.images[0].get_array() for ax in plot(confounded, "supports").axes)
    assert [links[2, 3], links[3, 2], links[0, 4]] == pytest.approx([97, 97, 0])
    assert [arrows[2, 3], arrows[3, 2], hidden[4, 3]] == pytest.approx([55, 0, 70])
    assert len(plot(redrawn(plain, ("a", "->", "b", 1, 1, 0)), "supports").axes) == 2


def test_a_baseline_without_a_bootstrap_claims_no_supports(plain_data):
    with pytest.raises(InputError, match="no supports"):
        discover(plain_data, method="pc").plot("supports")


def test_every_arrow_of_a_cycle_points_at_its_effect():
    figure = draw_graph(
        list("abc"), [Stroke(m, (m + 1) % 3, "->", 0.5, "positive") for m in range(3)]
    )
    boxes = [box.get_bbox().padded(0.01) for box in drawn(figure, FancyBboxPatch)]
    for m, head in enumerate(drawn(figure, Polygon)):
        tip, wing = head.get_xy()[:2]
        assert boxes[(m + 1) % 3].contains(*tip)
        assert not boxes[(m + 1) % 3].contains(*wing)


def test_thirty_names_fit_their_boxes_at_full_size():
    rng = np.random.default_rng(0)
    names = [f"{'W' * rng.integers(1, 70)}{m}" for m in range(30)]
    pairs = rng.permutation(list(combinations(range(30), 2)))[:45]
    figure = draw_graph(names, [Stroke(a, b, "->", 0.5, "positive") for a, b in pairs])
    figure.draw_without_rendering()
    for text, box in zip(figure.axes[0].texts, drawn(figure, FancyBboxPatch), strict=False):
        assert box.get_window_extent().count_contains(text.get_window_extent().corners()) == 4
        assert text.get_fontsize() > 10


def test_a_very_dense_graph_becomes_a_matrix_with_causes_in_rows():
    edges = [Stroke(a, b, "->", 0.5, "positive") for a, b in combinations(range(30), 2)]
    (image,) = draw_graph([str(m) for m in range(30)], edges).axes[0].images
    np.testing.assert_array_equal(image.get_array(), np.triu(np.full((30, 30), 0.5), 1))


def test_the_graph_fits_into_the_callers_axes(plain):
    figure = Figure(figsize=(4, 2))
    left, right = figure.subplots(1, 2)
    assert plot(plain, ax=right) is figure
    assert not left.texts
    assert [text.get_text() for text in right.texts[:5]] == list("abcde")
    assert right.texts[0].get_fontsize() < 6


@pytest.mark.parametrize("kind", ["graph", "effects", "loadings", "gaps"])
def test_names_stay_text_and_pyplot_is_left_alone(awkward, kind):
    figure = plot(awkward, kind)
    figure.savefig(io.BytesIO(), format="svg")  # as mathematics, one of the names would not parse
    shown = "\n".join(text.get_text() for text in figure.findobj(Text))
    assert all(name in shown for name in awkward.graph.nodes[3 if kind == "gaps" else 0 : 4])
    assert figure.canvas.manager is None


def test_a_notebook_can_show_a_figure_without_pyplot(empty):
    assert empty.plot()._repr_png_().startswith(b"\x89PNG")


def test_loadings_are_the_correlations_that_the_data_were_given(plain):
    bars = [bar.get_width() for ax in plot(plain, "loadings").axes for bar in ax.patches]
    assert bars == pytest.approx([1 / np.hypot(1, 0.6)] * 20, abs=0.05)


def test_gaps_show_the_share_of_absent_subjects(awkward):
    absent, _ = plot(awkward, "gaps").axes[0].containers
    assert [bar.get_width() for bar in absent] == pytest.approx([0.25])


def test_only_identified_effects_get_a_point(plain):
    ax = plot(plain, "effects").axes[0]
    labels = [label.get_text() for label in ax.get_yticklabels()]
    points = {labels[int(y)]: x for x, y in ax.collections[1].get_offsets()}
    assert abs(points["c → d"]) == pytest.approx(np.sqrt(3) / 2, abs=0.05)
    assert "a → e" in set(labels) - set(points)


def test_a_u_shaped_effect_is_drawn_as_one(curved):
    (ax,) = plot(curved, "curves").axes
    x, y = ax.lines[-1].get_data()
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("dose", "response")
    assert abs(np.corrcoef(np.abs(x), y)[0, 1]) > 0.95
    assert to_hex(drawn(curved.plot(), PathPatch)[0].get_edgecolor()) == canvas.CURVED


@pytest.mark.parametrize(
    ("kind", "message"),
    [("effects", "no path"), ("gaps", "no gaps"), ("curves", "no curve"), ("loading", "loadings")],
)
def test_a_plot_that_cannot_be_drawn_says_why(empty, kind, message):
    with pytest.raises(InputError, match=message):
        plot(empty, kind)
