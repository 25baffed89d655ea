"""Run a suite from start to finish, and write its folder."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from occbench.benchmarks.planning.cells import expand
from occbench.benchmarks.planning.suite import Suite
from occbench.benchmarks.planning.suite_file import load_suite
from occbench.benchmarks.records import provenance
from occbench.benchmarks.records.folders import REPORT, claim, would_lose
from occbench.benchmarks.records.results import (
    CellRecord,
    Results,
    RunRecord,
    histogram,
    run_row,
    runs_frame,
)
from occbench.benchmarks.report.tables import save_tables
from occbench.benchmarks.running.runner import Runner, open_runner
from occbench.benchmarks.running.search import Contest, run_search
from occbench.benchmarks.splitting.facts import ScenarioFacts
from occbench.common.progress import say
from occbench.datasets import DataUnavailableError
from occbench.detectors import load_plugin
from occbench.detectors._networks.devices import check_device
from occbench.detectors.thresholds import Threshold


def run(
    suite: str | Path | Suite,
    out: str | Path | None = None,
    *,
    detectors: Sequence[str] | None = None,
    scenarios: Sequence[str] | None = None,
    repeats: int | None = None,
    seed: int | None = None,
    threshold: Threshold | None = None,
    exhaustive: bool = False,
    plugins: Iterable[str | Path] = (),
    jobs: int | None = None,
    scheduler: str | None = None,
    device: str = "cpu",
    store: str | Path | None = None,
    report: bool = False,
) -> Results:
    """Run what the store lacks of a suite, and write the results to ``out``.

    The arguments are those of ``occbench run``. A failed trial or a missing data set does not
    raise: see `Results.problems`.
    """
    if scheduler is None:  # A cluster's GPUs need not be on this machine.
        check_device(device)
    for plugin in plugins:
        load_plugin(plugin)
    whole = suite if isinstance(suite, Suite) else load_suite(suite)
    chosen = whole.with_options(
        detectors=detectors,
        scenarios=scenarios,
        repeats=repeats,
        seed=seed,
        threshold=threshold,
        exhaustive=exhaustive,
    )
    home = Path(out or Path("results", "suite" if isinstance(suite, Suite) else Path(suite).stem))
    store = Path(store or home)
    claim(home, chosen)
    is_varied = chosen.model_dump_json() != whole.with_options().model_dump_json()

    names = [chosen.detector_name(label) for label in chosen.detectors]
    with open_runner(store, names, chosen.time_limit, jobs, scheduler) as runner:
        available, unavailable = _described(chosen, runner)
        # A variation or a part of the suite shares its store, but must not replace its tables.
        if out is None and (is_varied or device != "cpu" or would_lose(home, set(unavailable))):
            claim(home := home / "custom", chosen)
        contests = run_search(chosen, expand(chosen, available, device), runner)
        record = RunRecord(
            **{key: value for key, value in vars(chosen).items() if key in RunRecord.model_fields},
            validation=chosen.validation_share(),
            store=Path(os.path.relpath(store.resolve(), home.resolve())).as_posix(),
            unavailable=list(unavailable),
        )
        results = _collected(home, record, chosen.repeats, contests, runner)
        has_changed = results.save()
        save_tables(results)
        provenance.save(results, available, device, scheduler is not None)
        if report or (has_changed and (home / REPORT).exists()):
            from occbench.benchmarks.report.page import (
                write_report,  # matplotlib is slow to import.
            )

            write_report(results)
    return replace(results, advice=unavailable)


def _described(suite: Suite, runner: Runner) -> tuple[dict[str, ScenarioFacts], dict[str, str]]:
    available, unavailable = {}, {}
    for name, spec in suite.scenarios.items():
        try:
            available[name] = runner.describe(spec.resolved(name))
        except DataUnavailableError as error:
            unavailable[name] = str(error)
        except ValueError as error:
            raise ValueError(f"{name}: {error}") from error
    if not available:
        raise DataUnavailableError("\n".join(f"{n}: {why}" for n, why in unavailable.items()))
    if unavailable:
        say(f"Going on without {', '.join(unavailable)}.")
    return available, unavailable


def _collected(
    out: Path, record: RunRecord, repeats: int, contests: list[Contest], runner: Runner
) -> Results:
    rows, cells = [], []
    for contest in contests:
        cell, winner = contest.cell, contest.winner
        trials = cell.trials(winner.params, repeats)
        rows += [
            {
                "scenario": cell.scenario,
                "detector": cell.label,
                "repeat": repeat,
                "trial": trial.key,
            }
            | run_row(runner.outcome(trial), winner.rule)
            for repeat, trial in enumerate(trials)
        ]
        cells.append(
            CellRecord(
                scenario=cell.scenario,
                label=cell.label,
                detector=cell.detector,
                params=winner.params,
                threshold=winner.rule,
                searched=cell.searched + (["threshold"] if len(cell.rules) > 1 else []),
                search_history=contest.history,
                search_failures=list(contest.failures),
                contamination=cell.split.contamination,
                note=cell.note,
                ignored=cell.ignored,
                histogram=histogram(runner.outcome(trials[0]), winner.rule),
            )
        )
    return Results(out, record.model_copy(update={"cells": cells}), runs_frame(rows))
