"""Add a small model, and its scores, for each detector that has none in the current format.

The files here stand for those that users hold. Never remake one to get a test to pass.
"""

from pathlib import Path

import numpy as np
import pandas as pd

import occbench
from occbench.detectors import available
from occbench.models.model_file.archive import FORMAT

SMALL = {
    "iforest": {"n_estimators": 2, "max_samples": 16},
    "dte": {"hidden_sizes": [8, 8], "max_steps": 50},
    "deep-svdd": {"hidden_sizes": [4], "code_size": 2},
    "goad": {"n_transformations": 4, "transformed_size": 2},
}


def tables():
    """Return training rows, with a constant and a sentinel, and a few rows to score."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal([5, 900], [1, 50], (100, 2)).round(1), columns=["a", "b"])
    table = table.assign(kind=rng.choice(["x", "y"], len(table)), c=1)
    table.loc[::10, "b"] = -9999
    new = {"a": [5, None, 7, 12, 5, 5], "b": [900, 880, 990, 900, -9999, 900]}
    return table, pd.DataFrame(new | {"kind": list("xyxzyx"), "c": [1, 1, 1, 1, 1, 2]})


def add(stem, table, new, name, **options):
    path = Path(__file__).with_name(f"{FORMAT}-{stem}.model")
    if not path.exists():
        occbench.Model.save(model := occbench.fit(table, name, **options), path)
        new.join(occbench.score(model, new)).to_csv(path.with_suffix(".csv"), index=False)


def main():
    table, new = tables()
    for name in available():
        add(name, table, new, name, params=SMALL.get(name))
    add("foreign", table, new, "sklearn.svm.OneClassSVM")
    members = ["columns", "knn", {"iforest": SMALL["iforest"]}]
    add("nested", table, new, "ensemble", params={"members": members})

    rng, hours = np.random.default_rng(0), np.arange(240).repeat(2)
    log = pd.DataFrame({"time": pd.Timestamp("2026-01-01") + pd.to_timedelta(hours, "h")})
    log["pump"], log["litres"] = ["a", "b"] * 240, rng.uniform(8, 9, 480).cumsum().round(2)
    log["heat"] = (np.sin(hours * np.pi / 12) + rng.normal([0, 5] * 240, 0.1)).round(2)
    add("log", log, log[-12:].reset_index(drop=True).replace("b", "new"), None)

    rng, trend = np.random.default_rng(0), np.linspace(0, 9, 600)
    drifting = pd.DataFrame(rng.normal(size=(600, 4)) / 9, columns=list("abcd"))
    drifting += np.column_stack([trend, 2 * trend, np.cos(trend), 0 * trend])
    add("drift", drifting, drifting[::150].round(2) + 0.3, "rbfdd", split="ordered")


if __name__ == "__main__":
    main()
