"""Decide where a run's results go, so that they replace nothing that should be kept."""

from pathlib import Path

from occbench.benchmarks.planning.suite import Suite
from occbench.benchmarks.records import provenance
from occbench.benchmarks.records.record import RunRecord
from occbench.benchmarks.records.results import CANDIDATES, read_record
from occbench.benchmarks.report.tables import FILE_NAMES

REPORT = "report.html"
_OUTPUTS = (
    *("run.json", "runs.csv", CANDIDATES, "tracebacks.txt", provenance.FILE_NAME),
    *(REPORT, *FILE_NAMES.values()),
)


def claim(out: Path, suite: Suite) -> None:
    """Make the folder, unless results there would replace anything but this suite's own."""
    earlier = _record_in(out)
    advice = "give --out another folder"
    if earlier and not _is_from(earlier, suite):
        owner = earlier.name or f"“{earlier.title}”"
        raise ValueError(f"{out} holds the results of another suite, {owner}; {advice}")
    specs = suite.scenarios.values()
    inputs = {path.resolve() for spec in specs for path in (*spec.file, *spec.test)}
    for path in (out / name for name in _OUTPUTS):
        if path.resolve() in inputs or (path.exists() and not earlier):
            raise ValueError(f"the results would overwrite {path}; {advice}")
    out.mkdir(parents=True, exist_ok=True)


def would_lose(home: Path, unavailable: set[str]) -> bool:
    """Whether a folder has results for a scenario that cannot be run now."""
    earlier = _record_in(home) if unavailable else None
    # A pattern that matches nothing stands for every scenario that it once gave.
    return earlier is not None and any(
        name == lost or name.startswith(f"{lost}-")
        for name in earlier.scenarios
        for lost in unavailable
    )


def _record_in(folder: Path) -> RunRecord | None:
    try:
        return read_record(folder)[0]
    except (ValueError, FileNotFoundError, NotADirectoryError):
        return None


def _is_from(record: RunRecord, suite: Suite) -> bool:
    """A suite keeps its folder through edits, for as long as it can still be recognised."""
    signs = record.title == suite.title, not record.scenarios.keys().isdisjoint(suite.scenarios)
    if record.name and suite.name:
        return record.name == suite.name and any(signs)
    return all(signs)
