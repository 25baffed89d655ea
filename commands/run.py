"""`run`: run a suite from start to finish, and write its folder."""

from collections.abc import Mapping
from itertools import chain, count
from os import PathLike
from pathlib import Path
from typing import Any

from occbench.benchmarks.metrics import check_time_order
from occbench.benchmarks.planning.configurations import Configuration, expand
from occbench.benchmarks.planning.estimators import has_estimators, labelled
from occbench.benchmarks.planning.scenario_spec import is_data
from occbench.benchmarks.planning.suite import Suite
from occbench.benchmarks.planning.suite_file import load_suite
from occbench.benchmarks.records import provenance
from occbench.benchmarks.records.outputs import NAMES, REPORT, check_outputs
from occbench.benchmarks.records.results import read_record
from occbench.benchmarks.records.run_json import RunRecord
from occbench.benchmarks.report.tables import save_tables
from occbench.benchmarks.running.collecting import collected
from occbench.benchmarks.running.hyperparameter_search import run_search
from occbench.benchmarks.running.runner import Runner, open_runner
from occbench.benchmarks.views import Results
from occbench.common.lists import as_list, names_by_reason
from occbench.common.progress import say
from occbench.common.wording import some_of
from occbench.datasets import DataUnavailableError
from occbench.datasets.dataset import SplitKind
from occbench.detectors._networks.devices import check_device
from occbench.detectors.registry import load_plugins
from occbench.detectors.thresholds import Threshold
from occbench.splitting.split import ScenarioFacts


def run(
    suite: Any,
    out: str | Path | None = None,
    *,
    detectors: Any = None,
    scenarios: Any = None,
    repeats: int | None = None,
    seed: int | None = None,
    threshold: Threshold | None = None,
    split: SplitKind | None = None,
    exhaustive: bool = False,
    reference: str | None = None,
    params: Mapping[str, Any] | None = None,
    plugins: Any = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    device: str = "cpu",
    store: str | Path | None = None,
    report: bool = False,
    debug: bool = False,
    fresh: bool = False,
) -> Results:
    """Run a suite, or what is left of it, and return the `Results`.

    A failed trial or a missing data set does not raise: see `Results.problems`.

    Parameters
    ----------
    suite
        A built-in name, a YAML file, a dict with such a file's keys, or just its scenarios.
    out
        The folder for the results. By default, one under results/, named for the suite. Each
        variation of it gets a folder of its own in there.
    detectors
        Names, dotted paths and estimators, such as ``[MyEstimator(alpha=2), "knn"]``, or a dict of
        them by their labels. An estimator needs ``fit`` and ``score_samples``, or to be PyOD's.
    scenarios
        Names, in which * matches anything, or a dict of scenarios by name. In Python a scenario
        may be a `Scenario`, whose rows detectors get as they are. Or it may be ``(X, y)``, with 1
        for an anomaly: every column is a feature, the rows are split at random, and numbers are
        imputed and standardised. Only a DataFrame's dates, text and headings can say otherwise.
    repeats, seed, threshold, split, reference
        Take the place of the suite's.
    exhaustive
        Run every candidate of a grid in full, with no screening.
    params
        Hyperparameters to override, as in ``{"one-class.epochs": 20}``.
    plugins
        Python files that register detectors or metrics.
    jobs, scheduler, device
        The number of workers, by default one per core; or a Dask scheduler; and "cpu" or "cuda".
    store
        Share another folder's finished trials.
    report
        Also write report.html.
    debug, fresh
        Fit in this process, and stop at the first error; run every trial again.
    """
    if scheduler is None:  # A cluster's GPUs need not be on this machine.
        check_device(device)
    load_plugins(as_list(plugins), keep_going=True)
    if not isinstance(suite, str | PathLike | Mapping | Suite):
        if not (is_data(suite) or (isinstance(suite, list) and any(map(is_data, suite)))):
            raise ValueError("give run a suite, or data as (X, y) or a Scenario, and then a folder")
        suite = {"scenarios": suite}
    elif isinstance(suite, Mapping) and any(map(is_data, suite.values())):
        suite = suite if "scenarios" in suite else {"scenarios": suite}
    own = suite.get("detectors") if isinstance(suite, Mapping) else None
    keeps_order = has_estimators(detectors or own)
    detectors = labelled(detectors) or None
    if isinstance(suite, Mapping) and "extends" not in suite:
        suite = {"detectors": detectors, "scenarios": scenarios} | dict(suite)
    whole = suite if isinstance(suite, Suite) else load_suite(suite)
    chosen = whole.with_options(
        detectors=detectors,
        scenarios=scenarios,
        repeats=repeats,
        seed=seed,
        threshold=threshold,
        split=split,
        exhaustive=exhaustive,
        reference=reference,
        params=params,
    )
    if keeps_order:
        chosen = chosen.with_column_order()
    home = Path(out or whole.default_folder)
    store = Path(store or home)
    claim_folder(home, whole)
    is_varied = chosen.model_dump_json() != whole.with_options().model_dump_json()

    names = [chosen.detector_name(label) for label in chosen.detectors]
    with open_runner(
        store, names, chosen.time_limit, jobs, scheduler, debug=debug, fresh=fresh
    ) as runner:
        runner.staging.device = "cpu" if scheduler else device
        available, unavailable = _described(chosen, runner)
        check_time_order(chosen.metric, {name: f.dependence for name, f in available.items()})
        # A variation or a part of the suite shares its store, but must not replace its tables.
        is_part = has_results_for(home, set(unavailable))
        is_whole = not (is_varied or device != "cpu" or is_part)
        # A suite in a file keeps its folder when it is edited. One from Python has no name to be
        # recognised by, so any change to it gets a new folder.
        is_file = isinstance(suite, str | PathLike)
        if out is None and not (is_whole and is_file):
            may_be_home = not (is_file or is_part)
            home = variation_folder(home, chosen, device, may_be_home=may_be_home)
            claim_folder(home, whole)
        configs = expand(chosen, available, device, runner.staging.facts)
        _check_splits(configs, runner)
        searches, repeats = run_search(chosen, configs, runner)
        results = collected(
            chosen, searches, repeats, runner, out=home, store=store, unavailable=unavailable
        )
        has_changed = results.save()
        save_tables(results)
        provenance.save(results, available, device, scheduler is not None, runner.code_used)
        runner.save_tracebacks(home)
        if report or (has_changed and (home / REPORT).exists()):
            from occbench.benchmarks.report.page import write_report  # matplotlib is slow to load.

            write_report(results)
    return Results(**vars(results))


def _described(suite: Suite, runner: Runner) -> tuple[dict[str, ScenarioFacts], dict[str, str]]:
    available, unavailable = {}, {}
    for name in suite.scenarios:
        try:
            available[name] = runner.staging.facts(suite.scenario(name).with_steps(None))
        except DataUnavailableError as error:
            unavailable[name] = str(error)
        except ValueError as error:
            raise ValueError(f"{name}: {error}") from error
    if not available:
        lines = [f"{names}: {why}" for why, names in names_by_reason(unavailable).items()]
        raise DataUnavailableError("\n".join(lines))
    if unavailable:
        say(f"Going on without {some_of(unavailable)}.")
    return available, unavailable


def _check_splits(configs: list[Configuration], runner: Runner) -> None:
    for config in {config.scenario: config for config in configs}.values():
        try:
            runner.staging.check(config.facts, config.split)
        except ValueError as error:
            raise ValueError(f"{config.scenario}: {error}") from None


def claim_folder(out: Path, suite: Suite) -> None:
    """Make the folder, unless results there would replace anything but this suite's own."""
    specs = suite.scenarios.values()
    check_outputs(out, inputs=[path for spec in specs for path in (*spec.file, *spec.test)])
    earlier, advice = _record_in(out), "give --out another folder"
    if earlier and not _is_from(earlier, suite):
        owner = earlier.name or f"“{earlier.title}”"
        raise ValueError(f"{out} holds the results of another suite, {owner}; {advice}")
    # With no record to say whose they are, even occbench's files may be another run's.
    for name in () if earlier else NAMES:
        if (out.resolve() / name).exists():
            raise ValueError(f"the results would overwrite {out / name}; {advice}")
    out.mkdir(parents=True, exist_ok=True)


def variation_folder(home: Path, suite: Suite, device: str, *, may_be_home: bool) -> Path:
    """The first of custom, custom-2 and so on that holds nothing, or this very experiment."""
    numbered = (home / f"custom-{number}" for number in count(2))
    for folder in chain([home] * may_be_home, [home / "custom"], numbered):
        if (earlier := _record_in(folder)) is None:
            break
        its_device = provenance.load(folder).get("hardware", {}).get("device", device)
        # Another release may describe the same experiment in other words.
        recorded = (earlier.suite or {}) | {"description": suite.description}
        if (recorded, its_device) == (suite.as_recorded(folder), device):
            break
    return folder


def has_results_for(home: Path, unavailable: set[str]) -> bool:
    """Whether a folder has results for any of these scenarios, which this run would lose."""
    earlier = _record_in(home) if unavailable else None
    # A pattern that matches nothing stands for every scenario that it once gave.
    return earlier is not None and any(
        name == lost or name.startswith(f"{lost}-")
        for name in earlier.scenarios
        for lost in unavailable
    )


def _record_in(folder: Path) -> RunRecord | None:
    try:
        return read_record(folder.resolve())[0]
    except (ValueError, FileNotFoundError, NotADirectoryError):
        return None


def _is_from(record: RunRecord, suite: Suite) -> bool:
    """A suite keeps its folder through edits, for as long as it can still be recognised."""
    matches = record.title == suite.title, not record.scenarios.keys().isdisjoint(suite.scenarios)
    if record.name and suite.name:
        return record.name == suite.name and any(matches)
    return all(matches)
