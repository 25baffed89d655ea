"""Real tables, given as DataFrames: their order decides nothing, and no column goes unwatched."""

import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import occbench

DATA = Path(os.environ.get("OCCBENCH_DATA", "none"))
MACRODATA = sorted([*DATA.glob("oddbench/*.npz"), *DATA.glob("ovrbench/*.npz")])
FILES = [*sorted(DATA.glob("adbench/*.npz")), *MACRODATA[::4]]
MOST_ROWS = 5_000

every_set = pytest.mark.parametrize("path", FILES, ids=lambda path: path.stem)


def normal_rows(path):
    """The first of them, in the file's own order."""
    with np.load(path) as file:
        X = file["train"] if "train" in file else file["X"][file["y"] == 0]
    return pd.DataFrame(X[:MOST_ROWS]).add_prefix("x")


@every_set
def test_neither_sorting_nor_shuffling_changes_the_schema(real_data, path):
    table = normal_rows(path)
    as_given = occbench.schema(table)
    assert not as_given.log and as_given.dependence is None
    by_sum = table.iloc[np.argsort(table.sum(axis=1))]
    for other in by_sum, table.sort_values(list(table)), table.sample(frac=1, random_state=0):
        assert str(occbench.schema(other.reset_index(drop=True))) == str(as_given)


@every_set
@pytest.mark.filterwarnings("ignore")
def test_a_gross_value_in_any_column_is_an_alarm(real_data, path):
    table = normal_rows(path)
    model = occbench.fit(table)
    usual = table.iloc[occbench.score(model, table[:500]).anomaly_score.argmin()].to_numpy(float)
    gross = 100 * (table.max().astype(float) - table.min() + table.abs().max() + 1)
    for sign in 1, -1:
        rows = pd.DataFrame(usual + sign * np.diag(gross), columns=table.columns)
        is_alarm = occbench.score(model, rows).is_anomaly.to_numpy(bool)
        assert list(table.columns[~is_alarm]) == []
    assert not occbench.score(model, pd.DataFrame([usual], columns=table.columns)).is_anomaly[0]
