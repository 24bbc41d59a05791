import io
from itertools import combinations

import numpy as np
import pytest
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from matplotlib.patches import FancyBboxPatch, PathPatch, Polygon
from matplotlib.text import Text

from mc2vae_plugin import InputError
from mc2vae_plugin.presentation import canvas
from mc2vae_plugin.presentation.figures import plot
from mc2vae_plugin.presentation.graph_plot import Edge, draw_graph


def drawn(figure, kind):
    return [patch for patch in figure.axes[0].patches if type(patch) is kind]


def test_an_edge_shows_its_direction_sign_strength_and_support():
    edges = [Edge(1, 0, True, -0.9, "negative", 1.0), Edge(0, 2, False, 0.2, "positive", 0.4)]
    figure = draw_graph(["a", "b", "c"], edges)
    strong, weak = drawn(figure, PathPatch)
    (head,) = drawn(figure, Polygon)
    effect = drawn(figure, FancyBboxPatch)[0].get_bbox()

    assert effect.padded(0.01).contains(*head.get_xy()[0])
    colours = [to_hex(line.get_edgecolor()) for line in (strong, weak)]
    assert colours == [canvas.NEGATIVE, canvas.POSITIVE]
    assert strong.get_linewidth() > weak.get_linewidth()
    assert strong.get_alpha() > weak.get_alpha()
    assert strong.get_linestyle() == "solid" != weak.get_linestyle()
    assert {"-0.90\n100%", "0.20\n40%"} <= {text.get_text() for text in figure.axes[0].texts}


def test_every_arrow_of_a_cycle_points_at_its_effect():
    figure = draw_graph(
        list("abc"), [Edge(m, (m + 1) % 3, True, 0.5, "positive") for m in range(3)]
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
    figure = draw_graph(names, [Edge(a, b, True, 0.5, "positive") for a, b in pairs])
    figure.draw_without_rendering()
    for text, box in zip(figure.axes[0].texts, drawn(figure, FancyBboxPatch), strict=False):
        assert box.get_window_extent().count_contains(text.get_window_extent().corners()) == 4
        assert text.get_fontsize() > 10


def test_a_very_dense_graph_becomes_a_matrix_with_causes_in_rows():
    edges = [Edge(a, b, True, 0.5, "positive") for a, b in combinations(range(30), 2)]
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
