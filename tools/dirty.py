"""Measure detectors on contaminated training rows: NSL-KDD with attacks, and scans of ADBench.

Run ``python tools/dirty.py nsl-kdd --out results/dirty``, or ``scan --out results/scan``.
"""

import os
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from parts import Part, run_parts
from scipy.stats import wilcoxon
from sklearn.ensemble import IsolationForest
from sklearn.metrics import roc_auc_score
from sklearn.neighbors import LocalOutlierFactor
from sklearn.preprocessing import scale

import occbench
from occbench.common.arrays import Array
from occbench.datasets import load_dataset
from occbench.datasets.registry import SCENARIOS

HISTORY_ROWS, MIXED_IN, SEEDS = 2000, (0, 40, 100), 5
DETECTORS = "ensemble", "knn", "ebfdd", "iforest"
SCAN_ROWS, FEWEST_ANOMALIES = 2000, 10


def nsl_kdd(share: float) -> Part:
    path = Path(os.environ.get("OCCBENCH_DATA", "")) / "tables" / "nsl-kdd-train.csv"
    whole = pd.read_csv(path).drop(columns="difficulty")
    is_normal = whole.pop("attack") == "normal"
    normal, attacks, count = whole[is_normal], whole[~is_normal], round(share * HISTORY_ROWS)
    rows = []
    for detector, mixed_in, seed in product(DETECTORS, MIXED_IN, range(SEEDS)):
        model = occbench.fit(pd.concat([normal[:count], attacks[:mixed_in]]), detector, seed=seed)
        detection, false_alarms = (
            occbench.score(model, part)["is_anomaly"].mean()
            for part in (attacks[mixed_in:], normal[count:])
        )
        run = {"detector": detector, "attacks": mixed_in, "seed": seed}
        rows.append(run | {"detection_rate": detection, "false_alarm_rate": false_alarms})

    def cell(runs: pd.DataFrame) -> str:
        detection, false_alarms = runs["detection_rate"], runs["false_alarm_rate"]
        return f"{detection.mean():.0%} ({detection.min():.0%}) at {false_alarms.mean():.1%}"

    cells = pd.DataFrame(rows).groupby(["detector", "attacks"]).apply(cell).unstack()
    method = (
        f"`occbench fit`, with its defaults, on the first {count:,} normal rows of NSL-KDD's "
        "training file followed by its first few attacks. A cell has the share of the other "
        f"attacks that is caught, as the mean (and the least) of {SEEDS} seeds, and the false "
        f"alarms on {len(normal) - count} other normal rows."
    )
    shown = cells.loc[list(DETECTORS)].rename(columns="{} attacks".format).rename_axis("Detector")
    return Part("Attacks among the training rows", rows, [method, shown.to_markdown()])


def scan(share: float) -> Part:
    rows, count = [], round(share * SCAN_ROWS)
    for name in sorted(name for name in SCENARIOS if name.startswith("adbench-")):
        X, is_anomaly = _sample(name, count)
        anomaly_scores = {
            "scan": occbench.scan(pd.DataFrame(X).add_prefix("x"), seed=0)["anomaly_score"],
            "IsolationForest": -IsolationForest(random_state=0).fit(X).score_samples(X),
            "LocalOutlierFactor": -LocalOutlierFactor().fit(X).negative_outlier_factor_,
            "LocalOutlierFactor, standardised": (
                -LocalOutlierFactor().fit(scale(X)).negative_outlier_factor_
            ),
        }
        facts = {"set": name, "rows": len(X), "anomalies": is_anomaly.sum()}
        rows.append(
            facts | {way: roc_auc_score(is_anomaly, s) for way, s in anomaly_scores.items()}
        )

    areas = pd.DataFrame(rows)[list(anomaly_scores)]
    leads = areas.drop(columns="scan").rsub(areas["scan"], axis=0)
    summary = pd.DataFrame(
        {
            "Mean ROC-AUC": areas.mean().map("{:.3f}".format),
            "`scan` wins": (leads > 0).sum().map(str),
            "`scan` loses": (leads < 0).sum().map(str),
            "Wilcoxon p": leads.apply(lambda lead: f"{wilcoxon(lead).pvalue:.2g}"),
        },
        index=pd.Index(areas.columns, name="Method"),
    )
    method = (
        f"Each of {len(rows)} sets is shuffled, and cut to {count:,} rows with its own share of "
        f"anomalies, or {FEWEST_ANOMALIES} of them if that is more. Every method has its defaults, "
        "and sees no labels. LocalOutlierFactor's scores are those behind its `fit_predict`."
    )
    shown = summary.fillna("").to_markdown(disable_numparse=True)
    return Part("Ranking the rows of ADBench's sets", rows, [method, shown])


def _sample(name: str, count: int) -> tuple[Array, Array]:
    data, rng = load_dataset(name), np.random.default_rng(0)
    is_anomaly = data.labels == 1
    anomalous, normal = (rng.permutation(np.flatnonzero(s)) for s in (is_anomaly, ~is_anomaly))
    anomalous = anomalous[: max(FEWEST_ANOMALIES, round(count * is_anomaly.mean()))]
    chosen = rng.permutation(np.concatenate([anomalous, normal[: count - len(anomalous)]]))
    return data.X[chosen], is_anomaly[chosen]


if __name__ == "__main__":
    run_parts(__doc__, {"nsl-kdd": nsl_kdd, "scan": scan})
