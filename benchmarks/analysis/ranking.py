"""The one ranking of which every table, sentence and diagram is a view."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from scipy import stats

from occbench.benchmarks.metrics import Metric, check_metric
from occbench.benchmarks.records.results import Results
from occbench.benchmarks.records.runs import OK


@dataclass(frozen=True, eq=False)
class Ranking:
    """Each frame has a row per scenario and a column per detector."""

    results: Results
    metric_name: str
    mean: pd.DataFrame
    """NaN where any repeat failed: the repeats that survived are no fair sample."""
    std: pd.DataFrame
    failed: pd.DataFrame
    """The number of repeats that failed."""
    degenerate: pd.DataFrame
    """The number of repeats in which the threshold flagged nothing or everything."""

    @classmethod
    def of(cls, results: Results, metric: str | None = None) -> Self:
        name, runs = check_metric(metric or results.record.metric, results.metrics), results.runs

        def per_cell(values: pd.Series, how: str) -> pd.DataFrame:
            cells = values.groupby([runs["scenario"], runs["detector"]]).agg(how).unstack()
            return cells.loc[runs["scenario"].unique(), runs["detector"].unique()]

        failed = per_cell(runs["status"] != OK, "sum")
        is_degenerate = (runs["n_flagged"] == 0) | (runs["n_flagged"] == runs["n_test"])
        return cls(
            results,
            name,
            mean=per_cell(runs[name], "mean").mask(failed > 0),
            std=per_cell(runs[name], "std").mask(failed > 0),
            failed=failed,
            degenerate=per_cell(is_degenerate.fillna(False).astype(int), "sum"),
        )

    @property
    def metric(self) -> Metric:
        return self.results.metrics[self.metric_name]

    @property
    def ranks(self) -> pd.DataFrame:
        return ranked(self.mean, self.metric)

    @property
    def interval(self) -> tuple[pd.DataFrame, pd.DataFrame]:
        """The ends of each mean's 95% confidence interval, within the metric's range."""
        margin = stats.t.ppf(0.975, self.results.repeats - 1) * self.std * self.error_factor
        return (self.mean - margin).clip(0), (self.mean + margin).clip(0, self.metric.largest)

    @property
    def error_factor(self) -> float:
        """Turns a spread over overlapping splits into a standard error (Nadeau and Bengio)."""
        share = next(iter(self.results.record.scenarios.values())).train_fraction
        return float(np.sqrt(1 / self.results.repeats + (1 - share) / share))

    def groups(self) -> dict[str, list[str]]:
        """The scenarios by contamination. A data set counts once in each test across them."""
        levels: dict[float, dict[str, None]] = {}
        for cell in self.results.record.cells:
            levels.setdefault(0, {})[cell.scenario] = None
        if len(levels) < 2:
            return {"": list(self.mean.index)}
        return {
            f"{level * 100:g}% anomalies in training" if level else "clean training": list(names)
            for level, names in levels.items()
        }


def ranked(means: pd.DataFrame, metric: Metric) -> pd.DataFrame:
    """Rank each row, 1 for the best. Ties share a rank, and failures share the last ones."""
    # Equal means that were summed in different orders still tie.
    return means.round(12).rank(axis=1, ascending=not metric.higher_is_better, na_option="bottom")
