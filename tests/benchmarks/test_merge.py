import json
import sys
from contextlib import nullcontext
from importlib import import_module

import pandas as pd
import pytest
from typer.testing import CliRunner

from occbench import Results, merge, run, verify
from occbench.benchmarks import metrics
from occbench.benchmarks.records import provenance
from occbench.benchmarks.records.run_json import RunRecord
from occbench.cli import app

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


def test_merged_parts_are_the_whole_run(lab, ran, fits):
    whole = Results.load(ran("whole"))
    mine = ran("mine", detectors=["mine"])
    knn_5, knn_8 = (ran(name, detectors=["knn"], scenarios=[name]) for name in SCENARIOS)
    done = CliRunner().invoke(app, ["merge", *map(str, [mine, knn_5, "--out", lab.folder / "ab"])])
    assert done.exit_code == 0, done.exception
    assert "knn was not run on 3-8; a later merge" in done.stderr
    assert "failed" not in done.output
    partly = Results.load(lab.folder / "ab")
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


def test_a_scenario_may_have_a_detectors_name(lab, ran):
    keys = {"sweep": {}, "scenarios": {"knn": SCENARIOS["3-8"]}}
    parts = [ran(name, keys | {"detectors": [name]}) for name in ("knn", "pca")]
    assert set(merge(parts, lab.out).runs["detector"]) == {"knn", "pca"}


def test_merge_refuses_two_versions_of_a_plug_in_and_a_folder_in_use(lab, ran):
    first = ran("a", detectors=["mine"], scenarios=["3-5"])
    with pytest.raises(ValueError, match="is not empty"):
        merge([first, first], first)
    lab.plugin(MINE.replace("1.0", "2.0"))
    with pytest.raises(ValueError, match=r"the hash of mine's mine\.py"):
        merge([first, ran("b", detectors=["mine"], scenarios=["3-8"])], lab.out)


def halves(ran, between, changes=None, **options):
    """Run one scenario, call ``between``, and run the other."""
    first = ran("a", changes, scenarios=["3-5"], **options)
    between()
    return [first, ran("b", changes, scenarios=["3-8"], **options)]


@pytest.mark.parametrize(
    ("second", "is_same"),
    [
        (MINE, True),
        (MINE.replace("1.0", "2.0"), False),
    ],
)
def test_a_plug_in_is_known_by_its_content_and_not_its_files_name(lab, second, is_same):
    for name, source, scenario in ("first", MINE, "3-5"), ("second", second, "3-8"):
        plugin = lab.plugin(source, f"{name}.py")
        suite = lab.suite(detectors=["mine"], scenarios=SCENARIOS, repeats=1)
        options = "--plugin", plugin, "--scenarios", scenario, "--out", name, "--debug"
        assert lab.occbench("run", suite, *options).returncode == 0
    with nullcontext() if is_same else pytest.raises(ValueError, match="another program"):
        assert not merge([lab.folder / "first", lab.folder / "second"], lab.out).problems()


def test_a_built_in_detectors_code_must_be_the_same(lab, ran, monkeypatch):
    def edit_knn():
        files, libraries = provenance.sources("knn")
        copy = lab.folder / "knn.py"
        copy.write_text(files["occbench.detectors.knn"].read_text() + "\nOTHER = 1\n")
        edited_files = files | {"occbench.detectors.knn": copy}
        monkeypatch.setattr(provenance, "sources", lambda _: (edited_files, libraries))

    first, second = halves(ran, edit_knn, detectors=["knn"])
    with pytest.raises(ValueError, match="the code of knn is"):
        merge([first, second], lab.out)
    whole = ran("c", detectors=["knn"])  # The first run only repeats its figures.
    assert not merge([first, whole], lab.out).problems()


def test_a_librarys_detector_must_be_of_one_version(lab, ran, monkeypatch):
    def upgrade():
        monkeypatch.setattr(provenance, "library_versions", lambda _: {"scikit-learn": "99"})

    parts = halves(ran, upgrade, detectors=["sklearn.svm.OneClassSVM"])
    with pytest.raises(ValueError, match="OneClassSVM of scikit-learn 99"):
        merge(parts, lab.out)


METRIC = """
from occbench import register_metric
SHARE = 0.5
def top(scores):
    return scores >= np.quantile(scores, SHARE)
@register_metric("hits")
def hits(is_anomalous, scores):
    return is_anomalous[top(scores)].mean()
"""


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("def hits", "def renamed", None),
        ("SHARE = ", "OTHER = 1\nSHARE = ", None),
        (".mean()", ".sum()", "the code of the metric hits"),
        (">=", ">", "the code of the metric hits"),
        ("0.5", "0.9", "the code of the metric hits"),
        ('"hits"', '"hits", higher_is_better=False', "the metric hits's higher_is_better"),
    ],
)
def test_a_metric_must_be_the_same_function(lab, fits, monkeypatch, old, new, cause):
    monkeypatch.setattr(metrics, "_registered", {})
    suite = lab.suite(detectors=["knn", "kde"])
    parts = [
        run(suite, lab.folder / name, detectors=[name], plugins=[lab.plugin(text, f"{name}_m.py")])
        for name, text in {"knn": METRIC, "kde": METRIC.replace(old, new)}.items()
    ]
    with pytest.raises(ValueError, match=cause) if cause else nullcontext():
        merged = merge([part.folder for part in parts], lab.out)
        assert merged.runs["hits"].notna().all()


HELPERS = {
    "a partial": "metric = partial(lambda y, s, share: share, share=0.5)",
    "a cached helper": "@cache\ndef share(): return 0.5\ndef metric(y, s): return share()",
    "an object": "class Hits:\n def __call__(self, y, s): return 0.5\nmetric = Hits()",
    "a closure": "def of(share): return lambda y, s: share\nmetric = of(0.5)",
    "another file": "import {name}_helper as helper\ndef metric(y, s): return helper.SHARE",
}


@pytest.mark.parametrize("source", HELPERS.values(), ids=HELPERS)
def test_a_metrics_hash_follows_what_it_uses_and_not_its_file(tmp_path, monkeypatch, source):
    def hashed(name, share):
        text = "from functools import cache, partial\n" + source.format(name=name)
        (tmp_path / f"{name}.py").write_text(text.replace("0.5", share))
        (tmp_path / f"{name}_helper.py").write_text(f"SHARE = {share}")
        monkeypatch.syspath_prepend(tmp_path)
        metrics.register_metric("hits")(import_module(name).metric)
        found = provenance._code_hashes(RunRecord())["metrics"]["hits"]
        for module in (name, f"{name}_helper"):
            sys.modules.pop(module, None)
        return found

    monkeypatch.setattr(metrics, "_registered", {})
    assert hashed("first", "0.5") == hashed("second", "0.5") != hashed("third", "0.9")


def test_a_trial_that_both_have_must_have_one_result(lab, ran, capsys):
    first, second = (ran(name, detectors=["knn"]) for name in "ab")
    runs = pd.read_csv(second / "runs.csv")
    runs.assign(roc_auc=runs["roc_auc"] - 0.1).to_csv(second / "runs.csv", index=False)
    with pytest.raises(ValueError, match=r"one kind of machine, but knn on 3-5, repeat \d, has"):
        merge([first, second], lab.out)
    edited(second / "provenance.json", lambda p: p["hardware"].update(processor="another"))
    merge([first, second], lab.out)
    assert "different machines, and knn on 3-5" in capsys.readouterr().err


def test_tests_of_other_sizes_are_other_splits(lab, ran):
    first, second = ran("a", detectors=["knn"]), ran("b", detectors=["mine"])
    runs = pd.read_csv(second / "runs.csv")
    runs.assign(n_test=runs["n_test"] + 1).to_csv(second / "runs.csv", index=False)
    with pytest.raises(ValueError, match="3-5's n_test is"):
        merge([first, second], lab.out)


def test_an_earlier_releases_folder_merges_with_its_doubt_said(lab, ran, capsys):
    parts = halves(ran, lambda: None, detectors=["knn"])
    edited(parts[0] / "provenance.json", lambda p: p.update(code={}, commit="earlier"))
    edited(parts[0] / "run.json", lambda r: r["suite"]["detectors"]["knn"].pop("developed_on"))
    assert not merge(parts, lab.out).problems()
    assert "do not record whether their knn is one program" in capsys.readouterr().err


def test_a_folder_without_its_suite_still_has_a_threshold(lab, ran):
    first, second = (
        ran(name, {"detectors": [name], "sweep": {}, "threshold": rule})
        for name, rule in {"knn": 0.1, "kde": 0.2}.items()
    )
    edited(first / "run.json", lambda record: record.update(suite=None))
    with pytest.raises(ValueError, match=r'threshold is \["0.1"\]'):
        merge([first, second], lab.out)


def test_each_scenario_keeps_the_parameters_of_the_run_that_had_it(lab, ran):
    def part(name, count):
        knn = {"scenarios": {each: {"n_neighbors": count} for each in SCENARIOS}}
        return ran(name, {"detectors": {"knn": knn}, "sweep": {}}, scenarios=[name])

    assert verify(merge([part("3-5", 2), part("3-8", 3)], lab.out).folder).agrees_in_full


def test_runs_that_hold_back_different_scenarios_merge_into_a_folder_that_verifies(ran, lab):
    parts = [
        ran(name, {"detectors": {"knn": spec}, "sweep": {}}, scenarios=name)
        for name, spec in {"3-5": {"developed_on": "*"}, "3-8": {"developed_on": "3-5"}}.items()
    ]
    merged = merge(parts, lab.folder / "merged")
    assert [config.is_developed_on for config in merged.record.configs] == [True, False]
    assert verify(merged, trials=1).agrees


def test_merge_takes_the_count_of_copies_from_the_runs_that_have_it(lab, ran):
    parts = [ran(name, {"sweep": {}}, detectors=[name], scenarios=["3-8"]) for name in DETECTORS]
    edited(parts[1] / "run.json", lambda r: r["scenarios"]["3-8"].update(copies=[3, 1]))
    with pytest.raises(ValueError, match=r"3-8's copies is .* and \[3.0, 1.0\]"):
        merge(parts, lab.out)
    edited(parts[0] / "run.json", lambda r: r["scenarios"]["3-8"].pop("copies"))
    assert merge(parts, lab.out).record.scenarios["3-8"].copies == (3, 1)
    alone = merge([parts[0], parts[0]], lab.folder / "alone").folder
    assert Results.load(alone).record.scenarios["3-8"].unrecorded == {"copies"}
