"""A track's results and any newcomer's: their ranks, and where each wins and loses."""

import math
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import Self

import pandas as pd

from occbench.benchmarks.analysis.conclusion import transductive
from occbench.benchmarks.analysis.significance import BETTER, NOT_SIGNIFICANT, WORSE, Significance
from occbench.benchmarks.leaderboard.tracks import ANCHOR, Track
from occbench.benchmarks.metrics import IN_TIME_ORDER, METRICS, Metric
from occbench.benchmarks.records.results import Results
from occbench.benchmarks.records.runs_csv import NOT_RUN, OK
from occbench.benchmarks.statistics import elo, p_values
from occbench.common.wording import assignments, check_name

SHIPPED, NEW, PUBLISHED = "shipped", "new", "published"
PUBLISHED_DECIMALS = 3
_RANKABLE = [name for name in METRICS if name not in IN_TIME_ORDER]
BANDS = {
    "width": {
        "Up to 5 columns": 6,
        "6 to 15 columns": 16,
        "16 to 40 columns": 41,
        "Over 40 columns": math.inf,
    },
    "size": {
        "Under 500 training rows": 500,
        "500 to 1,999 training rows": 2000,
        "2,000 training rows or more": math.inf,
    },
    "anomalies": {
        "Under 5% anomalies": 0.05,
        "5% to 20% anomalies": 0.2,
        "20% anomalies or more": math.inf,
    },
    "duplicates": {
        "Under 1% duplicates": 0.01,
        "1% to 20% duplicates": 0.2,
        "20% duplicates or more": math.inf,
    },
}
"""For each column of `Track.sets`, its bands, and the value below which each ends."""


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
        parts = [_by_set(track.entries).assign(source=SHIPPED)]
        if run:
            own = _by_set([run])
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
    def game_scores(self) -> pd.DataFrame:
        """By set and detector, the value that decides a game. A failure has the lowest."""
        # Equal means that were summed in different orders still tie.
        decimals = PUBLISHED_DECIMALS if PUBLISHED in set(self.sources) else 12
        game_scores = (self.metric.sign * self.values(self.metric_name)).round(decimals)
        lowest, highest = game_scores.min(axis=None), game_scores.max(axis=None)
        return game_scores.mask(self.failed, lowest - 2 * (highest - lowest) - 1)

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
        table = elo.ratings(self.game_scores, self.anchor).assign(
            win_rate=elo.win_rates(self.game_scores),
            **means,
            seconds=(self.values("fit_seconds") + self.values("score_seconds")).median(),
            sets=self.game_scores.count(),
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
        pairs = pd.MultiIndex.from_tuples(combinations(self.standings.index, 2))
        if not self.tests_the_leader:
            pairs = pairs[pairs.isin(self.tested, level=0) | pairs.isin(self.tested, level=1)]
        first, second = (self.game_scores[pairs.get_level_values(at)].to_numpy().T for at in (0, 1))
        gains = (first - second).round(12)
        games = {"wins": gains > 0, "ties": gains == 0, "losses": gains < 0}
        table = pd.DataFrame({name: each.sum(axis=1) for name, each in games.items()}, pairs)
        p, is_ahead = p_values.wilcoxon(gains)
        table = table.assign(p=p_values.holm(pd.Series(p, pairs)), is_ahead=is_ahead)
        mirrored = table.assign(wins=table["losses"], losses=table["wins"])
        table = pd.concat([table, mirrored.assign(is_ahead=~table["is_ahead"]).swaplevel()])
        finding = table.pop("is_ahead").map({True: BETTER, False: WORSE})
        return table.assign(finding=finding.mask(table["p"] >= p_values.ALPHA, NOT_SIGNIFICANT))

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


def _by_set(entries: list[Results]) -> pd.DataFrame:
    """A row for each detector and data set: the means over repeats, and how it was run."""
    keys = ["detector", "scenario"]
    runs = pd.concat([entry.runs for entry in entries]).set_index(keys)
    repeats = runs[_RANKABLE].groupby(keys, sort=False)
    means = repeats.mean().where(repeats.count().eq(repeats.size(), axis=0))
    marked = [label for entry in entries for label in transductive(entry)]
    facts = pd.DataFrame(
        {
            "detector": config.label,
            "scenario": config.scenario,
            "is_transductive": config.label in marked,
            "is_developed_on": config.is_developed_on,
            "n_candidates": config.n_candidates,
            "params": assignments(
                {k: v for k, v in config.params.items() if k not in config.searched}
            ),
        }
        for entry in entries
        for config in entry.record.configs
    )
    reasons = runs["status"][~runs["status"].isin([OK, NOT_RUN])].groupby(keys).first()
    frame = means.join(facts.set_index(keys))
    return frame.assign(failure=reasons.reindex(frame.index).astype(object)).reset_index()


def kinds_of_set(board: Board) -> Iterator[tuple[str, pd.Index]]:
    sets = board.track.sets.loc[board.game_scores.index]
    for column, ends in BANDS.items():
        bands = pd.cut(sets[column], [0, *ends.values()], right=False, labels=list(ends))
        yield from ((band, sets.index[bands == band]) for band in ends if (bands == band).any())


def win_rates_by_kind(board: Board) -> pd.DataFrame:
    """A row for each detector, best first, and a column for each kind of set."""
    rates = {kind: elo.win_rates(board.game_scores.loc[sets]) for kind, sets in kinds_of_set(board)}
    return pd.DataFrame(rates).loc[board.standings.index]


def head_to_head(board: Board, detector: str) -> pd.DataFrame:
    """The tests of one of `Board.tested`, with a row for each other detector, best first."""
    return board.tests.xs(detector).loc[board.standings.index.drop(detector)]


def places(board: Board, detector: str) -> tuple[int, int]:
    """The best and worst ranks that its tests leave open, and always its rank by Elo."""
    findings, rank = head_to_head(board, detector)["finding"], board.standings.at[detector, "rank"]
    best = 1 + (findings == WORSE).sum()
    worst = len(board.standings) - (findings == BETTER).sum()
    return min(best, rank), max(worst, rank)


def by_mean_rank(board: Board, detector: str) -> Significance:
    """The mean ranks, and the detector's tests. A failure ranks last."""
    # A rank is one plus the games lost, which also gives a mean rank to those that lack some sets.
    ranks = (1 + (len(board.standings) - 1) * (1 - board.standings["win_rate"])).round(9)
    findings = head_to_head(board, detector)["finding"]
    pairs = [(detector, other) for other in findings.index[findings == BETTER]]
    pairs += [(other, detector) for other in findings.index[findings == WORSE]]
    return Significance(ranks.sort_values(kind="stable"), pairs, "", reference=detector)
