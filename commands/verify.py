"""`verify`: run every check on a folder, and on the folders of its changes."""

import math
import random
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from occbench.benchmarks.analysis.verdicts import change_folder
from occbench.benchmarks.planning.estimators import labelled
from occbench.benchmarks.planning.sections import named_changes
from occbench.benchmarks.records.results import Results
from occbench.benchmarks.records.runs_csv import NOT_RUN
from occbench.benchmarks.verifying.consistency import (
    candidate_checks,
    record_checks,
    row_checks,
    store_checks,
)
from occbench.benchmarks.verifying.documents import (
    board_checks,
    document_checks,
    is_board_alone,
    leaderboard_checks,
)
from occbench.benchmarks.verifying.findings import DIFFERS, Check, Verification, checked, unchecked
from occbench.benchmarks.verifying.refitting import refit
from occbench.common.lists import as_list
from occbench.common.wording import check_name
from occbench.detectors.registry import load_plugins

TRIALS = 10
CHEAP_SECONDS = 120  # If the trials took no longer than this, all of them are refitted.
_WITHOUT_FITTING = (
    record_checks,
    row_checks,
    store_checks,
    candidate_checks,
    document_checks,
    leaderboard_checks,
)


def verify(
    folder: Results | str | Path,
    *,
    trials: int | None = None,
    seed: int | None = None,
    plugins: Any = None,
    suite: str | Path | None = None,
    jobs: int | None = None,
    detectors: Any = None,
    data: Any = None,
) -> Verification:
    """Rebuild a folder's tables, check all of its rows, and refit them.

    Print what it returns, or test its ``agrees``. Nothing is written into the folder.

    Parameters
    ----------
    trials
        How many to refit. By default, all if they took under two minutes, and otherwise ten.
    seed
        Chooses the trials. By default, they are drawn afresh.
    plugins, detectors
        The files and the estimators that the run was given. No other code of the user's runs.
    suite
        For a folder that did not record its suite, or whose data has moved.
    data
        The rows that the run was given in Python, or a dict of them by scenario. With rows to test
        on, a scenario's entry is ``{"data": ..., "test": ...}``.
    """
    if trials is not None and trials < 1:
        raise ValueError(f"trials must be 1 or more, not {trials}")
    if not isinstance(folder, Results) and is_board_alone(Path(folder)):
        no_trials = pd.DataFrame({"verdict": []}, dtype=str)
        return Verification(no_trials, 0, [*board_checks(Path(folder))])
    results, rng = Results.load(folder), random.Random(seed)
    load_plugins(as_list(plugins))
    labelled(detectors)  # This registers them.
    changes = [Results.load(p.parent) for p in sorted(results.folder.glob("changes/*/runs.csv"))]
    runs = pd.concat(each.runs for each in [results, *changes]).query(f"status != {NOT_RUN!r}")
    is_cheap = runs[["fit_seconds", "score_seconds"]].sum().sum() <= CHEAP_SECONDS
    trials = trials or (len(runs) if is_cheap else TRIALS)
    rows, checks = refit(_with_data(results, data), trials, rng, suite, jobs)
    checks = [*_without_fitting(results), *checks]
    if not rows:
        notable = (each.text for each in checks if each.matters)
        raise ValueError("\n  ".join([f"nothing in {results.folder} can be refitted.", *notable]))

    suites = {change_folder(results.folder, n): n for n in named_changes(results.record.published)}
    for change in changes:
        path = change.folder
        count = trials if trials >= len(runs) else math.ceil(trials / len(changes))
        own_suite = None if change.record.suite else suites.get(path)
        try:
            more, found = refit(change, count, rng, own_suite, jobs)
        except ValueError as error:
            more, found = [], [unchecked(f"its trials: {error}")]
        rows = [{"change": ""} | row for row in rows] + [{"change": path.name} | r for r in more]
        checks += _of_change(path.name, [*_without_fitting(change), *found])
    n_recorded = len(runs)
    if n_trusted := n_recorded - len(rows):
        trusted = f"{n_trusted:,} of the {n_recorded:,} trials, which were not refitted and so are"
        checks.append(unchecked(f"{trusted} taken on trust; --trials {n_recorded} refits all"))
    return Verification(pd.DataFrame(rows), n_recorded, list(dict.fromkeys(checks)))


def _with_data(results: Results, data: Any) -> Results:
    """Put rows that came from Python back into the recorded suite."""
    if data is None or not (suite := results.record.suite):
        return results
    given = data if isinstance(data, Mapping) else dict.fromkeys(suite["scenarios"], data)
    scenarios = dict(suite["scenarios"])
    for name, rows in given.items():
        check_name("scenario", name, scenarios)
        if scenarios[name].get("in_memory"):
            scenarios[name] = scenarios[name] | (rows if isinstance(rows, dict) else {"data": rows})
    record = results.record.model_copy(update={"suite": suite | {"scenarios": scenarios}})
    return replace(results, record=record)


def _without_fitting(results: Results) -> list[Check]:
    return [each for checks in _WITHOUT_FITTING for each in checks(results)]


def _of_change(name: str, checks: list[Check]) -> list[Check]:
    """An audit may have a dozen changes, so each gets one line unless there is more to say."""
    notable = [each for each in checks if each.matters]
    if not any(each.label == DIFFERS for each in notable):
        notable.append(checked(True, "its rows and tables"))
    return [replace(each, text=f"changes/{name}: {each.text}") for each in notable]
