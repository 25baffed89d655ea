"""Find the parameters that won a comparison, so that a model can be fitted with them."""

from pathlib import Path
from typing import Any, NamedTuple

from occbench.benchmarks.analysis.ranking import Ranking
from occbench.benchmarks.records.results import Results
from occbench.common.names import suggestion


class Winner(NamedTuple):
    detector: str
    params: dict[str, Any]
    ignored: list[str]
    """The columns that it won without."""


def winner(folder: Path, detector: str | None) -> Winner:
    """Return how a detector was run in a folder. None is the one that ranked first."""
    results = Results.load(folder)
    ranking = Ranking.of(results)
    label = detector or str(ranking.ranks.mean().idxmin())
    if label not in ranking.mean:
        raise ValueError(f"{folder} did not run {label!r}{suggestion(label, ranking.mean)}")
    if ranking.failed[label].any():
        raise ValueError(f"{label} failed in {folder}, so no parameters won")
    cells = [cell for cell in results.record.cells if cell.label == label]
    choices = [
        cell.params | ({"threshold": cell.threshold} if "threshold" in cell.searched else {})
        for cell in cells
    ]
    if any(choice != choices[0] for choice in choices):
        raise ValueError(
            f"{label} had different parameters in the scenarios of {folder}; give them with --param"
        )
    return Winner(
        cells[0].detector,
        choices[0],
        list(results.record.scenarios[cells[0].scenario].roles.left_out),
    )
