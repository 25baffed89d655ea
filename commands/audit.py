"""`audit`: run a suite with published figures, and the changes that may explain its misses."""

from pathlib import Path
from typing import Any

from occbench.benchmarks.analysis.verdicts import change_folder
from occbench.benchmarks.planning.sections import named_changes
from occbench.benchmarks.planning.suite_file import load_suite
from occbench.benchmarks.records.outputs import REPORT
from occbench.benchmarks.report.tables import save_tables
from occbench.benchmarks.views import Results
from occbench.commands.run import run
from occbench.common.lists import as_list
from occbench.common.progress import say
from occbench.detectors.registry import load_plugins


def audit(
    suite: str | Path,
    out: str | Path | None = None,
    *,
    plugins: Any = None,
    jobs: int | None = None,
    store: str | Path | None = None,
    report: bool = False,
) -> Results:
    """Like `run`, and then run each change into a folder under ``changes``, on the same store."""
    load_plugins(as_list(plugins))
    whole = load_suite(suite)
    if not whole.published:
        raise ValueError(f"{suite} has no published figures to give a verdict on")
    changes = {
        name: load_suite(name, Path(suite).parent) for name in named_changes(whole.published)
    }
    results = run(whole, out, jobs=jobs, store=store)
    store = results.folder / results.record.store
    for name, change in changes.items():
        say(f"Change: {name}")
        changed = run(change, change_folder(results.folder, name), store=store, jobs=jobs)
        for problem in changed.problems():
            say(f"In {name}, {problem}")
    save_tables(results)
    if report or (results.folder / REPORT).exists():
        from occbench.benchmarks.report.page import write_report  # matplotlib is slow to load.

        write_report(results)
    return results
