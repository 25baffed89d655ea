"""Choose each cell's parameters and threshold rule: screen cheaply, then run the finalists."""

import math
from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from occbench.benchmarks.metrics import METRICS, measure
from occbench.benchmarks.planning.cells import Cell
from occbench.benchmarks.planning.suite import Params, Round, Suite
from occbench.benchmarks.records.outcome import Failure
from occbench.benchmarks.running.runner import Runner
from occbench.detectors.thresholds import Threshold


@dataclass(frozen=True)
class Choice:
    params: Params
    rule: Threshold
    figure: float = math.nan
    """The metric on the rows that did the choosing. NaN if there was no choice, or it failed."""


@dataclass
class Contest:
    cell: Cell
    standing: list[Choice]
    """The candidates still in, best first once they have been judged."""
    history: list[str] = field(default_factory=list)
    failures: dict[str, None] = field(default_factory=dict)
    """The distinct reasons for which candidates dropped out."""

    @property
    def winner(self) -> Choice:
        return self.standing[0]


def run_search(suite: Suite, cells: list[Cell], runner: Runner) -> list[Contest]:
    """Run every cell to the end. One without a grid has a single finalist and no screening."""
    contests = [
        Contest(cell, [Choice(params, cell.rules[0]) for params in cell.candidates])
        for cell in cells
    ]
    for number, screening in enumerate(() if suite.search.exhaustive else suite.search.rounds, 1):
        crowded = [contest for contest in contests if len(contest.standing) > screening.keep]
        _play(suite, crowded, screening, runner, f"Screening {number}")
    _play(suite, contests, Round(keep=1, repeats=suite.repeats), runner, "Trials")
    return contests


def _play(suite: Suite, contests: list[Contest], stage: Round, runner: Runner, label: str) -> None:
    repeats = min(stage.repeats, suite.repeats)
    trials = (
        trial
        for contest in contests
        for choice in contest.standing
        for trial in contest.cell.trials(choice.params, repeats, stage.max_values)
    )
    runner.complete(trials, label)
    for contest in contests:
        cell = contest.cell
        if len(cell.candidates) * len(cell.rules) == 1:
            continue
        judged = [
            _judged(suite, contest, choice.params, repeats, stage.max_values, runner)
            for choice in contest.standing
        ]
        failed = sum(math.isnan(choice.figure) for choice in judged)
        n_kept = min(stage.keep, len(judged) - failed) or 1  # One stays to show its failure.
        order = _best_first(judged, suite.metric)
        if stage.max_values and cell.searched:
            order = _in_turns(order, cell.searched[0])
        contest.standing = order[:n_kept]
        rows = cell.screening_rows(stage.max_values)
        contest.history.append(
            f"{len(judged)} × {repeats} "
            + (f"on {rows} rows" if rows else "in full")
            + (f" ({failed} failed)" if failed else "")
        )


def _judged(
    suite: Suite,
    contest: Contest,
    params: Params,
    repeats: int,
    max_values: int | None,
    runner: Runner,
) -> Choice:
    """Return a candidate with its best rule. This is the only place where scores choose."""
    cell = contest.cell
    # Weighting the classes as in the full test makes a sample's F1 estimate the test's.
    mix = cell.split.test_sizes(cell.facts)
    figures = np.full((repeats, len(cell.rules)), np.nan)
    for repeat, trial in enumerate(cell.trials(params, repeats, max_values)):
        if isinstance(outcome := runner.outcome(trial), Failure):
            contest.failures[outcome.reason] = None
            break
        scores = outcome.test if suite.selection == "test" else outcome.validation
        for place, rule in enumerate(cell.rules):
            if outcome.serves(rule):
                figures[repeat, place] = measure(outcome, scores, rule, mix)[suite.metric]
    means = zip(cell.rules, figures.mean(axis=0).tolist(), strict=True)
    return _best_first([Choice(params, *mean) for mean in means], suite.metric)[0]


def _in_turns(best_first: list[Choice], parameter: str) -> list[Choice]:
    """Put the best for each value of a parameter first, then the second best for each, and so on.

    On few rows the leaders are near twins, and what suits few rows may not suit them all.
    """
    turns: Counter[str] = Counter()

    def turn(choice: Choice) -> float:
        turns[value := repr(choice.params[parameter])] += 1
        return math.inf if math.isnan(choice.figure) else turns[value]

    return sorted(best_first, key=turn)


def _best_first(choices: list[Choice], metric: str) -> list[Choice]:
    """Ties keep the order of the grid, and failures come last."""
    sign = -1 if METRICS[metric].higher_is_better else 1
    return sorted(choices, key=lambda c: math.inf if math.isnan(c.figure) else sign * c.figure)
