"""Check the rates that `compare` and `fit` estimate against later rows and new subjects.

Run ``python tools/own_data.py --out results/own-data [PART...]``. The files are read from tables/
and adbench/ under OCCBENCH_DATA.
"""

import argparse
import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.signal import lfilter
from threadpoolctl import threadpool_limits

import occbench
from occbench import run
from occbench.benchmarks.analysis.advice import recommended
from occbench.benchmarks.metrics import at_threshold
from occbench.benchmarks.outcome import Scores
from occbench.commands.compare import DETECTORS, comparison_suite
from occbench.datasets import load_dataset
from occbench.datasets.dataset import Excerpt
from occbench.datasets.preprocessing import Recipe
from occbench.datasets.tables.features import read_features
from occbench.detectors import create
from occbench.training.train import train

Row = dict[str, Any]
TABLES = Path(os.environ.get("OCCBENCH_DATA", "."), "tables")
METRICS = ["false_alarm_rate", "detection_rate", "macro_f1"]
FOR_LOGS = ("chi-square", "pca", "knn", "ensemble")
INDEPENDENT = ("ensemble", "knn", "ocsvm", "iforest")
STEPS = {"default": None, "standardise": ("standardise",)}
ADBENCH = ("annthyroid", "breastw", "cardio", "optdigits", "pageblocks", "spambase")


def obtained(
    history: Any,
    later: Any,
    label: str,
    normal: str,
    detectors: Sequence[str],
    step: str = "default",
    **options: Any,
) -> Iterator[Row]:
    """Train as `fit` does, and test on ``later``. The files are read once for all detectors."""
    data = read_features(history, label, normal=[normal], test=later, **options)
    is_normal, is_test = data.members([normal]), np.asarray(data.metadata.is_test)
    recipe, rows = replace(Recipe.of(data), steps=STEPS[step] or data.prepare), is_normal & ~is_test
    for name in detectors:
        detector = create(name, random_state=0)
        trained = train(detector, data.X[rows], recipe, data.metadata[rows], data.dependence)
        scores = trained.score_samples(Excerpt(data.X[is_test], data.metadata[is_test]))
        is_ok = is_normal[is_test]
        metrics = {"false_alarm_rate": float(np.mean(scores[is_ok] < detector.offset_))}
        if not is_ok.all():
            metrics = at_threshold(Scores(scores[is_ok], scores[~is_ok]), detector.offset_)
        names = {"detector": name, "step": step, "split": data.dependence}
        yield names | {metric: metrics.get(metric) for metric in METRICS}


def occupancy() -> Iterator[Row]:
    week, next_week = TABLES / "occupancy-train.txt", TABLES / "occupancy-next-week.txt"
    suite = comparison_suite([week], label="Occupancy", normal=["0"])
    results = run(suite, Path("build", "occupancy"), detectors=DETECTORS, jobs=1)
    promised = results.runs.groupby("detector")[METRICS].mean().add_prefix("promised_")
    for row in obtained(week, next_week, "Occupancy", "0", DETECTORS):
        is_chosen = row["detector"] == recommended(results)
        yield row | {"chosen": is_chosen} | promised.loc[row["detector"]].to_dict()


def pump() -> Iterator[Row]:
    history, later = _healthy_halves()
    pairs = {
        "history, then later": (TABLES / "pump-history", TABLES / "pump-later"),
        "healthy, half then half": (history, later),
    }
    for data, (history, later) in pairs.items():
        for step in STEPS:
            for row in obtained(history, later, "anomaly", "0", FOR_LOGS, step):
                yield {"data": data} | row


def faults() -> Iterator[Row]:
    """The healthy pump's second half, whose last 1,000 of 2,000 rows have one sensor at fault."""
    history, later = _healthy_halves()
    is_faulty = np.arange(2000) >= 1000
    for sensor in later.columns.drop(["datetime", "anomaly"]):
        values = later[sensor][:2000]
        trend = values.rolling(31, center=True, min_periods=1).mean()
        changes = {
            "frozen": values.iloc[1000],
            "noise tripled": trend + 3 * (values - trend),
            "10 deviations low": values - 10 * history[sensor].std(),
        }
        for fault, changed in changes.items():
            rows = later[:2000].assign(
                anomaly=is_faulty, **{sensor: values.mask(is_faulty, changed)}
            )
            for row in obtained(history, rows, "anomaly", "0", FOR_LOGS[:1]):
                yield {"fault": fault, "sensor": sensor} | row


def _healthy_halves() -> tuple[Any, Any]:
    healthy = pd.read_csv(TABLES / "pump-healthy.csv", sep=";").assign(anomaly=0)
    return healthy[: len(healthy) // 2], healthy[len(healthy) // 2 :]


def mice() -> Iterator[Row]:
    table = pd.read_csv(TABLES / "mice.csv")
    healthy = table.loc[table["Genotype"] == "Control", "mouse_id"].unique()
    for choice in range(8):
        is_aside = table["mouse_id"].isin(np.random.default_rng(choice).permutation(healthy)[:10])
        later = table[is_aside | (table["Genotype"] != "Control")]
        for row in obtained(table[~is_aside], later, "Genotype", "Control", DETECTORS):
            yield {"choice": choice} | row


def independent() -> Iterator[Row]:
    """Shuffled rows: up to 1,500 normal ones train, and up to 3,000 others are tested."""
    kdd = pd.read_csv(TABLES / "nsl-kdd-train.csv").drop(columns="difficulty")
    ai4i = pd.read_csv(TABLES / "ai4i2020.csv").iloc[:, 2:9]
    tables = {
        "nsl-kdd": kdd.assign(label=kdd["attack"] != "normal").drop(columns="attack"),
        "ai4i": ai4i.rename(columns={"Machine_failure": "label"}),
    }
    for name in ADBENCH:
        data = load_dataset(f"adbench-{name}")
        tables[name] = pd.DataFrame(data.X).add_prefix("x").assign(label=data.labels)
    for name, table in tables.items():
        for seed in range(2):
            rows = table.astype({"label": int}).sample(frac=1, random_state=seed)
            normal = rows[rows["label"] == 0]
            history = normal[: min(1500, len(normal) * 2 // 3)]
            later = rows.drop(history.index)[:3000]
            for step in STEPS:
                for row in obtained(history, later, "label", "0", INDEPENDENT, step):
                    yield {"data": name, "seed": seed} | row


def transformer() -> Iterator[Row]:
    """ETTh1, trained on its first three months. In a freeze, a sensor repeats for twelve hours."""
    log = pd.read_csv(TABLES / "ETTh1.csv")
    is_later = pd.to_datetime(log["date"]) >= "2016-10-01"
    sensors = log[is_later].drop(columns="date")
    runs = sensors.ne(sensors.shift()).cumsum()
    is_frozen = runs.apply(lambda run: run.map(run.value_counts()) >= 12).any(axis=1)
    freezes = is_frozen.ne(is_frozen.shift()).cumsum()[is_frozen]
    model = occbench.fit(log[~is_later])
    for reference, frozen in {"following": False, "frozen": True}.items():
        is_alarm = occbench.score(model, log[is_later], frozen=frozen)["is_anomaly"]
        yield {
            "reference": reference,
            "alarm_rate": is_alarm.mean(),
            "detection_rate": is_alarm[is_frozen].mean(),
            "caught": is_alarm[is_frozen].groupby(freezes).any().mean(),
        }


def stationary() -> Iterator[Row]:
    """Six related AR(1) sensors. One is at fault for the last 300 of 4,000 minutes."""
    for seed in range(100, 140):
        rng = np.random.default_rng(seed)
        noise = rng.normal(size=(4000, 6)) + rng.normal(size=(4000, 1)) * rng.uniform(size=6)
        X = lfilter([1], [1, -rng.uniform(0, 0.8)], noise, axis=0)
        sensor = X[3700:, seed % 6].copy()
        for fault, readings in {"frozen": sensor[0], "noise tripled": 3 * sensor}.items():
            X[3700:, seed % 6] = readings
            table = _log(X, np.arange(4000) >= 3700, "min")
            for row in obtained(table[:2000], table[2000:], "label", "0", FOR_LOGS[:1]):
                yield {"fault": fault, "seed": seed} | row


def generated() -> Iterator[Row]:
    """Six noisy sensors, 600 hours then 600 more. In the last 24, one is five deviations off."""
    for kind, disturbance in DISTURBANCES.items():
        for seed in range(10, 20):
            rng = np.random.default_rng(seed)
            X = rng.normal(size=(1200, 6)) + disturbance(rng)
            X[-24:, seed % 6] += 5
            table = _log(X, np.arange(1200) >= 1200 - 24, "h")
            for row in obtained(table[:600], table[600:], "label", "0", FOR_LOGS[:1]):
                yield {"data": kind, "seed": seed} | row


def _log(X: Any, is_faulty: Any, step: str) -> Any:
    time = pd.date_range("2026-01-05", periods=len(X), freq=step)
    return pd.DataFrame(X).add_prefix("x").assign(time=time, label=is_faulty.astype(int))


def _walks(rng: np.random.Generator, count: int) -> Any:
    return rng.normal(size=(1200, count)).cumsum(axis=0) / 600**0.5


DISTURBANCES: dict[str, Callable[[np.random.Generator], Any]] = {
    "none": lambda rng: 0,
    "two trends": lambda rng: np.linspace(0, 2, 1200)[:, None] * [3, 8, 0, 0, 0, 0],
    "two random walks": lambda rng: _walks(rng, 6) * [15, 15, 0, 0, 0, 0],
    "one walk in all": lambda rng: _walks(rng, 1) * rng.uniform(8, 22, size=6),
    "a slight walk in each": lambda rng: 2 * _walks(rng, 6),
    "a large walk in each": lambda rng: 10 * _walks(rng, 6),
}
# Each part, and the columns by which its summary groups the rows.
PARTS = {
    occupancy: ["detector", "chosen"],
    pump: ["data", "step", "detector"],
    faults: ["fault"],
    mice: ["split", "detector"],
    independent: ["step", "detector"],
    transformer: ["reference"],
    stationary: ["fault"],
    generated: ["data"],
}


def summary(out: Path) -> str:
    sections = ["# Promised and obtained\n\nMeans of the CSV files beside this one."]
    for part, keys in PARTS.items():
        if (path := out / f"{part.__name__}.csv").exists():
            rows = pd.read_csv(path).dropna(axis=1, how="all")
            metrics = list(rows.select_dtypes(float))
            means = rows.groupby(keys, sort=False)[metrics].mean().reset_index()
            table = means.replace(np.nan, None).to_markdown(index=False, floatfmt=".3f")
            sections.append(f"## {part.__name__.capitalize()}\n\n{table}")
    return "\n\n".join(sections) + "\n"


def main() -> None:
    parts = {part.__name__: part for part in PARTS}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(parts))
    arguments = parser.parse_args()
    arguments.out.mkdir(parents=True, exist_ok=True)
    with threadpool_limits(1):
        for name in arguments.parts or parts:
            pd.DataFrame(parts[name]()).round(4).to_csv(arguments.out / f"{name}.csv", index=False)
            (arguments.out / "summary.md").write_text(summary(arguments.out), "utf-8")


if __name__ == "__main__":
    main()
