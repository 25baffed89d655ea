"""Follow real streams whose normal class changes: partial_fit, refitting and a frozen model.

Run ``python tools/drift.py --out results/drift``.
"""

import argparse
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from sklearn.metrics import roc_auc_score
from threadpoolctl import threadpool_limits

from occbench.common.arrays import Array
from occbench.datasets import Dataset, load_dataset
from occbench.detectors import RBFDD

NORMAL_CLASSES = {"mnist": (0, 4, 7), "fashion-mnist": (0, 7, 1)}
BATCH_ROWS, WINDOW_ROWS, ANOMALY_ROWS = 100, 500, 300
PHASE_BATCHES = 24
CHANGE_BATCHES = {"abrupt": 1, "gradual": 16}
FALSE_ALARM_RATE = 0.05

# Each is given the model and all the rows so far, and learns from the latest batch in its own way.
UPDATES: dict[str, Callable[[RBFDD, Array], object]] = {
    "frozen": lambda model, seen: None,
    "refitted": lambda model, seen: model.fit(seen[-WINDOW_ROWS:]),
    "partial_fit": lambda model, seen: model.partial_fit(seen[-BATCH_ROWS:]),
}
COLOURS = {"frozen": "#8a8a8a", "refitted": "#E69F00", "partial_fit": "#0072B2"}
METRICS = {
    "roc_auc": "ROC-AUC",
    "false_alarm_rate": "False-alarm rate",
    "detection_rate": "Detection rate",
}


@dataclass(frozen=True)
class Stream:
    normal: Array
    """A window of rows to start from, and then every batch. No row comes twice."""
    anomalous: list[Array]
    """For each batch, rows of the classes that are not normal then, former ones included."""


def class_shares(n_classes: int, change: str) -> Array:
    """Return each normal class's share of each batch."""
    batches = np.arange(n_classes * PHASE_BATCHES)[:, None]
    starts = PHASE_BATCHES * np.arange(1, n_classes)
    place = np.clip((batches - starts + 1) / CHANGE_BATCHES[change], 0, 1).sum(axis=1)
    return np.maximum(1 - np.abs(place[:, None] - np.arange(n_classes)), 0)


def make_stream(data: Dataset, classes: tuple[int, ...], change: str, seed: int) -> Stream:
    rng = np.random.default_rng(seed)
    shares = class_shares(len(classes), change)
    labels = np.concatenate(
        [np.full(WINDOW_ROWS, classes[0]), *(rng.choice(classes, BATCH_ROWS, p=p) for p in shares)]
    )
    normal = np.empty(len(labels), dtype=int)
    for label in classes:
        members, places = np.flatnonzero(data.labels == label), labels == label
        normal[places] = rng.choice(members, places.sum(), replace=False)
    unseen = np.delete(np.arange(len(data.labels)), normal)
    anomalous = [
        rng.choice(unseen[~np.isin(data.labels[unseen], np.compress(p, classes))], ANOMALY_ROWS)
        for p in shares
    ]

    pixels = [np.divide(data.X[at], data.divisor, dtype=np.float32) for at in (normal, *anomalous)]
    return Stream(pixels[0], pixels[1:])


def follow(stream: Stream, method: str, seed: int) -> Iterator[dict[str, float]]:
    """Test on each batch, and only then learn from it. Only the learning is timed."""
    model = RBFDD(memory=WINDOW_ROWS, threshold=FALSE_ALARM_RATE, random_state=seed)
    model.fit(stream.normal[:WINDOW_ROWS])
    is_normal = np.arange(BATCH_ROWS + ANOMALY_ROWS) < BATCH_ROWS
    for batch, anomalous in enumerate(stream.anomalous):
        seen = stream.normal[: WINDOW_ROWS + (batch + 1) * BATCH_ROWS]
        margins = model.decision_function(np.vstack([seen[-BATCH_ROWS:], anomalous]))
        n_kernels, began = len(model.centres_), time.process_time()
        UPDATES[method](model, seen)
        seconds = time.process_time() - began
        yield {
            "batch": batch,
            "roc_auc": roc_auc_score(is_normal, margins),
            "false_alarm_rate": float(np.mean(margins[is_normal] < 0)),
            "detection_rate": float(np.mean(margins[~is_normal] < 0)),
            "n_kernels": n_kernels,
            "update_seconds": seconds,
        }


def measure(repeats: int) -> pd.DataFrame:
    records = []
    for name, classes in NORMAL_CLASSES.items():
        data = load_dataset(name)
        for change, repeat in product(CHANGE_BATCHES, range(repeats)):
            stream = make_stream(data, classes, change, repeat)
            for method in UPDATES:
                run = {"stream": f"{name}, {change}", "method": method, "repeat": repeat}
                records += [run | record for record in follow(stream, method, repeat)]
    return pd.DataFrame(records)


def summary(batches: pd.DataFrame) -> str:
    repeats = batches["repeat"].nunique()
    runs = batches.groupby(["stream", "method"], sort=False)
    means = runs[list(METRICS)].mean().rename(columns=METRICS)
    means["Seconds"] = runs["update_seconds"].sum() / repeats
    adapted, refitted = (means.xs(name, level="method") for name in ("partial_fit", "refitted"))
    gap = adapted["ROC-AUC"] - refitted["ROC-AUC"]
    share = adapted["Seconds"] / refitted["Seconds"]
    costs = pd.DataFrame({"ROC-AUC less refitting's": gap, "Share of refitting's time": share})
    orders = "; ".join(f"{name} {' → '.join(map(str, c))}" for name, c in NORMAL_CLASSES.items())
    paragraphs = [
        "# RBFDD under drift",
        f"Normal classes: {orders}. Means over {batches['batch'].nunique()} batches of "
        f"{BATCH_ROWS} rows and {repeats} repeats; each batch is tested before it is learned. "
        f"The refitted model trains anew on the latest {WINDOW_ROWS} rows at every batch. The "
        f"nominal false-alarm rate is {FALSE_ALARM_RATE:g}. Seconds are the processor time of "
        "all of a stream's updates, on one thread.",
        _table(means),
        "`partial_fit` beside refitting:",
        _table(costs),
        "![Each measure over time](drift.png)",
    ]
    return "\n\n".join(paragraphs) + "\n"


def _table(frame: pd.DataFrame) -> str:
    headings = {"stream": "Stream", "method": "Model"}
    return frame.reset_index().rename(columns=headings).to_markdown(index=False, floatfmt=".3f")


def plot(batches: pd.DataFrame) -> Figure:
    figure = Figure(figsize=(13, 7.5), layout="constrained")
    streams = batches.groupby("stream", sort=False)
    grid = figure.subplots(len(METRICS), streams.ngroups, sharex=True, sharey="row")
    for column, (stream, rows) in zip(grid.T, streams, strict=True):
        name, change = stream.split(", ")
        classes = NORMAL_CLASSES[name]
        column[0].set_title(f"{stream}: {' → '.join(map(str, classes))}")
        column[-1].set_xlabel(f"Batch of {BATCH_ROWS} normal rows")
        for axes, (key, label) in zip(column, METRICS.items(), strict=True):
            for method, run in rows.groupby("method", sort=False):
                axes.plot(run.groupby("batch")[key].mean(), color=COLOURS[method], label=method)
            for start in PHASE_BATCHES * np.arange(1, len(classes)) - 0.5:
                axes.axvspan(start, start + CHANGE_BATCHES[change], color="0.92", label="change")
            if key == "false_alarm_rate":
                axes.axhline(FALSE_ALARM_RATE, color="black", linestyle=":", label="nominal rate")
                axes.set_yscale("function", functions=(lambda y: np.sqrt(np.abs(y)), np.square))
                axes.set_yticks([0, 0.01, FALSE_ALARM_RATE, 0.2, 0.5, 1])
            axes.set(ylabel=label, ylim=(0, 1.02))
            axes.spines[["top", "right"]].set_visible(False)
            axes.label_outer()
    handles, labels = grid[1, 0].get_legend_handles_labels()
    legend = dict(zip(labels, handles, strict=True))
    figure.legend(legend.values(), legend, loc="outside upper center", ncols=5, frameon=False)
    return figure


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, required=True, help="the folder to write")
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    if arguments.repeats < 1:
        parser.error("--repeats must be at least 1")

    # Loads the compiled steps and their BLAS, so that neither escapes the limit or gets timed.
    RBFDD().fit(np.random.default_rng(0).normal(size=(WINDOW_ROWS, 2)))
    with threadpool_limits(1):
        batches = measure(arguments.repeats)

    out = arguments.out
    out.mkdir(parents=True, exist_ok=True)
    batches.to_csv(out / "batches.csv", index=False, float_format="%.5g")
    (out / "summary.md").write_text(text := summary(batches), encoding="utf-8")
    figure = plot(batches)
    figure.savefig(out / "drift.png", dpi=130)
    figure.savefig(out / "drift.pdf", metadata={"CreationDate": None})
    print(text)


if __name__ == "__main__":
    main()
