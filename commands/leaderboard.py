"""`leaderboard`: run only a newcomer, and rank it among the results that ship with occbench."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from occbench.benchmarks.leaderboard import documents
from occbench.benchmarks.leaderboard.board import Board, check_rankable, shown_detectors
from occbench.benchmarks.leaderboard.tracks import Track
from occbench.benchmarks.planning.estimators import labelled
from occbench.benchmarks.planning.suite import Suite
from occbench.benchmarks.records.outputs import BOARD_NAMES, check_outputs
from occbench.benchmarks.report.tables import Format
from occbench.benchmarks.views import Results
from occbench.commands.fetch import fetch
from occbench.commands.run import has_results_for, run, variation_folder
from occbench.common.lists import as_list
from occbench.detectors.registry import load_plugins

ALIASES = {"auroc": "roc_auc", "auprc": "average_precision"}


@dataclass(frozen=True)
class Leaderboard:
    """What `leaderboard` returns. Print it for the command's output."""

    _board: Board
    folder: Path | None

    @property
    def standings(self) -> pd.DataFrame:
        """A DataFrame with a row for each detector, best first, as in leaderboard.csv."""
        return self._board.standings.reset_index()

    @property
    def results(self) -> Results | None:
        """The newcomers' own `Results`, if there are any."""
        own = self._board.newcomers_run
        return Results.load(own) if own else None

    def table(self, form: Format = "markdown") -> str:
        """Return the board as "markdown", "latex", "csv" or "html"."""
        return documents.document(self._board, form)

    def __repr__(self) -> str:
        return self.table()

    def _repr_html_(self) -> str:
        return self.table("html")


def leaderboard(
    detectors: Any = None,
    out: str | Path | None = None,
    *,
    track: str = "default",
    quick: bool = False,
    metric: str = "roc_auc",
    rivals: Any = None,
    reference: str | None = None,
    plugins: Any = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    device: str = "cpu",
) -> Leaderboard:
    """Run some detectors, or what is left of them, and return their `Leaderboard`.

    With no detector, nothing is run or downloaded, and any run in ``out`` is ranked again. The
    other arguments are those of `run`.

    Parameters
    ----------
    out
        The folder for the results, the board and its page. By default, one under results/.
    track
        "default"; "tuned", where each detector has an equal search; or "adbench".
    quick
        Use a fifth of the data sets. A later full run reuses those fits.
    metric
        What decides each game.
    rivals
        The board's detectors to show beside the newcomers; by default, all. Ranks, ratings and
        tests are then among those alone. The command calls this ``--detectors``.
    reference
        A rival or a newcomer, which is tested against the others and has an Elo of 1000. By
        default knn has that, or else the first rival.
    """
    chosen, folder, results = Track.named(track), Path(out) if out else None, None
    metric = ALIASES.get(metric.lower(), metric)
    check_rankable(metric)
    load_plugins(as_list(plugins))
    rivals = as_list(rivals)
    if not all(isinstance(name, str) for name in [*rivals, reference or ""]):
        raise ValueError("rivals and reference take names on the board; give estimators first")
    if labelled(detectors):
        suite = _newcomers_suite(chosen, detectors)
        shown_detectors(chosen, metric, suite.detectors, rivals, reference)  # Before any fit.
        options = {"jobs": jobs, "scheduler": scheduler, "device": device}
        results = _run_newcomers(chosen, suite, folder, quick, options)
    elif folder and (folder / "run.json").exists():
        results = Results.load(folder)
        asked, chosen = chosen, Track.of(results)
        if (track != "default" and asked != chosen) or (quick and not chosen.is_quick(results)):
            raise ValueError(
                f"the run in {folder} is ranked as it was run; leave out --track and --quick"
            )
        for violation in chosen.violations(results):
            raise ValueError(f"the run in {folder} cannot be ranked: {violation}")
    if results:
        folder, quick = results.folder, chosen.is_quick(results)
    board = Board.of(chosen, metric, results, quick, rivals, reference)
    if folder:
        documents.save(board, folder)
    return Leaderboard(board, folder)


def _newcomers_suite(track: Track, detectors: Any) -> Suite:
    # An estimator's own threshold rule gives way to the track's.
    suite = track.suite.with_options(detectors=detectors)
    suite = suite.with_options(threshold=suite.threshold[0])
    for label, spec in suite.detectors.items():
        for exception in track.special_treatment(label, spec):
            raise ValueError(f"this track allows no such entry: {exception}")
    return suite


def _run_newcomers(
    track: Track, suite: Suite, out: Path | None, quick: bool, options: dict[str, Any]
) -> Results:
    store = out or suite.default_folder / re.sub(r"\W+", "-", " ".join(suite.detectors))[:80]
    sets = track.quick_sets if quick else list(suite.scenarios)
    if not out:
        home = store.with_name(store.name + "-quick" * quick)
        chosen = suite.with_options(scenarios=sets)
        out = variation_folder(home, chosen, options["device"], may_be_home=True)
    if quick and has_results_for(out, set(suite.scenarios) - set(sets)):
        raise ValueError(f"--quick would replace the full run in {out}; give --out another folder")
    check_outputs(out, BOARD_NAMES)
    fetch(sets)
    return run(suite, out, scenarios=sets, store=store, **options)
