import sqlite3
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest

from occbench.benchmarks.records.store import Store
from occbench.splitting.jackknife_blocks import Blocks

# Spelled out, so that this test fails if today's code stops reading format 1.
FORMAT_1 = """
CREATE TABLE trials (key TEXT PRIMARY KEY, details TEXT NOT NULL, scores BLOB NOT NULL);
CREATE TABLE scenarios (key TEXT PRIMARY KEY, facts TEXT NOT NULL);
INSERT INTO trials VALUES ('k', '{"n_train": 8, "fit_seconds": 0.5, "score_seconds": 0.25,
 "normal_duplicates": 1, "anomalous_duplicates": 0, "warnings": "", "lengths": [2, 1, 0, 0, 1],
 "calibration": {"mean": 1.5, "std": 0.5, "boundary": null, "remote": 0.0}}',
 x'7801636000810ff6608a81c161d64c10d809e5733800005d210647');
PRAGMA user_version = 1;
"""


def made_by(folder, script):
    with closing(sqlite3.connect(folder / "store.sqlite")) as database:
        database.executescript(script)


def test_format_1_opens_whole_and_survives_a_round_trip(tmp_path):
    made_by(tmp_path, FORMAT_1)
    with Store(tmp_path) as store:
        store.save("copy", store.load("k"))
        for outcome in (store.load("k"), store.load("copy")):
            assert list(outcome.test.normal) == [1, 2]
            assert list(outcome.test.anomalous) == [0.1]
            assert list(outcome.calibration.held_out) == [3]
            assert (outcome.n_train, outcome.calibration.std) == (8, 0.5)
        assert store.load("other") is None


def test_format_1_is_left_alone_until_it_gains_a_trial_with_blocks(tmp_path):
    made_by(tmp_path, FORMAT_1)
    before = (tmp_path / "store.sqlite").read_bytes()
    blocks = Blocks(np.array([3, 19], np.uint8), 40), Blocks(np.array([7], np.uint8), 1)
    with Store(tmp_path) as store:
        old = store.load("k")
        assert (old.blocks, store.path.read_bytes()) == (None, before)
        store.save("new", replace(old, blocks=blocks))
        found = store.load("new").blocks
    assert [(list(each.numbers), each.n_units) for each in found] == [([3, 19], 40), ([7], 1)]
    with closing(sqlite3.connect(store.path)) as database:
        assert database.execute("PRAGMA user_version").fetchone() == (2,)


@pytest.mark.parametrize("has_blocks", [False, True])
def test_timelines_survive_a_round_trip(tmp_path, has_blocks):
    made_by(tmp_path, FORMAT_1)
    blocks = Blocks(np.array([3, 19], np.uint8), 40), Blocks(np.array([7], np.uint8), 1)
    with Store(tmp_path) as store:
        old = store.load("k")
        test = replace(old.test, timeline=np.array([1, 2, 0, 0], np.uint8))
        validation = replace(old.validation, timeline=np.empty(0, np.uint8))
        new = replace(old, test=test, validation=validation, blocks=blocks if has_blocks else None)
        found = store.load(store.save("new", new))
    assert old.test.timeline is None
    assert (list(found.test.timeline), list(found.validation.timeline)) == ([1, 2, 0, 0], [])
    assert [list(each.numbers) for each in found.blocks or ()] == [[3, 19], [7]] * has_blocks


def test_a_newer_format_is_refused_and_left_alone(tmp_path):
    made_by(tmp_path, FORMAT_1.replace("user_version = 1", "user_version = 3"))
    before = (tmp_path / "store.sqlite").read_bytes()
    with pytest.raises(ValueError, match="newer occbench"):
        Store(tmp_path)
    assert (tmp_path / "store.sqlite").read_bytes() == before


def test_another_kind_of_file_is_named(tmp_path):
    (tmp_path / "store.sqlite").write_text("my notes " * 100)
    with pytest.raises(ValueError, match="is not a store"):
        Store(tmp_path)
