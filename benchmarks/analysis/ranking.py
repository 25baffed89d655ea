"""The one ranking of which every table, sentence and diagram is a view."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, Self

import pandas as pd

from occbench.benchmarks.estimates import Estimate
from occbench.benchmarks.metrics import Metric, check_metric
from occbench.benchmarks.records.results import Results
from occbench.benchmarks.records.runs import NOT_RUN, OK, in_columns
from occbench.benchmarks.splitting.split import is_fixed
from occbench.common.names import check_name
from occbench.detectors.thresholds import LABELLED_RULES

if TYPE_CHECKING:
    from occbench.benchmarks.report.tables import Format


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
        detectors: Sequence[str] | None = None,
        finished: bool = False,
    ) -> Self:
        """Rank by ``metric``, and test ``reference`` against the rest. Both default to the suite's.

        ``detectors`` keeps only those, in that order. ``finished`` keeps only the scenarios on
        which none of them failed.
        """
        name = check_metric(metric or results.record.metric, results.metrics)
        done = results.runs[results.runs["status"] == OK]
        if (done.groupby(["scenario", "detector"])[name].count() == 0).any():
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
        """A ranking for each point of a sweep. Ranks and tests never cross from one to another."""
        points = self.results.points
        return [replace(self, results=self.results.at(p)) for p in points] if points[1:] else [self]

    @property
    def metric(self) -> Metric:
        return self.results.metrics[self.metric_name]

    @cached_property
    def title(self) -> str:
        """The metric's name, which owns up to any use of the test labels wherever it goes."""
        if not self.cut_on_labels.any(axis=None):
            return self.metric.title
        which = "thresholds" if self.cut_on_labels.all(axis=None) else "some thresholds"
        return f"{self.metric.title} ({which} use test labels)"

    @cached_property
    def decimals(self) -> int:
        """Three, or more where a plug-in's metric would print as zeros."""
        largest = self.mean.abs().max(axis=None)
        is_small = self.metric.smallest is None and 0 < largest < 0.1
        return 2 - math.floor(math.log10(largest)) if is_small else 3

    @cached_property
    def mean(self) -> pd.DataFrame:
        """NaN where any repeat failed: the repeats that survived are no fair sample."""
        return self.mean_of(self.metric_name)

    @cached_property
    def std(self) -> pd.DataFrame:
        return self.per_cell(self.results.runs[self.metric_name], "std").mask(self.failed > 0)

    @cached_property
    def failed(self) -> pd.DataFrame:
        """The number of repeats that failed."""
        return self.per_cell(~self.results.runs["status"].isin([OK, NOT_RUN]), "sum")

    @cached_property
    def not_run(self) -> pd.DataFrame:
        """Whether a cell is a gap between merged runs, which says nothing of its detector."""
        return self.per_cell(self.results.runs["status"] == NOT_RUN, "any")

    @cached_property
    def degenerate(self) -> pd.DataFrame:
        """The number of repeats in which the threshold flagged nothing or everything."""
        runs = self.results.runs
        is_degenerate = (runs["n_flagged"] == 0) | (runs["n_flagged"] == runs["n_test"])
        return self.per_cell(is_degenerate.fillna(False).astype(int), "sum")

    @cached_property
    def cut_on_labels(self) -> pd.DataFrame:
        """Whether the figure rests on a threshold that looked at the test labels."""
        is_labelled = self.results.runs["threshold"].isin(LABELLED_RULES)
        return self.per_cell(is_labelled & self.metric.needs_threshold, "any")

    @cached_property
    def counted(self) -> list[str]:
        """The scenarios that every detector ran and some finished. No others compare them."""
        return list(self.mean.index[self.mean.notna().any(axis=1) & ~self.not_run.any(axis=1)])

    @cached_property
    def contenders(self) -> list[str]:
        """The detectors that finished all of those. No other has a rank, or a part in a test.

        Ranking a failure last would have it beaten, and dropping its scenario would move the rest.
        """
        is_whole = self.mean.loc[self.counted].notna().all()
        return list(self.mean.columns[is_whole]) if self.counted else []

    @cached_property
    def ranks(self) -> pd.DataFrame:
        if self.parts[1:]:
            each = [part.ranks.add_suffix(part._suffix, axis=0) for part in self.parts]
            return pd.concat(each).reindex_like(self.mean)
        return ranked(self.mean.loc[self.counted, self.contenders], self.metric).reindex_like(
            self.mean
        )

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
        """By row and detector, for the cells whose sampling can all be counted."""
        if self.parts[1:]:
            return {
                (scenario + part._suffix, label): estimate
                for part in self.parts
                for (scenario, label), estimate in part.estimates.items()
            }
        record, runs = self.results.record, self.results.runs.sort_values("repeat")
        by_cell = runs.groupby(["scenario", "detector"])
        found = {
            place: Estimate.of(
                by_cell.get_group(place),
                self.metric_name,
                cell.jackknife,
                record.scenarios[cell.scenario].split,
                record.scenarios[cell.scenario].train_fraction,
                record.scenarios[cell.scenario].copies[0],
            )
            for cell in record.cells
            if cell.jackknife
            for place in [(cell.scenario, cell.label)]
        }
        return {place: estimate for place, estimate in found.items() if estimate}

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

    def mean_of(self, column: str) -> pd.DataFrame:
        """Any figure in runs.csv, averaged over each cell's repeats."""
        values = self.results.runs[column].astype(float)
        return self.per_cell(values, "mean").mask(self.per_cell(values.isna(), "any"))

    def per_cell(self, values: pd.Series, how: str) -> pd.DataFrame:
        detectors = self.results.runs["detector"]
        cells = values.groupby([self._rows, detectors]).agg(how).unstack()
        return cells.loc[self._rows.unique(), detectors.unique()]

    # The modules behind the rest are built on this one, so they are imported when called.

    @property
    def verdicts(self) -> pd.DataFrame:
        """A row for each published figure that has one of ours beside it."""
        from occbench.benchmarks.analysis.verdicts import Audit

        return Audit.of(self).frame()

    @property
    def differences(self) -> pd.DataFrame:
        """A row for the reference against each other detector, at each point of any sweep."""
        from occbench.benchmarks.analysis.reference import difference_frame

        return difference_frame(self)

    def table(self, form: "Format" = "markdown", **style: Any) -> str:
        """What ``occbench table`` prints. ``style`` takes the fields of `TableStyle`."""
        from occbench.benchmarks.report.tables import TableStyle, document

        return document(self, form, style=TableStyle(**style))

    def _repr_html_(self) -> str:
        return self.table("html")

    @cached_property
    def _rows(self) -> pd.Series:
        runs = self.results.runs
        names = runs["scenario"]
        for axis in self.results.record.axes if self.results.points[1:] else ():
            names = names + runs[axis].map(partial(_suffix, axis))
        return names.rename("scenario")

    @property
    def _suffix(self) -> str:
        return "".join(_suffix(*each) for each in in_columns(self.results.points[0]).items())


def ranked(means: pd.DataFrame, metric: Metric) -> pd.DataFrame:
    """Rank each row, 1 for the best. Ties share a rank."""
    # Equal means that were summed in different orders still tie.
    return means.round(12).rank(axis=1, ascending=not metric.higher_is_better)


def is_selected_on_test(results: Results) -> bool:
    record = results.record
    return record.selection == "test" and any(cell.searched for cell in record.cells)


def _suffix(axis: str, value: Any) -> str:
    if axis == "contamination":
        return f" +{value * 100:g}%" if value else ""
    return f" {axis}={value}" if isinstance(value, str) else f" {axis}={value:.12g}"


def _narrowed(results: Results, detectors: Sequence[str] | None, finished: bool) -> Results:
    runs, known = results.runs, list(results.runs["detector"].unique())
    for name in (labels := list(dict.fromkeys(detectors or known))):
        check_name("detector", name, known)
    runs = pd.concat([runs[runs["detector"] == name] for name in labels], ignore_index=True)
    if finished:
        runs = runs[~runs["scenario"].isin(runs["scenario"][runs["status"] != OK])]
        if runs.empty:
            raise ValueError("no scenario was finished by every detector; leave some out")
    kept = set(runs["scenario"])
    cells = [c for c in results.record.cells if c.label in labels and c.scenario in kept]
    record = results.record.model_copy(update={"cells": cells})
    return replace(results, record=record, runs=runs.reset_index(drop=True))
