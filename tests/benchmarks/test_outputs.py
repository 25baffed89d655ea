"""Tables and the report, through the programs that people open them with."""

import csv
import io
import shutil
import subprocess

import pytest
from markdown_it import MarkdownIt

from occbench import Ranking, Results, run
from occbench.benchmarks.report.page import write_report
from occbench.benchmarks.report.tables import document

NAMES = ["<script>alert(1)</script>", "a_b & c", "a|b", "=1+1", "[x]*$y$*\\z~^#%{", "NA", "'q"]


@pytest.fixture
def awkward(lab, fits):
    """A run in which every name is special somewhere, with a search and a failure."""
    scenarios = {
        name: {"dataset": "digits", "normal": [digit], "anomalous": [9]}
        for digit, name in enumerate(NAMES[:4])
    }
    detectors = {name: {"detector": "knn", "grid": {"n_neighbors": [1, 3]}} for name in NAMES[3:]}
    detectors[NAMES[0]] = {"detector": "ocsvm", "params": {"gamma": NAMES[0]}}
    published = {"source": NAMES[1], "figures": {"NA": dict.fromkeys(scenarios, 0.9)}}
    suite = lab.suite(title=NAMES[0], scenarios=scenarios, detectors=detectors, published=published)
    run(suite, lab.out)
    return Results.load(lab.out)


def test_names_stay_text_in_markdown(awkward):
    tokens = MarkdownIt("commonmark").enable("table").parse(document(Ranking.of(awkward)))
    inline = [token.children for token in tokens if token.type == "inline"]
    assert {part.type for parts in inline for part in parts} == {
        "text",
        "strong_open",
        "strong_close",
    }
    assert set(NAMES) <= {"".join(part.content for part in parts) for parts in inline}


def test_names_stay_text_in_spreadsheets_and_come_back_as_they_were(awkward):
    for name in ("runs.csv", "table.csv"):
        cells = {
            c for row in csv.reader(io.StringIO((awkward.folder / name).read_text())) for c in row
        }
        assert "'=1+1" in cells
        assert not [cell for cell in cells if cell.startswith("=")]
    assert {*awkward.runs.scenario, *awkward.runs.detector} == set(NAMES)


def test_the_latex_tables_compile(latex, awkward):
    (awkward.folder / "paper.tex").write_text(
        r"\documentclass{article}\usepackage{booktabs,graphicx}"
        r"\begin{document}\input{table.tex}\end{document}"
    )
    command = [latex, "-halt-on-error", "-interaction=nonstopmode", "paper.tex"]
    done = subprocess.run(command, cwd=awkward.folder, capture_output=True, errors="replace")
    assert done.returncode == 0, done.stdout
    assert r"a\_b \& c" in (awkward.folder / "table.tex").read_text()


def test_the_report_loads_alone_with_no_errors_and_fits_a_phone(browser, awkward, tmp_path):
    from playwright.sync_api import sync_playwright

    alone = tmp_path / "alone.html"
    shutil.copy(write_report(awkward), alone)
    figures = {"published", "spread", "critical-difference", "scores", "time"}
    saved = {path.name for path in (awkward.folder / "figures").iterdir()}
    assert saved == {f"{name}.{form}" for name in figures for form in ("pdf", "png")}

    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=browser).new_page()
        requests, trouble = [], []
        page.on("request", lambda request: requests.append(request.url))
        for event in ("console", "pageerror", "dialog"):
            page.on(event, lambda message: trouble.append(message))
        page.goto(alone.as_uri())
        assert [url for url in requests if not url.startswith("data:")] == [alone.as_uri()]
        assert not trouble
        assert page.locator("h1").inner_text() == NAMES[0]
        assert page.locator("script").count() == 0
        assert "first" in page.locator("section").first.inner_text()
        assert "gamma must be" in page.locator("section", has_text="Reason").inner_text()
        assert page.evaluate("[...document.images].filter(i => i.naturalWidth).length") == 5
        for width in (1280, 360):
            page.set_viewport_size({"width": width, "height": 800})
            assert page.evaluate("document.documentElement.scrollWidth") <= width


def test_a_run_in_which_everything_failed_still_has_a_report(lab, fits):
    results = run(lab.suite(detectors={"ocsvm": {"params": {"nu": 7}}}), lab.out)
    assert "nu must be at most 1" in write_report(results).read_text()
