import base64
from concurrent.futures import ThreadPoolExecutor
from html.parser import HTMLParser
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pandas as pd
import pytest

from mc2vae_plugin import discover, load
from mc2vae_plugin.presentation.narrative import assumptions, methods_paragraph
from mc2vae_plugin.presentation.report import notebook_html, report_html


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.texts, self.links = set(), [], []
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.links += [value for name, value in attrs if name in ("src", "href")]

    def handle_data(self, data):
        self.texts.append(data.strip())

    def pictures(self):
        sources = [link.split(",")[1] for link in self.links if link.startswith("data:")]
        return [set(ElementTree.fromstring(base64.b64decode(s)).itertext()) for s in sources]


@pytest.fixture(scope="module")
def html(awkward, tmp_path_factory):
    path = tmp_path_factory.mktemp("report") / "report"
    awkward.report(path)
    return path.read_text(encoding="utf-8")


def test_the_page_needs_no_other_file(html):
    page = Page(html)
    assert all(link.startswith(("#", "data:image/")) for link in page.links)
    assert not page.tags & {"script", "link", "iframe"}
    assert len(page.pictures()) == 5  # graph, supports, effects, loadings and gaps
    assert {"Checks", "Assumptions", "Methods", "Support"} <= set(page.texts)


def test_names_stay_text_in_the_page_and_the_notebook(html, awkward):
    for page in (Page(html), Page(notebook_html(awkward))):
        assert not page.tags & {"b", "i"}
        assert set(awkward.graph.nodes) <= set(page.texts) & page.pictures()[0]


def test_the_notebook_view_styles_nothing_but_itself(empty):
    assert "style" not in Page(notebook_html(empty)).tags


def test_a_loaded_result_gives_the_same_page_under_any_plot_style(html, awkward, tmp_path):
    awkward.save(tmp_path / "saved")
    with matplotlib.rc_context({"text.color": "red", "svg.fonttype": "path"}):
        assert report_html(load(tmp_path / "saved")) == html
        assert matplotlib.rcParams["svg.fonttype"] == "path"


def test_reports_written_from_threads_are_the_same(empty):
    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(notebook_html, [empty] * 12)) == {notebook_html(empty)}
    assert matplotlib.rcParams["svg.hashsalt"] is None


def test_an_empty_graph_has_a_report(empty):
    assert "No edge was found." in Page(report_html(empty)).texts


def test_the_methods_paragraph_tells_only_what_was_done(plain, awkward, curved):
    extras = ["4 bootstrap refits", "adjusted for <i>age", "Missing values", "1 forbidden arrow"]
    assert all(phrase in methods_paragraph(awkward) for phrase in [*extras, "seed was 7"])
    text = methods_paragraph(plain)
    assert not any(
        word in text for word in ("bootstrap", "adjusted", "Missing", "Prior", "Splines")
    )
    for phrase in ("800 subjects in 5 channels", "20 columns", "2 oriented by a collider"):
        assert phrase in text
    assert "1 left undirected" in text
    assert "1 curved edge" in methods_paragraph(curved)
    assert "linear function" not in " ".join(assumptions(curved))


def test_a_baseline_is_not_described_as_our_method(plain_data):
    result = discover(plain_data, method="pc", summary="mean")
    text = " ".join(Page(report_html(result)).texts)
    assert "method 'pc'" in text
    assert "summary=mean" in text
    assert "MC²VAE" not in text


def test_the_report_lists_leaks_but_names_no_odd_subject():
    rng = np.random.default_rng(0)
    data = {name: rng.normal(size=(400, 1)) + 0.6 * rng.normal(size=(400, 5)) for name in "abc"}
    device = rng.normal(size=400)
    data["a"][:, 0] += device
    data["b"][:, 3] += device
    ids = [f"patient{k}" for k in range(400)]
    for x in data.values():
        x[7] += 6
    data = {name: pd.DataFrame(x, ids).add_prefix(name) for name, x in data.items()}
    result = discover(data, bootstrap=0)
    text = " ".join(filter(None, Page(report_html(result)).texts))
    assert "Its column Correlation Links a a0 b b3" in text
    assert "patient7" in result.diagnostics.odd_subjects.index and "patient7" not in text
