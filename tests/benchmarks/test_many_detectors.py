import re

import pytest

import occbench
from occbench.benchmarks.report.markup import TextTable
from occbench.benchmarks.report.plot_style import KNOWN, NEW_COLOURS, colours, markers
from occbench.detectors.registry import BUILT_IN
from occbench.detectors.third_party import SHORT_NAMES


@pytest.fixture
def crowded(lab, fits):
    detectors = {
        f"knn {k}": {"detector": "knn", "params": {"n_neighbors": k}} for k in range(1, 21)
    }
    scenarios = {f"3-{n}": {"dataset": "digits", "normal": [3], "anomalous": [n]} for n in (8, 9)}
    return occbench.run(lab.suite(repeats=2, detectors=detectors, scenarios=scenarios), lab.out)


def test_a_known_detector_keeps_its_look_in_any_company():
    assert set(KNOWN) == BUILT_IN | set(SHORT_NAMES)
    assert len(set(zip(colours(KNOWN).values(), markers(KNOWN).values(), strict=True))) == len(
        KNOWN
    )
    assert colours(["mine", "lof", "knn"])["knn"] == colours(["knn"])["knn"]
    assert markers(["mine", "lof", "knn"])["knn"] == markers(["knn"])["knn"]


def test_newcomers_have_colours_of_their_own():
    found = colours(["knn", "mine", "a", "b", "c", "ocsvm"])
    assert found["mine"] == NEW_COLOURS[0] not in colours(KNOWN).values()
    assert len(set(found.values())) == 6


def test_blocks_hold_every_cell_once():
    header, row = ["name", *"abcdefg"], ["x", *(str(n) * 7 for n in range(7))]
    table = TextTable("T", header, [row], [["mean", *"1234567"]], ["A note"], is_matrix=True)
    blocks = table.in_blocks(40)
    assert [each.header for each in blocks] == [["name", *part] for part in ("abc", "def", "g")]
    assert [cell for each in blocks for cell in each.rows[0][1:]] == row[1:]
    assert [each.totals[0][:2] for each in blocks] == [["mean", n] for n in "147"]
    assert table.in_blocks(100) == [table]


def test_the_page_leads_with_the_summary_and_shows_every_detector(browser, crowded):
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=browser).new_page()
        page.goto(occbench.report(crowded).as_uri())
        assert page.locator("table").first.locator("tbody tr").count() == 20
        widths = "[...document.querySelectorAll('table')].map(table => table.offsetWidth)"
        assert max(page.evaluate(widths)) <= page.locator("h1").bounding_box()["width"]
    assert occbench.verify(crowded).agrees_in_full


def test_no_latex_table_has_every_detector_across_it(crowded):
    text = occbench.table(crowded, form="latex")
    assert max(map(len, re.findall(r"begin\{tabular\}\{(l+)", text))) <= 9
    labels = re.findall(r"\\label\{(.*)\}", text)
    assert len(labels) == len(set(labels)) > 2


def test_mean_ranks_are_drawn_by_any_metric(lab, fits):
    scenarios = {f"3-{n}": {"dataset": "digits", "normal": [3], "anomalous": [n]} for n in (8, 9)}
    occbench.run(lab.suite(repeats=1, detectors=["knn", "pca"], scenarios=scenarios), lab.out)
    assert lab.occbench("report", lab.out, "--metric", "average_precision").returncode == 0
    occbench.report(lab.out)
    assert (lab.out / "figures" / "critical-difference-average_precision.pdf").exists()
