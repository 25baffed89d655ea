"""What a pull request's entry must pass."""

import re
import zlib
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import occbench
from occbench.benchmarks.leaderboard.board import Board
from occbench.benchmarks.leaderboard.tracks import ENTRIES, SUITES, Track
from occbench.benchmarks.planning.code_hasher import digest
from occbench.benchmarks.planning.suite_file import built_in_suites, load_suite
from occbench.benchmarks.records import provenance
from occbench.benchmarks.verifying.consistency import candidate_checks, record_checks, row_checks
from occbench.datasets.builtin.macrodata import BOARD
from occbench.detectors._numerics.rows import row_hashes
from occbench.detectors.registry import BUILT_IN

TRACKS = {name: Track.named(name) for name in SUITES}
FOLDERS = sorted(path.parent.relative_to(ENTRIES) for path in ENTRIES.glob("*/*/run.json"))
RESULTS = Path(__file__).parents[2] / "results"
SLOW = {f"leaderboard/{name}" for name in ("dif", "dte", "icl", "lunar", "neutral", "slad")}
"""Their fits take many seconds each. Run occbench verify on them after a change to the harness."""


def test_the_protocol_is_that_of_its_version():
    """If this fails, raise the version in both suites' titles, and run every entry again."""
    found = []
    for suite in (TRACKS["default"].suite, TRACKS["tuned"].suite):
        keys = "seed", "repeats", "max_train_rows", "threshold", "time_limit", "budget"
        settings = [getattr(suite, key) for key in keys] + [suite.validation_share()]
        checksums = [BOARD[name.removeprefix("board-")].sha256 for name in suite.scenarios]
        found.append((suite.title[-9:], len(checksums), digest([settings, checksums])[:8]))
    assert found == [("version 1", 100, "ca2dff31"), ("version 1", 100, "e20c9666")]


def test_no_other_suite_has_the_boards_sets():
    users = {name for name, path in built_in_suites().items() if "board-" in path.read_text()}
    assert users == {"leaderboard"}


def test_a_set_that_repeats_the_rows_of_a_development_set_is_marked(sets):
    def rows(name):  # Whatever the order of the columns, and but for rows that tie by chance.
        X = np.sort(occbench.load_dataset(name).X.astype(np.float32), axis=1)
        return np.unique(row_hashes(X[(np.diff(X) != 0).sum(axis=1) >= 2]))

    others = [*load_suite("macrodata").scenarios, *TRACKS["adbench"].suite.scenarios]
    seen, suite = (
        pd.Index(np.concatenate(list(map(rows, others)))).unique(),
        TRACKS["default"].suite,
    )
    repeated = {name for name in suite.scenarios if (seen.get_indexer(rows(name)) >= 0).sum() > 500}
    assert repeated == set(suite.detectors["ensemble"].developed_on)


@pytest.mark.parametrize("folder", list(map(str, FOLDERS)))
def test_an_entry_keeps_its_protocol_and_agrees_with_itself(folder):
    track = next(each for each in TRACKS.values() if each.suite.name == Path(folder).parts[0])
    entry = next(each for each in track.entries if each.folder == ENTRIES / folder)
    assert list(track.violations(entry)) == []
    assert set(entry.record.scenarios) == set(track.suite.scenarios)
    checks = [*record_checks(entry), *row_checks(entry), *candidate_checks(entry)]
    assert checks
    assert [each.text for each in checks if each.label == "DIFFERS"] == []
    assert provenance.describes(entry, "fits")
    names = {config.detector for config in entry.record.configs}
    if any(name not in BUILT_IN and "." not in name for name in names):
        assert any(entry.folder.glob("*.py")), "put the plug-in into the entry, for its refits"


@pytest.mark.parametrize("folder", sorted(set(map(str, FOLDERS)) - SLOW))
def test_an_entrys_trials_refit(sets, folder):
    # An edit to the results draws other trials.
    seed = zlib.crc32((ENTRIES / folder / "runs.csv").read_bytes())
    plugins = sorted((ENTRIES / folder).glob("*.py"))
    # An entry that is not yet on the committed board has all of its trials refitted.
    runs, suite = pd.read_csv(ENTRIES / folder / "runs.csv"), Path(folder).parts[0]
    board = RESULTS / ("leaderboard-adbench" if suite == "adbench" else suite) / "leaderboard.csv"
    trials = 2 if set(runs["detector"]) <= set(pd.read_csv(board)["detector"]) else len(runs)
    found = occbench.verify(ENTRIES / folder, trials=trials, seed=seed, plugins=plugins, jobs=1)
    assert found.agrees, str(found)
    assert len(found.trials) >= 2


@pytest.mark.parametrize("name", SUITES)
def test_no_two_entries_share_a_label(name):
    labels = [label for each in TRACKS[name].entries for label in each.runs["detector"].unique()]
    assert len(labels) == len(set(labels))


@pytest.mark.parametrize("name", SUITES)
def test_every_entry_is_described(name):
    labels = {label for each in TRACKS[name].entries for label in each.runs["detector"]}
    assert labels <= set(TRACKS[name].descriptions.index), "add it to entries/descriptions.csv"


def icl_networks(rows, columns):
    return np.floor(100 / (np.log(rows) + columns)) + 1


def test_the_figures_in_icls_description_follow_from_its_entry():
    track, runs = TRACKS["default"], pd.read_csv(ENTRIES / "leaderboard/icl/runs.csv", index_col=0)
    seconds = runs["fit_seconds"] + runs["score_seconds"]
    counts = icl_networks(runs["n_train"], track.sets["width"])
    figures = [counts.max(), seconds.median(), (seconds / counts).median()]
    assert re.findall(r"\d+", track.descriptions["icl"]) == [f"{each:.0f}" for each in figures]


@pytest.mark.filterwarnings("ignore:.*pin_memory")
def test_deepods_icl_trains_that_many_networks_and_scores_with_the_last():
    model = pytest.importorskip("deepod.models").ICL(epochs=1, device="cpu", verbose=0)
    X, networks, train = np.random.default_rng(0).normal(size=(100, 20)), [], model._training
    model._training = lambda: (networks.append(model.net), train())
    scores = model.fit(X).decision_function(X)
    assert len(set(networks)) == icl_networks(*X.shape) == 5
    model.n_ensemble, model.net = 1, networks[-1]
    np.testing.assert_allclose(scores, 5 * model.decision_function(X), rtol=1e-5)


def test_the_field_has_its_default_training_and_its_marks():
    board = Board.of(TRACKS["default"], "roc_auc")
    rivals = {"kcm", "lunar", "dif", "ecod", "copod", "inne", "neutral", "slad", "icl"}
    assert rivals | set(TRACKS["default"].suite.detectors) <= set(board.standings.index)
    assert board.values("is_developed_on").sum().max() == 3
    assert {"ecod", "copod", "inne"} & set(board.having("is_transductive")) == {"ecod", "copod"}
    configs = [each for entry in TRACKS["default"].entries for each in entry.record.configs]
    assert not any(each.params for each in configs if each.label in rivals)


@pytest.mark.parametrize("name", SUITES)
def test_the_committed_board_has_its_entries_values(name):
    """If this fails, run make leaderboard. A new entry need not be on it yet."""
    folder = "leaderboard" if name == "default" else f"leaderboard-{name}"
    saved = pd.read_csv(RESULTS / folder / "leaderboard.csv")
    board = Board.of(TRACKS[name], "roc_auc")
    listed = replace(
        board, results=board.results[board.results["detector"].isin(saved["detector"])]
    )
    for column, digit in (("elo", 0.1), ("roc_auc", 1e-6), ("seconds", 1e-6)):
        np.testing.assert_allclose(listed.standings[column], saved[column], rtol=0, atol=digit)


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"max_train_rows": 10_000}, "max_train_rows is 10000"),
        ({"time_limit": 9999}, "time_limit"),
        ({"detectors": {"pca": {"grid": {"alpha": [0.1, 0.2]}}}}, "or a search"),
        ({"detectors": {"pca": {"scenarios": {"board-x": {"alpha": 0.1}}}}}, "single data sets"),
        ({"detectors": {"pca": {"prepare": ["min-max"]}}}, "its own preprocessing"),
    ],
)
def test_another_protocol_is_a_breach(change, reason):
    entry = occbench.Results.load(ENTRIES / "leaderboard" / "pca")
    record = entry.record.model_copy(update={"suite": entry.record.suite | change})
    assert reason in next(TRACKS["default"].violations(replace(entry, record=record)))


def test_another_threshold_rule_is_a_breach():
    entry = occbench.Results.load(ENTRIES / "leaderboard" / "pca")
    own = {"threshold": "mean-std", "holds_out": False}
    configs = [each.model_copy(update=own) for each in entry.record.configs]
    changed = replace(entry, record=entry.record.model_copy(update={"configs": configs}))
    assert "threshold rule of its own" in next(TRACKS["default"].violations(changed))
