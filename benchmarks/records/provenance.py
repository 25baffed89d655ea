"""Record what produced a folder of results: code, libraries, hardware and data."""

import importlib.metadata
import json
import os
import platform
import re
import subprocess
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import psutil
from threadpoolctl import threadpool_info

from occbench.benchmarks.planning.fingerprint import digest
from occbench.benchmarks.records.results import Results
from occbench.benchmarks.splitting.facts import ScenarioFacts
from occbench.common.writing import write_atomically

FILE_NAME = "provenance.json"
_LIBRARIES = ("occbench", "numpy", "scipy", "scikit-learn", "numba", "torch", "pandas", "joblib")


def save(results: Results, data: dict[str, ScenarioFacts], device: str, on_cluster: bool) -> None:
    """Write the record, unless it is of these very fits: printing them again changes nothing."""
    fits = digest(results.runs[["scenario", "trial", "fit_seconds"]].to_csv())
    if load(results.folder).get("fits") == fits:
        return
    record = {
        "finished": datetime.now(UTC).isoformat(timespec="seconds"),
        "commit": _commit(),
        "seed": results.record.seed,
        "versions": {"python": platform.python_version()}
        | {name: importlib.metadata.version(name) for name in _LIBRARIES},
        "hardware": hardware()
        | {"device": device, "fits ran on": "a Dask cluster" if on_cluster else "this machine"},
        "data": {
            name: {
                "normal_rows": facts.normal.count,
                "anomalous_rows": facts.anomalous.count,
                "columns": facts.n_columns,
                "normal_sha256": facts.normal.rows_id,
                "anomalous_sha256": facts.anomalous.rows_id,
            }
            for name, facts in data.items()
        },
        "fits": fits,
    }
    write_atomically(results.folder / FILE_NAME, (json.dumps(record, indent=1) + "\n").encode())


def load(folder: Path) -> dict[str, Any]:
    try:
        return json.loads((folder / FILE_NAME).read_bytes())
    except (FileNotFoundError, ValueError):
        return {}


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


def _commit() -> str | None:
    """Of the checkout that is running, or of the git URL that it was installed from."""
    root = Path(__file__).resolve().parents[2]
    if not (root / ".git").exists():
        origin = importlib.metadata.distribution("occbench").read_text("direct_url.json")
        return json.loads(origin or "{}").get("vcs_info", {}).get("commit_id")

    def git(*arguments: str) -> str:
        return subprocess.check_output(["git", "-C", root, *arguments], text=True).strip()

    try:
        is_changed = git("status", "--porcelain", "--", "benchmarks", "datasets", "detectors")
        return git("rev-parse", "HEAD") + (" with uncommitted changes" if is_changed else "")
    except (OSError, subprocess.CalledProcessError):
        return None
