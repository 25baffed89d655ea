"""Measure the ensemble's false alarms on new rows that are rounded more than its training rows.

Run ``python tools/rounding.py --out results/rounding``. The files are read from oddbench/,
ovrbench/ and batadal/ under OCCBENCH_DATA.
"""

import argparse
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

import occbench
from occbench.benchmarks.planning.suite_file import load_suite
from occbench.common.arrays import Array
from occbench.datasets.dataset import RowMetadata
from occbench.datasets.preprocessing import Recipe
from occbench.detectors import create
from occbench.training.train import train

DATA = Path(os.environ.get("OCCBENCH_DATA", "."))
MOST_NEW_ROWS = 1000


def macrodata() -> Iterator[tuple[str, str, Array, Array]]:
    """Yield each set's group, name, training rows and normal test rows."""
    suite = load_suite("macrodata")
    for name in suite.scenarios:
        use = "developed on" if suite.detectors["ensemble"].is_developed_on(name) else "held back"
        scenario = occbench.load_scenario(name)
        is_test = np.asarray(scenario.normal_metadata.is_test)
        yield f"MacrOData, {use}", name, scenario.normal[~is_test], scenario.normal[is_test]


def batadal() -> tuple[str, str, Array, Array]:
    """Its healthy year, shuffled so that rounding is all that sets the new rows apart."""
    table = pd.read_csv(DATA / "batadal" / "BATADAL_dataset03.csv")
    rows = table.drop(columns=["DATETIME", "ATT_FLAG"]).sample(frac=1, random_state=0).to_numpy()
    return "BATADAL", "dataset03", rows[MOST_NEW_ROWS:], rows[:MOST_NEW_ROWS]


def roundings(history: Array, new: Array) -> dict[str, Array]:
    steps = np.where(np.ptp(history, axis=0) > 0, history.std(axis=0), 1) / 100
    decimals = -np.floor(np.log10(steps)).astype(int)
    return {
        "as given": new,
        "decimals": np.column_stack(list(map(np.round, new.T, decimals))),
        "hundredths": np.round(new / steps) * steps,
        "%.4g": np.char.mod("%.4g", new).astype(float),
        "%.2f": new.round(2),
    }


def false_alarms() -> Iterator[dict[str, Any]]:
    for group, name, history, normal in [*macrodata(), batadal()]:
        versions = roundings(history, np.random.default_rng(0).permutation(normal)[:MOST_NEW_ROWS])
        for step in ("standardise", "robust"):
            detector, recipe = create("ensemble", random_state=0), Recipe((step,), is_table=True)
            score = train(detector, history, recipe, RowMetadata(), "random").score_samples
            rates = {key: np.mean(score(X) < detector.offset_) for key, X in versions.items()}
            yield {"data": group, "set": name, "step": step} | rates


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, required=True)
    out = parser.parse_args().out
    with threadpool_limits(1):
        rows = pd.DataFrame(false_alarms())
    groups = rows.drop(columns="set").groupby(["data", "step"])
    means, medians = (
        each.reset_index().to_markdown(index=False, floatfmt=".3f")
        for each in (groups.mean(), groups.median())
    )
    out.mkdir(parents=True, exist_ok=True)
    rows.round(4).to_csv(out / "rounding.csv", index=False)
    (out / "rounding.md").write_text(
        "# False alarms on rounded rows\n\n`ensemble`, at a threshold of 5%. `hundredths` "
        "rounds each column to a hundredth of its standard deviation, and `decimals` to the power "
        f"of ten below that.\n\n## Means\n\n{means}\n\n## Medians\n\n{medians}\n",
        "utf-8",
    )


if __name__ == "__main__":
    main()
