import subprocess
import sys
import textwrap
import time
from contextlib import nullcontext
from functools import cache

import numpy as np
import psutil
import pytest
import yaml

from occbench import Results
from occbench.benchmarks.metrics import METRICS
from occbench.benchmarks.outcome import Failure
from occbench.benchmarks.records import provenance
from occbench.benchmarks.records.run_json import ConfigRecord, RunRecord, ScenarioRecord
from occbench.benchmarks.records.runs_csv import runs_frame
from occbench.benchmarks.running import local_pool, runner
from occbench.benchmarks.statistics.jackknife import Jackknife, Sample

# Each run asks git and the loaded libraries for these, which takes as long as its fits.
_ONCE = {name: cache(getattr(provenance, name)) for name in ("commit", "hardware")}
PLUGIN_HEADER = """
import os, signal, sys, time
from pathlib import Path
import numpy as np
from sklearn.base import BaseEstimator
from occbench.detectors import register

class Centroid(BaseEstimator):
    def __init__(self, power=2):
        self.power = power
    def fit(self, X):
        self.before_fit(X)
        self.mean_ = X.mean(axis=0)
        return self
    def before_fit(self, X):
        pass
    def score_samples(self, X):
        return -(np.abs(X - self.mean_) ** self.power).sum(axis=1)
"""


class Lab:
    """A folder in which to write suites and plug-ins, and to run the command.

    `occbench` runs it in this process. `process` and `start` take seconds longer, and are for tests
    of signals, of the standard streams, and of what Python finds as it starts.
    """

    def __init__(self, folder, command):
        self.occbench = command
        self.folder = folder
        self.out = folder / "out"
        self.started = []

    def suite(self, name="suite.yaml", **keys):
        scenarios = {"3-8": {"dataset": "digits", "normal": [3], "anomalous": [8]}}
        content = {"repeats": 3, "threshold": "mean-std", "scenarios": scenarios} | keys
        (self.folder / name).write_text(yaml.safe_dump(content, sort_keys=False))
        return self.folder / name

    def plugin(self, source, name="mine.py"):
        (self.folder / name).write_text(PLUGIN_HEADER + textwrap.dedent(source))
        return self.folder / name

    def start(self, *arguments, **options):
        process = subprocess.Popen(
            [sys.executable, "-m", "occbench.cli", *map(str, arguments)],
            cwd=self.folder,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            **options,
        )
        self.started.append(process)
        return process

    def process(self, *arguments, **options):
        process = self.start(*arguments, **options)
        output, errors = process.communicate(timeout=240)
        assert "Traceback" not in errors, errors
        return subprocess.CompletedProcess(arguments, process.returncode, output, errors)

    @staticmethod
    def wait_until(condition, seconds=120):
        deadline = time.monotonic() + seconds
        while not condition():
            assert time.monotonic() < deadline, "it never happened"
            time.sleep(0.02)

    @staticmethod
    def is_gone(process):
        try:
            return process.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True


@pytest.fixture
def lab(tmp_path, command):
    yield (lab := Lab(tmp_path, command))
    for process in lab.started:
        process.kill()


@pytest.fixture
def fits(monkeypatch):
    """Run fits in this process, which is quicker than starting workers, and list them."""
    done = []

    class ListingPool(local_pool.DebugPool):
        def attempt(self, fit):
            done.append(fit)
            try:
                return super().attempt(fit)
            except ValueError as error:
                return Failure(str(error))

    monkeypatch.setattr(local_pool, "fit_to_noise", lambda _: None)
    monkeypatch.setattr(local_pool, "threadpool_limits", nullcontext)  # There is only one thread.
    for name, once in _ONCE.items():
        monkeypatch.setattr(provenance, name, once)
    monkeypatch.setattr(runner, "_pool", lambda snapshot, *_: ListingPool(snapshot.setup))
    return done


@pytest.fixture
def blank_figures(monkeypatch):
    """Save each figure's files with nothing drawn in them, which is most of a report's time."""
    from matplotlib.figure import Figure

    def save_blank(figure, *arguments, save=Figure.savefig, **options):
        save(Figure(figure.get_size_inches()), *arguments, **options)

    monkeypatch.setattr(Figure, "savefig", save_blank)


@pytest.fixture
def results_of(tmp_path):
    """Make results from {detector: figures}, by scenario and then by repeat. NaN is a failure.

    With ``many_rows``, the cells have so many test rows that only the repeats are left to chance.
    """

    def make(figures, scenarios=None, many_rows=False, **record):
        rows = [
            {"scenario": scenarios[place] if scenarios else f"s{place}", "detector": detector}
            | {"repeat": repeat, "status": "it broke" if np.isnan(value) else "ok"}
            | dict.fromkeys(METRICS, value)
            | {"n_flagged": 5, "n_test": 20, "n_test_normal": 10, "n_train": 40}
            | {"normal_duplicates": 0, "anomalous_duplicates": 0}
            | {"threshold": "mean-std", "warnings": "", "trial": ""}
            for detector, by_scenario in figures.items()
            for place, by_repeat in enumerate(by_scenario)
            for repeat, value in enumerate(np.atleast_1d(by_repeat))
        ]
        names = {row["scenario"]: ScenarioRecord() for row in rows}
        if many_rows:
            many = Sample(n_units=10**12, n_blocks=20)
            usual = {"params": {}, "threshold": "mean-std"}
            usual["jackknife"] = Jackknife(anomalous=many, normal=many, threshold=many)
            record["cells"] = [
                ConfigRecord(scenario=name, label=label, detector=label, **usual)
                for name in names
                for label in figures
            ]
        described = RunRecord(**{"repeats": rows[-1]["repeat"] + 1, "scenarios": names} | record)
        return Results(tmp_path, described, runs_frame(rows, described))

    return make
