"""Record what produced a folder of results: code, libraries, hardware and data."""

import importlib.metadata
import json
import os
import platform
import re
import subprocess
import sys
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Literal

import psutil
from threadpoolctl import threadpool_info

from occbench.benchmarks.metrics import metric_functions
from occbench.benchmarks.planning.code_hasher import SourceHasher, digest, syntax_hash
from occbench.benchmarks.planning.fingerprint import is_library, library_versions, sources
from occbench.benchmarks.records.outputs import write_outputs
from occbench.benchmarks.records.results import Results
from occbench.benchmarks.records.run_json import RunRecord
from occbench.detectors import plugins, registry
from occbench.splitting.split import ScenarioFacts

FILE_NAME = "provenance.json"
MACHINE = "processor", "system", "blas", "device"
ROUNDING = 0.001
"""How far rounding alone may move a metric."""
_LIBRARIES = ("occbench", "numpy", "scipy", "scikit-learn", "numba", "torch", "pandas", "joblib")

# These modules find or check a detector, and compute no score.
_FINDERS = {"detectors", "registry", "plugins", "third_party", "checks"}


@dataclass
class CodeUsed:
    """The code that a run used, besides occbench's."""

    plugins: list[dict[str, str]]
    """The name and the SHA-256 of each plug-in that was loaded."""
    files: dict[str, dict[str, str]] = field(default_factory=dict)
    """For each third-party detector, the SHA-256 of its code and of what it read."""
    packages: set[str] = field(default_factory=set)
    """The import names of the detectors' libraries."""


def save(
    results: Results,
    data: dict[str, ScenarioFacts],
    device: str,
    on_cluster: bool,
    code_used: CodeUsed,
) -> None:
    """Write provenance.json, unless it already describes these fits."""
    hashes = _hashes(results) | _code_hashes(results.record)
    if not hashes.items() <= load(results.folder).items():
        found = environment(data, code_used)
        place = "a Dask cluster" if on_cluster else "this machine"
        found["hardware"] |= {"device": device, "fits ran on": place}
        _write(results.folder, found | {"seed": results.record.seed} | hashes)


def save_merged(results: Results, parts: list[dict[str, Any]]) -> None:
    """Where the runs differ, list each one's value. Their own records go under ``merged``."""

    def joined(values: list[Any]) -> Any:
        if isinstance(values[0], dict):
            keys = dict.fromkeys(key for value in values for key in value)
            return {key: joined([value[key] for value in values if key in value]) for key in keys}
        if isinstance(values[0], list):
            return list({json.dumps(item): item for value in values for item in value}.values())
        distinct = list(dict.fromkeys(values))
        return " / ".join(map(str, distinct)) if distinct[1:] else distinct[0]

    if runs := [run for part in parts if part for run in part.get("merged", [part])]:
        _write(results.folder, joined(runs) | _hashes(results) | {"merged": runs})


def environment(data: dict[str, ScenarioFacts], code_used: CodeUsed) -> dict[str, Any]:
    """Describe this machine, its libraries and the data."""
    versions = {"python": platform.python_version()}
    versions |= {name: importlib.metadata.version(name) for name in _LIBRARIES}
    versions |= _versions(code_used.packages)
    others = _versions(filter(is_library, list(sys.modules)))
    return {
        "finished": datetime.now(UTC).isoformat(timespec="seconds"),
        "commit": commit(),
        "versions": versions,
        "other_libraries": {name: each for name, each in others.items() if name not in versions},
        "plugins": code_used.plugins,
        "files": {n: dict(sorted(own.items())) for n, own in code_used.files.items() if own},
        "hardware": hardware() | {"device": "cpu"},
        "data": {
            name: {
                "normal_rows": facts.normal.count,
                "anomalous_rows": facts.anomalous.count,
                "columns": facts.n_columns,
                "normal_sha256": facts.normal.rows_id,
                "anomalous_sha256": facts.anomalous.rows_id,
            }
            | _metadata(facts)
            for name, facts in data.items()
        },
    }


def same_arithmetic(one: dict[str, Any], other: dict[str, Any]) -> bool:
    """Whether two records agree on all that decides rounding, as our own version does not."""
    if not (one and other):
        return False
    versions = (one["versions"].keys() & other["versions"].keys()) - {"occbench"}
    shared = [("hardware", part) for part in MACHINE] + [("versions", name) for name in versions]
    return all(one[section].get(name) == other[section].get(name) for section, name in shared)


def describes(results: Results, part: Literal["fits", "candidates"]) -> bool | None:
    """Whether the folder's record is of these very fits, or candidates. None if it does not say."""
    recorded = load(results.folder).get(part)
    return None if recorded is None else recorded == _hashes(results)[part]


def _hashes(results: Results) -> dict[str, str]:
    fits = results.runs[["scenario", "trial", "fit_seconds"]].to_csv(lineterminator="\n")
    judged = results.candidates.filter(["scenario", "detector", "params", "threshold"])
    numbers = results.candidates.filter(["round", "place", "figure", "kept"]).astype(float)
    candidates = [judged.to_numpy().tolist(), numbers.round(6).to_numpy().tolist()]
    return {"fits": digest(fits), "candidates": digest(candidates)}


def _write(folder: Path, record: dict[str, Any]) -> None:
    write_outputs(folder, {FILE_NAME: json.dumps(record, indent=1) + "\n"})


def load(folder: Path) -> dict[str, Any]:
    """Empty if the record is missing or damaged."""
    try:
        record = json.loads((folder / FILE_NAME).read_bytes())
        is_whole = {"finished", "commit", "seed"} <= record.keys() and all(
            isinstance(record[key], dict) for key in ("versions", "hardware", "data")
        )
    except (FileNotFoundError, ValueError, KeyError, AttributeError):
        return {}
    return record if is_whole else {}


def hardware() -> dict[str, Any]:
    cpu_info = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.+)", cpu_info.read_text() if cpu_info.exists() else "")
    blas = {
        f"{library['internal_api']} {library['version']} {library.get('architecture', '')}".strip()
        for library in threadpool_info()
        if library["user_api"] == "blas"
    }
    return {
        "processor": named[1] if named else platform.processor(),
        "cores": os.cpu_count(),
        "memory": f"{psutil.virtual_memory().total / 2**30:.0f} GiB",
        "system": f"{platform.system()} {platform.machine()}",
        "blas": ", ".join(sorted(blas)),
    }


def _versions(packages: Iterable[str]) -> dict[str, str]:
    found = (pair for package in packages for pair in library_versions(package).items())
    return dict(sorted(found, key=lambda pair: pair[0].lower()))


def _metadata(facts: ScenarioFacts) -> dict[str, str]:
    """The rows' times, groups or official parts, which decide a split as the rows do."""
    ids = [*facts.normal.metadata_ids, *facts.anomalous.metadata_ids]
    return {"origins_hash": digest(ids)} if any(ids) else {}


def commit() -> str | None:
    """Of the checkout that is running, or of the git URL that it was installed from."""
    root = Path(__file__).resolve().parents[2]
    if not (root / ".git").exists():
        origin = importlib.metadata.distribution("occbench").read_text("direct_url.json")
        return json.loads(origin or "{}").get("vcs_info", {}).get("commit_id")

    def git(*arguments: str) -> str:
        return subprocess.check_output(["git", "-C", root, *arguments], text=True).strip()

    try:
        packages = "benchmarks", "datasets", "detectors", "splitting", "training"
        is_changed = git("status", "--porcelain", "--", *packages)
        return git("rev-parse", "HEAD") + (" with uncommitted changes" if is_changed else "")
    except (OSError, subprocess.CalledProcessError):
        return None


def _code_hashes(record: RunRecord) -> dict[str, dict[str, str]]:
    """Unlike a trial's key, these hold from machine to machine.

    A user's own detectors are not here, since provenance has the hashes of their files.
    """
    known = registry.names()
    names = {n for c in record.configs for n in registry.detectors_in(c.detector, c.params, known)}
    metrics = {}
    for name, function in metric_functions().items():
        with suppress(Exception):  # It cannot be pickled, so a merge compares the plug-ins' files.
            metrics[name] = SourceHasher().hash(function)
    detectors = {name: code for name in sorted(names) if (code := _detector(name))}
    return {"code": detectors, "metrics": metrics}


def _detector(name: str) -> str | None:
    if name in registry.BUILT_IN:
        files = (p for m, p in sources(name)[0].items() if m.rpartition(".")[2] not in _FINDERS)
        return digest(sorted(syntax_hash(path.read_bytes()) for path in files))
    try:
        kind = registry.detector_class(name)
    except ValueError:  # A parameter only looked like a class's path.
        return None
    if not ((file := registry.source_file(kind)) and plugins.is_installed(file)):
        return None
    versions = library_versions(kind.__module__.partition(".")[0])
    return " ".join([kind.__qualname__, *(f"of {n} {v}" for n, v in versions.items())])
