"""Run a suite from start to finish, and write its folder."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path

from occbench.benchmarks import provenance
from occbench.benchmarks.cells import expand
from occbench.benchmarks.progress import say
from occbench.benchmarks.results import (
    CellRecord,
    Results,
    RunRecord,
    histogram,
    run_row,
    runs_frame,
)
from occbench.benchmarks.runner import Runner, open_runner
from occbench.benchmarks.search import Contest, run_search
from occbench.benchmarks.splits import ScenarioFacts
from occbench.benchmarks.suite import Suite
from occbench.benchmarks.suite_file import load_suite
from occbench.benchmarks.tables import save_tables
from occbench.datasets import DataUnavailableError
from occbench.detectors import load_plugin
from occbench.detectors.devices import check_device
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
    if out is None:
        home = Path("results", "suite" if isinstance(suite, Suite) else Path(suite).stem)
        # A variation shares the suite's store, but must not replace its tables.
        out = home if chosen == whole.with_options() and device == "cpu" else home / "custom"
        store = store or home
    out, store = Path(out), Path(store or out)
    out.mkdir(parents=True, exist_ok=True)

    names = [chosen.detector_name(label) for label in chosen.detectors]
    with open_runner(store, names, chosen.time_limit, jobs, scheduler) as runner:
        available, unavailable = _described(chosen, runner)
        contests = run_search(chosen, expand(chosen, available, device), runner)
        record = RunRecord(
            **{key: value for key, value in vars(chosen).items() if key in RunRecord.model_fields},
            validation=chosen.validation_share(),
            store=Path(os.path.relpath(store.resolve(), out.resolve())).as_posix(),
            unavailable=unavailable,
        )
        results = _collected(out, record, chosen.repeats, contests, runner)
        results.save()
        save_tables(results)
        provenance.save(results, available, device, scheduler is not None)
    return results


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
        varied = [
            name
            for name, value in winner.params.items()
            if any(candidate[name] != value for candidate in cell.candidates)
        ]
        cells.append(
            CellRecord(
                scenario=cell.scenario,
                label=cell.label,
                detector=cell.detector,
                params=winner.params,
                threshold=winner.rule,
                searched=varied + (["threshold"] if len(cell.rules) > 1 else []),
                search_history=contest.history,
                contamination=cell.split.contamination,
                note=cell.note,
                ignored=cell.ignored,
                histogram=histogram(runner.outcome(trials[0]), winner.rule),
            )
        )
    return Results(out, record.model_copy(update={"cells": cells}), runs_frame(rows))
