import numpy as np
import pytest
from matplotlib.image import imread
from scipy import stats

from mc2vae_benchmarks.grid.store import as_table
from mc2vae_benchmarks.reporting import statistics, tables
from mc2vae_benchmarks.reporting.report import write_report

OURS, WORSE, ALIKE, BETTER = [2, 3, 4, 3], [9, 12, 11, 13], [3, 2, 4, 4], [0, 1, 1, 1]


def results(**scenarios):
    """Build runs from each method's SHDs, with None for a failure."""
    rows = [
        {"method": method, "scenario": scenario, "seed": seed, "shd": shd, "seconds": 0.1}
        | {"status": "failed" if shd is None else "ok", "reason": "Oops | <b>", "versions": "x=1"}
        for scenario, methods in scenarios.items()
        for method, values in methods.items()
        for seed, shd in enumerate(values)
    ]
    return as_table(rows)


def test_intervals_agree_with_scipy():
    peer = statistics.summarise(results(a={"pc": WORSE, "mc2vae": OURS})).iloc[0]
    assert peer.shd + peer.shd_margin == pytest.approx(
        stats.ttest_1samp(WORSE, 0).confidence_interval().high
    )
    low = stats.ttest_rel(WORSE, OURS).confidence_interval().low
    assert peer.difference - peer.difference_margin == pytest.approx(low)


def test_differences_use_only_seeds_that_both_finished():
    peer = statistics.summarise(results(a={"mc2vae": [1, None, 3, 50], "pc": [2, 9, 6]})).iloc[1]
    assert (peer.pairs, peer.difference) == (2, 2.0)


def test_verdicts_name_the_hardest_peer():
    summary = statistics.summarise(
        results(
            a={"mc2vae": OURS, "pc": WORSE},
            b={"mc2vae": OURS, "pc": WORSE, "ges": ALIKE},
            c={"mc2vae": OURS, "ges": ALIKE, "pc": BETTER},
        )
    )
    found = tables.verdicts(summary, "mc2vae")[["hardest peer", "verdict"]].to_numpy().tolist()
    assert found == [["pc", "win"], ["ges", "tie"], ["pc", "lose"]]


def test_a_page_gets_tables_and_pictures_and_keeps_its_prose(tmp_path):
    page = tmp_path / "docs/page.md"
    page.parent.mkdir()
    regions = [
        f"<!-- results: {name} -->\nold\n<!-- end -->"
        for name in ("shd", "failures", "shd_against_n", "other")
    ]
    page.write_text("\nProse.\n".join(regions))
    both = {"mc2vae": OURS, "$pc": [9, None, 11, 13]}
    write_report(results(**{"null": both, "a:n=10": both, "a:n=100": both}), tmp_path, [page])
    text = page.read_text()
    assert "| null | 3.0 ± 1.3 | 11.0 ± 5.0 (1 failed) |" in text
    assert r"Oops \| \<b\>" in text
    assert text.count("Prose.") == 3 and text.count("old") == 1
    assert "(images/shd_against_n.png)" in text
    assert np.ptp(imread(page.parent / "images/shd_against_n.png")) > 0.5
