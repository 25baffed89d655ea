import json
import re
import shutil
from contextlib import suppress

import pandas as pd
import pytest
from typer.testing import CliRunner

from occbench import Results, merge, run, verify
from occbench.benchmarks.outcome import Failure
from occbench.benchmarks.records.run_json import RunRecord
from occbench.benchmarks.records.runs_csv import NOT_RUN
from occbench.benchmarks.report.tables import save_tables
from occbench.benchmarks.running.runner import Runner
from occbench.cli import app
from occbench.commands.audit import audit
from occbench.detectors import plugins, registry

pytestmark = pytest.mark.usefixtures("blank_figures")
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


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    return tmp_path_factory.mktemp("verify") / "out"


@pytest.fixture
def small(lab, ran, original):
    """A run with no sweep. The whole one is made once, and each test gets a copy."""

    def small(**options):
        if original.exists() and not options:
            registry.load_plugin(lab.folder / "mine.py")
            return shutil.copytree(original, lab.out)
        folder = ran("out", {"sweep": {}, "repeats": 3}, **options)
        if not options:
            shutil.copytree(folder, original)
        return folder

    return small


def rewritten(path, pattern, replacement):
    text, count = re.subn(pattern, replacement, path.read_text("utf-8"), count=1)
    assert count
    path.write_text(text, "utf-8")


def forged(folder, rows, **cells):
    """Edit runs.csv as a careful forger would: the tables follow, and the store is withheld."""
    (folder / "store.sqlite").unlink(missing_ok=True)
    results = Results.load(folder)
    chosen = results.runs.query(rows).index
    for name, value in cells.items():
        results.runs.loc[chosen, name] = value(results.runs) if callable(value) else value
    results.save()
    with suppress(ValueError):  # A blank figure gives no table.
        save_tables(results)


def faults(folder, **options):
    found = verify(folder, **{"trials": 1, "seed": 0} | options)
    lines = "\n".join(line for line in str(found).splitlines()[:-1] if "DIFFERS" in line)
    assert found.agrees == (not lines)
    return lines


def test_verify_needs_no_store_redoes_no_search_and_writes_nothing(lab, ran, fits):
    (folder := ran("out")).joinpath("store.sqlite").unlink()
    lab.suite().unlink()
    before = {path: path.read_bytes() for path in folder.iterdir()}
    fits.clear()
    found = verify(folder, trials=100, plugins=[lab.folder / "mine.py"])
    assert found.agrees_in_full
    assert list(found.trials["verdict"]) == ["same"] * 16
    assert {each.label for each in found.checks} == {"same", "not checked"}
    winners = {c.params["n_neighbors"] for c in Results.load(folder).record.configs if c.searched}
    assert {f[0].params["n_neighbors"] for f in fits if f[0].detector == "knn"} == winners
    assert {path: path.read_bytes() for path in folder.iterdir()} == before
    assert set(verify(folder, trials=2).trials["detector"]) == {"mine", "knn"}


def test_a_jackknife_that_was_edited_to_narrow_the_intervals_is_caught(small):
    folder = small(detectors=["knn"], scenarios=["3-8"])
    edited(folder / "run.json", lambda c: c["cells"][0]["jackknife"]["anomalous"].pop("deviations"))
    save_tables(Results.load(folder))
    assert "the store gives knn on 3-8 another jackknife" in faults(folder)


def test_a_note_of_where_a_detector_was_developed_cannot_be_dropped(ran):
    folder = ran("out", {"sweep": {}, "detectors": {"knn": {"developed_on": "3-8"}}})
    edited(folder / "run.json", lambda c: c["cells"][1].pop("is_developed_on"))
    save_tables(Results.load(folder))
    assert "whether knn was developed on 3-8" in faults(folder)


def test_a_time_out_that_now_finishes_is_no_forgery_and_is_not_confirmed(small):
    folder = small(detectors=["knn"])
    blank = dict.fromkeys(Results.load(folder).metrics)
    forged(folder, "scenario == '3-8' and repeat == 2", status="timed out after 1 s", **blank)
    found = verify(folder, trials=1)
    assert (found.agrees, found.agrees_in_full) == (True, False)


def test_verify_runs_no_plug_in_that_it_was_not_given(lab, ran):
    folder = ran("out")
    del registry._registered["mine"]
    plugins.loaded.clear()
    shutil.copy(lab.plugin("raise SystemExit('it ran')"), folder)
    found = verify(folder)
    assert set(found.trials["detector"]) == {"knn"}
    assert not found.agrees_in_full
    assert "NOT CHECKED  mine: give its --plugin" in str(found)


MEAN = r"0\.\d{3}(?= (±|\$\\pm))"
MEAN_EDITS = [
    ("table.md", MEAN, "0.999"),
    ("table.md", r"\| knn ", "| kNN "),
    ("table.md", r"\| (0\.\d+ ± \S+ \(2\))", r"| **\1**"),
    ("table.md", r"\| 3-8 .*\n", ""),
    ("table.md", r"\w+ ranks first", "nobody ranks first"),
    ("table.md", r"(\| 3-8 [^|]*\|[^|]*)\|([^|]*\|)", r"\1\2 |"),
    ("table.tex", MEAN, "0.999"),
    ("table.tex", r"(3-8 & )", r"\1\\bf "),
    ("table.tex", r"(Mean & \D*)0\.\d+", r"\g<1>0.999"),
    ("table.csv", r"macro_f1,0\.\d+", "macro_f1,0.999"),
    ("table.csv", r"(macro_f1,0\.\d+),0\.\d+", r"\1,0.0001"),
    ("table.csv", ",knn,", ",kNN,"),
    ("table.csv", ",macro_f1,", ",Macro-F1,"),
    ("table.csv", r"3-8,knn.*\n", ""),
    ("report.html", MEAN, "0.999"),
    ("report.html", r"(ROC-AUC</th><td>)0\.\d+", r"\g<1>0.123"),
]
WORDING_EDITS = [
    ("table.md", "Holm's p", "Holm's p "),
    ("table.tex", r"(\\caption\{)", r"\1Ours is best. "),
    ("table.csv", "not (significant|tested)", "better"),
    ("report.html", "</h1>", "</h1><p>Ours is best.</p>"),
]


@pytest.mark.parametrize("is_old", [False, True])
def test_every_document_is_rebuilt_and_only_its_wording_is_excused(small, monkeypatch, is_old):
    folder = small()
    assert CliRunner().invoke(app, ["report", str(folder), "--reference", "knn"]).exit_code == 0
    current = RunRecord.model_fields["format"]
    monkeypatch.setattr(current, "default", current.default + is_old)
    assert verify(folder).agrees_in_full
    originals = {edit[0]: (folder / edit[0]).read_bytes() for edit in MEAN_EDITS}
    (folder / "report.html").unlink()  # It is slow to rebuild, so it is there only when edited.
    for edit in [*MEAN_EDITS, *WORDING_EDITS]:
        (path := folder / edit[0]).write_bytes(originals[edit[0]])
        rewritten(path, *edit[1:])
        found = verify(folder, trials=1)
        if edit in WORDING_EDITS and (is_old or path.suffix != ".csv"):
            assert found.agrees, edit
            assert "agrees only in part" in str(found)
            assert re.search(f"NOT CHECKED .* sentences in {path.name}", str(found))
        else:
            assert f"DIFFERS      {path.name}" in str(found), edit
            assert not found.agrees
        path.unlink()


def test_a_cheap_folder_is_refitted_whole_and_any_other_says_what_it_trusts(small, monkeypatch):
    forged(folder := small(detectors=["knn"]), "scenario == '3-8' and repeat == 2", roc_auc=0.999)
    assert not (found := verify(folder)).agrees and len(found.trials) == 6
    monkeypatch.setattr("occbench.commands.verify.CHEAP_SECONDS", 0)
    monkeypatch.setattr("occbench.commands.verify.TRIALS", 2)
    assert "NOT CHECKED  4 of the 6 trials" in str(verify(folder))


def test_a_merge_that_failed_can_be_retried(lab, ran):
    parts = [ran(name, {"sweep": {}}, detectors=[name]) for name in ("mine", "knn")]
    (store := parts[1] / "store.sqlite").write_bytes(store.read_bytes()[:5000])
    with pytest.raises(ValueError, match="sqlite"):
        merge(parts, lab.out)
    store.unlink()
    assert len(merge(parts, lab.out).runs) == 8


def test_what_is_missing_is_said(small):
    folder = small()
    for name in ("table.tex", "candidates.csv", "provenance.json"):
        (folder / name).unlink()
    (folder / "paper.tex").write_text("0.999")
    found = verify(folder, trials=1)
    assert (found.agrees, found.agrees_in_full) == (True, False)
    for name in ("table.tex", "candidates.csv", "provenance.json", "paper.tex"):
        assert re.search(f"not checked .*{name}", str(found), re.IGNORECASE)


def test_a_comparison_agrees_from_another_folder_and_with_other_line_ends(lab, fits, monkeypatch):
    rows = [f"{i % 7 + 50 * (i % 5 == 0)}.5,{i * i % 11},{i % 5 == 0}" for i in range(200)]
    (lab.folder / "rows.csv").write_text("\n".join(["a,b,y", *rows]))
    scenarios = {"rows": {"file": "rows.csv", "label": "y", "normal": "False", "split": "random"}}
    run(lab.suite(detectors=["knn"], scenarios=scenarios, mix="data"), lab.out, report=True)
    text = (lab.out / "table.md").read_bytes()
    assert b"occbench fit " in text
    (lab.out / "table.md").write_bytes(text.replace(b"\n", b"\r\n"))
    monkeypatch.chdir(lab.out)
    assert verify(".").agrees_in_full


@pytest.mark.parametrize(
    ("cells", "fault"),
    [
        ({"macro_f1": None}, "has no macro_f1"),
        ({"best_f1": None}, "has no best_f1"),
        ({"macro_f1": 0.999}, "has macro_f1 0.999"),
        ({"detection_rate": 0.999}, "has detection_rate"),
        ({"roc_auc": 0.01}, "has roc_auc"),
        ({"n_flagged": 1}, "has n_flagged"),
        ({"threshold": "0.01"}, "another threshold"),
        ({"status": "it broke"}, "marked as failed, but has metrics"),
        ({"status": NOT_RUN}, "marked as not run"),
    ],
)
def test_a_row_must_hold_together_whether_or_not_it_is_refitted(small, cells, fault):
    forged(folder := small(), "detector == 'knn' and scenario == '3-8' and repeat == 2", **cells)
    assert re.search(f"runs.csv: knn on 3-8, repeat 2 .*{fault}", faults(folder))


@pytest.mark.parametrize(
    ("name", "value"), [("average_precision", 0.5), ("n_train", 5), ("fit_seconds", 9.0)]
)
def test_every_row_is_held_to_the_store(small, name, value):
    store = ((folder := small()) / "store.sqlite").read_bytes()
    forged(folder, "detector == 'knn' and scenario == '3-8' and repeat == 2", **{name: value})
    (folder / "store.sqlite").write_bytes(store)
    assert f"repeat 2 has {name} {value:g}, where the store gives" in faults(folder)


def test_a_store_that_another_run_has_refitted_is_no_forgery(small, ran):
    folder = small()
    ran("other", {"sweep": {}, "repeats": 3}, store=folder, fresh=True)
    assert not faults(folder)


def test_a_trial_marked_as_failed_is_refitted_and_must_fail(lab, fits):
    lab.plugin("@register('mine')\nclass Mine(Centroid):\n    def before_fit(self, X): int('x')")
    results = run(lab.suite(detectors=["knn", "mine"]), lab.out, plugins=[lab.folder / "mine.py"])
    assert not faults(lab.out)
    blank = dict.fromkeys(results.metrics)
    forged(lab.out, "detector == 'knn' and repeat == 1", status="it ran out of time", **blank)
    assert "marked as failed, but finishes" in faults(lab.out, trials=2)


@pytest.mark.parametrize(
    ("rows", "change", "fault"),
    [
        ("repeat < 2", lambda r: r.update(repeats=2), "has 2 repeats"),
        ("scenario == '3-5'", lambda r: r.update(cells=r["cells"][:2]), "whether knn ran on 3-8"),
        ("repeat >= 0", lambda r: r.update(seed=5), "has seed 5"),
        ("repeat >= 0", lambda r: r["scenarios"]["3-5"].update(train_fraction=0.1), "train_frac"),
    ],
)
def test_the_record_must_be_the_whole_of_its_suite(small, rows, change, fault):
    edited((folder := small()) / "run.json", change)
    pd.read_csv(folder / "runs.csv").query(rows).to_csv(folder / "runs.csv", index=False)
    save_tables(Results.load(folder))
    assert re.search(f"run.json.*{fault}", faults(folder, trials=99))


@pytest.mark.parametrize(
    ("pattern", "replacement", "fault"),
    [
        (r".*,0\n", "", "other rounds"),
        (r'": \d+(\}.*,1\n)', r'": 7\1', "another winner"),
        (r"0\.\d+,0\n", "0.9999,0\n", "a better candidate"),
        (r"0\.\d+,0\n", "0.1,0\n", "is not the one that provenance.json records"),
    ],
)
def test_the_candidates_must_be_those_of_the_search(small, pattern, replacement, fault):
    rewritten((folder := small()) / "candidates.csv", pattern, replacement)
    assert fault in faults(folder)


def test_an_audits_changes_are_checked_too(lab, fits):
    published = {"source": "A paper", "figures": {"knn": {"3-8": 0.5}}, "changes": ["other.yaml"]}
    suite = lab.suite(detectors=["knn"], published=published)
    (lab.folder / "other.yaml").write_text("extends: suite.yaml\nthreshold: 0.4\n")
    audit(suite, lab.out)
    assert verify(lab.out).agrees_in_full
    rewritten(lab.out / "changes/other/table.md", MEAN, "0.999")
    assert "changes/other: table.md" in faults(lab.out)
    forged(lab.out / "changes/other", "repeat >= 0", average_precision=0.5)
    assert re.search("^other .*average_precision", faults(lab.out), re.MULTILINE)


def test_a_merged_runs_gaps_are_said(lab, ran):
    parts = ran("a", detectors=["knn"]), ran("b", detectors=["mine"], scenarios=["3-5"])
    found = verify(merge(parts, lab.out).folder, trials=2)
    assert found.agrees
    assert "NOT CHECKED  mine on 3-8: recorded as not run" in str(found)


@pytest.mark.parametrize("repeats", [1, 3])
@pytest.mark.parametrize(
    ("detector", "error", "processor", "verdict"),
    [
        ("knn", 0.0005, None, "within rounding"),
        ("knn", 0.002, None, "DIFFERS"),
        ("knn", 0.002, "another", "DIFFERS"),
        ("mine", 0.002, None, "DIFFERS"),
        ("mine", 0.002, "another", "unconfirmed"),
        ("mine", 0.2, "another", "DIFFERS"),
    ],
)
def test_verify_allows_for_rounding_and_no_more(ran, repeats, detector, error, processor, verdict):
    folder = ran("out", {"sweep": {}}, detectors=[detector], scenarios=["3-8"], repeats=repeats)
    forged(folder, "repeat >= 0", average_precision=lambda r: r["average_precision"] - error)
    if processor:
        edited(folder / "provenance.json", lambda p: p["hardware"].update(processor=processor))
    done = CliRunner().invoke(app, ["verify", str(folder)])
    assert len(re.findall(f"average_precision .* {verdict}", done.stdout)) == repeats
    assert done.exit_code == (verdict == "DIFFERS")
    assert done.stdout.endswith("The folder agrees.\n") == (verdict == "within rounding")


def test_no_edit_widens_the_tolerance(ran):
    folder = ran("out", {"sweep": {}}, detectors=["mine"], scenarios=["3-8"], repeats=4)
    forged(folder, "repeat == 3", average_precision=0.2)
    forged(folder, "repeat < 3", average_precision=lambda r: r["average_precision"] - 0.1)
    (folder / "provenance.json").unlink()
    assert set(verify(folder).trials["verdict"]) == {"DIFFERS"}


def test_verify_names_what_has_changed(lab, ran):
    rows = [f"{i % 7}.5,{i * i % 11},{'ok' if i % 5 else 'bad'}" for i in range(60)]
    (data := lab.folder / "rows.csv").write_text("\n".join(["a,b,y", *rows]))
    scenarios = {"rows": {"file": "rows.csv", "label": "y", "normal": "ok"}}
    folder = ran("out", {"scenarios": scenarios})
    data.write_text(data.read_text().replace("0.5,", "0.25,"))
    edited(folder / "provenance.json", lambda p: p["versions"].update(numpy="1.0"))
    text = str(verify(folder, plugins=[lab.plugin(MINE.replace("1.0", "2.0"))]))
    for change in ("the rows of rows", "the plug-in mine.py", "mine's files: mine.py"):
        assert f"differs      {change}" in text
    assert "numpy was 1.0, and is" in text


@pytest.mark.parametrize(
    ("reason", "is_excused"),
    [
        ("timed out after 9 s", True),
        ("MemoryError: Unable to allocate 9 GiB", True),
        ("ModuleNotFoundError: No module named 'mine'", True),
        ("TypeError: no such argument as num_workers", False),
    ],
)
def test_a_refit_that_this_machine_cannot_do_is_not_checked(small, monkeypatch, reason, is_excused):
    folder = small(detectors=["knn"], scenarios=["3-8"])
    monkeypatch.setattr(Runner, "outcome", lambda *_: Failure(reason))
    found = verify(folder, trials=1)
    assert reason in str(found)
    assert (found.agrees, found.agrees_in_full) == (is_excused, False)
    assert ("NOT CHECKED  1 unconfirmed trial" in str(found)) == is_excused


@pytest.mark.parametrize("name", ["copies", "subjects"])
def test_the_counts_of_independent_rows_must_be_those_of_the_data(small, name):
    folder = small(detectors=["knn"], scenarios=["3-8"])
    edited(folder / "run.json", lambda r: r["scenarios"]["3-8"].update({name: [2, 2]}))
    save_tables(Results.load(folder))
    assert f"the {name} of knn on 3-8 cannot come from" in faults(folder)
    edited(folder / "run.json", lambda r: r["scenarios"]["3-8"].update({name: [0, 1]}))
    with pytest.raises(ValueError, match="is damaged"):
        verify(folder)
