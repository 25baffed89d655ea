import json
import shutil

import pandas as pd
import pytest
from typer.testing import CliRunner

from occbench.benchmarks import Results, merge, run, verify
from occbench.cli import app
from occbench.detectors import plugins, registry

MINE = """
@register("mine")
class Mine(Centroid):
    def before_fit(self, X):
        self.loss_curve_ = [1.0]
"""
SCENARIOS = {f"3-{n}": {"dataset": "digits", "normal": [3], "anomalous": [n]} for n in (5, 8)}
SWEEP = {"mine.power": [1, 2]}
DETECTORS = {
    "mine": None,
    "knn": {"grid": {"n_neighbors": [1, 30], "threshold": [0.2, "mean-std"]}},
}


@pytest.fixture
def ran(lab, fits):
    """Run part of one suite, into a folder of that name."""

    def ran(name, changes=None, **options):
        keys = {"detectors": DETECTORS, "scenarios": SCENARIOS, "sweep": SWEEP, "repeats": 2}
        suite = lab.suite(**keys | (changes or {}))
        return run(suite, lab.folder / name, plugins=[lab.folder / "mine.py"], **options).folder

    lab.plugin(MINE)
    return ran


def edited(path, change):
    content = json.loads(path.read_text())
    change(content)
    path.write_text(json.dumps(content))


def figures(results):
    return results.runs.drop(columns=["fit_seconds", "score_seconds"])


def test_verify_needs_no_store_redoes_no_search_and_writes_nothing(lab, ran, fits):
    (folder := ran("out")).joinpath("store.sqlite").unlink()
    lab.suite().unlink()
    before = {path: path.read_bytes() for path in folder.iterdir()}
    fits.clear()
    found = verify(folder, trials=100, plugins=[lab.folder / "mine.py"])
    assert found.agrees
    assert list(found.trials["verdict"]) == ["same"] * 16
    assert all(finding.agrees for finding in found.findings)
    winners = {c.params["n_neighbors"] for c in Results.load(folder).record.cells if c.searched}
    assert {f[0].params["n_neighbors"] for f in fits if f[0].detector == "knn"} == winners
    assert {path: path.read_bytes() for path in folder.iterdir()} == before
    assert set(verify(folder, trials=2).trials["detector"]) == {"mine", "knn"}


def test_verify_runs_no_plug_in_that_it_was_not_given(lab, ran):
    folder = ran("out")
    del registry._registered["mine"]
    plugins.loaded.clear()
    shutil.copy(lab.plugin("raise SystemExit('it ran')"), folder)
    found = verify(folder)
    assert set(found.trials["detector"]) == {"knn"}
    assert "not checked  mine: give its --plugin" in str(found)


@pytest.mark.parametrize(
    ("detector", "error", "processor", "verdict"),
    [
        ("knn", 0.0005, None, "within rounding"),
        ("knn", 0.005, None, "DIFFERS"),
        ("knn", 0.005, "another", "DIFFERS"),
        ("mine", 0.005, None, "DIFFERS"),
        ("mine", 0.005, "another", "within rounding"),
    ],
)
def test_verify_allows_for_rounding_and_no_more(ran, detector, error, processor, verdict):
    folder = ran("out", detectors=[detector], scenarios=["3-8"])
    runs = pd.read_csv(folder / "runs.csv")
    runs.assign(roc_auc=runs["roc_auc"] - error).to_csv(folder / "runs.csv", index=False)
    if processor:
        edited(folder / "provenance.json", lambda p: p["hardware"].update(processor=processor))
    done = CliRunner().invoke(app, ["verify", str(folder), "--trials", "2", "--seed", "0"])
    assert done.stdout.count(verdict) == 2
    assert done.exit_code == (verdict == "DIFFERS")


def test_verify_names_what_has_changed(lab, ran):
    rows = [f"{i % 7}.5,{i * i % 11},{'ok' if i % 5 else 'bad'}" for i in range(60)]
    (data := lab.folder / "rows.csv").write_text("\n".join(["a,b,y", *rows]))
    scenarios = {"rows": {"file": "rows.csv", "label": "y", "normal": "ok"}}
    folder = ran("out", {"scenarios": scenarios})
    table = pd.read_csv(folder / "table.csv")
    table.assign(mean=table["mean"] + 0.01).to_csv(folder / "table.csv", index=False)
    found = verify(folder)
    assert not found.agrees
    assert set(found.trials["verdict"]) == {"same"}
    assert "differs      table.csv has" in str(found)

    data.write_text(data.read_text().replace("0.5,", "0.25,"))
    edited(folder / "provenance.json", lambda p: p["versions"].update(numpy="1.0"))
    text = str(verify(folder, plugins=[lab.plugin(MINE.replace("1.0", "2.0"))]))
    for change in ("the rows of rows", "the plug-in mine.py", "mine's files: mine.py"):
        assert f"differs      {change}" in text
    assert "numpy was 1.0, and is" in text


def test_merged_parts_are_the_whole_run(lab, ran, fits):
    whole = Results.load(ran("whole"))
    mine = ran("mine", detectors=["mine"])
    knn_5, knn_8 = (ran(name, detectors=["knn"], scenarios=[name]) for name in SCENARIOS)
    partly = merge([mine, knn_5], lab.folder / "partly")
    assert partly.problems() == [
        "knn failed on 3-8 in 4 of 4 repeats: it was in none of the merged runs"
    ]
    done = CliRunner().invoke(app, ["merge", *map(str, [partly.folder, knn_8, "--out", lab.out])])
    assert done.exit_code == 0, done.exception
    merged = Results.load(lab.out)
    pd.testing.assert_frame_equal(figures(merged), figures(whole))
    pd.testing.assert_frame_equal(merged.candidates, whole.candidates)
    assert merged.record.suite == whole.record.suite
    assert (lab.out / "table.md").read_text() == (whole.folder / "table.md").read_text()
    assert merged.scores().equals(whole.scores())
    assert verify(lab.out, trials=2).agrees

    fits.clear()
    ran("again", detectors=["knn"], store=lab.out)
    assert not fits


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"seed": 1}, "seed is 0 in .*a, and 1 in .*b"),
        ({"repeats": 1}, "repeats is 2"),
        ({"train_fraction": 0.5}, "3-8's train_fraction"),
        ({"split": "ordered"}, "3-8's split"),
        ({"threshold": 0.1}, "threshold is"),
        ({"prepare": ["min-max"]}, "3-8's prepare"),
        ({"scenarios": {"3-8": SCENARIOS["3-5"]}}, "3-8's anomalous_rows"),
        ({"detectors": {"knn": {"params": {"n_neighbors": 2}}}}, "knn's params n_neighbors"),
        ({"sweep": {"train_rows": [50, 99]}}, "the sweep over train_rows"),
    ],
)
def test_merge_refuses_runs_that_cannot_share_a_table(lab, ran, changes, cause):
    plain = {"detectors": ["knn"], "sweep": {}, "scenarios": {"3-8": SCENARIOS["3-8"]}}
    with pytest.raises(ValueError, match=cause):
        merge([ran("a", plain), ran("b", plain | changes)], lab.out)
    assert not lab.out.exists()


def test_merge_refuses_two_versions_of_a_plug_in_and_a_folder_in_use(lab, ran):
    first = ran("a", detectors=["mine"], scenarios=["3-5"])
    with pytest.raises(ValueError, match="is not empty"):
        merge([first, first], first)
    lab.plugin(MINE.replace("1.0", "2.0"))
    with pytest.raises(ValueError, match=r"the hash of mine's mine\.py"):
        merge([first, ran("b", detectors=["mine"], scenarios=["3-8"])], lab.out)
