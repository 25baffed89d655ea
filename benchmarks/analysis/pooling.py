"""Pool a family of scenarios into one result, so that a source with many files counts once."""

import numpy as np
import pandas as pd

from occbench.benchmarks.metrics import from_rates
from occbench.benchmarks.planning.sections import FAMILY_METRICS
from occbench.benchmarks.records.runs_csv import OK

EVERY_ROW = "flag every row"
# With one score and an alarm for all rows, the only episode touches an incident.
_OF_EVERY_ROW = {"roc_auc": 0.5, "vus_pr": np.nan, "detection_rate": 1, "false_alarm_rate": 1}
_OF_EVERY_ROW |= {"events_caught": 1, "delay": 0, "false_episodes": 0}


def by_detector(runs: pd.DataFrame, detectors: list[str]) -> pd.DataFrame:
    """Return a row of metrics for each detector, and one for `EVERY_ROW`, from a family's runs.

    Each repeat is pooled, and the repeats are averaged. A detector that did not finish them all
    has an empty row.
    """
    own = {name: runs[runs["detector"] == name] for name in detectors}
    finished = {name: each for name, each in own.items() if (each["status"] == OK).all()}
    if finished:  # Every detector is tested on the same rows.
        finished[EVERY_ROW] = next(iter(finished.values())).assign(**_OF_EVERY_ROW)
    means = {
        name: pd.DataFrame(_pooled(repeat) for _, repeat in each.groupby("repeat")).mean()
        for name, each in finished.items()
    }
    return pd.DataFrame(means, FAMILY_METRICS, [*detectors, EVERY_ROW], dtype=float).T


def _pooled(runs: pd.DataFrame) -> dict[str, float]:
    n_test, n_normal, n_incidents = (
        runs[name].to_numpy(float, na_value=np.nan)
        for name in ("n_test", "n_test_normal", "n_incidents")
    )
    n_anomalous = n_test - n_normal
    # Weighting rates by their denominators gives the rate of the summed counts.
    weights = {
        "detection_rate": n_anomalous,
        "false_alarm_rate": n_normal,
        "events_caught": n_incidents,
        "delay": n_incidents,
        "false_episodes": n_normal,
        # Each scenario has its own model, and so its own scale of scores. These cannot be pooled.
        "roc_auc": None,
        "vus_pr": None,
    }
    found = {name: float(np.average(runs[name], weights=each)) for name, each in weights.items()}
    rates = found["false_alarm_rate"], found["detection_rate"]
    return found | {"f1": from_rates(*rates, n_normal.sum(), n_anomalous.sum())["f1"]}
