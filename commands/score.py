"""`score`, `score_file` and `Monitor`: judge new rows by a model."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from occbench.common.lists import unrolled
from occbench.detectors import thresholds
from occbench.detectors.thresholds import Threshold
from occbench.models import state_file, writers
from occbench.models.model_file import archive
from occbench.models.model_file.contents import Contents
from occbench.models.scoring import Scoring, Tally
from occbench.models.settings import Settings
from occbench.models.state import State


def score(
    model: Contents | str | Path,
    table: Any,
    *,
    threshold: thresholds.Threshold | None = None,
    state: str | Path | None = None,
    frozen: bool = False,
    explain: bool = False,
    embed: str | None = None,
    device: str = "cpu",
) -> pd.DataFrame:
    """Return a DataFrame of ``anomaly_score`` and ``is_anomaly``; higher is more anomalous.

    It has a DataFrame's own index, ready to be joined to it, or a ``file`` for each photograph.
    A log's rows also get an ``incident_number``, and the sensors that have ``moved``.

    Parameters
    ----------
    model
        A `Model`, or its file.
    table
        Whatever `fit` takes, or one record as a dict.
    threshold
        Another false-alarm rate than the model's own. Nothing is refitted.
    state
        A file that carries a log on from the last call, and that this one makes or updates.
    frozen
        Judge a log by its training alone, and learn no change.
    explain
        Add the columns that drove each alarm or, for a photograph, its grid of heat.
    embed
        Where the model's pretrained network is, if it has moved.
    device
        Where PyTorch works: "cpu" or "cuda".
    """
    settings = Settings(**Settings.among(locals()))
    model = loaded(model)
    with _carried(state, model) as carried:
        return Scoring(model, table, settings, explain=explain, frozen=frozen, **carried).frame()


def score_file(
    model: Contents | str | Path,
    table: Any,
    out: str | Path | None,
    *,
    threshold: thresholds.Threshold | None = None,
    state: str | Path | None = None,
    frozen: bool = False,
    explain: bool = False,
    report: bool = False,
    label: str | None = None,
    normal: Any = None,
    anomalous: Any = None,
    embed: str | None = None,
    device: str = "cpu",
) -> Tally:
    """Write a table again with its scores added, and return a `Tally` of the alarms.

    The other arguments are those of `score`.

    Parameters
    ----------
    out
        A .csv, .tsv, .xlsx or .parquet file, or None for standard output. Heat maps go beside it.
    report
        Also write a page of the incidents, named as ``out`` is but for its ``.html``.
    label, normal, anomalous
        Also measure the model against these classes, as in `fit`.
    """
    settings, out = Settings(**Settings.among(locals())), None if out is None else Path(out)
    table = unrolled(table)
    writers.check_destination(out, table, model)
    page = writers.report_path(out, table, model) if report else None
    if state and Path(state).resolve() in [each.resolve() for each in (out, page) if each]:
        raise ValueError(f"{state} cannot hold both the state and the output")
    model = loaded(model)
    with _carried(state, model) as carried:
        options: dict[str, Any] = {"explain": explain, "frozen": frozen, "report": report}
        scoring = Scoring(model, table, settings, out=out, **options, **carried)
        scoring.data.write(iter(scoring), out, scoring.threshold)
        tally = replace(scoring.tally(), report=page)
        if page and scoring.recorder:
            from occbench.models.incident_page import write_page

            log = scoring.recorder.log(scoring.data, -scoring.threshold)
            write_page(log, [str(tally), *scoring.notices], page)
    return tally


def loaded(model: Contents | str | Path) -> Contents:
    with redirect_stdout(sys.stderr):  # Loading scores a few rows, and a plug-in may print.
        return model if isinstance(model, Contents) else archive.load(model)


@contextmanager
def _carried(given: str | Path | None, model: Contents) -> Iterator[dict[str, Any]]:
    """Yield `Scoring`'s arguments for a state's file, and save it once the call has succeeded."""
    if given is None:
        yield {}
        return
    from filelock import FileLock

    path = Path(given)
    path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(path.with_name(f".{path.name}.lock")):  # Calls that overlap take turns.
        state = state_file.load(path, model)
        save = partial(state_file.save, state, path, model)
        yield {"state": state, "save": save}
        save()


class Monitor:
    """A model in service. Its calls give the verdicts that one file of all their rows would.

    It carries each series' history, its open incident and what it has learned. The arguments are
    those of `score`, whose ``state`` keeps the same in a file.
    """

    def __init__(
        self,
        model: Contents | str | Path,
        *,
        threshold: Threshold | None = None,
        frozen: bool = False,
    ) -> None:
        self.model = loaded(model)
        self._settings, self._frozen, self._state = Settings(threshold=threshold), frozen, State()

    def score(self, rows: Any, *, explain: bool = False) -> pd.DataFrame:
        """Return what `score` does for the next rows, or for one record as a dict."""
        options: dict[str, Any] = {"explain": explain, "frozen": self._frozen, "state": self._state}
        return Scoring(self.model, rows, self._settings, **options).frame()
