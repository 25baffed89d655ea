"""Decide where a run's results go, so that they overwrite nothing that should be kept."""

from itertools import chain, count
from pathlib import Path

from occbench.benchmarks.planning.suite import Suite
from occbench.benchmarks.records import provenance
from occbench.benchmarks.records.outputs import NAMES, check_outputs
from occbench.benchmarks.records.results import read_record
from occbench.benchmarks.records.run_json import RunRecord


def claim(out: Path, suite: Suite) -> None:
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


def spare_folder(home: Path, suite: Suite, device: str, *, may_be_home: bool) -> Path:
    """The first of custom, custom-2 and so on that holds nothing, or this very experiment."""
    numbered = (home / f"custom-{number}" for number in count(2))
    for folder in chain([home] * may_be_home, [home / "custom"], numbered):
        if (earlier := _record_in(folder)) is None:
            break
        its_device = provenance.load(folder).get("hardware", {}).get("device", device)
        if (earlier.suite, its_device) == (suite.as_recorded(folder), device):
            break
    return folder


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
        return read_record(folder.resolve())[0]
    except (ValueError, FileNotFoundError, NotADirectoryError):
        return None


def _is_from(record: RunRecord, suite: Suite) -> bool:
    """A suite keeps its folder through edits, for as long as it can still be recognised."""
    signs = record.title == suite.title, not record.scenarios.keys().isdisjoint(suite.scenarios)
    if record.name and suite.name:
        return record.name == suite.name and any(signs)
    return all(signs)
