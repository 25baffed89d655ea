"""A track's results and any newcomer's, side by side and ranked."""

import math
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import Self

import numpy as np
import pandas as pd

from occbench.benchmarks.analysis.advantages import transductive
from occbench.benchmarks.analysis.significance import BETTER, LEVEL, WORSE
from occbench.benchmarks.leaderboard.tracks import ANCHOR, Track
from occbench.benchmarks.metrics import IN_TIME_ORDER, METRICS, Metric
from occbench.benchmarks.records.results import Results
from occbench.benchmarks.statistics import elo, p_values
from occbench.common.wording import assignments, check_name

SHIPPED, NEW, PUBLISHED = "shipped", "new", "published"
PUBLISHED_DECIMALS = 3
_RANKABLE = [name for name in METRICS if name not in IN_TIME_ORDER]


def check_rankable(metric: str) -> None:
    check_name("metric on the leaderboard called", metric, _RANKABLE)


def shown_detectors(
    track: Track, metric: str, new: Iterable[str], rivals: Sequence[str], reference: str | None
) -> list[str]:
    """Check a choice of rivals, which needs no run, and return the labels that the board shows."""
    field = _field_labels(track, metric)
    newcomers = [_new_label(label, field) for label in new]
    named = [*rivals, *filter(None, [reference])]
    for name in named:
        check_name("detector on this board called", name, [*field, *newcomers])
    shown = list(dict.fromkeys([*(named if rivals else field), *newcomers]))
    if len(shown) < 2:
        raise ValueError(f"there is nothing to rank {shown[0]} against; name another rival")
    return shown


@dataclass(frozen=True, eq=False)
class Board:
    """Only the detectors that are shown play, so every rank, rating and test is among those."""

    track: Track
    metric_name: str
    results: pd.DataFrame
    """A row for each detector and data set. Where a fit failed, it has a reason and no metrics."""
    newcomers_run: Results | None
    is_quick: bool
    reference: str | None
    anchor: str
    """The detector whose rating is fixed."""

    @classmethod
    def of(
        cls,
        track: Track,
        metric: str,
        run: Results | None = None,
        quick: bool = False,
        rivals: Sequence[str] = (),
        reference: str | None = None,
    ) -> Self:
        check_rankable(metric)
        new = run.runs["detector"].unique() if run else ()
        shown = shown_detectors(track, metric, new, rivals, reference)
        field = _field_labels(track, metric)
        parts = [_by_set(entry).assign(source=SHIPPED) for entry in track.entries]
        if run:
            own = _by_set(run)
            labels = own["detector"].map(lambda label: _new_label(label, field))
            parts.append(own.assign(detector=labels, source=NEW))
        if metric in track.published:
            parts.append(_published(track))
        results = pd.concat(parts, ignore_index=True)
        sets = track.quick_sets if quick else track.sets.index
        results = results[results["scenario"].isin(sets) & results["detector"].isin(shown)]
        first_rival = next((name for name in shown if name in field), shown[0])
        anchor = reference or (ANCHOR if ANCHOR in shown else first_rival)
        return cls(track, metric, results, run, quick, reference, anchor)

    @property
    def metric(self) -> Metric:
        return METRICS[self.metric_name]

    @cached_property
    def sources(self) -> pd.Series:
        return self.results.groupby("detector", sort=False)["source"].first()

    @property
    def newcomers(self) -> list[str]:
        return list(self.sources.index[self.sources == NEW])

    @property
    def rivals(self) -> list[str]:
        return list(self.sources.index[self.sources != NEW])

    @cached_property
    def n_left_out(self) -> int:
        return len(_field_labels(self.track, self.metric_name)) - len(self.rivals)

    @cached_property
    def failed(self) -> pd.DataFrame:
        return self.values("failure").notna()

    @cached_property
    def merits(self) -> pd.DataFrame:
        """By set and detector, what a game is won by. A failure is lower than any result."""
        # Equal means that were summed in different orders still tie.
        decimals = PUBLISHED_DECIMALS if PUBLISHED in set(self.sources) else 12
        merits = (self.metric.sign * self.values(self.metric_name)).round(decimals)
        lowest, highest = merits.min(axis=None), merits.max(axis=None)
        return merits.mask(self.failed, lowest - 2 * (highest - lowest) - 1)

    def values(self, column: str) -> pd.DataFrame:
        frame = self.results.pivot(index="scenario", columns="detector", values=column)
        return frame[self.sources.index]

    def counting_failures(self, metric: str) -> pd.DataFrame:
        """A failure scores as chance does, so that a mean cannot gain by leaving out hard sets."""
        chance = {"roc_auc": 0.5, "average_precision": self.track.sets["anomalies"]}
        fill = pd.Series(chance.get(metric, math.nan), self.failed.index)
        return self.values(metric).mask(self.failed, fill, axis=0)

    @cached_property
    def standings(self) -> pd.DataFrame:
        """A row for each detector, best first."""
        shown = "roc_auc", "average_precision", "false_alarm_rate", "detection_rate"
        means = {name: self.counting_failures(name).mean() for name in (*shown, self.metric_name)}
        table = elo.ratings(self.merits, self.anchor).assign(
            win_rate=elo.win_rates(self.merits),
            **means,
            seconds=(self.values("fit_seconds") + self.values("score_seconds")).median(),
            sets=self.merits.count(),
            failed=self.failed.sum(),
            source=self.sources,
        )
        ranks = table["elo"].round(3).rank(method="min", ascending=False).astype(int)
        table.insert(0, "rank", ranks)
        return table.sort_values("rank", kind="stable")

    @cached_property
    def tested(self) -> list[str]:
        """The detectors that are tested against each other one. By default, it is the leader."""
        named = [*self.newcomers, *filter(None, [self.reference])]
        return list(dict.fromkeys(named or self.standings.index[:1]))

    @property
    def tests_the_leader(self) -> bool:
        return not (self.newcomers or self.reference)

    @cached_property
    def tests(self) -> pd.DataFrame:
        """By detector and opponent: the games, and Wilcoxon's test with Holm's correction.

        One correction covers them all, so a pair has the same finding wherever it appears. The data
        chose the leader, so its correction is for every pair that could have been tested.
        """
        rows, merits = {}, {name: each.to_numpy() for name, each in self.merits.items()}
        for pair in combinations(self.standings.index, 2):
            if self.tests_the_leader or not set(pair).isdisjoint(self.tested):
                gains = (merits[pair[0]] - merits[pair[1]]).round(12)
                gains = gains[~np.isnan(gains)]
                tally = (gains > 0).sum(), (gains == 0).sum(), (gains < 0).sum()
                rows[pair] = *tally, *p_values.wilcoxon(gains)
        columns = ["wins", "ties", "losses", "p", "is_ahead"]
        table = pd.DataFrame(rows.values(), pd.MultiIndex.from_tuples(rows), columns)
        table["p"] = p_values.holm(table["p"])
        mirrored = table.assign(wins=table["losses"], losses=table["wins"])
        table = pd.concat([table, mirrored.assign(is_ahead=~table["is_ahead"]).swaplevel()])
        finding = table.pop("is_ahead").map({True: BETTER, False: WORSE})
        return table.assign(finding=finding.mask(table["p"] >= p_values.ALPHA, LEVEL))

    def having(self, flag: str) -> list[str]:
        """The detectors for which a column of `results` is true on some set."""
        return list(self.sources.index[self.values(flag).eq(True).any()])


def _field_labels(track: Track, metric: str) -> list[str]:
    parts = [entry.runs for entry in track.entries]
    if metric in track.published:
        parts.append(_published(track))
    return [label for part in parts for label in part["detector"].unique()]


def _published(track: Track) -> pd.DataFrame:
    labels = track.published["detector"] + f" ({PUBLISHED})"
    return track.published.assign(detector=labels, source=PUBLISHED)


def _new_label(label: str, taken: Collection[str]) -> str:
    return f"{label} ({NEW})" if label in taken else label


def _by_set(entry: Results) -> pd.DataFrame:
    values = entry.runs.set_index(["detector", "scenario"])[_RANKABLE].astype(float)
    repeats = values.groupby(level=[0, 1], sort=False)
    means = repeats.mean().where(repeats.count().eq(repeats.size(), axis=0))
    marked = transductive(entry)
    facts = {
        (config.label, config.scenario): {
            "is_transductive": config.label in marked,
            "is_developed_on": config.is_developed_on,
            "n_candidates": config.n_candidates,
            "params": assignments(
                {k: v for k, v in config.params.items() if k not in config.searched}
            ),
        }
        for config in entry.record.configs
    }
    frame = means.join(pd.DataFrame.from_dict(facts, "index").rename_axis(["detector", "scenario"]))
    reasons = entry.failures.groupby(["detector", "scenario"])["status"].first()
    return frame.assign(failure=reasons.reindex(frame.index).astype(object)).reset_index()
