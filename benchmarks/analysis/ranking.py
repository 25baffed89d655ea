"""The one ranking of which every table, sentence and diagram is a view."""

import json
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, Self

import pandas as pd

from occbench.benchmarks.metrics import Metric, check_metric, check_time_order
from occbench.benchmarks.records.results import Results
from occbench.benchmarks.records.runs_csv import NOT_RUN, OK, in_columns, row_suffix
from occbench.benchmarks.statistics.confidence_intervals import Estimate
from occbench.common.lists import as_list
from occbench.common.wording import check_name, percentage, span
from occbench.detectors.thresholds import LABELLED_RULES
from occbench.splitting.split import is_fixed

MEASURED = {"contamination": "true_contamination", "train_rows": "n_train"}
"""For each such axis, the column of runs.csv that has the value really obtained."""


@dataclass(frozen=True, eq=False)
class Ranking:
    """Each frame has a column per detector, and a row per scenario at each point of any sweep."""

    results: Results
    metric_name: str
    reference: str | None
    whole: Results
    """The run, before any detectors or scenarios were left out."""

    @classmethod
    def of(
        cls,
        results: Results,
        metric: str | None = None,
        *,
        reference: str | None = None,
        detectors: Any = None,
        finished: bool = False,
    ) -> Self:
        """Rank by ``metric``, and test ``reference`` against the rest. Both default to the suite's.

        ``detectors`` keeps only those, in that order. ``finished`` keeps only the scenarios on
        which none of them failed.
        """
        detectors = as_list(detectors)
        name = check_metric(metric or results.record.metric, results.metrics)
        check_time_order(name, {n: each.dependence for n, each in results.record.scenarios.items()})
        if (results.finished.groupby(["scenario", "detector"])[name].count() == 0).any():
            raise ValueError(f"{results.folder} does not record {name}; run its suite again")
        kept = _narrowed(results, detectors, finished) if detectors or finished else results
        labels = list(kept.runs["detector"].unique())
        if reference is not None:
            check_name("detector", reference, labels)
        elif results.record.reference in labels:
            reference = results.record.reference
        return cls(kept, name, reference, results)

    def by(self, metric: str) -> Self:
        return replace(self, metric_name=metric)

    @cached_property
    def parts(self) -> list[Self]:
        """A ranking for each point of a sweep. Each is ranked and tested on its own."""
        points = self.results.points
        return [replace(self, results=self.results.at(p)) for p in points] if points[1:] else [self]

    @property
    def metric(self) -> Metric:
        return self.results.metrics[self.metric_name]

    @cached_property
    def title(self) -> str:
        """The metric's name, with a warning if thresholds were set on the test labels."""
        if not self.uses_test_labels.any(axis=None):
            return self.metric.title
        which = "thresholds" if self.uses_test_labels.all(axis=None) else "some thresholds"
        return f"{self.metric.title} ({which} use test labels)"

    @cached_property
    def decimals(self) -> int:
        """Three, or more where a plug-in's metric would print as zeros."""
        largest = self.mean.abs().max(axis=None)
        is_small = self.metric.smallest is None and 0 < largest < 0.1
        return 2 - math.floor(math.log10(largest)) if is_small else 3

    @cached_property
    def mean(self) -> pd.DataFrame:
        """NaN where any repeat failed: the mean of those that finished would be biased."""
        return self.mean_of(self.metric_name)

    @cached_property
    def std(self) -> pd.DataFrame:
        return self.per_config(self.results.runs[self.metric_name], "std").mask(self.failed > 0)

    @cached_property
    def failed(self) -> pd.DataFrame:
        """The number of repeats that failed."""
        return self.per_config(~self.results.runs["status"].isin([OK, NOT_RUN]), "sum")

    @cached_property
    def not_run(self) -> pd.DataFrame:
        """Whether none of the merged runs had a configuration. That is not a failure."""
        return self.per_config(self.results.runs["status"] == NOT_RUN, "any")

    @cached_property
    def degenerate(self) -> pd.DataFrame:
        """The number of repeats in which the threshold flagged nothing or everything."""
        runs = self.results.runs
        is_degenerate = (runs["n_flagged"] == 0) | (runs["n_flagged"] == runs["n_test"])
        return self.per_config(is_degenerate.fillna(False).astype(int), "sum")

    @cached_property
    def uses_test_labels(self) -> pd.DataFrame:
        """Whether the value rests on a threshold that looked at the test labels."""
        is_labelled = self.results.runs["threshold"].isin(LABELLED_RULES)
        return self.per_config(is_labelled & self.metric.needs_threshold, "any")

    @cached_property
    def counted(self) -> list[str]:
        """The scenarios that every detector ran and some finished. Only these are compared."""
        return list(self.mean.index[self.mean.notna().any(axis=1) & ~self.not_run.any(axis=1)])

    @cached_property
    def contenders(self) -> list[str]:
        """The detectors that finished every counted scenario. Only these are ranked and tested.

        Ranking a failure last would count it as a loss, and dropping the scenario would change the
        other detectors' ranks.
        """
        is_whole = self.mean.loc[self.counted].notna().all()
        return list(self.mean.columns[is_whole]) if self.counted else []

    @cached_property
    def ranks(self) -> pd.DataFrame:
        if self.parts[1:]:
            each = [part.ranks.add_suffix(part._suffix, axis=0) for part in self.parts]
            return pd.concat(each).reindex_like(self.mean)
        contested = self.mean.loc[self.counted, self.contenders]
        return ranked(contested, self.metric).reindex_like(self.mean)

    @property
    def mean_ranks(self) -> pd.Series:
        """The contenders', best first."""
        return self.ranks[self.contenders].mean().sort_values(kind="stable")

    @property
    def overall(self) -> pd.Series:
        """Each contender's mean over the scenarios."""
        return self.mean.loc[self.counted].mean(skipna=False)

    @cached_property
    def estimates(self) -> dict[tuple[str, str], Estimate]:
        """By row and detector, for the configurations that have a confidence interval."""
        if self.parts[1:]:
            return {
                (scenario + part._suffix, label): estimate
                for part in self.parts
                for (scenario, label), estimate in part.estimates.items()
            }
        record, runs = self.results.record, self.results.runs.sort_values("repeat")
        by_config, found = runs.groupby(["scenario", "detector"]), {}
        for config in record.configs:
            place, scenario = (config.scenario, config.label), record.scenarios[config.scenario]
            design = config.jackknife, scenario.split, scenario.train_fraction, scenario.copies[0]
            searched = config.selection_variances.get(self.metric_name, 0)
            repeats = by_config.get_group(place)
            if estimate := Estimate.of(repeats, self.metric_name, *design, searched):
                found[place] = estimate
        return found

    @cached_property
    def interval(self) -> tuple[pd.DataFrame, pd.DataFrame]:
        """The ends of each mean's 95% confidence interval. NaN where there is no estimate."""
        low, high = self.mean * math.nan, self.mean * math.nan
        for place, estimate in self.estimates.items():
            low.at[place], high.at[place] = estimate.interval()
        return low, high

    @cached_property
    def splits(self) -> pd.Series:
        """The kind of split in each row."""
        names = self.results.runs["scenario"].groupby(self._rows, sort=False).first()
        return names.map(lambda name: self.results.record.scenarios[name].split)

    @property
    def fixed(self) -> list[str]:
        """The rows whose repeats share one split, and so differ only in the detector's seed."""
        return [str(row) for row, split in self.splits.items() if is_fixed(split)]

    def text(self, value: float) -> str:
        """Format a value of the metric for a sentence."""
        return f"{value:z.{self.decimals}f}"

    def mean_of(self, column: str) -> pd.DataFrame:
        """Any numeric column of runs.csv, averaged over each configuration's repeats."""
        values = self.results.runs[column].astype(float)
        return self.per_config(values, "mean").mask(self.per_config(values.isna(), "any"))

    def per_config(self, values: pd.Series, how: str) -> pd.DataFrame:
        places, rows, detectors = self._grid
        found = values.groupby(places).agg(how).reindex(range(len(rows) * len(detectors)))
        return pd.DataFrame(found.to_numpy().reshape(len(rows), -1), rows, detectors)

    @cached_property
    def _grid(self) -> tuple[Any, pd.Index, pd.Index]:
        """Each trial's place in a flattened frame, and the labels. Grouping by names is slow."""
        row, rows = self._rows.factorize()
        column, detectors = self.results.runs["detector"].factorize()
        return row * len(detectors) + column, rows.rename("scenario"), detectors.rename("detector")

    @cached_property
    def _rows(self) -> pd.Series:
        """The name of each trial's row."""
        names = self.results.runs["scenario"]
        for axis in self.results.record.axes if self.results.points[1:] else ():
            names = names + self.results.runs[axis].map(partial(row_suffix, axis))
        return names.rename("scenario")

    @property
    def _suffix(self) -> str:
        return "".join(row_suffix(*each) for each in in_columns(self.results.points[0]).items())


def ranked(means: pd.DataFrame, metric: Metric) -> pd.DataFrame:
    """Rank each row, 1 for the best. Ties share a rank."""
    # Equal means that were summed in different orders still tie.
    return means.round(12).rank(axis=1, ascending=not metric.higher_is_better)


def is_selected_on_test(results: Results) -> bool:
    record = results.record
    return record.selection == "test" and any(config.searched for config in record.configs)


def _narrowed(results: Results, detectors: Sequence[str] | None, finished: bool) -> Results:
    runs, known = results.runs, list(results.runs["detector"].unique())
    labels = list(dict.fromkeys(detectors or known))
    for name in labels:
        check_name("detector", name, known)
    runs = pd.concat([runs[runs["detector"] == name] for name in labels], ignore_index=True)
    if finished:
        runs = runs[~runs["scenario"].isin(runs["scenario"][runs["status"] != OK])]
        if runs.empty:
            raise ValueError("no scenario was finished by every detector; leave some out")
    kept = set(runs["scenario"])
    configs = [c for c in results.record.configs if c.label in labels and c.scenario in kept]
    record = results.record.model_copy(update={"configs": configs})
    return replace(results, record=record, runs=runs.reset_index(drop=True))


def point_title(part: Results, without: str | None = None) -> str:
    return ", ".join(setting(part, axis) for axis in part.points[0] if axis != without)


def with_point(part: Results) -> str:
    """The end of a title, which is empty if there is no sweep."""
    return f", with {point_title(part)}" if part.points[0] else ""


def setting(part: Results, axis: str) -> str:
    value = part.points[0][axis]
    if axis not in MEASURED:
        return f"{axis} = {value if isinstance(value, str) else json.dumps(value)}"
    assert isinstance(value, int | float)
    if axis == "contamination":
        return f"{true_share(part, value)} anomalies in training" if value else "clean training"
    real = part.runs[MEASURED[axis]].dropna()
    limit = f" (limit {value:,})" if (real != value).any() else ""
    return f"{span(real if len(real) else [value])} training rows{limit}"


def true_share(results: Results, asked: float) -> str:
    """The contamination as measured. If no trial records it, it was at most what was asked for.

    Where a share was ``asked`` for, the clean trials are another level's. A natural one may be 0.
    """
    shares = results.runs[MEASURED["contamination"]].dropna()
    real = shares[shares > 0] if asked else shares
    return span(real, percentage) if len(real) else "up to " * bool(asked) + percentage(asked)
