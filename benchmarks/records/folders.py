"""Decide where a run's results go, so that they replace nothing that should be kept."""

from pathlib import Path

from occbench.benchmarks.planning.suite import Suite
from occbench.benchmarks.records import provenance
from occbench.benchmarks.records.results import Results
from occbench.benchmarks.report.tables import FILE_NAMES

REPORT = "report.html"
_OUTPUTS = ("runs.csv", REPORT, provenance.FILE_NAME, *FILE_NAMES.values())


def claim(out: Path, suite: Suite) -> None:
    """Make the folder, unless writing results there would overwrite some other file."""
    inputs = {spec.file.resolve() for spec in suite.scenarios.values() if spec.file}
    for path in (out / name for name in _OUTPUTS):
        if path.resolve() in inputs or (path.exists() and not (out / "run.json").exists()):
            raise ValueError(f"the results would overwrite {path}; give --out another folder")
    out.mkdir(parents=True, exist_ok=True)


def would_lose(home: Path, unavailable: set[str]) -> bool:
    """Whether a folder has results for a scenario that cannot be run now."""
    if not unavailable or not (home / "runs.csv").exists():
        return False
    return not unavailable.isdisjoint(Results.load(home).runs["scenario"])
