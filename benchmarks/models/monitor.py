"""Score a log as it arrives, with the state held in memory."""

from pathlib import Path
from typing import Any

import pandas as pd

from occbench.benchmarks.models.model_file.contents import Contents
from occbench.benchmarks.models.scoring import Scoring, loaded
from occbench.benchmarks.models.settings import Settings
from occbench.benchmarks.models.state import State
from occbench.detectors.thresholds import Threshold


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
