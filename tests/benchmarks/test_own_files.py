"""In a results folder, only what occbench wrote is replaced or deleted."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from matplotlib.figure import Figure
from typer.testing import CliRunner

from occbench import merge, run
from occbench.benchmarks.records.outputs import NAMES, check_outputs, write_outputs
from occbench.benchmarks.report.page import write_report
from occbench.cli import app

pytestmark = pytest.mark.usefixtures("blank_figures")
RELEASED = Path(__file__).with_name("released") / "results"


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def occbench(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def test_a_report_updates_its_figures_old_and_new_and_keeps_the_users(lab, fits, capsys):
    (figures := lab.out / "figures").mkdir(parents=True)
    plot = Figure(figsize=(9, 2))
    for name in ("loss.pdf", "curve-roc.pdf", "time.png"):
        plot.savefig(figures / name)
    mine = contents(figures)
    for name in ("drift", "scores"):  # As earlier releases saved them.
        plot.savefig(figures / f"{name}.png", dpi=130)
        plot.savefig(figures / f"{name}.pdf", metadata={"CreationDate": None})
    old = contents(figures)
    run(lab.suite(detectors=["knn"]), lab.out, report=True)
    assert "time.png is not occbench's, so it is kept" in capsys.readouterr().err
    assert contents(figures).items() & old.items() == mine.items()
    assert not list(figures.glob("drift.*"))

    copy = shutil.copy(figures / "spread.pdf", figures / "curve-kept.pdf")
    run(lab.suite(detectors=["knn"], repeats=1), lab.out)
    names = {"scores.png", "scores.pdf", "time.pdf"}
    assert set(figures.iterdir()) == {*mine, copy, *(figures / name for name in names)}


@pytest.mark.parametrize("name", NAMES)
def test_a_file_that_the_user_put_among_results_stops_a_rerun(lab, fits, name):
    run(suite := lab.suite(detectors=["knn"]), lab.out)
    (lab.out / name).write_text("# Mine\n")
    before = contents(lab.out)
    with pytest.raises(ValueError, match=f"would overwrite .*{name}"):
        run(suite, lab.folder / "new/../out", repeats=2)
    write_outputs(lab.out, {name: None})
    assert contents(lab.out) == before


@pytest.mark.parametrize("name", ["table.tex", "report.html"])
def test_report_writes_nothing_through_a_link_to_the_users_file(lab, fits, name):
    results = run(lab.suite(detectors=["knn", "kde"]), lab.out)
    (lab.folder / "paper").write_text("mine")
    (lab.out / name).unlink(missing_ok=True)
    (lab.out / name).symlink_to(lab.folder / "paper")
    before = contents(lab.folder)
    with pytest.raises(ValueError, match=f"would overwrite .*{name}"):
        occbench("report", lab.out, "--reference", "knn")
    assert contents(lab.folder) == before
    (lab.out / name).unlink()
    assert write_report(results).is_file()


def test_no_path_through_a_missing_folder_hides_what_is_there(lab, fits):
    run(lab.suite(detectors=["knn"]), lab.out)
    before, hidden = contents(lab.out), lab.folder / "new/../out"
    with pytest.raises(ValueError, match="another suite"):
        run(lab.suite("other.yaml", detectors=["kde"]), hidden)
    with pytest.raises(ValueError, match="is not empty"):
        merge([lab.out, lab.out], hidden)
    with pytest.raises(ValueError, match="exists already"):
        occbench("scores", lab.out, "--out", hidden / "runs.csv")
    assert contents(lab.out) == before


def test_another_programs_database_is_not_made_a_store(lab, fits):
    lab.out.mkdir()
    with closing(sqlite3.connect(path := lab.out / "store.sqlite")) as database:
        database.execute("CREATE TABLE stock (item TEXT)")
    before = path.read_bytes()
    with pytest.raises(ValueError, match="another program's database"):
        run(lab.suite(detectors=["knn"]), lab.out)
    assert path.read_bytes() == before


def test_what_earlier_releases_wrote_can_be_updated(tmp_path):
    folder = shutil.copytree(RELEASED, tmp_path / "old")
    check_outputs(folder)
    assert occbench("report", folder).exit_code == 0
    assert (folder / "table.tex").read_bytes() != (RELEASED / "table.tex").read_bytes()
