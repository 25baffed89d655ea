"""An edit to anything that a plug-in depends on runs its trials again, and nothing else does."""

import hashlib
import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from occbench import Results, run
from occbench.benchmarks.running.staging import Staging
from occbench.datasets import DataUnavailableError

# A detector's power comes from the source that its parameter names, and never for the noise.
READERS = """
import importlib, json, sqlite3, subprocess
import pandas as pd
HERE = Path(__file__).parent

def far():
    sys.path.insert(0, str(HERE.parent / "site-packages"))
    return importlib.import_module("far").POWER

SOURCES = {
    "parquet": lambda: int(pd.read_parquet(HERE / "deep" / "power.parquet").v[0]),
    "sqlite": lambda: sqlite3.connect("power.db").execute("PRAGMA user_version").fetchone()[0],
    "memmap": lambda: np.memmap(os.environ["ELSEWHERE"], mode="r")[0],
    "program": lambda: int(subprocess.check_output(["cat", "power.txt"])),
    "tested-for": lambda: 4 if Path("flag").exists() else 1,
    "environment": lambda: int(os.environ["POWER"]),
    "helper": lambda: importlib.import_module("helper").POWER,
    "library": far,
}

@register("reader")
class Reader(Centroid):
    def __init__(self, source="", power=2):
        self.source, self.power = source, power
    def before_fit(self, X):
        if self.source and len(X) > 100:
            self.power = SOURCES[self.source]()
"""
SOURCES = [
    "parquet",
    "sqlite",
    "memmap",
    "program",
    "tested-for",
    "environment",
    "helper",
    "library",
]


def write(files):
    for name, content in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(content)


@pytest.fixture(autouse=True)
def _in_the_lab(lab, monkeypatch):
    monkeypatch.chdir(lab.folder)


@pytest.mark.parametrize("source", SOURCES)
def test_an_edit_runs_the_trials_again_however_it_is_read(lab, monkeypatch, source):
    def run_with(power):
        write({"power.txt": str(power), "memory": chr(power), "my-packages/deep/.keep": ""})
        write({"my-packages/helper.py": f"POWER = {power}"})
        # Python keeps a library's bytecode through an edit of the same size in the same second.
        write({"site-packages/far.py": f"POWER = {power}" + "\n" * power})
        pd.DataFrame({"v": [power]}).to_parquet("my-packages/deep/power.parquet")
        with closing(sqlite3.connect("power.db")) as database:
            database.execute(f"PRAGMA user_version = {power}")
        if power == 4:
            Path("flag").touch()
        monkeypatch.setenv("POWER", str(power))
        monkeypatch.setenv("ELSEWHERE", str(lab.folder / "memory"))
        detectors = {
            "read": {"detector": "reader", "params": {"source": source}},
            "given": {"detector": "reader", "params": {"power": power}},
        }
        plugin = lab.plugin(READERS, "my-packages/mine.py")
        runs = run(lab.suite(detectors=detectors), "out", plugins=[plugin], jobs=1).runs
        return runs.groupby("detector")["roc_auc"].apply(list)

    before, after = run_with(1), run_with(4)
    assert before["read"] == before["given"] != after["given"] == after["read"]


LOGGED = """
import json
import helper

@register("mine")
class Mine(Centroid):
    def __init__(self, power=2, name=""):
        self.power, self.name = power, name
    def before_fit(self, X):
        json.loads(Path(__file__).with_name("settings.json").read_text())
        os.listdir(Path(__file__).with_name("parts"))
        if len(X) > 100:
            self.power += float(os.environ.get(f"EXTRA_{len(X)}", 0))
            with open("fits.log", "a+") as log:
                print(len(X), len(Path("fits.log").read_text()), file=log)
"""


@pytest.fixture
def rerun(lab):
    """Run a plug-in with files of its own, and return the results with the number of its fits."""
    write({"helper.py": "UNUSED = 1", "settings.json": "1", "parts/one": ""})
    lab.plugin(LOGGED)

    def counted(out="out", **options):
        Path("fits.log").write_text("")
        results = run("suite.yaml", out, plugins=["mine.py"], jobs=1, **options)
        assert not results.problems()
        return results, len(Path("fits.log").read_text().splitlines())

    return counted


def test_a_moved_project_resumes_among_new_files_after_one_spot_check(
    lab, rerun, monkeypatch, tmp_path_factory
):
    lab.suite(detectors=["mine"])
    rerun()
    written = {name: Path("out", name).read_bytes() for name in ("runs.csv", "provenance.json")}
    assert json.loads(written["provenance.json"])["files"]["mine"] == {
        name: hashlib.sha256(Path(name).read_bytes()).hexdigest()
        for name in ("helper.py", "mine.py", "settings.json")
    }
    monkeypatch.chdir(shutil.copytree(lab.folder, tmp_path_factory.mktemp("copy") / "project"))
    write({"notes.txt": "", "other.py": "A = 1", "helper.py": '"""Why."""\nUNUSED = 1  # So.'})
    assert rerun()[1] == 1
    assert written == {name: Path("out", name).read_bytes() for name in written}
    assert rerun(repeats=5)[1] == 1 + 2


def test_an_edit_that_was_seen_counts_though_no_spot_check_shows_it(lab, rerun):
    lab.suite(detectors=["mine", "kde"])
    built_in = rerun()[0].runs.query("detector == 'kde'")
    edits = {"helper.py": "UNUSED = 2", "settings.json": "2", "parts/two": ""}
    for name, content in (edits | {"mine.py": Path("mine.py").read_text() + "A = 1"}).items():
        write({name: content})
        results, n_fits = rerun()
        assert n_fits == 3, name
        assert results.runs.query("detector == 'kde'").equals(built_in)
    assert rerun(fresh=True)[1] == 3


def test_a_short_run_after_an_edit_vouches_for_no_older_trial(lab, rerun, monkeypatch, capsys):
    lab.suite(detectors=["mine"])
    before = rerun("a")[0].scores()
    monkeypatch.setenv("EXTRA_146", "2")
    assert rerun("b", store="a", repeats=1)[1] == 1
    assert "mine now gives other scores" in capsys.readouterr().err
    after, n_fits = rerun("b", store="a")
    assert n_fits == 3
    assert after.scores().equals(rerun("c")[0].scores())
    assert not after.scores().equals(before)
    assert Results.load("a").scores().equals(before)


def test_each_scenario_is_checked_unless_it_has_a_single_repeat(lab, rerun, monkeypatch):
    scenarios = {f"{n}": {"dataset": "digits", "normal": [n], "anomalous": [9]} for n in (3, 8)}
    lab.suite(detectors=["mine"], scenarios=scenarios)
    before = rerun()[0].runs
    monkeypatch.setenv(f"EXTRA_{before['n_train'].min()}", "2")
    after = rerun()[0].runs
    assert np.array_equal(after["roc_auc"] != before["roc_auc"], after["scenario"] == "8")

    grid = {"power": [1, 2.5, 3], "name": ["a", "b"]}
    lab.suite(detectors={"mine": {"grid": grid}}, scenarios=scenarios, repeats=1)
    assert [rerun("single", exhaustive=True)[1] for _ in range(2)] == [12, 6]


def test_a_search_starts_over_when_a_later_round_shows_its_trials_stale(lab, rerun, monkeypatch):
    # The two scenarios share the first round's checks, which the edit leaves as they were.
    scenarios = {f"{n}": {"dataset": "digits", "normal": [n], "anomalous": [9]} for n in (3, 8)}
    detectors = {"mine": {"grid": {"power": [0.5, 1, 2]}}}
    lab.suite(detectors=detectors, scenarios=scenarios, search={"rounds": [{"keep": 1}]})
    before = rerun()[0]
    monkeypatch.setenv(f"EXTRA_{before.runs['n_train'].min()}", "2")
    after, afresh = rerun()[0], rerun("new")[0]
    assert not after.candidates.equals(before.candidates)
    assert after.candidates.equals(afresh.candidates)
    assert after.scores().equals(afresh.scores())


def test_finished_trials_are_kept_when_their_data_is_gone(lab, rerun, monkeypatch, capsys):
    def unavailable(*_):
        raise DataUnavailableError("it is gone")

    lab.suite(detectors=["mine"])
    before = rerun()[0].runs
    monkeypatch.setattr(Staging, "stage", unavailable)
    assert rerun()[0].runs.equals(before)
    assert "reused with no spot check" in capsys.readouterr().err
