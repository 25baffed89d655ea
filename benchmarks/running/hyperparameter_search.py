"""Choose each configuration's hyperparameters and threshold rule, by successive halving."""

import json
import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from occbench.benchmarks.metrics import Metric, Mix, all_metrics, measure, threshold_for
from occbench.benchmarks.outcome import Failure, Outcome
from occbench.benchmarks.planning.configurations import Configuration
from occbench.benchmarks.planning.sections import Params
from occbench.benchmarks.planning.suite import Round, Suite
from occbench.benchmarks.planning.trials import Trial
from occbench.benchmarks.records.runs_csv import OK, run_row
from occbench.benchmarks.running.runner import Runner
from occbench.benchmarks.statistics.confidence_intervals import Estimate
from occbench.benchmarks.statistics.jackknife import Jackknife, Repeat
from occbench.common.arrays import Array
from occbench.detectors.thresholds import Threshold
from occbench.splitting.jackknife_blocks import in_time

MOST_FINALISTS = 10
N_DRAWS = 2000

FEWEST_REPEATS = 3
WIDTH_TOLERANCE = 0.1
"""An interval is settled if it is at most this much wider than all the repeats would leave it."""


@dataclass(frozen=True)
class MeasuredCandidate:
    """A candidate under one threshold rule, measured on the rows by which the search selects."""

    outcomes: Sequence[Outcome]
    rule: Threshold
    metric: str
    mix: Mix | None
    selection: str = "validation"

    @cached_property
    def measured(self) -> pd.DataFrame:
        """Every metric, in a row for each repeat."""
        rows = []
        for outcome in self.outcomes:
            scores = outcome.selection_scores(self.selection)
            threshold = threshold_for(outcome, scores, self.rule, self.metric, self.mix)
            rows.append(measure(outcome, scores, threshold, self.mix))
        return pd.DataFrame(rows)

    @property
    def sign(self) -> int:
        return all_metrics()[self.metric].sign

    @cached_property
    def value(self) -> float:
        return float(self.measured[self.metric].to_numpy().mean())

    def deviations(self) -> Array:
        """Of `value`: by block of each class, then by repeat. Every candidate has the same ones."""
        scores = self.outcomes[0].selection_scores(self.selection)
        # Consecutive blocks suit independent rows as well as subjects and time.
        normal, anomalous = (in_time(np.arange(size)) for size in scores.sizes)
        first = replace(self.outcomes[0], test=scores, blocks=(normal, anomalous))
        repeat = Repeat(first, self.rule, self.metric, self.mix)
        by_class = repeat.by_normal_rows(), repeat.by_anomalies()
        values = self.measured[self.metric]
        by_repeat = (values - self.value) / np.sqrt(max(1, len(values) * (len(values) - 1)))
        return np.concatenate([*(each.get(self.metric, []) for each in by_class), by_repeat])


def finalists_of(candidates: Sequence[MeasuredCandidate]) -> list[MeasuredCandidate]:
    return sorted(candidates, key=lambda each: -each.sign * each.value)[:MOST_FINALISTS]


def selection_variances(finalists: Sequence[MeasuredCandidate]) -> dict[str, float]:
    """By metric, the variance that choosing the best of these adds. Times are left out.

    A multiplier bootstrap of the selection rows gives each finalist's chance to win.
    """
    deviations = np.array([each.deviations() for each in finalists])
    multipliers = np.random.default_rng(0).normal(size=(N_DRAWS, deviations.shape[1]))
    redrawn = np.array([each.value for each in finalists]) + multipliers @ deviations.T
    means = pd.DataFrame(each.measured.mean() for each in finalists)
    winners = means.iloc[(finalists[0].sign * redrawn).argmax(axis=1)]
    variances = winners.drop(columns=["fit_seconds", "score_seconds"]).var().round(12)
    return {str(name): float(f"{value:.3g}") for name, value in variances.items() if value}


@dataclass(frozen=True)
class Candidate:
    params: Params
    rule: Threshold
    value: float = math.nan
    """The metric on the selection rows. NaN if there was no choice, or it failed."""


@dataclass
class SearchState:
    config: Configuration
    survivors: list[Candidate]
    """The candidates still in, best first once they have been judged."""
    history: list[str] = field(default_factory=list)
    failures: dict[str, None] = field(default_factory=dict)
    """The distinct reasons for which candidates dropped out."""
    judged: list[dict[str, Any]] = field(default_factory=list)
    """A row of candidates.csv for each candidate in each round."""
    selection_variances: dict[str, float] = field(default_factory=dict)

    @property
    def winner(self) -> Candidate:
        return self.survivors[0]


def run_search(
    suite: Suite, configs: list[Configuration], runner: Runner
) -> tuple[list[SearchState], int]:
    """Run every configuration to the end, and say how many repeats that took.

    Candidates are screened on few rows and repeats, and the best run in full. With no grid there
    is one candidate, and no screening.
    """
    n_withdrawn = runner.n_withdrawn
    searches = [
        SearchState(config, [Candidate(params, config.rules[0]) for params in config.candidates])
        for config in configs
    ]
    for number, screening in enumerate(() if suite.search.exhaustive else suite.search.rounds, 1):
        to_screen = [search for search in searches if len(search.survivors) > screening.keep]
        _run_round(suite, to_screen, screening, runner, f"Screening {number}")
    early = checkpoints(suite.repeats) if suite.stop_within else ()
    repeats = next((n for n in early if _can_stop_after(suite, searches, n, runner)), suite.repeats)
    _run_round(suite, searches, Round(keep=1, repeats=repeats), runner, "Trials")
    if runner.n_withdrawn > n_withdrawn:  # An earlier round used trials that proved stale.
        return run_search(suite, configs, runner)
    return searches, repeats


def _can_stop_after(
    suite: Suite, searches: list[SearchState], repeats: int, runner: Runner
) -> bool:
    """Run this many repeats, and say whether they are enough for every scenario."""
    runner.complete(_trials(searches, repeats), f"Repeats 1 to {repeats}")
    rivals: dict[str, list[Estimate]] = defaultdict(list)
    for search in searches:
        config, rule = search.config, search.winner.rule
        outcomes = list(map(runner.outcome, config.trials(search.winner.params, repeats)))
        runs = pd.DataFrame(run_row(each, rule, suite.metric, config.mix) for each in outcomes)
        if (runs["status"] != OK).any():
            continue
        jackknife = Jackknife.of(outcomes, rule, suite.metric, config.mix, config.split.kind)
        # Where the rows allow no interval, more repeats will not bring one.
        split = config.split.kind, config.split.train_fraction, config.facts.copies[0]
        searched = search.selection_variances.get(suite.metric, 0)
        if estimate := Estimate.of(runs, suite.metric, jackknife, *split, searched):
            rivals[f"{config.scenario} {config.point}"].append(estimate)
    metric, within = all_metrics()[suite.metric], suite.stop_within or 0
    return all(is_settled(each, metric, within, suite.repeats) for each in rivals.values())


def _trials(
    searches: list[SearchState], repeats: int, max_values: int | None = None
) -> Iterator[Trial]:
    for search in searches:
        for choice in search.survivors:
            yield from search.config.trials(choice.params, repeats, max_values)


def _run_round(
    suite: Suite, searches: list[SearchState], stage: Round, runner: Runner, label: str
) -> None:
    repeats = min(stage.repeats, suite.repeats)
    runner.complete(_trials(searches, repeats, stage.max_values), label)
    for search in searches:
        config = search.config
        if len(config.candidates) * len(config.rules) == 1:
            continue
        judged = list(_judged(suite, search, stage, runner))
        failed = sum(math.isnan(choice.value) for choice in judged)
        n_kept = min(stage.keep, len(judged) - failed) or 1  # One stays to show its failure.
        order = _best_first(judged, suite.metric)
        if stage.max_values and config.searched:
            order = _interleaved(order, config.searched[0])
        search.survivors = order[:n_kept]
        rows = config.screening_rows(stage.max_values)
        search.judged += [
            {"round": len(search.history) + 1, "repeats": repeats, "rows": rows, "place": place}
            | {"params": json.dumps({name: choice.params[name] for name in config.searched})}
            | {"threshold": str(choice.rule), "figure": round(choice.value, 6)}
            | {"kept": int(place <= n_kept)}
            for place, choice in enumerate(order, 1)
        ]
        search.history.append(
            f"{len(judged)} × {repeats} "
            + (f"on {rows} rows" if rows else "in full")
            + (f" ({failed} failed)" if failed else "")
        )


def _validated(
    suite: Suite, search: SearchState, params: Params, stage: Round, runner: Runner
) -> list[MeasuredCandidate]:
    """Return a candidate under each rule that it serves, or under none if a trial failed."""
    config, outcomes = search.config, []
    for trial in config.trials(params, min(stage.repeats, suite.repeats), stage.max_values):
        outcome = runner.outcome(trial)
        if isinstance(outcome, Failure):
            search.failures[outcome.reason] = None
            return []
        outcomes.append(outcome)
    # Weighting the classes as in the full test makes a sample's F1 estimate the test's.
    mix = config.mix or config.split.test_sizes(config.facts)
    rules = (rule for rule in config.rules if all(each.serves(rule) for each in outcomes))
    return [MeasuredCandidate(outcomes, rule, suite.metric, mix, suite.selection) for rule in rules]


def _judged(suite: Suite, search: SearchState, stage: Round, runner: Runner) -> Iterator[Candidate]:
    """Give each standing candidate its best rule. This is the only place where scores choose."""
    finalists: list[MeasuredCandidate] = []
    for each in search.survivors:
        by_rule = _validated(suite, search, each.params, stage, runner)
        choices = [Candidate(each.params, ruled.rule, ruled.value) for ruled in by_rule]
        failed = Candidate(each.params, search.config.rules[0])
        yield _best_first([*choices, failed], suite.metric)[0]
        if stage.keep == 1:
            finalists = finalists_of([*finalists, *by_rule])
    if finalists[1:]:
        # A later round may choose the rule again, on the same validation rows. Both rounds then
        # estimate the variance of one choice, so the larger is kept and not their sum.
        known = search.selection_variances
        for name, variance in selection_variances(finalists).items():
            known[name] = max(variance, known.get(name, 0))


def _interleaved(best_first: list[Candidate], parameter: str) -> list[Candidate]:
    """Put the best for each value of a parameter first, then the second best for each, and so on.

    This keeps the survivors diverse: the value that is best on a sample may not be on all the rows.
    """
    turns: Counter[str] = Counter()

    def turn(choice: Candidate) -> float:
        value = repr(choice.params[parameter])
        turns[value] += 1
        return math.inf if math.isnan(choice.value) else turns[value]

    return sorted(best_first, key=turn)


def _best_first(choices: list[Candidate], metric: str) -> list[Candidate]:
    """Ties keep the order of the grid, and failures come last."""
    sign = all_metrics()[metric].sign
    return sorted(choices, key=lambda c: math.inf if math.isnan(c.value) else -sign * c.value)


def checkpoints(repeats: int) -> Iterator[int]:
    """The numbers of repeats after which a run may stop early."""
    count = FEWEST_REPEATS
    while count < repeats:
        yield count
        count += (count + 1) // 2


def is_settled(rivals: list[Estimate], metric: Metric, within: float, most_repeats: int) -> bool:
    """Whether each interval is narrow, or as narrow as the rows allow, or wholly behind another."""
    ends = [sorted(metric.sign * end for end in each.interval()) for each in rivals]
    best_lower_end = max((worst for worst, _ in ends), default=0)

    def is_enough(estimate: Estimate, worst: float, best: float) -> bool:
        low, high = estimate.interval(most_repeats)
        return best < best_lower_end or best - worst <= max(
            2 * within, (1 + WIDTH_TOLERANCE) * (high - low)
        )

    return all(is_enough(each, *own) for each, own in zip(rivals, ends, strict=True))
